"""A launcher's worker that makes only calls which are safe on every release."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
dist.distributed_c10d._get_default_store().set("key", "value")
total = torch.ones(1)
dist.all_reduce(total)
assert total.item() == dist.get_world_size()
dist.barrier()
