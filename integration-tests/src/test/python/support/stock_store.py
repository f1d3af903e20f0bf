"""Serves PyTorch's own store on the given port, until it is killed. It holds `init/` = 1 from the start."""

import signal
import sys
from datetime import timedelta

import torch.distributed as dist

store = dist.TCPStore("127.0.0.1", int(sys.argv[1]), 1, True, timedelta(seconds=60))
print("store ready")
signal.pause()
