"""Hides the hook's threads from calls that need a single thread, and from those that list threads."""

from __future__ import annotations

import ctypes
import gc
import os
import sys
from typing import Any

from .. import native, threads
from ..process import PROCESS
from ..surprises import Guard
from ..wrapping import Change, Function

# Linux lets only a process with one thread enter a user namespace, or join a mount namespace.
NAMESPACE_CALLS = ("unshare", "setns")
# Either can be made by its number too.
C_FUNCTIONS = (*NAMESPACE_CALLS, "syscall")
LOSS = "Muster's thread may be in a call's way"


def changes() -> list[Change]:
    # From 3.12, Python warns of a fork beside another thread.
    names = ("fork", "forkpty", *NAMESPACE_CALLS) if sys.version_info >= (3, 12) else ()
    return [
        *(Change(os, name, _call_alone) for name in names if hasattr(os, name)),
        Change(ctypes.CDLL, "__getitem__", _look_up),
        Change(sys, "_current_frames", _list_frames),
        *([Change(sys, "_current_exceptions", _list_threads)] if sys.version_info >= (3, 10) else []),
    ]


def heed_earlier_lookups() -> None:
    """The program may have looked one up before it imported PyTorch. A library keeps each that it was asked for."""
    kinds = (ctypes.CDLL, ctypes.PyDLL)
    libraries = [one for one in gc.get_referrers(*kinds) if type(one) in kinds]
    if any(name in vars(library) for library in libraries for name in C_FUNCTIONS):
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
    if name in C_FUNCTIONS:
        with Guard(LOSS):
            PROCESS.watch_only_in_groups()
    return look_up(library, name)


def _list_threads(by_thread: Function, /) -> dict[int, Any]:
    """A program may look each one up in `threading`, which does not list the hook's."""
    hidden = threads.python_ids()
    return {thread: value for thread, value in by_thread().items() if thread not in hidden}


def _list_frames(by_thread: Function, /) -> dict[int, Any]:
    # This thread is where the program called the wrapper.
    return {**_list_threads(by_thread), native.thread_id(): sys._getframe(1).f_back or sys._getframe(1)}
