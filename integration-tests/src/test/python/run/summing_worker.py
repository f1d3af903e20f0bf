"""A rank that counts its group. With --pause, it waits for that file once formed, and then needs its store again."""

import argparse
import os
import time

import torch
import torch.distributed as dist

parser = argparse.ArgumentParser()
parser.add_argument("--pause")
parser.add_argument("--fail", action="store_true", help="exit with 1 after the pause")
args = parser.parse_args()

dist.init_process_group("gloo")
group = None
if args.pause:
    dist.barrier()
    os.write(1, b"paused\n")
    while not os.path.exists(args.pause):
        time.sleep(0.01)
    if args.fail:
        os._exit(1)
    group = dist.new_group()
total = torch.tensor(1)
dist.all_reduce(total, group=group)
os.write(1, f"counted {total.item()} ranks\n".encode())
dist.barrier()
# Gloo's destructor can deadlock on the GIL straight after a collective.
time.sleep(0.05)
dist.destroy_process_group()
