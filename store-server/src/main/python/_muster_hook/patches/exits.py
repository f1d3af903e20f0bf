"""Wraps the ways out of Python, to report how the process ends. An end with no report is a kill or a crash."""

from __future__ import annotations

import atexit
import contextlib
import multiprocessing
import opcode
import os
import sys
from types import FrameType
from typing import Any

from .. import errors, native
from ..agent import AGENT, NEWS_SECONDS, QUESTION_SECONDS
from ..messages import Exit
from ..probes import frames
from ..process import PROCESS
from ..surprises import Guard
from ..wrapping import Change, Function, replace

LOSS = "a process's end is not reported"


class Exits:
    def __init__(self) -> None:
        self._is_watching = False
        self._outermost_frame: FrameType | None = None
        self._last_exit: str | None = None
        self._reported: str | None = None

    def prepare(self) -> None:
        """Exit handlers run last to first, so this one follows those with which the program may still use its store."""
        atexit.register(self._after_exit_handlers)

    def watch(self) -> None:
        """Call it at each declaration. Only a process that makes one pays for this."""
        with Guard(LOSS):
            if not self._is_watching:
                self._is_watching = True
                replace(
                    # Exit handlers are not told the status, so it is noted on its way out.
                    Change(sys, "exit", self._exit),
                    Change(sys.modules["_sitebuiltins"].Quitter, "__call__", self._exit),
                    Change(sys, "excepthook", self._excepthook),
                    Change(os, "_exit", self._exit_at_once),
                    Change(os, "execv", self._exec),
                    Change(os, "execve", self._exec),
                )
                atexit.register(self._before_exit_handlers)
            self._reported = None
            self._find_outermost_frame()

    def pending_error(self) -> str | None:
        """An error that may be ending the process, as when a `finally` or an exit handler destroys the group."""
        return errors.describe(sys.exc_info()[1]) or self._last_exit or self._uncaught()

    def is_ending_well(self) -> bool:
        return not hasattr(sys, "last_value") and self._last_exit is None

    def run_child(self, run: Function, /, *args: Any) -> None:
        """Runs the work of a child whose errors are caught before sys.excepthook can see them."""
        try:
            run(*args)
        except BaseException as error:
            with Guard(LOSS):
                self._report(errors.describe(error))
            raise
        self._report(None)

    def _find_outermost_frame(self) -> None:
        # No local variable holds a frame, as that cycle would keep the callers' stores open.
        if native.MAIN_THREAD.is_current():
            self._outermost_frame = sys._getframe()
        else:
            self._outermost_frame = frames.of_all_threads().get(native.MAIN_THREAD.id)
        while self._outermost_frame is not None and self._outermost_frame.f_back is not None:
            self._outermost_frame = self._outermost_frame.f_back

    def _exit(self, leave: Function, /, *args: Any, **kwargs: Any) -> None:
        try:
            leave(*args, **kwargs)
        except SystemExit as leaving:
            if native.MAIN_THREAD.is_current():
                with Guard(LOSS):
                    self._last_exit = errors.describe(leaving)
            raise

    def _exit_at_once(self, leave: Function, /, status: int) -> None:
        try:
            self._report(errors.describe(SystemExit(status)), is_final=True)
        finally:
            leave(status)

    def _exec(self, become: Function, /, *args: Any, **kwargs: Any) -> None:
        self._report(None)
        become(*args, **kwargs)

    def _excepthook(self, show: Function, /, *error: Any) -> None:
        with Guard(LOSS):
            uncaught = self._uncaught()
            if uncaught is not None:
                self._report(uncaught)
        show(*error)

    def _before_exit_handlers(self) -> None:
        with Guard(LOSS):
            self._report(self._fatal_error())

    def _after_exit_handlers(self) -> None:
        with Guard(LOSS):
            # Python has joined its threads by now, but multiprocessing may have yet to join its children.
            if self._is_watching and AGENT.is_held and all(child.daemon for child in multiprocessing.active_children()):
                self._report(self._fatal_error(), is_final=True)

    def _uncaught(self) -> str | None:
        """Consoles and test runners set sys.last_value too, but for errors that never reached the outermost frame."""
        trace = getattr(sys, "last_traceback", None)
        is_fatal = trace is not None and trace.tb_frame is self._outermost_frame and not hasattr(sys, "ps1")
        return errors.describe(sys.last_value) if is_fatal else None

    def _fatal_error(self) -> str | None:
        frame = self._outermost_frame
        # A program that caught its own SystemExit has returned normally.
        has_returned = frame is None or "RETURN" in opcode.opname[frame.f_code.co_code[frame.f_lasti]]
        return self._uncaught() or (None if has_returned else self._last_exit)

    def _report(self, error: str | None, is_final: bool = False) -> None:
        if not self._is_watching or not AGENT.is_held:
            return
        # An end is reported at several layers. The innermost knows the cause, and the agent may read it last.
        self._reported = self._reported or error
        # Whoever awaits this process may bind its port next.
        seconds = QUESTION_SECONDS if is_final and PROCESS.has_held_port else NEWS_SECONDS
        # torchrun repeats a Ctrl-C to a worker that is already on its way out.
        with contextlib.suppress(KeyboardInterrupt), Guard(LOSS):
            AGENT.tell(Exit(self._reported, is_final, PROCESS.stop_watching()), seconds)


EXITS = Exits()
