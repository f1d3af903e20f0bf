"""A rank that reduces until its peer is lost."""

import sys
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
dist.barrier()
print("training", flush=True)
try:
    while True:
        dist.all_reduce(torch.zeros(1))
        time.sleep(0.02)
except RuntimeError as error:
    # The zygote would catch the error before the hook could see it.
    sys.exit(f"RuntimeError: {error}")
