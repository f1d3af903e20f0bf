"""Points a TCPStore at the agent when a rendezvous or a launcher builds it, or when it dials one that Muster serves."""

from __future__ import annotations

import contextlib
import functools
import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from . import agent, exits

PARAMETERS = "host_name port world_size is_master timeout wait_for_workers multi_tenant master_listen_fd use_libuv"
AGENT_FLAG = "TORCHELASTIC_USE_AGENT_STORE"
VARIABLES = (
    "RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE MASTER_ADDR MASTER_PORT TORCHELASTIC_RUN_ID"
    " SLURM_PROCID SLURM_NTASKS SLURM_STEP_ID OMPI_COMM_WORLD_SIZE OMPI_COMM_WORLD_LOCAL_SIZE"
)
LOOPBACK = "127.0.0.1"
DEFAULT_TIMEOUT = timedelta(seconds=300)
RETRY_SECONDS = 0.05


class Purpose:
    """Why the next store of this thread is built, and what became of it."""

    def __init__(self, role: str, **facts: object) -> None:
        self.facts = {"role": role, **facts}
        self.declaration: int | None = None
        self.deadline = 0.0


_thread = threading.local()
_addresses: dict[int, tuple[str, int]] = {}
_any_port = 0
# What torchrun said, before the script could change it.
_at_start = dict(os.environ) if "TORCHELASTIC_RUN_ID" in os.environ else {}


@contextlib.contextmanager
def building(purpose: Purpose) -> Iterator[None]:
    outer, _thread.purpose = getattr(_thread, "purpose", None), purpose
    try:
        yield
    finally:
        _thread.purpose = outer


def patch(store_class: Any) -> None:
    construct = store_class.__init__

    @functools.wraps(construct)
    def __init__(store: Any, *args: Any, **kwargs: Any) -> None:
        named = {**dict(zip(PARAMETERS.split(), args)), **kwargs}
        port = named.get("port")
        usual = isinstance(named.get("host_name"), str) and isinstance(port, int) and 0 <= port < 2**16
        usual = usual and isinstance(named.get("timeout", DEFAULT_TIMEOUT), timedelta)
        changes = _redirect(named) if usual and named.get("master_listen_fd") is None else {}
        if changes:
            construct(store, **{**named, **changes})
            if "timeout" in changes:
                store.set_timeout(named.get("timeout", DEFAULT_TIMEOUT))
        else:
            construct(store, *args, **kwargs)

    store_class.__init__ = __init__
    if hasattr(store_class, "port"):
        # Launchers and libraries pass these on to other processes, and to other hosts.
        host, port = store_class.host.fget, store_class.port.fget

        def asked(store: Any) -> tuple[str, int]:
            real = host(store), port(store)
            return _addresses.get(real[1], real) if real[0] == LOOPBACK else real

        store_class.host = property(lambda store: asked(store)[0])
        store_class.port = property(lambda store: asked(store)[1])


def _redirect(named: dict[str, Any]) -> dict[str, object]:
    """Returns the arguments to change."""
    purpose = getattr(_thread, "purpose", None) or Purpose("guest")
    host, port, is_master = named["host_name"], named["port"], bool(named.get("is_master"))
    seconds = named.get("timeout", DEFAULT_TIMEOUT).total_seconds() or None
    purpose.deadline = time.monotonic() + (seconds or float("inf"))
    if port == 0 and purpose.facts["role"] == "launcher":
        port = _pick_port()
    is_visitor = purpose.facts["role"] == "guest" and not is_master
    # A client that the program built is for whoever listens there. Until someone does, a rank may yet declare it.
    while port and not (is_visitor and _listens(host, port)):
        reply = _declare(purpose, host, port, is_master)
        if "port" in reply:
            purpose.declaration = reply["id"]
            if reply["wait"]:
                _await_peers(reply["id"], seconds, is_master)
            _addresses[reply["port"]] = host, port
            return {"host_name": LOOPBACK, "port": reply["port"], "is_master": False}
        if not is_visitor or not reply.get("later"):
            break
        if time.monotonic() >= purpose.deadline:
            # PyTorch raises its own error, without waiting all over again.
            return {"timeout": timedelta(seconds=1)}
        time.sleep(RETRY_SECONDS)
    _addresses.pop(port, None)
    return {}


def _declare(purpose: Purpose, host: str, port: int, is_master: bool) -> dict[str, Any]:
    environment = {**os.environ, **{name: _at_start[name] for name in ("RANK", "WORLD_SIZE") if name in _at_start}}
    hosted = os.environ.get(AGENT_FLAG) == "True" or purpose.facts.get("rank") == 0
    device = getattr(sys.modules["torch"]._C, "_get_privateuse1_backend_name", str)()
    try:
        agent.hold_lifeline()
        reply = agent.ask(
            "declare",
            host=host,
            port=port,
            hosting="hosts" if is_master else "hosted_elsewhere" if hosted else "needs_host",
            device=device,
            environment={name: environment[name][:256] for name in VARIABLES.split() if name in environment},
            **purpose.facts,
        )
    except OSError as trouble:
        agent.say(f"pid {os.getpid()} cannot reach its `muster run`, and uses PyTorch's own store: {trouble}")
        return {}
    if "error" in reply:
        raise _error_class("DistNetworkError")(f"Muster: {reply['error']}")
    if "port" in reply:
        exits.watch()
    return reply


def _await_peers(declaration: int, seconds: float | None, is_master: bool) -> None:
    """PyTorch's host would wait here for every rank, and the others for the host."""
    kind = _error_class("DistStoreError" if is_master else "DistNetworkError")
    try:
        if agent.ask("await", seconds, id=declaration).get("ready"):
            return
    except socket.timeout:
        awaited = "clients" if is_master else "rank 0"
        raise kind(f"Timed out after {seconds:g} seconds waiting for {awaited}.") from None
    except OSError:
        pass
    raise _error_class("DistNetworkError")("The connection to the store was closed while the group formed.")


def _error_class(name: str) -> type[Exception]:
    return getattr(sys.modules["torch.distributed"], name, RuntimeError)


def _listens(host: str, port: int) -> bool:
    with contextlib.suppress(OSError, ValueError), socket.create_connection((host, port), timeout=2):
        return True
    return False


def _pick_port() -> int:
    """A name for a launcher's "any port". It stays the same, so that keys outlive restarts as they would have."""
    global _any_port
    if not _any_port:
        with socket.socket() as probe:
            probe.bind(("", 0))
            _any_port = probe.getsockname()[1]
    return _any_port
