"""Wraps methods of PyTorch's stores: writes, so that they have landed when they return, and calls that are unsafe."""

from __future__ import annotations

import contextlib
from typing import Any

from .. import compat, connections, errors, ports, threads
from ..connections import Route
from ..surprises import Guard
from ..wrapping import Change, Function

# The client awaits no reply to these.
WRITES = ("set", "append", "multi_set", "queue_push")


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


def _construct_prefix_store(construct: Function, store: Any, /, *args: Any, **kwargs: Any) -> None:
    """Older releases cannot be asked later which store it is over."""
    construct(store, *args, **kwargs)
    ports.settle_after(store)
    with Guard("a write to a PrefixStore may land late"):
        named = {**dict(zip(("prefix", "store"), args)), **kwargs}
        under = connections.route_of(named["store"])
        if under is not None:
            connections.note(store, Route(under.connection, (*under.prefixes, named["prefix"])))


def _write(write: Function, store: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A write takes more hops through Muster than to PyTorch's server, so a peer's read could overtake it."""
    route = connections.route_of(store)
    if route is None or not route.connection.needs_round_trips:
        return write(store, *args, **kwargs)
    with route.connection.writing() as is_beside_a_wait:
        # Muster would take the write for a sign that the wait has timed out, as such a client gives no other.
        writer = _spare(route) if is_beside_a_wait else store
        if writer is None:
            return write(store, *args, **kwargs)
        result = write(writer, *args, **kwargs)
        try:
            compat.bindings().Store.num_keys(writer)
        except RuntimeError as error:
            if errors.is_programs(error):
                raise
            # A write to a store that has closed returns normally on PyTorch, which logs each read of one at length.
            route.connection.needs_round_trips = "timeout" in str(error).lower()
        return result


def _spare(route: Route) -> Any:
    with Guard("a write may end another thread's wait on the same store"):
        return route.over_spare()
    return None


def _wait(wait: Function, store: Any, /, *args: Any, **kwargs: Any) -> Any:
    route = connections.route_of(store)
    with route.connection.waiting() if route else contextlib.nullcontext():
        return wait(store, *args, **kwargs)


def _get(get: Function, store: Any, /, *args: Any, **kwargs: Any) -> Any:
    def wait_and_get(store: Any) -> Any:
        # A TCPStore's get begins with this same wait. Done first, it leaves the rank watched while the key is missing.
        has_key = len(args) == 1 and isinstance(args[0], (str, bytes))
        if has_key and threads.any_alive() and connections.route_of(store) is not None:
            compat.bindings().Store.wait(store, [args[0]])
        return threads.call_alone(get, store, *args, **kwargs)

    return _wait(wait_and_get, store) if compat.threads_may_share_a_wait() else wait_and_get(store)
