"""Wraps torch.multiprocessing.spawn, so that each child knows which call started it."""

from __future__ import annotations

import functools
import operator
import os
from typing import Any

from ..agent import AGENT
from ..messages import CallEnded, SpawnCall
from ..process import PROCESS
from ..surprises import Guard
from ..wrapping import Change, Function, replace
from .exits import EXITS

LABEL = "muster_call"


class _Labelled:
    """A function with the name and size of its call. A child without the hook can still load it, and call it."""

    def __init__(self, function: Function, label: tuple[str, int]) -> None:
        self.func = function
        setattr(self, LABEL, label)

    def __call__(self, *args: Any) -> Any:
        return self.func(*args)

    def __reduce__(self) -> tuple[Any, ...]:
        # It arrives as a partial with the same attribute. multiprocessing would drop that from a partial that it sent.
        state: tuple[Any, ...] = (self.func, (), {}, {LABEL: getattr(self, LABEL)})
        return functools.partial, (self.func,), state


def patch(module: Any) -> None:
    replace(Change(module, "start_processes", _start_processes), Change(module, "_wrap", _enter_child))


def _start_processes(start: Function, /, *args: Any, **kwargs: Any) -> Any:
    PROCESS.become_launcher()
    with Guard("the ranks of an mp.spawn are not known to belong together"):
        size = args[2] if len(args) > 2 else kwargs.get("nprocs", 1)
        if args:
            args = (_labelled(args[0], size), *args[1:])
        elif "fn" in kwargs:
            kwargs["fn"] = _labelled(kwargs["fn"], size)
    return start(*args, **kwargs)


def _labelled(function: Any, size: Any) -> Any:
    if not callable(function) or not hasattr(size, "__index__"):
        return function
    # The program may have seeded `random` alike in every process.
    return _Labelled(function, (os.urandom(12).hex(), operator.index(size)))


def _enter_child(enter: Function, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    # mp.spawn swallows a KeyboardInterrupt, so the end is reported from inside it.
    return enter(functools.partial(_run_child, function), *args, **kwargs)


def _run_child(function: Any, index: int, /, *args: Any) -> None:
    label = vars(function).get(LABEL) if isinstance(function, (_Labelled, functools.partial)) else None
    call = PROCESS.spawn_call = SpawnCall(label[0], label[1], index) if label else None
    PROCESS.watch_fork()
    pid = os.getpid()
    try:
        EXITS.run_child(function, index, *args)
    finally:
        # A process that the function forked may return through here too.
        if call is not None and os.getpid() == pid:
            AGENT.post(CallEnded(call.call, index))
