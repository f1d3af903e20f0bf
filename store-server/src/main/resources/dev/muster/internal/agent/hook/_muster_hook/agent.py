"""Talks to the agent. Each request has a connection of its own, so threads and signal handlers need no lock."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import sys
from typing import Any

# An abstract socket lives in one network namespace, as do the loopback ports that the agent hands out.
ADDRESS = "\0" + os.environ.get("MUSTER_AGENT", "")
PATIENCE_SECONDS = 60.0

_lifeline: socket.socket | None = None
_said = False


def ask(request: str, seconds: float | None = PATIENCE_SECONDS, **fields: object) -> dict[str, Any]:
    """Raises OSError if the agent is out of reach, and socket.timeout if it takes longer."""
    with socket.socket(socket.AF_UNIX) as connection:
        return _exchange(connection, seconds, {"request": request, **fields})


def tell(request: str, **fields: object) -> dict[str, Any]:
    """For news that the program can do without."""
    with contextlib.suppress(OSError):
        return ask(request, **fields)
    return {}


def say(line: str) -> None:
    """The agent prints a line once, however many processes send it."""
    global _said
    if not tell("say", line=line) and not _said:
        _said = True
        print("muster:", line, file=sys.stderr)


def hold_lifeline() -> None:
    """The kernel closes it when the process ends, in whatever way."""
    global _lifeline
    if _lifeline is None:
        connection = socket.socket(socket.AF_UNIX)
        try:
            _exchange(connection, PATIENCE_SECONDS, {"request": "hold"})
        except BaseException:
            connection.close()
            raise
        _lifeline = connection


def is_known() -> bool:
    return _lifeline is not None


def _exchange(connection: socket.socket, seconds: float | None, request: dict[str, object]) -> dict[str, Any]:
    connection.settimeout(None)
    connection.connect(ADDRESS)
    connection.settimeout(seconds)
    connection.sendall(json.dumps(request).encode() + b"\n", socket.MSG_NOSIGNAL)
    with connection.makefile("rb") as lines:
        line = lines.readline()
    if not line.endswith(b"\n"):
        raise ConnectionResetError("the agent closed the connection")
    reply: dict[str, Any] = json.loads(line)
    return reply


def _drop_lifeline() -> None:
    """A forked data loader must not keep its dead rank looking alive."""
    global _lifeline
    if _lifeline is not None:
        _lifeline.close()
        _lifeline = None


os.register_at_fork(after_in_child=_drop_lifeline)
