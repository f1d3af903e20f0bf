"""Keeps the hook's own failures from the program."""

from __future__ import annotations

from . import errors
from .agent import AGENT

MOST_CHARS = 1000


class Guard:
    """Ends its block at an error, and says what is lost by that. The program's own errors and exits pass."""

    def __init__(self, loss: str) -> None:
        self._loss = loss

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if not isinstance(error, Exception) or errors.is_programs(error):
            return False
        with errors.Ignoring(Exception):
            AGENT.say(f"{self._loss}: {type(error).__name__}: {error}"[:MOST_CHARS])
        return True
