"""A healthy job. Each round, every rank reads its neighbour's key from the store and joins a collective.

Rank 0 takes orders on standard input: "round" does one more round, and "group" forms a new group first.
Between orders it goes on doing rounds, ten a second.
"""

import select
import sys

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
store = dist.distributed_c10d._get_default_store()
ORDERS = ["", "round", "group"]
done = 0
for number in range(sys.maxsize):
    ordered = rank == 0 and select.select([sys.stdin], [], [], 0.1)[0]
    order = torch.tensor(ORDERS.index(input()) if ordered else 0)
    dist.all_reduce(order)
    if ORDERS[order] == "group":
        dist.barrier(dist.new_group())
    neighbour = (rank + 1) % size
    store.set(f"round/{number}/{rank}", f"{number} of {rank}")
    assert store.get(f"round/{number}/{neighbour}").decode() == f"{number} of {neighbour}"
    assert store.delete_key(f"round/{number}/{neighbour}")
    dist.barrier()
    if ordered:
        done += 1
        print(f"order {done} done")
