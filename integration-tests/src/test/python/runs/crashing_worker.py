"""A launcher's worker. The last rank crashes as often as asked, and takes its peers down with it."""

import os
import random
import sys
import time

import torch
import torch.distributed as dist

# torchrun runs this file in its own process, and leaves this folder off the path.
sys.path.insert(0, os.path.dirname(__file__))
from groups import Gloo, happened, mark, rank, say, world_size

crashes = int(sys.argv[1])
time.sleep(random.Random(f"{os.environ['SEED']} {rank()} {os.environ['TORCHELASTIC_RESTART_COUNT']}").uniform(0, 0.3))
group = Gloo()
group.agree(os.environ["JOB"])
pending = [crash for crash in range(crashes) if not happened(f"crash{crash}")]
if pending and rank() == world_size() - 1:
    mark(f"crash{pending[0]}")
    say("about to crash")
    os._exit(1)
dist.all_reduce(torch.ones(1))
say(f"finished as one of {world_size()}")
group.destroy()
