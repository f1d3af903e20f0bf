"""A rank that uses its store until that fails. With --twice it tries once more, and so ends with a broken pipe."""

import sys
import time

import torch.distributed as dist

dist.init_process_group("gloo")
store = dist.distributed_c10d._get_default_store()
print("counting")
try:
    while True:
        store.add("count", 1)
        time.sleep(0.05)
finally:
    if "--twice" in sys.argv:
        store.add("count", 1)
