"""A launcher's worker that forms its group when told to, and then does not notice the loss of a peer."""

import os
import sys
import time

import torch
import torch.distributed as dist

# torchrun runs this file in its own process, and leaves this folder off the path.
sys.path.insert(0, os.path.dirname(__file__))
from groups import Gloo, await_mark, happened, rank, say, world_size

say(f"sent to port {os.environ['MASTER_PORT']}")
while not happened(f"go{rank()}"):
    if happened("crash") and rank() == 0 and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
        os._exit(1)
    time.sleep(0.01)
group = Gloo()
group.agree(os.environ["JOB"])
# The sum of the pids names this very set of processes.
team = torch.tensor([os.getpid()])
dist.all_reduce(team)
say(f"in team {team.item()}")
await_mark("stop")
say(f"finished as one of {world_size()}")
group.destroy()
