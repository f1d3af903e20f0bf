"""Points a TCPStore at the agent when a rendezvous or a launcher builds it, or when it dials one that Muster serves."""

from __future__ import annotations

import contextlib
import os
import socket
import sys
import threading
import time
from datetime import timedelta
from typing import Any

from . import agent, exits, watcher
from .wrapping import Call, release

PARAMETERS = "host_name port world_size is_master timeout wait_for_workers multi_tenant master_listen_fd use_libuv"
AGENT_FLAG = "TORCHELASTIC_USE_AGENT_STORE"
VARIABLES = (
    "RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE MASTER_ADDR MASTER_PORT TORCHELASTIC_RUN_ID SLURM_PROCID"
    f" SLURM_NTASKS SLURM_STEP_NUM_TASKS OMPI_COMM_WORLD_SIZE OMPI_COMM_WORLD_LOCAL_SIZE {AGENT_FLAG}"
)
DEFAULT_TIMEOUT = timedelta(seconds=300)

_thread = threading.local()
_asked: dict[tuple[str, int], tuple[str, int]] = {}
# What torchrun said, before the script could change it.
_told = {name: os.environ.get(name, "") for name in ("RANK", "WORLD_SIZE") if "TORCHELASTIC_RUN_ID" in os.environ}


class Purpose:
    """Why the next store of this thread is built, and what became of it."""

    def __init__(self, role: str, **facts: object) -> None:
        self.role, self.facts, self.deadline, self.run = role, facts, 0.0, 0
        self.declaration: int | None = None


def building(purpose: Purpose, build: Call) -> Any:
    outer, _thread.purpose = getattr(_thread, "purpose", None), purpose
    try:
        return build()
    finally:
        _thread.purpose = outer


def construct(original: Call, store: Any, /, *args: Any, **kwargs: Any) -> None:
    named = {**dict(zip(PARAMETERS.split(), args)), **kwargs}
    host, port, timeout = named.get("host_name"), named.get("port"), named.get("timeout", DEFAULT_TIMEOUT)
    changes = {}
    if isinstance(host, str) and isinstance(port, int) and isinstance(timeout, timedelta):
        if named.get("master_listen_fd") is None and 0 <= port < 2**16:
            changes = _redirect(host, port, bool(named.get("is_master")), timeout.total_seconds() or None)
        _asked.pop((host, port), None)
    original(store, *(() if changes else args), **({**named, **changes} if changes else kwargs))
    if "timeout" in changes:
        store.set_timeout(timeout)


def show_addresses_as_asked(store_class: Any) -> None:
    """Launchers and libraries pass these on to other processes, and to other hosts."""
    if hasattr(store_class, "port"):
        host, port = store_class.host.fget, store_class.port.fget
        store_class.host = property(lambda it: _asked.get((host(it), port(it)), (host(it), 0))[0])
        store_class.port = property(lambda it: _asked.get((host(it), port(it)), ("", port(it)))[1])


def agree_on_attempt(prefix_store: Call, /, prefix: str, store: Any) -> Any:
    """The prefix holds torchrun's count of restarts, which is lower on a node that was replaced. The first wins."""
    run = getattr(getattr(_thread, "purpose", None), "run", 0) if "TORCHELASTIC_RUN_ID" in os.environ else 0
    return prefix_store(store.compare_set(f"muster/attempt/{run}", "", prefix).decode() if run else prefix, store)


def _redirect(host: str, port: int, is_master: bool, seconds: float | None) -> dict[str, object]:
    """Returns the arguments to change."""
    purpose = getattr(_thread, "purpose", None) or Purpose("guest")
    purpose.deadline = time.monotonic() + (seconds or float("inf"))
    while True:
        # A client that the program built is for whoever listens there. Until someone does, a rank may yet declare it.
        if purpose.role == "guest" and not is_master:
            with contextlib.suppress(OSError, ValueError), socket.create_connection((host, port), timeout=2):
                return {}
        reply = declare(purpose, host=host, port=port, is_master=is_master)
        if "id" in reply:
            purpose.declaration, purpose.run = reply["id"], reply["run"]
            exits.watch()
            watcher.start(reply)
            _await_peers(reply["id"], seconds, is_master)
            _asked["127.0.0.1", reply["port"]] = host, reply["asked_port"]
            return {"host_name": "127.0.0.1", "port": reply["port"], "is_master": False}
        if "later" not in reply or time.monotonic() >= purpose.deadline:
            # After a wait in vain PyTorch raises its own error, without waiting all over again.
            return {"timeout": timedelta(seconds=1)} if "later" in reply else {}
        time.sleep(0.05)


def declare(purpose: Purpose, **facts: Any) -> dict[str, Any]:
    facts.update({name: os.environ[name][:256] for name in VARIABLES.split() if name in os.environ}, **_told)
    device = getattr(sys.modules["torch"]._C, "_get_privateuse1_backend_name", str)()
    try:
        if agent.lifeline is None:
            agent.ask("hold")
        reply = agent.ask("declare", None, role=purpose.role, device=device, **purpose.facts, **facts)
    except OSError as trouble:
        agent.say(f"pid {os.getpid()} cannot reach its `muster run`, and uses PyTorch's own store: {trouble}")
        return {}
    if "error" in reply:
        raise _error("DistNetworkError", f"Muster: {reply['error']}")
    return reply


def _await_peers(declaration: int, seconds: float | None, is_master: bool) -> None:
    """PyTorch's host would wait here for every rank, and the others for the host."""
    # From 2.5 a client that has tried to connect for its whole timeout tries once more.
    seconds = seconds and seconds * (1 if is_master or release() < (2, 5) else 2)
    try:
        if agent.ask("await", seconds, id=declaration).get("ready"):
            return
    except socket.timeout:
        kind, awaited = ("DistStoreError", "clients") if is_master else ("DistNetworkError", "rank 0")
        # From 1.11, until PyTorch had errors of its own, a client that could not connect raised TimeoutError.
        older = RuntimeError if is_master or release() < (1, 11) else TimeoutError
        raise _error(kind, f"Timed out after {seconds:g} seconds waiting for {awaited}.", older) from None
    except OSError:
        pass
    raise _error("DistNetworkError", "The connection to the store was closed while the group formed.")


def _error(kind: str, message: str, older: type[Exception] = RuntimeError) -> Exception:
    error: Exception = getattr(sys.modules["torch.distributed"], kind, older)(message)
    return error
