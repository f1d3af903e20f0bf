"""Declares each rank at its rendezvous, and reports each init that fails and each destroy."""

from __future__ import annotations

import functools
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from typing import Any, Callable
from urllib.parse import parse_qsl, urlparse

from . import agent, exits, launchers, stores

Handler = Callable[..., Iterator[Any]]

_thread = threading.local()
# The pid, as a forked child inherits this, and the default group's declaration.
_default_group: tuple[int, int] | None = None


def patch(c10d: Any) -> None:
    # Everything is looked up before anything is changed.
    handlers = sys.modules["torch.distributed.rendezvous"]._rendezvous_handlers
    declaring = {scheme: _declaring(handlers[scheme]) for scheme in ("env", "tcp")}
    init, update = _explaining(c10d.init_process_group), _noticing_destroy(c10d._update_default_pg)
    stores.patch(sys.modules["torch._C._distributed_c10d"].TCPStore)
    exits.watch_children()
    handlers.update(declaring)
    c10d.init_process_group, c10d._update_default_pg = init, update
    launchers.restore_agent_flag()


def _declaring(handler: Handler) -> Handler:
    """PyTorch's own handler still reads the address and builds the store, so its errors and prefixes stay its own."""

    @functools.wraps(handler)
    def declaring(url: str, *args: Any, **kwargs: Any) -> Iterator[Any]:
        launchers.restore_agent_flag()
        purpose, in_init = _purpose_of(url), getattr(_thread, "purposes", None)
        if in_init is not None:
            in_init.append(purpose)
        results = handler(url, *args, **kwargs)
        try:
            with stores.building(purpose):
                first = [next(results)]
        except BaseException as error:
            if in_init is None:
                _failed(purpose, error)
            raise
        # Popped, so that this frame does not keep the store open.
        yield first.pop()
        yield from results

    return declaring


def _purpose_of(url: str) -> stores.Purpose:
    query = dict(parse_qsl(urlparse(url).query))
    try:
        rank = int(query["rank"] if "rank" in query else os.environ["RANK"])
        size = int(query["world_size"] if "world_size" in query else os.environ["WORLD_SIZE"])
    except (KeyError, ValueError):
        # PyTorch is about to say what is wrong.
        rank = size = -1
    callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    in_init = getattr(_thread, "purposes", None) is not None
    is_rank = in_init or (0 <= rank < size and "torch.distributed.rpc" not in callers)
    return stores.Purpose("rank" if is_rank else "client", rank=rank, size=size)


def _explaining(init: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(init)
    def init_process_group(*args: Any, **kwargs: Any) -> Any:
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
        if not purposes:
            agent.tell("other_store")
        elif purposes[0].declaration is not None:
            _default_group = os.getpid(), purposes[0].declaration
        return result

    return init_process_group


def _failed(purpose: stores.Purpose, error: BaseException) -> None:
    if purpose.declaration is None:
        return
    timed_out = time.monotonic() >= purpose.deadline
    reply = agent.tell("failed", id=purpose.declaration, error=exits.describe(error), timed_out=timed_out)
    if reply.get("explanation") and isinstance(error, (RuntimeError, OSError)) and len(error.args) == 1:
        error.args = (f"{error.args[0]}\nMuster: {reply['explanation']}",)


def _noticing_destroy(update: Callable[[Any], None]) -> Callable[[Any], None]:
    @functools.wraps(update)
    def _update_default_pg(group: Any) -> None:
        global _default_group
        if group is None and _default_group is not None:
            (pid, declaration), _default_group = _default_group, None
            if pid == os.getpid():
                agent.tell("destroyed", id=declaration, error=exits.pending())
        update(group)

    return _update_default_pg
