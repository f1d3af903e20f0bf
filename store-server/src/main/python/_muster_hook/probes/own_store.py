"""Reads which store the default group is on. The store is never asked, as that could wait or change it."""

from __future__ import annotations

import os
from urllib.parse import urlparse

from .. import compat, errors
from ..messages import OwnStoreFacts

MOST_NAME_CHARS = 200


def read(init_method: object) -> OwnStoreFacts:
    c10d = compat.c10d()
    store = c10d._pg_map[c10d.GroupMember.WORLD][1]
    while type(store).__name__ == "PrefixStore" and hasattr(store, "underlying_store"):
        store = store.underlying_store
    kind = type(store).__name__
    path = getattr(store, "path", "") if kind == "FileStore" else ""
    if not path and str(init_method).startswith("file:"):
        path = urlparse(str(init_method)).path
    if path:
        with errors.Ignoring(OSError):
            # One path is another file on each node, unless it is shared.
            return OwnStoreFacts(f"file://{os.path.abspath(path)}"[-MOST_NAME_CHARS:], file=os.stat(path).st_ino)
    if kind == "TCPStore" and hasattr(store, "port"):
        return OwnStoreFacts(kind, host=store.host, port=store.port)
    return OwnStoreFacts("MPI" if store is None else kind)
