"""Reads the innermost frame of every thread, and the exception that each is handling."""

from __future__ import annotations

import functools
import gc
import itertools
import operator
import sys
from types import FrameType
from typing import Any, Callable

from .. import native

# The call makes an object for each thread, and a few more. Python does not count threads that C++ has started.
FEWEST_SPARE, SPARE = 4, 64

# The program gets wrappers of these.
_current_frames, _current_exceptions = sys._current_frames, getattr(sys, "_current_exceptions", None)


def of_all_threads() -> dict[int, FrameType]:
    """Empty if they cannot be read safely."""
    return _read(_current_frames)


def exception_of(thread: int) -> BaseException | None:
    """Python shows it from 3.10, and until 3.12 as a triple."""
    handled = _read(_current_exceptions).get(thread) if _current_exceptions else None
    error: BaseException | None = handled[1] if isinstance(handled, tuple) else handled
    return error


def _read(by_thread: Callable[[], dict[int, Any]]) -> dict[int, Any]:
    return _without_a_collection(by_thread) if sys.version_info[:2] == (3, 11) else by_thread()


def _without_a_collection(by_thread: Callable[[], dict[int, Any]]) -> dict[int, Any]:
    """Python 3.11 can deadlock if it collects garbage inside `sys._current_frames` or its twin for exceptions.

    Whether the collector is on is the program's business. But it starts only when objects made, less objects freed,
    pass a threshold. So freeing more objects than the call will make, just before it, keeps a collection out of it.
    """
    threads = native.thread_count()
    if 0 < gc.get_threshold()[0] < threads + FEWEST_SPARE:
        return {}
    ballast: list[set[None]] = []
    # Python keeps freed lists, tuples and dicts for reuse, and does not count those.
    fill = functools.partial(ballast.extend, map(set, itertools.repeat((), threads + SPARE)))
    # No bytecode runs between the steps, so no other thread can use up the room.
    steps: list[Any] = [fill, ballast.clear, by_thread]
    found: dict[int, Any] = list(map(vars(operator)["call"], steps))[-1]
    return found
