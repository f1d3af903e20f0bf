"""Trains until the test leaves a mark. With --pod it is also the kubelet, and restarts the worker when it fails."""

import os
import random
import sys
import time
import traceback

import torch
import torch.distributed as dist

# torchrun runs this file in its own process, and leaves this folder off the path.
sys.path.insert(0, os.path.dirname(__file__))
from groups import Gloo, happened, rank, say, world_size


def train():
    group = Gloo()
    group.agree(os.environ["JOB"])
    # The sum of the pids names this very set of processes.
    team = torch.tensor([os.getpid()])
    dist.all_reduce(team)
    say(f"training: size {world_size()} team {team.item()} pid {os.getpid()}")
    stop = torch.zeros(1)
    while not stop.item():
        time.sleep(0.02)
        stop = torch.tensor([float(happened("stop"))])
        dist.all_reduce(stop)
    say(f"finished as one of {world_size()}")
    group.destroy()


def pod():
    chance = random.Random(f"{os.environ['SEED']} {rank()}")
    while True:
        time.sleep(chance.uniform(0, 0.4))
        worker = os.fork()
        if worker == 0:
            try:
                train()
            except RuntimeError:
                traceback.print_exc()
                # A dying worker lingers, so some of its peers are back before it has gone.
                time.sleep(chance.uniform(0, 0.4))
                os._exit(1)
            os._exit(0)
        if os.waitpid(worker, 0)[1] == 0:
            return


pod() if "--pod" in sys.argv else train()
