"""A task of srun. Rank 1 keeps the others waiting in a barrier until the test leaves a mark."""

import os
import time

import torch.distributed as dist


def load_shard():
    while dist.get_rank() == 1 and not os.path.exists("loaded"):
        time.sleep(0.01)


dist.init_process_group("gloo", rank=int(os.environ["SLURM_PROCID"]), world_size=int(os.environ["SLURM_NTASKS"]))
load_shard()
dist.barrier()
# Gloo's destructor can deadlock on the GIL straight after a collective.
time.sleep(0.05)
dist.destroy_process_group()
