"""Two ordinary jobs that meet a previous group's keys. Run one under torchrun, with its name as the argument."""

import os
import sys
import time
from datetime import timedelta

import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])


def form_and_work() -> None:
    # Ranks are never quite on time. An early one finds the last group's addresses still in the store.
    time.sleep(0.15 * RANK)
    dist.init_process_group("gloo", timeout=timedelta(seconds=10))
    dist.all_reduce(torch.ones(1))
    # Gloo's destructor can deadlock straight after a collective.
    time.sleep(0.05)


def reinit() -> None:
    for _ in range(5):
        form_and_work()
        dist.destroy_process_group()


def restart() -> None:
    form_and_work()
    if int(os.environ["TORCHELASTIC_RESTART_COUNT"]) < 2:
        sys.exit("planned crash")
    dist.destroy_process_group()


{"reinit": reinit, "restart": restart}[sys.argv[1]]()
