"""PyTorch frees a port as its store closes, and the program may bind it next. So the agent's close is waited for."""

from __future__ import annotations

import sys
import weakref

from . import compat
from .agent import AGENT, QUESTION_SECONDS
from .messages import Settle
from .process import PROCESS
from .surprises import Guard

LOSS = "a port may be freed late"

# Not `weakref.finalize`, which would switch the garbage collector at exit. A holder may have no hash.
_holders: dict[int, weakref.ref[object]] = {}


def settle() -> None:
    with Guard(LOSS):
        # While there is a group, it keeps its store open.
        if PROCESS.has_held_port and not compat.c10d().is_initialized():
            AGENT.tell(Settle(), QUESTION_SECONDS)


def settle_after(holder: object) -> None:
    """For a store or a group, any of which may be the last to keep a host's store open."""
    with Guard(LOSS):
        if PROCESS.has_held_port:
            reference = weakref.ref(holder, _settle_for)
            _holders[id(reference)] = reference


def _settle_for(reference: weakref.ref[object]) -> None:
    _holders.pop(id(reference), None)
    if not sys.is_finalizing():
        settle()
