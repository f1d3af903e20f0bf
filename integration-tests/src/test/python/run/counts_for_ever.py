"""A rank that uses its store until that fails."""

import time

import torch.distributed as dist

dist.init_process_group("gloo")
store = dist.distributed_c10d._get_default_store()
print("counting")
while True:
    store.add("count", 1)
    time.sleep(0.05)
