"""Wraps torchrun's handle on its workers, so that those which it ends are not blamed."""

from __future__ import annotations

from typing import Any

from ..agent import AGENT, QUESTION_SECONDS
from ..messages import Stopping
from ..surprises import Guard
from ..wrapping import Change, Function, replace


def patch(module: Any) -> None:
    replace(Change(module.PContext, "close", _close))


def _close(close: Function, context: Any, /, *args: Any, **kwargs: Any) -> Any:
    with Guard("the workers that torchrun ends are not reported"):
        AGENT.tell(Stopping(list(context.pids().values())), QUESTION_SECONDS)
    return close(context, *args, **kwargs)
