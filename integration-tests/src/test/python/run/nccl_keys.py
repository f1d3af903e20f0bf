"""Registered backends that use the store as NCCL does, and a `me` that can use them. It builds on runs/moves.py."""

import ctypes
import os
from datetime import timedelta

import moves
import torch
import torch.distributed as dist
from groups import RELEASE, TIMEOUT, Watchdog, rank, world_size
from torch.distributed import distributed_c10d as c10d

__all__ = ["become_pid_one", "init", "me", "root_of"]

DEVICES = {"nccl": "cuda", "xccl": "xpu", "hccl": "npu", "abacus": "abacus"}
CLONE_NEWUSER, CLONE_NEWPID = 0x10000000, 0x20000000


def root_of(store):
    while hasattr(store, "underlying_store"):
        store = store.underlying_store
    return store


class KeysOnly(dist.ProcessGroup):
    """PyTorch gives it its store, under the prefixes that NCCL's would have."""

    def __init__(self, store, number, size, timeout):
        super().__init__(number, size)
        # 2.0 takes every registered backend for one of the processor.
        self.store = dist.PrefixStore("cuda/", store.underlying_store) if RELEASE == (2, 0) else store
        if RELEASE <= (2, 0):
            self.share("SEQ_NUM_STORE_KEY", os.environ.get("SEQUENCE", "7"))

    def getBackendName(self):
        return "keys-only"

    def share(self, key, token):
        """A communicator's id is shared at its first collective. Here the id is the token, so a stale one shows."""
        if self.rank() == 0:
            moves.put(self.store, key, token)
        if key.startswith("UniqueNCCLID"):
            found = self.store.multi_get([key])[0].decode()
        else:
            found = token if self.rank() == 0 else self.store.get(key).decode()
        assert found == token, f"read the id of {found} in {token}"


def register(backend):
    name, device = f"{backend}_keys", DEVICES[backend]
    if not hasattr(dist.Backend, name.upper()):
        if device not in ("cuda", "xpu"):
            torch.utils.rename_privateuse1_backend(device)
        dist.Backend.register_backend(name, KeysOnly, **({"devices": [device]} if RELEASE >= (2, 1) else {}))
    return name


def init(seconds):
    dist.init_process_group("gloo", timeout=timedelta(seconds=seconds))


def become_pid_one():
    """Goes on as the first process of a container."""
    libc = ctypes.PyDLL(None)
    assert libc.unshare(CLONE_NEWPID) == 0 or libc.unshare(CLONE_NEWUSER | CLONE_NEWPID) == 0
    # Unlike fork, this runs no handler of OpenMP, which trips over a pid that /proc does not show.
    if container := getattr(libc, "_Fork", os.fork)():
        os._exit(os.waitpid(container, 0)[1] != 0)
    return os.getpid()


class Replayed:
    def __init__(self, backend, store):
        given = {} if store is None else {"store": store, "rank": rank(), "world_size": world_size()}
        dist.init_process_group(register(backend), timeout=TIMEOUT, **given)
        self.group = dist.group.WORLD
        self.store = c10d._get_default_store()
        self.watchdog = Watchdog(root_of(self.store)) if RELEASE >= (2, 3) else None


class Rank(moves.Rank):
    def init(self, backend, store=None):
        if backend not in DEVICES:
            return super().init(backend, store)
        self.group = Replayed(backend, store)
        self.store = self.group.store

    def destroy(self, keep=False):
        if not isinstance(self.group, Replayed):
            return super().destroy(keep)
        if keep:
            self.kept.append(self.group)
        elif self.group.watchdog:
            self.group.watchdog.stopped.set()
            self.group.watchdog.join()
        dist.destroy_process_group()
        self.group = self.store = None
        self.subgroups = []

    def agree(self, token, key="0"):
        if isinstance(self.group, Replayed):
            self.group.group.share(key, token)
        else:
            self.group.agree(token)

    def new_group(self, members):
        self.subgroups.append((members, dist.new_group(members)))

    def agree_in_subgroup(self, token):
        members, subgroup = self.subgroups[-1]
        if not isinstance(self.group, Replayed):
            super().agree_in_subgroup(token)
        elif rank() in members:
            subgroup.share("0", token)


me = Rank()
