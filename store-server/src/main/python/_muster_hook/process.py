"""What this process knows about itself, across its declarations."""

from __future__ import annotations

import os
import sys

from . import errors, threads
from .agent import AGENT
from .messages import Forked, Identity, Look, SpawnCall
from .probes import identity
from .sampler import last_look
from .surprises import Guard
from .watcher import Watcher

# The agent sets it. Without it, or at zero, no thread is started.
PERIOD_MILLIS = os.environ.get("MUSTER_WATCH_MILLIS", "")


class Process:
    def __init__(self) -> None:
        self.spawn_call: SpawnCall | None = None
        # Whether the agent has bound a port in this process's place.
        self.has_held_port = False
        # Whether it is a torchrun whose own store is Muster's.
        self.is_served_launcher = False
        # PyTorch shares one server among the multi-tenant hosts of a port. A forked child inherits its list of them.
        self.hosted_ports: set[int] = set()
        self.was_rank = False
        self._is_launcher = False
        self._is_watched_outside_groups = True
        self._watcher: Watcher | None = None

    def identity(self) -> Identity:
        return Identity("launcher") if self._is_launcher else identity.read(self.spawn_call)

    def watch(self) -> None:
        """From now until the process ends."""
        if self._is_watched_outside_groups:
            self._start_watcher()

    def watch_only_in_groups(self) -> None:
        """For a program that may need to be a single thread at any time. Its forks inherit that."""
        self._is_watched_outside_groups = False
        self.step_aside()

    def _start_watcher(self) -> None:
        if self._watcher is None and PERIOD_MILLIS.isdecimal() and int(PERIOD_MILLIS) > 0 and _has_gil():
            with Guard("a rank is not watched"):
                self._watcher = Watcher(int(PERIOD_MILLIS) / 1000, self.identity)
                self._watcher.start()

    def watch_fork(self) -> None:
        """A rank could be killed before the agent has read its first position, and would then be nobody's."""
        if self._watcher is None:
            self.watch()
            if self._watcher is not None and self.identity().part == "child":
                AGENT.tell(Forked(self.identity()))

    def become_launcher(self) -> None:
        """It only waits for its workers, unless it is a rank itself."""
        self._is_launcher = self.group is None

    def enter_group(self, declaration: int) -> None:
        self.was_rank, self._is_launcher = True, False
        self._start_watcher()
        if self._watcher is not None:
            self._watcher.enter_group(declaration)

    @property
    def group(self) -> int | None:
        """The declaration in whose group it is being watched."""
        return None if self._watcher is None else self._watcher.declaration

    def leave_group(self, declaration: int | None = None) -> None:
        """Given a declaration, it stays in the group of any other."""
        if self._watcher is not None and declaration in (None, self._watcher.declaration):
            self._watcher.leave_group()
            if not self._is_watched_outside_groups:
                self.step_aside()

    def last_look(self, error: BaseException | None) -> Look:
        with errors.Ignoring(Exception):
            return last_look(self.group, error)
        return Look(None, None)

    def step_aside(self) -> bool:
        """Ends the watcher's threads, unless the process is in a group. Returns whether it did."""
        if self._watcher is None or self.group is not None:
            return False
        self.stop_watching()
        threads.await_ends()
        return True

    def stop_watching(self) -> None:
        watcher, self._watcher = self._watcher, None
        if watcher is not None:
            watcher.stop()

    def forget_parent(self) -> None:
        self.spawn_call = None
        self.was_rank = self._is_launcher = False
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
