"""One of two gloo ranks. Each passes the other a value through the store that is far above a link's window."""

import random

import torch
import torch.distributed as dist


def value_of(rank):
    return random.Random(rank).randbytes(6 << 20)


dist.init_process_group("gloo")
me = dist.get_rank()
store = dist.distributed_c10d._get_default_store()
store.set(f"large/{me}", value_of(me))
assert store.get(f"large/{1 - me}") == value_of(1 - me), "the value was changed on its way"
total = torch.tensor(me + 1)
dist.all_reduce(total)
print(f"the sum is {total.item()}")
dist.destroy_process_group()
