"""Four gloo ranks, one of which never reaches a barrier. Nothing here is specific to Muster. End it with Ctrl-C."""

import time

import torch.distributed as dist
import torch.multiprocessing as mp

RANKS = 4


def load_shard(rank: int) -> None:
    # As on a network disk that has stopped answering.
    if rank == 2:
        time.sleep(3600)


def train(rank: int) -> None:
    dist.init_process_group("gloo", "tcp://localhost:29500", rank=rank, world_size=RANKS)
    load_shard(rank)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    mp.start_processes(train, nprocs=RANKS, start_method="spawn")
