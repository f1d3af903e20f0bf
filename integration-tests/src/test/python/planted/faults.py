"""The faults themselves. Each has a function of its own, which the cause must name."""

import ctypes
import os
import signal
import sys
import time

import torch
import torch.distributed as dist


class Leave(Exception):
    """The rank's data has run out."""


def hang(plan):
    os.read(os.pipe()[0], 1)


def spin(plan):
    while True:
        pass


def freeze(plan):
    os.kill(os.getpid(), signal.SIGSTOP)


def hold_gil(plan):
    ctypes.PyDLL(None).sleep(3600)


def fail(plan):
    raise ValueError("a planted fault")


def leave(plan):
    raise Leave


def hang_gpu(plan):
    """The rank goes on to enqueue its collective, behind a kernel that runs for minutes."""
    torch.cuda._sleep(1 << 39)


def other_kind(plan):
    dist.broadcast(torch.ones(1000, device=plan.device), src=0)


def other_size(plan):
    dist.all_reduce(torch.ones(int(1000 * plan.factor), device=plan.device))


def dawdle(plan):
    time.sleep(plan.step_seconds * (plan.factor - 1))


BY_KIND = {
    "raise": fail,
    "raise_once": fail,
    "raise_then_wait": fail,
    "exit": lambda plan: sys.exit(3),
    "segfault": lambda plan: ctypes.string_at(0),
    "kill": lambda plan: os.kill(os.getpid(), signal.SIGKILL),
    "all_hang": hang,
    "slow": dawdle,
    **{fault.__name__: fault for fault in (hang, spin, freeze, hold_gil, leave, hang_gpu, other_kind, other_size)},
}
