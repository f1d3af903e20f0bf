"""Two trials of two ranks form at once. A's ranks add up 1 each, and B's 100 each."""

import argparse
import os
import threading
import time

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from ports import await_open, first_free

VALUES = {"A": 1, "B": 100}

parser = argparse.ArgumentParser()
parser.add_argument("style", choices=["processes", "spawns", "threads"])
parser.add_argument("port", type=int)
parser.add_argument("--fixed", action="store_true", help="both use the port, instead of scanning upwards from it")
args = parser.parse_args()

# The first two would make a whole group.
ORDER = ["A0", "B1", "A1", "B0"]
forks = mp.get_context("fork")
has_begun = {name: forks.Event() for name in ORDER}


def work(rank, trial, port):
    place = ORDER.index(f"{trial}{rank}")
    if place > 0:
        has_begun[ORDER[place - 1]].wait()
        # Lets the one before get ahead. The right sums do not depend on it.
        time.sleep(0.1)
    has_begun[ORDER[place]].set()
    dist.init_process_group("gloo", f"tcp://localhost:{port}", rank=rank, world_size=2)
    total = torch.tensor(VALUES[trial])
    dist.all_reduce(total)
    os.write(1, f"sum of {trial}{rank}: {total.item()}\n".encode())
    dist.barrier()


def choose_port(trial):
    if args.fixed:
        return args.port
    if trial == "B":
        await_open(args.port)
    return first_free(args.port)


def spawn(trial, join=True):
    return mp.start_processes(work, (trial, choose_port(trial)), nprocs=2, join=join, start_method="fork")


def run_all(workers):
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def without_a_launcher(trial):
    port = choose_port(trial)
    run_all([forks.Process(target=work, args=(rank, trial, port)) for rank in range(2)])


if args.style == "processes":
    run_all([forks.Process(target=without_a_launcher, args=(trial,)) for trial in VALUES])
elif args.style == "threads":
    run_all([threading.Thread(target=spawn, args=(trial,)) for trial in VALUES])
else:
    for ranks in [spawn(trial, join=False) for trial in VALUES]:
        while not ranks.join():
            pass
