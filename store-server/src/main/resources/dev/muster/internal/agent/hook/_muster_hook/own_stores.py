"""Declares a group that has formed on a store of the program's own, so that it is watched."""

from __future__ import annotations

import collections
import contextlib
import os
from typing import Any
from urllib.parse import urlparse

from . import agent, counts, exits, stores, watcher

_inits: collections.Counter[str] = collections.Counter()


def declare(init_method: object) -> int | None:
    """Returns the declaration, unless there is none for the group's destroy to end."""
    try:
        c10d = counts.c10d()
        facts = _identify(c10d._pg_map[c10d.GroupMember.WORLD][1], init_method)
        # A rank that has begun its next group must not be seated beside one that is still in this.
        _inits[str(facts)] += 1
        purpose = stores.Purpose("own_store", rank=c10d.get_rank(), size=c10d.get_world_size())
        reply = stores.declare(purpose, init=_inits[str(facts)], **facts)
    except Exception as surprise:  # noqa: BLE001
        agent.say(f"a group on a store of its own is not watched: {surprise}")
        return None
    if "id" in reply:
        exits.watch()
        watcher.start(reply)
    return reply.get("id") if "run" in reply else None


def _identify(store: Any, init_method: object) -> dict[str, object]:
    """What all ranks of a group see alike. The store is never asked, as that could wait or change it."""
    while type(store).__name__ == "PrefixStore" and hasattr(store, "underlying_store"):
        store = store.underlying_store
    kind = type(store).__name__
    path = getattr(store, "path", "") if kind == "FileStore" else ""
    if not path and str(init_method).startswith("file:"):
        path = urlparse(str(init_method)).path
    if path:
        with contextlib.suppress(OSError):
            # One path is another file on each node, unless it is shared.
            return {"store": f"file://{os.path.abspath(path)}"[-200:], "file": os.stat(path).st_ino}
    if kind == "TCPStore" and hasattr(store, "port"):
        return {"store": kind, "host": store.host, "port": store.port}
    return {"store": "MPI" if store is None else kind}
