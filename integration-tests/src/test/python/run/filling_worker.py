"""A world of one that writes a new key in each step, 48 MiB in all."""

import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

dist.init_process_group("gloo")
store = c10d._get_default_store()
for step in range(4096):
    store.set(f"step {step}", "x" * 12288)
assert len(store.get("step 4095")) == 12288
print("wrote every step")
