"""What one rank does with its group."""

import gc
import os
import signal
import time
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d

from . import events, stores
from .ports import TRIAL_PORTS


class Rank:
    def __init__(self, job, rank, size):
        self.job, self.rank, self.size = job, rank, size
        self.name = f"{job} rank {rank}"
        events.introduce(self.name)

    def record(self, what, value):
        events.record(f"{self.name} {what}", value)

    def meet(self, point):
        """A barrier that needs neither the group nor its store."""
        events.announce(f"{self.name} at {point}")
        for rank in range(self.size):
            events.wait(f"{self.job} rank {rank} at {point}")

    def init(self, way, host, port, timeout=stores.TIMEOUT):
        numbers = {"rank": self.rank, "world_size": self.size}
        if way == "tcp":
            os.environ[stores.AGENT_FLAG] = "False"
            dist.init_process_group("gloo", f"tcp://{host}:{port}", timeout=timeout, **numbers)
            return
        if way == "passed":
            store = dist.TCPStore(host, port, self.size, self.rank == 0, timeout)
            dist.init_process_group("gloo", store=store, timeout=timeout, **numbers)
            return
        os.environ.update(MASTER_ADDR=host, MASTER_PORT=str(port), RANK=str(self.rank), WORLD_SIZE=str(self.size))
        if way == "launcher":
            os.environ.update({stores.AGENT_FLAG: "True", "TORCHELASTIC_RESTART_COUNT": "0"})
        if way == "prefixed":
            attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
            store = dist.PrefixStore(attempt, next(dist.rendezvous("env://", timeout=timeout))[0])
            dist.init_process_group("gloo", store=store, timeout=timeout, **numbers)
        else:
            dist.init_process_group("gloo", timeout=timeout)

    def init_on_first_free_port(self, way, host):
        for port in TRIAL_PORTS:
            events.announce(f"{self.job} tries", port)
            try:
                self.init(way, host, port)
                return port
            except RuntimeError as error:
                if "address already in use" not in str(error).lower():
                    raise
            _forget_failed_init()
        raise RuntimeError("no port is free")

    def time_out(self, way, host, port):
        """An init to which nobody else comes. They are missing, and Muster may say so."""
        self._excuse(ranks=[rank for rank in range(self.size) if rank != self.rank], kinds=["missing-rank"])
        try:
            self.init(way, host, port, timedelta(seconds=1))
        except (RuntimeError, TimeoutError) as error:
            self.record("first init", type(error).__name__)
        _forget_failed_init()
        gc.collect()
        events.announce(f"{self.job} timed out")

    def destroy(self, point):
        self.meet(point)
        # Gloo's destructor can deadlock on the GIL right after a collective.
        time.sleep(0.05)
        dist.destroy_process_group()

    def all_reduce(self, weight, group=None):
        tensor = torch.tensor([weight * (self.rank + 1)])
        dist.all_reduce(tensor, group=group)
        return tensor.item()

    def all_reduce_among(self, ranks, weight):
        group = dist.new_group(ranks)
        return self.all_reduce(weight, group) if self.rank in ranks else None

    def overwrite_and_read(self, times):
        """PyTorch does not confirm a write either. So a stale read raises, and a bare run with one is set aside."""
        store = distributed_c10d._get_default_store()
        for step in range(times):
            if self.rank == 0:
                store.set("step", str(step))
            dist.barrier()
            if self.rank > 0 and (seen := int(store.get("step"))) != step:
                raise AssertionError(f"read {seen} after the barrier that followed the write of {step}")
            dist.barrier()

    def count_on_own_store(self, host, port):
        store = stores.server(host, port) if self.rank == 0 else None
        dist.barrier()
        store = store or stores.client(host, port)
        store.add("count", self.rank + 1)
        dist.barrier()
        count = store.add("count", 0)
        dist.barrier()
        return count

    def store(self, host, port):
        """The group's own connection, without prefixes. Where a release hides that, it is a new one."""
        store = distributed_c10d._get_default_store()
        while hasattr(store, "underlying_store"):
            store = store.underlying_store
        return store if isinstance(store, dist.TCPStore) else stores.client(host, port)

    def talk_to_monitor(self, host, port):
        store = self.store(host, port)
        store.set("progress", f"{self.job} is at step 7")
        self.record("is told", store.get("order"))
        events.wait(f"{self.job} monitor is done")

    def send_to_engine(self, host, port):
        events.announce(f"{self.job} side address", [host, port])
        store = stores.side_rendezvous(host, port, rank=0)
        store.set("weights", f"weights of {self.job}")
        self.record("hears from the engine", store.get("loaded"))
        events.wait(f"{self.job} engine is done")

    def is_first_attempt(self):
        return not events.has_happened(f"{self.name} at failure")

    def fail_on_each_node(self):
        """The other ranks wait for torchrun to stop them."""
        fails = os.environ["LOCAL_RANK"] == "0"
        if fails:
            self._excuse(ranks=[self.rank], kinds=["lost-worker", "stale-worker"], pid=os.getpid())
        self.meet("failure")
        if fails:
            raise ValueError("the first attempt fails on purpose")
        events.wait("the end of time")

    def save_at_signal(self, seconds):
        caught = []
        # A launcher may pass on another signal than it got.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: caught.append(True))
        events.announce(f"{self.name} trains")
        events.until(lambda: caught)
        time.sleep(seconds)
        self.record("checkpoint", "saved")

    def _excuse(self, **what):
        events.announce(f"excuse of {self.name}", what)


def _forget_failed_init():
    """PyTorch counts the group that failed, and would name the next one unlike its peers do."""
    distributed_c10d._group_count = 0
