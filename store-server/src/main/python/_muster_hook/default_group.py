"""Follows the default process group from its init to its destroy."""

from __future__ import annotations

import os

from . import native
from .occasion import Occasion
from .session import Session


class DefaultGroup:
    def __init__(self) -> None:
        self.session: Session | None = None
        self._thread = native.new_thread_local()

    @property
    def rendezvous_of_init(self) -> list[Occasion] | None:
        """Those that this thread's `init_process_group` has made so far. None outside one."""
        return getattr(self._thread, "rendezvous", None)

    @rendezvous_of_init.setter
    def rendezvous_of_init(self, occasions: list[Occasion] | None) -> None:
        self._thread.rendezvous = occasions

    def watch_unless_formed(self, session: Session) -> None:
        """A process has one position. It is the default group's, whatever other rendezvous the program makes."""
        if self.session is None:
            session.watch()

    def forget_parent(self) -> None:
        self.session = None


DEFAULT_GROUP = DefaultGroup()
os.register_at_fork(after_in_child=DEFAULT_GROUP.forget_parent)
