"""Wraps faulthandler, so that a rank that crashes outside Python tells the agent its last line.

It is used only while nothing else handles those signals, and gives way as soon as the program wants it.
"""

from __future__ import annotations

import faulthandler
import os
import signal
from typing import Any

from ..agent import AGENT
from ..surprises import Guard
from ..wrapping import Change, Function, replace

# Some builds of PyTorch handle SIGFPE. No program goes on after that, and faulthandler passes it on.
FATAL = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL)


class CrashDump:
    def __init__(self) -> None:
        self._enable, self._disable = faulthandler.enable, faulthandler.disable
        self._is_wrapped = False
        self._is_on = False

    def start(self) -> None:
        with Guard("the line of a crash is not reported"):
            lifeline = AGENT.lifeline_descriptor()
            if lifeline is None or self._is_on or _handles_fatal_signals():
                return
            if not self._is_wrapped:
                self._is_wrapped = True
                replace(Change(faulthandler, "enable", self._give_way), Change(faulthandler, "is_enabled", self._hide))
            self._enable(lifeline, all_threads=True)
            self._is_on = True

    def stop(self) -> None:
        """Call it before the lifeline closes, as its number may then become a file's."""
        if self._is_on:
            self._is_on = False
            self._disable()

    def _give_way(self, enable: Function, /, *args: Any, **kwargs: Any) -> None:
        self.stop()
        enable(*args, **kwargs)

    def _hide(self, is_enabled: Function, /) -> bool:
        return not self._is_on and bool(is_enabled())


def _handles_fatal_signals() -> bool:
    """The kernel is asked, as Python does not know the handlers of a library such as a JVM."""
    with open("/proc/self/status", "rb") as status:
        taken = [int(line.split()[1], 16) for line in status if line.startswith((b"SigCgt:", b"SigIgn:"))]
    return any(mask >> (number - 1) & 1 for mask in taken for number in FATAL)


CRASH_DUMP = CrashDump()
os.register_at_fork(after_in_child=CRASH_DUMP.stop)
