"""Talks to the agent. Each request has a connection of its own, so threads and signal handlers need no lock."""

from __future__ import annotations

import contextlib
import json
import os
import socket
from typing import Any

# An abstract socket lives in one network namespace, as do the loopback ports that the agent hands out.
ADDRESS = "\0" + os.environ.get("MUSTER_AGENT", "")
PATIENCE_SECONDS = 60.0

# The kernel closes it when the process ends, in whatever way.
lifeline: socket.socket | None = None
_said = False


def ask(request: str, seconds: float | None = PATIENCE_SECONDS, **fields: object) -> dict[str, Any]:
    """Raises OSError if the agent is out of reach, and socket.timeout if it takes longer."""
    global lifeline
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(None)
        connection.connect(ADDRESS)
        connection.settimeout(seconds)
        connection.sendall(json.dumps({"request": request, **fields}).encode() + b"\n", socket.MSG_NOSIGNAL)
        with connection.makefile("rb") as lines:
            line = lines.readline()
        if not line.endswith(b"\n"):
            raise ConnectionResetError("the agent closed the connection")
        if request == "hold":
            lifeline = connection.dup()
    return dict(json.loads(line))


def tell(request: str, **fields: Any) -> dict[str, Any]:
    """For news that the program can do without."""
    with contextlib.suppress(OSError):
        return ask(request, **fields)
    return {}


def say(line: str) -> None:
    """The agent prints a line once, however many processes send it."""
    global _said
    if not tell("say", line=line) and not _said:
        _said = True
        with contextlib.suppress(OSError):
            os.write(2, f"muster: {line}\n".encode(errors="replace"))


def _drop_lifeline() -> None:
    """A forked data loader must not keep its dead rank looking alive."""
    global lifeline
    if lifeline is not None:
        lifeline.close()
        lifeline = None


os.register_at_fork(after_in_child=_drop_lifeline)
