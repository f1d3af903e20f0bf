"""Wraps the ways out of Python, to report how the process ends. An end with no report is a kill or a crash."""

from __future__ import annotations

import atexit
import contextlib
import multiprocessing
import opcode
import os
import signal
import sys
from types import FrameType
from typing import Any, NamedTuple

from .. import errors, native
from ..agent import AGENT, NEWS_SECONDS, QUESTION_SECONDS
from ..messages import Exit, Killing, Look
from ..probes import frames
from ..process import PROCESS
from ..surprises import Guard
from ..wrapping import Change, Function, replace
from .crashes import CRASH_DUMP

LOSS = "a process's end is not reported"


class Failure(NamedTuple):
    """An error in words, and where it was raised. The error itself would keep the program's frames alive."""

    text: str | None
    look: Look

    @staticmethod
    def of(error: BaseException | None) -> Failure:
        text = errors.describe(error)
        return Failure(text, PROCESS.last_look(error if text else None))


class Exits:
    def __init__(self) -> None:
        self._is_watching = False
        self._outermost_frame: FrameType | None = None
        # The latest call of sys.exit, which the program may have caught.
        self._last_exit: Failure | None = None
        self._reported: Failure | None = None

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
                    Change(os, "kill", _kill),
                )
                atexit.register(self._before_exit_handlers)
            self._reported = self._last_exit = None
            self._outermost_frame = _outermost_frame_of_main()

    def finish(self) -> None:
        """Python is about to shut down. For a process that never asked for a store, this is the only report."""
        with Guard(LOSS):
            PROCESS.stop_watching()
            CRASH_DUMP.stop()
            trace = getattr(sys, "last_traceback", None)
            if not AGENT.is_held and trace is not None and _is_outermost(trace.tb_frame) and not hasattr(sys, "ps1"):
                self._report(sys.last_value)
            AGENT.forget_closed_connections()

    def pending_error(self) -> Failure:
        """An error that may be ending the process, as when a `finally` or an exit handler destroys the group."""
        in_flight = Failure.of(sys.exc_info()[1])
        return in_flight if in_flight.text or self._is_main_running() else self._fatal_error() or in_flight

    def is_ending_well(self) -> bool:
        return not hasattr(sys, "last_value") and (self._is_main_running() or self._fatal_error() is None)

    def run_child(self, run: Function, /, *args: Any) -> None:
        """Runs the work of a child whose errors are caught before sys.excepthook can see them."""
        try:
            run(*args)
        except BaseException as error:
            self._report(error)
            raise
        self._report(None)

    def _exit(self, leave: Function, /, *args: Any, **kwargs: Any) -> None:
        try:
            leave(*args, **kwargs)
        except SystemExit as leaving:
            if native.MAIN_THREAD.is_current():
                with Guard(LOSS):
                    self._last_exit = Failure.of(leaving)
            raise

    def _exit_at_once(self, leave: Function, /, status: int) -> None:
        try:
            leaving = SystemExit(status)
            leaving.__context__ = sys.exc_info()[1]
            self._report(leaving if AGENT.is_held else None, is_final=True)
        finally:
            leave(status)

    def _exec(self, become: Function, /, *args: Any, **kwargs: Any) -> None:
        self._report(None)
        become(*args, **kwargs)

    def _excepthook(self, show: Function, /, *error: Any) -> None:
        with Guard(LOSS):
            if self._is_uncaught():
                self._report(sys.last_value)
        show(*error)

    def _before_exit_handlers(self) -> None:
        with Guard(LOSS):
            self._report_end(is_final=False)

    def _after_exit_handlers(self) -> None:
        with Guard(LOSS):
            # Python has joined its threads by now, but multiprocessing may have yet to join its children.
            if self._is_watching and AGENT.is_held and all(child.daemon for child in multiprocessing.active_children()):
                self._report_end(is_final=True)

    def _is_uncaught(self) -> bool:
        """Consoles and test runners set sys.last_value too, but for errors that never reached the outermost frame."""
        trace = getattr(sys, "last_traceback", None)
        return trace is not None and trace.tb_frame is self._outermost_frame and not hasattr(sys, "ps1")

    def _is_main_running(self) -> bool:
        return _outermost_frame_of_main() is self._outermost_frame

    def _has_main_returned(self) -> bool:
        """A program that caught its own SystemExit has returned normally."""
        frame = self._outermost_frame
        return frame is None or "RETURN" in opcode.opname[frame.f_code.co_code[frame.f_lasti]]

    def _fatal_error(self) -> Failure | None:
        if self._is_uncaught():
            return Failure.of(sys.last_value)
        has_failed = self._last_exit is not None and self._last_exit.text and not self._has_main_returned()
        return self._last_exit if has_failed else None

    def _report_end(self, is_final: bool) -> None:
        if AGENT.is_held:
            fatal = self._fatal_error()
            # `raise SystemExit(1)`, or an `exit` that was imported early, passes none of the wrappers.
            is_unseen = fatal is None and self._last_exit is None and not self._has_main_returned()
            self._send(fatal or Failure.of(None), is_final, is_unseen and not self._is_main_running())

    def _report(self, error: BaseException | None, is_final: bool = False) -> None:
        with Guard(LOSS):
            if AGENT.is_held or errors.describe(error):
                self._send(Failure.of(error), is_final, status_unknown=False)

    def _send(self, failure: Failure, is_final: bool, status_unknown: bool) -> None:
        # An end is reported at several layers. The innermost knows the cause, and the agent may read it last.
        if self._reported is None or (failure.text and not self._reported.text):
            self._reported = failure
        text, look = self._reported
        # Whoever awaits this process may bind its port next. And the agent can tell only of a live one whose it is.
        seconds = QUESTION_SECONDS if (is_final and PROCESS.has_held_port) or not AGENT.is_held else NEWS_SECONDS
        # torchrun repeats a Ctrl-C to a worker that is already on its way out.
        with contextlib.suppress(KeyboardInterrupt), Guard(LOSS):
            PROCESS.leave_group()
            AGENT.tell(Exit(text, is_final, status_unknown and not text, PROCESS.identity(), look), seconds)

    def forget_parent(self) -> None:
        self._reported = self._last_exit = None


def _outermost_frame_of_main() -> FrameType | None:
    # No frame ends up in one of its own variables, as that cycle would keep the callers' stores open.
    frame = sys._getframe(1) if native.MAIN_THREAD.is_current() else frames.of_all_threads().get(native.MAIN_THREAD.id)
    while frame is not None and frame.f_back is not None:
        frame = frame.f_back
    return frame


def _is_outermost(frame: FrameType) -> bool:
    """Whether it is a script's first frame, and not that of a console or a test runner which caught the error."""
    return frame.f_back is None and frame.f_globals.get("__name__") in ("__main__", "runpy")


def _kill(kill: Function, pid: int, number: int, /) -> None:
    """A rank, such as an inference engine's first, may end the workers that it has started."""
    if number in (signal.SIGKILL, signal.SIGTERM) and pid != os.getpid() and PROCESS.was_rank:
        with Guard(LOSS):
            AGENT.tell(Killing([pid]))
    kill(pid, number)


EXITS = Exits()
os.register_at_fork(after_in_child=EXITS.forget_parent)
