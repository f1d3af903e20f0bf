"""Puts a function of the hook's around one of PyTorch's or Python's."""

from __future__ import annotations

import functools
import re
import sys
from typing import Any, Callable

Call = Callable[..., Any]


def release() -> tuple[int, ...]:
    """Of the PyTorch that is being wrapped."""
    return tuple(int(number) for number in re.findall(r"\d+", str(sys.modules["torch"].__version__))[:2])


def wrap(original: Call, wrapper: Call) -> Call:
    """The wrapper is given the original, and then the call's arguments."""
    return functools.wraps(original)(lambda *args, **kwargs: wrapper(original, *args, **kwargs))


def replace(*changes: tuple[Any, str, Call]) -> None:
    """Each change is an owner, a name and a wrapper. If one name is missing, nothing is changed."""
    for owner, name, wrapped in [(owner, name, wrap(getattr(owner, name), by)) for owner, name, by in changes]:
        # Pickle finds a function by this.
        wrapped.__module__ = getattr(owner, "__module__", owner.__name__)
        setattr(owner, name, wrapped)
