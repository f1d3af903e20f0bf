"""Rank 0 overwrites a key, both ranks pass a barrier that does not use the store, and rank 1 reads the key."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
store, stale, token = dist.distributed_c10d._get_default_store(), 0, torch.zeros(1)
for step in range(2000):
    if dist.get_rank() == 0:
        store.set("step", str(step))
    dist.all_reduce(token)
    if dist.get_rank() == 1:
        stale += int(store.get("step")) != step
    dist.all_reduce(token)
print(f"{stale} stale reads", flush=True)
