"""Declares each rank at its rendezvous, and reports each init that fails and each destroy."""

from __future__ import annotations

import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from multiprocessing.popen_fork import Popen
from multiprocessing.process import BaseProcess
from typing import Any
from urllib.parse import parse_qsl, urlparse

from . import agent, exits, launchers, own_stores, stores, watcher
from .wrapping import Call, release, replace, wrap

_thread = threading.local()
_default_group: int | None = None


def patch(c10d: Any) -> None:
    rendezvous = sys.modules["torch.distributed.rendezvous"]
    handlers = rendezvous._rendezvous_handlers
    declaring = {scheme: wrap(handlers[scheme], _rendezvous) for scheme in ("env", "tcp")}
    store_class = sys.modules["torch._C._distributed_c10d"].TCPStore
    replace(
        (store_class, "__init__", stores.construct),
        (c10d, "init_process_group", _init),
        (c10d, "_update_default_pg", _update_default_group),
        (BaseProcess, "_bootstrap", exits.bootstrap_child),
        (Popen, "terminate", exits.terminate_child),
        *([(rendezvous, "PrefixStore", stores.agree_on_attempt)] if (1, 10) <= release() <= (2, 5) else []),
    )
    handlers.update(declaring)
    stores.show_addresses_as_asked(store_class)
    launchers.restore_agent_flag()


def _rendezvous(handler: Call, /, url: str, *args: Any, **kwargs: Any) -> Iterator[Any]:
    """PyTorch's own handler still reads the address and builds the store, so its errors and prefixes stay its own."""
    launchers.restore_agent_flag()
    query, in_init = dict(parse_qsl(urlparse(url).query)), getattr(_thread, "purposes", None)
    # A set of names, as a frame that was kept here would keep the store open after its group is destroyed.
    callers = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())}
    role = "rank" if in_init is not None else "client" if "torch.distributed.rpc" in callers else "rank_or_client"
    rank, size = (query.get(name, os.environ.get(name.upper())) for name in ("rank", "world_size"))
    purpose = stores.Purpose(role, rank=rank, size=size)
    if in_init is not None:
        in_init.append(purpose)
    results = handler(url, *args, **kwargs)
    try:
        first = [stores.building(purpose, lambda: next(results))]
    except BaseException as error:
        if in_init is None:
            _failed(purpose, error)
        raise
    # Popped, so that this frame does not keep the store open.
    yield first.pop()
    yield from results


def _init(init: Call, /, *args: Any, **kwargs: Any) -> Any:
    global _default_group
    purposes: list[stores.Purpose] = []
    _thread.purposes = purposes
    try:
        result = init(*args, **kwargs)
    except BaseException as error:
        if purposes:
            _failed(purposes[0], error)
        raise
    finally:
        _thread.purposes = None
    init_method = args[1] if len(args) > 1 else kwargs.get("init_method")
    _default_group = purposes[0].declaration if purposes else own_stores.declare(init_method)
    return result


def _failed(purpose: stores.Purpose, error: BaseException) -> None:
    if purpose.declaration is not None:
        timed_out = time.monotonic() >= purpose.deadline
        watcher.stop()
        reply = agent.tell("failed", id=purpose.declaration, error=exits.describe(error), timed_out=timed_out)
        if reply.get("explanation") and isinstance(error, (RuntimeError, OSError)) and len(error.args) == 1:
            error.args = (f"{error.args[0]}\nMuster: {reply['explanation']}",)


def _update_default_group(update: Call, /, pg: Any) -> None:
    last_counts = watcher.stop() if pg is None else {}
    # The agent takes no notice if this is a forked child, as the declaration is then another process's.
    if pg is None and _default_group is not None:
        agent.tell("destroyed", id=_default_group, error=exits.pending(), **last_counts)
    update(pg)
