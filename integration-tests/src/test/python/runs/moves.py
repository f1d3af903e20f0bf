"""What a process can be told to do, one call at a time. A test's console imports all of it."""

import os
import signal
import time
import traceback
from datetime import timedelta

import torch
import torch.distributed as dist
from groups import TIMEOUT, Gloo, NcclPattern, connect, rank, world_size


class Nccl20Pattern(NcclPattern):
    """Up to 2.0, rank 0 hands out a sequence number before the init barrier."""

    def init_barrier(self):
        store = self.device_store()
        if rank() == 0:
            store.set("SEQ_NUM_STORE_KEY", "7")
        else:
            store.get("SEQ_NUM_STORE_KEY")
        super().init_barrier()


BACKENDS = {"gloo": Gloo, "lazy gloo": Gloo, "nccl": NcclPattern, "nccl 2.0": Nccl20Pattern}


def drivers_store():
    """A plain store, with no world size."""
    if "DRIVER_HOSTS" not in os.environ:
        return connect()
    return dist.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]), None, True, TIMEOUT)


def own_store():
    """The store that a script builds for `store=`. As with env://, rank 0 hosts it unless the agent flag is set."""
    if rank() > 0 or "TORCHELASTIC_USE_AGENT_STORE" in os.environ:
        return connect(counted=True)
    address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    return dist.TCPStore(*address, world_size(), True, TIMEOUT, multi_tenant=True)


def lead(leader):
    """Varies who comes first. No outcome may depend on it."""
    if rank() != leader:
        time.sleep(0.08)


def put(store, key, value):
    store.set(key, value)
    # A SET has no reply. This one shows that it was applied, and names no key.
    store.num_keys()


def observe():
    """What PyTorch's debug page does."""
    store = connect()
    keys = sorted(store.list_keys())
    store.multi_get(keys)
    return keys


def in_loader(work):
    """Returns what the function prints as, once a forked process has run it and gone."""
    answer, pipe = os.pipe()
    loader = os.fork()
    if loader == 0:
        try:
            os.write(pipe, repr(work()).encode())
        except Exception:  # noqa: BLE001
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.close(pipe)
    with open(answer) as text:
        assert os.waitpid(loader, 0)[1] == 0, "the loader failed"
        return text.read()


def start_persistent_loader():
    """It never speaks, but holds every connection of its parent open."""
    if os.fork() == 0:
        while True:
            signal.pause()


def gloo_on(store, size):
    """A real gloo group under any prefix. Returns it, once it has worked."""
    group = dist.ProcessGroupGloo(store, rank(), size, TIMEOUT)
    total = torch.ones(1)
    group.allreduce([total]).wait()
    assert total.item() == size
    return group


def await_abort(store, times):
    """NCCL's watchdog under NCCL_BLOCKING_WAIT=1, in a job in which nobody aborts."""
    for _ in range(times):
        try:
            store.wait(["NCCLABORTEDCOMM:2a9f0c7e"], timedelta(seconds=1))
        except RuntimeError as error:
            assert "timeout" in str(error).lower(), error


class Rank:
    """The group and the stores that this process holds. A connection closes with its last reference."""

    def __init__(self):
        self.group = self.store = self.clone = self.side = None
        self.subgroups = []
        self.kept = []

    def init(self, backend, store=None):
        os.environ["TORCH_GLOO_LAZY_INIT"] = str(int(backend == "lazy gloo"))
        self.group = BACKENDS[backend](store)
        self.store = self.group.store if isinstance(self.group, Gloo) else self.group.world

    def destroy(self, keep=False):
        """To keep the old group is what a live DDP model does. A kept NCCL group's watchdog goes on polling."""
        if keep:
            self.kept.append((self.group, self.clone))
        if not keep or isinstance(self.group, Gloo):
            self.group.destroy()
        self.group = self.store = self.clone = None
        self.subgroups = []

    def share_id(self, token, key="cuda//0", publisher=0):
        """Any backend's exchange of an id. The id is the token, so a stale one shows."""
        if rank() == publisher:
            put(self.store, key, token)
        else:
            found = self.store.get(key).decode()
            assert found == token, f"read the id of {found} in {token}"

    def agree(self, token):
        """The default group's first collective."""
        if isinstance(self.group, Gloo):
            self.group.agree(token)
        else:
            self.share_id(token, "0" if torch.__version__.startswith("1.") else "cuda//0")

    def new_group(self, members):
        """NCCL makes a communicator only at the first collective."""
        self.subgroups.append((members, dist.new_group(members) if isinstance(self.group, Gloo) else None))

    def agree_in_subgroup(self, token):
        members, subgroup = self.subgroups[-1]
        if isinstance(self.group, Gloo):
            self.total = torch.ones(1)
            dist.all_reduce(self.total, group=subgroup)
            assert self.total.item() == len(members)
        else:
            self.share_id(token, f"{len(self.subgroups)}//cuda//0", publisher=members[0])


me = Rank()
