"""Stores that a program builds itself, and the processes beside a group that use them."""

import os
from datetime import timedelta

import torch.distributed as dist

from .events import announce, record, wait

# Longer than any run may take.
TIMEOUT = timedelta(minutes=10)
AGENT_FLAG = "TORCHELASTIC_USE_AGENT_STORE"


def client(host, port):
    return dist.TCPStore(host, port, is_master=False, timeout=TIMEOUT)


def server(host, port):
    return dist.TCPStore(host, port, is_master=True, timeout=TIMEOUT)


def host_settings(host, port):
    store = server(host, port)
    store.set("settings", "lr=0.1")
    return store


def side_rendezvous(host, port, rank):
    # Under torchrun's flag nobody would host it.
    os.environ[AGENT_FLAG] = "False"
    return next(dist.rendezvous(f"tcp://{host}:{port}", rank, 2, timeout=TIMEOUT))[0]


def monitor(job):
    store = client(*wait(f"{job} address"))
    record(f"{job} monitor reads", store.get("progress"))
    store.set("order", f"carry on, {job}")
    record(f"{job} monitor counts", store.add("visits", 1))
    announce(f"{job} monitor is done")


def engine(job):
    store = side_rendezvous(*wait(f"{job} side address"), rank=1)
    record(f"{job} engine receives", store.get("weights"))
    store.add("loaded", 1)
    announce(f"{job} engine is done")
