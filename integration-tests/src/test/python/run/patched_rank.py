"""A rank whose sockets and threads are not Python's own, and whose hook is cleaned away once PyTorch is loaded."""

# ruff: noqa: E402
from gevent import monkey

monkey.patch_all()

import os
import shutil
import signal
import subprocess
import sys

import pytest_socket
import torch
import torch.distributed as dist

pytest_socket.disable_socket()
shutil.rmtree(sys.modules["_muster_hook"].__path__[0])
total = torch.ones(1)
for address in ("tcp://127.0.0.1:" + sys.argv[1], "file://" + os.path.abspath("store")):
    dist.init_process_group("gloo", init_method=address, rank=0, world_size=1)
    dist.all_reduce(total)
    child = subprocess.Popen(["sleep", "60"])
    child.terminate()
    assert child.wait() == -signal.SIGTERM
    assert signal.pthread_sigmask(signal.SIG_BLOCK, []) == set()
    dist.destroy_process_group()
