"""One rank that records random calls on a few keys until it is told to stop. Its role is writer or reader.

A reader is never held up by a write of its own, so it goes on asking a leader that can no longer commit.
"""

import itertools
import random
import sys
import time

import torch.distributed as dist
from pace import report_progress, told_to_stop
from recorder import Recorder

COUNTERS = ["counter-a", "counter-b"]
REGISTERS = ["register-a", "register-b"]
KEYS = COUNTERS + REGISTERS
MEAN_PAUSE_SECONDS = 0.04

name, role = sys.argv[1:]
chance = random.Random(name)
# A store that the script built itself would be left on PyTorch's own server.
dist.init_process_group("gloo")
client = Recorder(name, dist.distributed_c10d._get_default_store())
fresh_values = (f"{name}/{number}" for number in itertools.count())


def read():
    client.call("get", chance.choice(KEYS))


def add():
    client.call("add", chance.choice(COUNTERS), 1)


def overwrite():
    client.call("set", chance.choice(REGISTERS), next(fresh_values))
    read()


def swap():
    key = chance.choice(REGISTERS)
    client.call("compare_set", key, client.call("get", key), next(fresh_values))


if dist.get_rank() == 0:
    for key in KEYS:
        client.call("set", key, "0")
    read()
dist.barrier()
while not told_to_stop():
    began = time.monotonic_ns()
    chance.choice([read] if role == "reader" else [add, add, overwrite, swap])()
    report_progress(name, began)
    time.sleep(chance.uniform(0, 2 * MEAN_PAUSE_SECONDS))

# These show any write that was lost or doubled at the very end.
dist.barrier()
for key in KEYS:
    client.call("get", key)
dist.barrier()
