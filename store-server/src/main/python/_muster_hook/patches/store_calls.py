"""Wraps methods of PyTorch's stores: writes, so that they have landed when they return, and calls that are unsafe."""

from __future__ import annotations

import contextlib
import enum
import weakref
from typing import Any

from .. import compat, threads
from ..surprises import Guard
from ..wrapping import Change, Function

# The client awaits no reply to these.
WRITES = ("set", "append", "multi_set", "queue_push")


class Server(enum.Enum):
    """What is behind a store."""

    NONE = enum.auto()
    PYTORCH = enum.auto()
    MAYBE_MUSTER = enum.auto()


_servers: weakref.WeakKeyDictionary[Any, Server] = weakref.WeakKeyDictionary()


def changes() -> list[Change]:
    """The methods are the base class's. Wrapping them below it leaves stores that are written in Python alone."""
    bindings = compat.bindings()
    found = [Change(bindings.PrefixStore, "__init__", _construct_prefix_store)]
    for owner in (bindings.TCPStore, bindings.PrefixStore):
        found += [Change(owner, name, _write) for name in WRITES if hasattr(owner, name)]
    for owner in (bindings.TCPStore, bindings.PrefixStore, bindings.FileStore, bindings.HashStore):
        for name in compat.calls_that_allocate_without_the_gil():
            if hasattr(owner, name):
                found.append(Change(owner, name, _get if name == "get" else threads.call_alone))
    return found


def note_pytorchs_server(store: Any) -> None:
    _note(store, Server.PYTORCH)


def _note(store: Any, server: Server) -> None:
    # A subclass may have no hash.
    with contextlib.suppress(TypeError):
        _servers[store] = server


def _server_of(store: Any) -> Server:
    with contextlib.suppress(KeyError, TypeError):
        return _servers[store]
    bindings = compat.bindings()
    if isinstance(store, bindings.PrefixStore) and hasattr(store, "underlying_store"):
        return _server_of(store.underlying_store)
    return Server.MAYBE_MUSTER if isinstance(store, bindings.TCPStore) else Server.NONE


def _construct_prefix_store(construct: Function, store: Any, /, *args: Any, **kwargs: Any) -> None:
    """Older releases cannot be asked later which store it is over."""
    construct(store, *args, **kwargs)
    with Guard("a write to a PrefixStore may land late"):
        _note(store, _server_of(args[1] if len(args) > 1 else kwargs.get("store")))


def _write(write: Function, store: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A write takes more hops through Muster than to PyTorch's server, so a peer's read could overtake it."""
    result = write(store, *args, **kwargs)
    try:
        if _server_of(store) is Server.MAYBE_MUSTER:
            compat.bindings().Store.num_keys(store)
    except (RuntimeError, OSError):
        # A write to a store that has closed returns normally on PyTorch.
        pass
    return result


def _get(get: Function, store: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A TCPStore's get begins with this same wait. Done first, it leaves the rank watched while the key is missing."""
    has_key = len(args) == 1 and isinstance(args[0], (str, bytes))
    if has_key and threads.any_alive() and _server_of(store) is not Server.NONE:
        compat.bindings().Store.wait(store, [args[0]])
    return threads.call_alone(get, store, *args, **kwargs)
