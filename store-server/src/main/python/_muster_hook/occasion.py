"""Carries word between a caller that knows why a store is built and the constructor, across PyTorch's frames."""

from __future__ import annotations

from typing import Any

from . import native
from .messages import Purpose
from .session import Session
from .wrapping import Function

_thread = native.new_thread_local()


class Occasion:
    def __init__(self, purpose: Purpose) -> None:
        self.purpose = purpose
        # Of the last store that was built for it, unless that is not Muster's.
        self.session: Session | None = None

    def during(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        """Each TCPStore that this thread builds in the call is for this occasion."""
        outer = getattr(_thread, "occasion", None)
        _thread.occasion = self
        try:
            return function(*args, **kwargs)
        finally:
            _thread.occasion = outer

    def fail(self, error: BaseException) -> None:
        if self.session is not None:
            self.session.fail(error)


def current() -> Occasion:
    return getattr(_thread, "occasion", None) or Occasion(Purpose("guest"))
