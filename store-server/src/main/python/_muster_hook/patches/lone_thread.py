"""Wraps the calls that need a process with one thread, so that the watcher is out of their way."""

from __future__ import annotations

import ctypes
import gc
import os
import sys
from typing import Any

from ..process import PROCESS
from ..surprises import Guard
from ..wrapping import Change, Function

# Linux lets only a process with one thread enter a user namespace, or join a mount namespace.
NAMESPACE_CALLS = ("unshare", "setns")
LOSS = "Muster's thread may be in a call's way"


def changes() -> list[Change]:
    # From 3.12, Python warns of a fork beside another thread.
    names = ("fork", *NAMESPACE_CALLS) if sys.version_info >= (3, 12) else ()
    return [
        *(Change(os, name, _call_alone) for name in names if hasattr(os, name)),
        Change(ctypes.CDLL, "__getitem__", _look_up),
    ]


def heed_earlier_lookups() -> None:
    """A library keeps each function that it has been asked for, and the program may have asked before it imported PyTorch."""
    kinds = (ctypes.CDLL, ctypes.PyDLL)
    libraries = [one for one in gc.get_referrers(*kinds) if type(one) in kinds]
    if any(name in vars(library) for library in libraries for name in NAMESPACE_CALLS):
        PROCESS.watch_only_in_groups()


def _call_alone(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A group has threads anyway, so only outside one does it matter."""
    is_aside = False
    with Guard(LOSS):
        is_aside = PROCESS.step_aside()
    caller = os.getpid()
    try:
        return function(*args, **kwargs)
    finally:
        if is_aside and os.getpid() == caller:
            PROCESS.watch()


def _look_up(look_up: Function, library: Any, name: Any, /) -> Any:
    """The program gets the C function itself, so there is no telling when it is called."""
    if name in NAMESPACE_CALLS:
        with Guard(LOSS):
            PROCESS.watch_only_in_groups()
    return look_up(library, name)
