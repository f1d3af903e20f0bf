"""A gloo job that initialises, counts in the store, makes a subgroup and destroys, until it is told to stop."""

import os
import sys
import time

import torch
import torch.distributed as dist

# torchrun runs this file in its own process, and leaves this folder off the path.
sys.path.insert(0, os.path.dirname(__file__))
from pace import report_progress, told_to_stop

PAUSE_SECONDS = 0.4
job = sys.argv[1]
rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def say(text):
    os.write(1, f"{job} {text}\n".encode())


say(f"starts rank {rank}")
first_store = None
rounds = 0
stop = torch.zeros(1)
while not stop.item():
    began = time.monotonic_ns()
    dist.init_process_group("gloo")
    store = dist.distributed_c10d._get_default_store()
    if first_store is None:
        # The count lives only as long as rank 0 holds a store.
        first_store = store

    ticket = torch.tensor([store.add("tickets", 1)])
    tickets = [torch.zeros_like(ticket) for _ in range(size)]
    dist.all_gather(tickets, ticket)
    drawn = sorted(one.item() for one in tickets)
    assert drawn == list(range(rounds * size + 1, (rounds + 1) * size + 1)), f"round {rounds} drew {drawn}"

    pair = sorted({rounds % size, (rounds + size // 2) % size})
    subgroup = dist.new_group(pair)
    if rank in pair:
        total = torch.tensor([rank])
        dist.all_reduce(total, group=subgroup)
        assert total.item() == sum(pair), f"a stranger is in the subgroup of round {rounds}"

    rounds += 1
    counted = store.add("tickets", 0)
    stop = torch.tensor([float(told_to_stop())])
    dist.all_reduce(stop)
    report_progress(f"{job}-{rank}", began)
    time.sleep(PAUSE_SECONDS)
    dist.destroy_process_group()
say(f"counted {counted} in {rounds} rounds")
