"""Keeps the hook's own failures from the program."""

from __future__ import annotations

import contextlib

from .agent import AGENT

MOST_CHARS = 1000


class Guard:
    """Ends its block at an error, and says what is lost by that. KeyboardInterrupt and SystemExit pass."""

    def __init__(self, loss: str) -> None:
        self._loss = loss

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if not isinstance(error, Exception):
            return False
        with contextlib.suppress(Exception):
            AGENT.say(f"{self._loss}: {type(error).__name__}: {error}"[:MOST_CHARS])
        return True
