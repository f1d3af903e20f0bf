"""A launcher's worker that fails with all its peers in the first attempt, and succeeds in the second."""

import os
import sys
from datetime import timedelta

import torch
import torch.distributed as dist

attempt, size = os.environ["TORCHELASTIC_RESTART_COUNT"], int(os.environ["WORLD_SIZE"])
# PyTorch's own store keeps the keys of the first attempt, so the second needs others.
store, rank, _ = next(dist.rendezvous("env://", timeout=timedelta(seconds=60)))
dist.init_process_group("gloo", store=dist.PrefixStore(attempt, store), rank=rank, world_size=size)
total = torch.ones(1)
dist.all_reduce(total)
print(f"attempt {attempt} has {total.item():.0f} ranks", flush=True)
sys.exit(1 if attempt == "0" else 0)
