"""Serves PyTorch's libuv store on a free loopback port, until it is killed."""

import resource
import signal
import socket

import torch.distributed as dist

_, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

# Left to itself, the store would listen on every address.
listener = socket.create_server(("127.0.0.1", 0))
port = listener.getsockname()[1]
store = dist.TCPStore("127.0.0.1", port, is_master=True, use_libuv=True, master_listen_fd=listener.detach())
print(f"MASTER_PORT={port}", flush=True)
signal.pause()
