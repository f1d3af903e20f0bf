"""A world of one that writes a new key in each step, 32 MiB in all."""

import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

dist.init_process_group("gloo")
store = c10d._get_default_store()
for step in range(4096):
    store.set(f"step {step}", "x" * 8192)
assert len(store.get("step 4095")) == 8192
print("wrote every step")
