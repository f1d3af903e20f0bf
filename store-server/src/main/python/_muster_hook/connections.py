"""Knows which connection each store speaks on. PyTorch does not say, least of all in its older releases."""

from __future__ import annotations

import contextlib
import weakref
from typing import Any, Callable, Iterator, NamedTuple

from . import compat, native


class Connection:
    """That of a TCPStore, which every PrefixStore over it shares."""

    def __init__(self, may_be_musters: bool, connect_again: Callable[[], Any] | None = None) -> None:
        self.needs_round_trips = may_be_musters
        self._connect_again = connect_again
        self._spare: Any = None
        self._waits: set[object] = set()
        self._turn = native.new_reentrant_lock() if compat.threads_may_share_a_wait() else contextlib.nullcontext()

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """It begins after any write that is under way, whose round trip's reply it could take for its own."""
        this = object()
        try:
            with self._turn:
                self._waits.add(this)
            yield
        finally:
            self._waits.discard(this)

    @contextlib.contextmanager
    def writing(self) -> Iterator[bool]:
        """Says whether another thread waits on the connection."""
        with self._turn:
            yield bool(self._waits)

    def spare(self) -> Any:
        """A second client of the same server, or None if its address is not known."""
        if self._spare is None and self._connect_again is not None:
            self._spare = self._connect_again()
        return self._spare


class Route(NamedTuple):
    connection: Connection
    # Those of the PrefixStores on the way, from the TCPStore outwards.
    prefixes: tuple[str, ...] = ()

    def over_spare(self) -> Any:
        """A store with the same keys on the spare connection, or None."""
        store = self.connection.spare()
        for prefix in self.prefixes if store is not None else ():
            store = compat.bindings().PrefixStore(prefix, store)
        return store


_routes: weakref.WeakKeyDictionary[Any, Route] = weakref.WeakKeyDictionary()


def note(store: Any, route: Route) -> Route:
    # A subclass may have no hash.
    with contextlib.suppress(TypeError):
        _routes[store] = route
    return route


def route_of(store: Any) -> Route | None:
    """None for a file, hash or Python store."""
    try:
        return _routes[store]
    except (KeyError, TypeError):
        bindings = compat.bindings()
    if isinstance(store, bindings.PrefixStore):
        # PyTorch's C++ made it, so its prefix is unknown. No release that shows what is under it shares a wait.
        return route_of(getattr(store, "underlying_store", None))
    return note(store, Route(Connection(may_be_musters=True))) if isinstance(store, bindings.TCPStore) else None
