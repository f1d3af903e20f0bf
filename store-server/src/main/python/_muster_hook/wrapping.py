"""Puts a function of the hook's around one of PyTorch's or Python's."""

from __future__ import annotations

import functools
from typing import Any, Callable, NamedTuple

Function = Callable[..., Any]


class Change(NamedTuple):
    owner: Any
    name: str
    wrapper: Function


def wrap(original: Function, wrapper: Function) -> Function:
    """The wrapper is given the original, and then the call's arguments."""

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    return wrapped


def replace(*changes: Change) -> None:
    """If one name is missing, nothing is changed."""
    originals = [getattr(change.owner, change.name) for change in changes]
    for (owner, name, wrapper), original in zip(changes, originals):
        wrapped = wrap(original, wrapper)
        # Pickle finds a function by this.
        wrapped.__module__ = getattr(owner, "__module__", owner.__name__)
        setattr(owner, name, wrapped)
