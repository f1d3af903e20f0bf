"""Stores values and reads them back until the store refuses, or has taken more than its container's memory."""

import os

import torch.distributed as dist

MIB = 1 << 20

store = dist.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
for count in range(300):
    try:
        store.set(str(count), "x" * MIB)
        assert len(store.get(str(count))) == MIB
    except RuntimeError:
        print(f"refused after {count} MiB")
        break
