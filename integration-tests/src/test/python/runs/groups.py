"""Process groups for the tests of runs: real gloo, and NCCL's use of the store played through a real client."""

import os
import pathlib
import threading
import time
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

RELEASE = tuple(int(part) for part in torch.__version__.split(".")[:2])
TIMEOUT = timedelta(minutes=10)

if RELEASE == (2, 5):
    # It logs the store that it is given, and its repr raises if the server's address has no name.
    dist.TCPStore.__repr__ = object.__repr__


def rank():
    return int(os.environ["RANK"])


def world_size():
    return int(os.environ["WORLD_SIZE"])


def say(text):
    """One write, so that the lines of a launcher's workers do not mix."""
    os.write(1, f"{text}\n".encode())


def connect(counted=False):
    size = world_size() if counted else -1 if RELEASE < (2, 0) else None
    return dist.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]), size, False, TIMEOUT)


def mark(event):
    """Ranks keep step through files, so that the store sees nothing of it."""
    pathlib.Path(f"{os.environ.get('JOB', 'job')}.{event}").touch()


def happened(event):
    return pathlib.Path(f"{os.environ.get('JOB', 'job')}.{event}").exists()


def await_mark(event):
    while not happened(event):
        time.sleep(0.003)


def meet(event):
    mark(f"{event}.{rank()}")
    for peer in range(world_size()):
        await_mark(f"{event}.{peer}")


class Gloo:
    def __init__(self, store=None):
        if store is None:
            dist.init_process_group("gloo", timeout=TIMEOUT)
        else:
            dist.init_process_group("gloo", store=store, rank=rank(), world_size=world_size(), timeout=TIMEOUT)
        # Whoever keeps this object keeps the group and its connection.
        self.group = dist.group.WORLD
        self.store = c10d._get_default_store()

    def agree(self, token):
        """Fails unless every member of the group gives the same token."""
        self.mine = torch.tensor(list(token.ljust(32).encode()))
        self.everyones = [torch.empty_like(self.mine) for _ in range(world_size())]
        dist.all_gather(self.everyones, self.mine)
        assert all(torch.equal(self.mine, other) for other in self.everyones), f"a stranger is in the group of {token}"

    def destroy(self):
        # Gloo's destructor can deadlock on the GIL straight after a collective.
        time.sleep(0.05)
        dist.destroy_process_group()


class Watchdog(threading.Thread):
    """Polls for the signal that makes NCCL abort, far more often than NCCL does."""

    def __init__(self, store):
        super().__init__(daemon=True)
        self.store = store.clone() if hasattr(store, "clone") else store
        self.stopped = threading.Event()
        self.start()

    def run(self):
        while not self.stopped.wait(0.01):
            if self.store.check(["exception_dump"]):
                say("saw exception_dump")
                os._exit(70)


class NcclPattern:
    """The keys, prefixes and order of ProcessGroupNCCL. The id is the token, so a stale one shows."""

    def __init__(self, store=None):
        own = store is None
        if own:
            store, _, _ = next(dist.rendezvous("env://", timeout=TIMEOUT))
        self.root = store
        while hasattr(self.root, "underlying_store"):
            self.root = self.root.underlying_store
        self.store = dist.PrefixStore("default_pg", store) if own and RELEASE >= (1, 10) else store
        self.world = dist.PrefixStore("0/" if RELEASE >= (2, 0) else "0", self.store)
        self.watchdog = Watchdog(self.root) if RELEASE >= (2, 3) else None
        self.init_barrier()

    def init_barrier(self):
        if RELEASE < (2, 1):
            self.store.add("store_based_barrier_key:1", 1)
            while self.store.add("store_based_barrier_key:1", 0) != world_size():
                time.sleep(0.01)
        elif os.environ.get("TORCH_DIST_INIT_BARRIER") == "1":
            c10d._store_based_barrier(rank(), self.store, "0", world_size(), TIMEOUT)

    def device_store(self, subgroup=None):
        if RELEASE < (2, 0):
            return self.world if subgroup is None else dist.PrefixStore(subgroup, self.store)
        group = self.world if subgroup is None else dist.PrefixStore(f"{subgroup}/", self.world)
        return dist.PrefixStore("cuda/", group)

    def share_id(self, key, token, publisher=0, subgroup=None):
        store = self.device_store(subgroup)
        if rank() == publisher:
            store.set(key, token)
        else:
            found = store.get(key).decode()
            assert found == token, f"read the id of {found} in {token}"

    def agree(self, token):
        self.share_id("0", token)
        # As ncclCommInitRank does, wait until every rank has the id.
        meet(token)

    def destroy(self):
        if self.watchdog:
            self.watchdog.stopped.set()
            self.watchdog.join()


BACKENDS = {"gloo": Gloo, "nccl": NcclPattern}
