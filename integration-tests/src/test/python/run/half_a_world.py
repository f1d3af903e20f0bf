"""Spawns two of four ranks. The arguments are which half, and the port."""

import sys

import torch
import torch.distributed as dist
import torch.multiprocessing as mp

TOTAL = torch.ones(1, dtype=torch.int32)


def work(local_rank, half, port):
    dist.init_process_group("gloo", f"tcp://127.0.0.1:{port}", rank=2 * half + local_rank, world_size=4)
    dist.all_reduce(TOTAL)
    print(f"the sum is {TOTAL.item()}", flush=True)
    dist.barrier()


mp.start_processes(work, tuple(map(int, sys.argv[1:])), nprocs=2, start_method="fork")
