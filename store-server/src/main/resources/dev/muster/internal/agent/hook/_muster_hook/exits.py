"""Reports how the process ends. An end with no report is a kill or a crash of the interpreter."""

from __future__ import annotations

import atexit
import functools
import multiprocessing.process
import opcode
import os
import sys
import threading
import traceback
from types import FrameType
from typing import Any, Callable

from . import agent

MOST_ERROR_CHARS = 1000

_watching = False
_main_frame: FrameType | None = None
_last_exit: str | None = None


def describe(error: BaseException | None) -> str | None:
    """The text of a failure, or None for a clean end."""
    if isinstance(error, SystemExit):
        if error.code is None or error.code == 0:
            return None
        # mp.spawn, and many a script, catch the real error and then exit.
        cause = describe(error.__context__)
        return cause or (f"it exited with status {error.code}" if isinstance(error.code, int) else _cut(error.code))
    return None if error is None else _cut("".join(traceback.format_exception_only(type(error), error)))


def pending() -> str | None:
    """An error that may be ending the process, as when a `finally` or an exit handler destroys the group."""
    return describe(sys.exc_info()[1]) or _last_exit or _uncaught()


def watch_children() -> None:
    """multiprocessing catches a child's errors before sys.excepthook sees them, and ends its siblings on purpose."""
    base: Any = multiprocessing.process.BaseProcess
    bootstrap, terminate = base._bootstrap, base.terminate

    def _bootstrap(process: Any, *args: Any, **kwargs: Any) -> Any:
        process.run = _noting(_report, process.run)
        return bootstrap(process, *args, **kwargs)

    @functools.wraps(terminate)
    def tell_and_terminate(process: Any) -> None:
        agent.tell("stopping", pids=[process.pid])
        terminate(process)

    base._bootstrap, base.terminate = _bootstrap, tell_and_terminate


def watch() -> None:
    """Call it at each declaration. Only a process that makes one pays for this."""
    global _watching, _main_frame
    _main_frame = sys._current_frames().get(threading.main_thread().ident or 0)
    while _main_frame is not None and _main_frame.f_back is not None:
        _main_frame = _main_frame.f_back
    if _watching:
        return
    _watching = True
    print_error, exit_at_once = sys.excepthook, os._exit

    def excepthook(kind: type[BaseException], error: BaseException, trace: Any) -> None:
        if _uncaught() is not None:
            _report(error)
        print_error(kind, error, trace)

    def _exit(status: int) -> Any:
        try:
            _report(SystemExit(status))
        finally:
            exit_at_once(status)

    # Exit handlers are not told the status, so it is noted on its way out.
    quitter: Any = sys.modules["_sitebuiltins"].Quitter
    quitter.__call__ = _noting(_note_exit, quitter.__call__)
    sys.exit, sys.excepthook, os._exit = _noting(_note_exit, sys.exit), excepthook, _exit
    atexit.register(_at_exit)


def _noting(note: Callable[[BaseException], None], function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def noted(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except BaseException as error:
            note(error)
            raise

    return noted


def _note_exit(leaving: BaseException) -> None:
    global _last_exit
    if threading.current_thread() is threading.main_thread():
        _last_exit = describe(leaving)


def _uncaught() -> str | None:
    """Consoles and test runners set sys.last_value too, but for errors that never reached the outermost frame."""
    trace = getattr(sys, "last_traceback", None)
    fatal = trace is not None and trace.tb_frame is _main_frame and not hasattr(sys, "ps1")
    return describe(sys.last_value) if fatal else None


def _at_exit() -> None:
    # A program that caught its own SystemExit has returned normally.
    frame = _main_frame
    returned = frame is None or opcode.opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN")
    _report_text(_uncaught() or (None if returned else _last_exit))


def _report(error: BaseException) -> None:
    if agent.is_known():
        _report_text(describe(error))


def _report_text(error: str | None) -> None:
    if agent.is_known():
        agent.tell("exit", error=error)


def _cut(text: object) -> str:
    return " ".join(str(text).split())[:MOST_ERROR_CHARS]
