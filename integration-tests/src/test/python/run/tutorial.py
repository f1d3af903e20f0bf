"""The script of PyTorch's tutorial, which sets its own address. It fails if a rank of another copy is in its group."""

import argparse
import os
import sys

import torch
import torch.distributed as dist
import torch.multiprocessing as mp

WORLD_SIZE = 2


def work(rank, args, gates):
    os.environ["MASTER_ADDR"] = "localhost"
    os.environ["MASTER_PORT"] = args.port
    if gates:
        os.write(1, b"at the gate\n")
        gates[rank].wait()
    os.write(1, f"rank {rank} inits\n".encode())
    dist.init_process_group("gloo", rank=rank, world_size=WORLD_SIZE)
    total = torch.tensor(args.copy)
    dist.all_reduce(total)
    assert total.item() == WORLD_SIZE * args.copy, f"copy {args.copy} got the sum {total.item()}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("port")
    parser.add_argument("start_method")
    parser.add_argument("copy", type=int)
    parser.add_argument("--gated", action="store_true", help="each rank waits until its number is read from the input")
    args = parser.parse_args()
    gates = [mp.Event() for _ in range(WORLD_SIZE)] if args.gated else []
    ranks = mp.start_processes(work, (args, gates), WORLD_SIZE, join=False, start_method=args.start_method)
    for _ in gates:
        gates[int(sys.stdin.readline())].set()
    while not ranks.join():
        pass
