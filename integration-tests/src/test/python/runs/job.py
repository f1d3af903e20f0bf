"""One rank of a job that forms its group once or several times, and checks each time who else is in it."""

import argparse
import os
import random
import time

from groups import BACKENDS, connect, rank, say

parser = argparse.ArgumentParser()
parser.add_argument("backend", choices=BACKENDS)
parser.add_argument("--cycles", type=int, default=1)
parser.add_argument("--style", choices=["plain", "old-group-kept", "one-store"], default="plain")
parser.add_argument("--stay", action="store_true", help="once formed, run each line of input as Python")
args = parser.parse_args()

job = os.environ["JOB"]
chance = random.Random(f"{os.environ['SEED']} {job} {rank()}")
store = connect(counted=True) if args.style == "one-store" else None
kept = []
for cycle in range(args.cycles):
    time.sleep(chance.choice([0, 0, 0.01, 0.06]))
    group = BACKENDS[args.backend](store)
    group.agree(f"{job}-{cycle}")
    say(f"formed {cycle}")
    while args.stay:
        exec(input())
    if args.style == "old-group-kept":
        kept.append(group)
    # A kept NCCL group's watchdog goes on polling.
    if args.style != "old-group-kept" or args.backend == "gloo":
        group.destroy()
    del group
