"""What this process knows about itself, across its declarations."""

from __future__ import annotations

import os
import sys

from .messages import LastCounts, SpawnCall
from .watcher import Watcher


class Process:
    def __init__(self) -> None:
        self.spawn_call: SpawnCall | None = None
        # Whether the agent has bound a port in this process's place.
        self.has_held_port = False
        # Whether it is a torchrun whose own store is Muster's.
        self.is_served_launcher = False
        # PyTorch shares one server among the multi-tenant hosts of a port. A forked child inherits its list of them.
        self.hosted_ports: set[int] = set()
        self._watcher: Watcher | None = None

    def watch(self, declaration: int, period_seconds: float) -> None:
        """A process has one position, so the latest declaration's watcher replaces any other."""
        if self._watcher is not None and self._watcher.declaration == declaration:
            self._watcher.period_seconds = period_seconds
        elif _has_gil():
            self.stop_watching()
            self._watcher = Watcher(declaration, period_seconds)
            self._watcher.start()

    def stop_watching(self, declaration: int | None = None) -> LastCounts | None:
        """Given a declaration, it leaves the watcher of any other running."""
        watcher = self._watcher
        if watcher is None or declaration not in (None, watcher.declaration):
            return None
        self._watcher = None
        return watcher.stop()

    def forget_parent(self) -> None:
        self.spawn_call = None
        self.has_held_port = False
        self.is_served_launcher = False
        if self._watcher is not None:
            self._watcher.forget_parent()
            self._watcher = None


def _has_gil() -> bool:
    """Without it, another thread's frames may change while they are read."""
    is_enabled = getattr(sys, "_is_gil_enabled", None)
    return is_enabled is None or bool(is_enabled())


PROCESS = Process()
os.register_at_fork(after_in_child=PROCESS.forget_parent)
