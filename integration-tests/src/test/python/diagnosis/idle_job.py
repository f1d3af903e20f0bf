"""Forms a group, says so, and stays until it is killed."""

import signal

import torch.distributed as dist

dist.init_process_group("gloo")
print("formed", flush=True)
signal.pause()
