"""Times the parts of a real gloo job that use the store. Run it bare, and under `muster run`.

The ranks are forked after one import of PyTorch, so that they come together, as they do on a machine with a core for
each. Every step lasts from when the first rank begins it until the last has finished it.

A rank that finds nobody on the port sleeps for half a second before it tries again, unless it runs under Muster. That
would flatter Muster, so the other ranks begin their init only once rank 0's port is open.

Usage: python real_job.py PORT RANKS SUBGROUPS REQUESTS
"""

import multiprocessing
import socket
import sys
import time

import torch.distributed as dist

PORT, RANKS, SUBGROUPS, REQUESTS = map(int, sys.argv[1:])
FORK = multiprocessing.get_context("fork")
PORT_IS_OPEN = FORK.Event()


def init(rank):
    if rank > 0:
        PORT_IS_OPEN.wait()
    dist.init_process_group("gloo", f"tcp://127.0.0.1:{PORT}", rank=rank, world_size=RANKS)


def subgroups(rank):
    for _ in range(SUBGROUPS):
        dist.new_group()


def requests(rank):
    if rank == RANKS - 1:
        store = dist.distributed_c10d._get_default_store()
        for count in range(1, REQUESTS + 1):
            assert store.add("requests", 1) == count


STEPS = {"Init": init, "Subgroups": subgroups, "Requests": requests}


def work(rank, together, spans):
    for name, step in STEPS.items():
        together.wait()
        began = time.monotonic()
        step(rank)
        spans.put((name, began, time.monotonic()))
    together.wait()
    dist.destroy_process_group()


def await_port(host):
    while host.is_alive():
        with socket.socket() as caller:
            if caller.connect_ex(("127.0.0.1", PORT)) == 0:
                break
        time.sleep(0.001)
    PORT_IS_OPEN.set()


def main():
    together, spans = FORK.Barrier(RANKS, timeout=120), FORK.SimpleQueue()
    ranks = [FORK.Process(target=work, args=(rank, together, spans)) for rank in range(RANKS)]
    for rank in ranks:
        rank.start()
    await_port(ranks[0])
    for rank in ranks:
        rank.join()
    if any(rank.exitcode for rank in ranks):
        sys.exit("a rank failed")
    timed = [spans.get() for _ in range(RANKS * len(STEPS))]
    for name in STEPS:
        _, beginnings, ends = zip(*(span for span in timed if span[0] == name))
        print(f"{name}, ms: {1000 * (max(ends) - min(beginnings)):.1f}")


main()
