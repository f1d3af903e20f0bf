"""A launcher's worker that counts its attempts on the default store, and crashes in the first."""

import os

import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

dist.init_process_group("gloo")
if dist.get_rank() == 0:
    print(f"the store has counted {c10d._get_default_store().add('attempts', 1)} attempts", flush=True)
    assert os.environ["TORCHELASTIC_RESTART_COUNT"] != "0"
dist.barrier()
