"""Wraps methods of PyTorch's stores: writes, so that they have landed when they return, and calls that are unsafe."""

from __future__ import annotations

import contextlib
import weakref
from typing import Any

from .. import compat, ports, threads
from ..surprises import Guard
from ..wrapping import Change, Function

# The client awaits no reply to these.
WRITES = ("set", "append", "multi_set", "queue_push")


class Connection:
    """That of a TCPStore, which every PrefixStore over it shares."""

    def __init__(self, may_be_musters: bool) -> None:
        self.needs_round_trips = may_be_musters
        self.waits: set[object] = set()


_connections: weakref.WeakKeyDictionary[Any, Connection] = weakref.WeakKeyDictionary()


def changes() -> list[Change]:
    """The methods are the base class's. Wrapping them below it leaves stores that are written in Python alone."""
    bindings = compat.bindings()
    found = [Change(bindings.PrefixStore, "__init__", _construct_prefix_store)]
    for owner in (bindings.TCPStore, bindings.PrefixStore):
        found += [Change(owner, name, _write) for name in WRITES if hasattr(owner, name)]
        if compat.threads_may_share_a_wait():
            found.append(Change(owner, "wait", _wait))
    for owner in (bindings.TCPStore, bindings.PrefixStore, bindings.FileStore, bindings.HashStore):
        for name in compat.calls_that_allocate_without_the_gil():
            if hasattr(owner, name):
                found.append(Change(owner, name, _get if name == "get" else threads.call_alone))
    return found


def note_pytorchs_server(store: Any) -> None:
    _note(store, Connection(may_be_musters=False))


def _note(store: Any, connection: Connection) -> Connection:
    # A subclass may have no hash.
    with contextlib.suppress(TypeError):
        _connections[store] = connection
    return connection


def _connection_of(store: Any) -> Connection | None:
    """None for a file, hash or Python store."""
    try:
        return _connections[store]
    except (KeyError, TypeError):
        bindings = compat.bindings()
    if isinstance(store, bindings.PrefixStore):
        return _connection_of(getattr(store, "underlying_store", None))
    return _note(store, Connection(may_be_musters=True)) if isinstance(store, bindings.TCPStore) else None


def _construct_prefix_store(construct: Function, store: Any, /, *args: Any, **kwargs: Any) -> None:
    """Older releases cannot be asked later which store it is over."""
    construct(store, *args, **kwargs)
    ports.settle_after(store)
    with Guard("a write to a PrefixStore may land late"):
        connection = _connection_of(args[1] if len(args) > 1 else kwargs.get("store"))
        if connection is not None:
            _note(store, connection)


def _write(write: Function, store: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A write takes more hops through Muster than to PyTorch's server, so a peer's read could overtake it."""
    connection = _connection_of(store)
    # A thread that waits on the same connection could take the reply for its own.
    if connection is None or not connection.needs_round_trips or connection.waits:
        return write(store, *args, **kwargs)
    result = write(store, *args, **kwargs)
    try:
        compat.bindings().Store.num_keys(store)
    except RuntimeError as error:
        # A write to a store that has closed returns normally on PyTorch, which logs each read of one at length.
        connection.needs_round_trips = "timeout" in str(error).lower()
    return result


def _wait(wait: Function, store: Any, /, *args: Any, **kwargs: Any) -> Any:
    connection = _connection_of(store)
    waits, this = connection.waits if connection else set(), object()
    try:
        waits.add(this)
        return wait(store, *args, **kwargs)
    finally:
        waits.discard(this)


def _get(get: Function, store: Any, /, *args: Any, **kwargs: Any) -> Any:
    def wait_and_get(store: Any) -> Any:
        # A TCPStore's get begins with this same wait. Done first, it leaves the rank watched while the key is missing.
        has_key = len(args) == 1 and isinstance(args[0], (str, bytes))
        if has_key and threads.any_alive() and _connection_of(store) is not None:
            compat.bindings().Store.wait(store, [args[0]])
        return threads.call_alone(get, store, *args, **kwargs)

    return _wait(wait_and_get, store) if compat.threads_may_share_a_wait() else wait_and_get(store)
