"""A rank that takes its number and the world size from the two variables named. It gives up when the test says so."""

import os
import sys
import threading
import time

import torch
import torch.distributed as dist


def give_up_when_told():
    while not os.path.exists("give-up"):
        time.sleep(0.02)
    os._exit(1)


threading.Thread(target=give_up_when_told, daemon=True).start()
rank, size = (int(os.environ[name]) for name in sys.argv[1:])
dist.init_process_group("gloo", rank=rank, world_size=size)
total = torch.ones(1)
dist.all_reduce(total)
assert total.item() == size
dist.destroy_process_group()
