"""Reports how the process ends. An end with no report is a kill or a crash of the interpreter."""

from __future__ import annotations

import atexit
import contextlib
import opcode
import os
import sys
import threading
import traceback
from multiprocessing.util import is_exiting
from types import FrameType
from typing import Any

from . import agent, watcher
from .wrapping import Call, replace, wrap

MOST_ERROR_CHARS = 1000
_main_frame: FrameType | None = None
_last_exit: str | None = None


def describe(error: BaseException | None) -> str | None:
    """The text of a failure, or None for a clean end."""
    if error is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
        return None
    text = "".join(traceback.format_exception_only(type(error), error))
    if isinstance(error, SystemExit):
        # mp.spawn, and many a script, catch the real error and then exit.
        text = describe(error.__context__) or f"it exited with {error.code!r}"
    elif type(error).__name__ == "ChildFailedError" and "[0]:" in text:
        # torchrun lists every failure, and marks the first with a zero.
        text = "torchrun's first failure: " + text.partition("[0]:")[2].partition("error_file")[0]
    return " ".join(text.split())[:MOST_ERROR_CHARS]


def pending() -> str | None:
    """An error that may be ending the process, as when a `finally` or an exit handler destroys the group."""
    return describe(sys.exc_info()[1]) or _last_exit or _uncaught()


def bootstrap_child(bootstrap: Call, process: Any, /, *args: Any, **kwargs: Any) -> Any:
    """multiprocessing catches a child's errors before sys.excepthook sees them, and runs no exit handlers."""
    process.run = wrap(process.run, run_child)
    return bootstrap(process, *args, **kwargs)


def terminate_child(terminate: Call, child: Any) -> None:
    """A daemon child, such as a checkpoint's helper, has done its work when its parent ends well."""
    is_done = is_exiting() and not hasattr(sys, "last_value") and _last_exit is None
    agent.tell("dismissing" if is_done else "stopping", pids=[child.pid])
    terminate(child)


def watch() -> None:
    """Call it at each declaration. Only a process that makes one pays for this."""
    global _main_frame
    if _main_frame is None:
        # Exit handlers are not told the status, so it is noted on its way out.
        replace((sys, "exit", _exit), (sys.modules["_sitebuiltins"].Quitter, "__call__", _exit))
        replace((sys, "excepthook", _excepthook), (os, "_exit", _exit_at_once))
        replace((os, "execv", _exec), (os, "execve", _exec))
        atexit.register(_at_exit)
    # No local variable holds a frame, as that cycle would keep the callers' stores open.
    _main_frame = sys._current_frames().get(threading.main_thread().ident or 0, sys._getframe())
    while _main_frame.f_back is not None:
        _main_frame = _main_frame.f_back


def run_child(run: Call, /, *args: Any) -> None:
    try:
        run(*args)
    except BaseException as error:
        _report(describe(error))
        raise
    _report(None)


def _exit(leave: Call, /, *args: Any, **kwargs: Any) -> None:
    global _last_exit
    try:
        leave(*args, **kwargs)
    except SystemExit as leaving:
        if threading.current_thread() is threading.main_thread():
            _last_exit = describe(leaving)
        raise


def _exit_at_once(leave: Call, /, status: int) -> None:
    try:
        _report(describe(SystemExit(status)))
    finally:
        leave(status)


def _exec(become: Call, /, *args: Any, **kwargs: Any) -> None:
    _report(None)
    become(*args, **kwargs)


def _excepthook(show: Call, /, *error: Any) -> None:
    if _uncaught() is not None:
        _report(_uncaught())
    show(*error)


def _uncaught() -> str | None:
    """Consoles and test runners set sys.last_value too, but for errors that never reached the outermost frame."""
    trace = getattr(sys, "last_traceback", None)
    fatal = trace is not None and trace.tb_frame is _main_frame and not hasattr(sys, "ps1")
    return describe(sys.last_value) if fatal else None


def _at_exit() -> None:
    # A program that caught its own SystemExit has returned normally.
    returned = _main_frame is None or "RETURN" in opcode.opname[_main_frame.f_code.co_code[_main_frame.f_lasti]]
    _report(_uncaught() or (None if returned else _last_exit))


def _report(error: str | None) -> None:
    if agent.lifeline is not None:
        # torchrun repeats a Ctrl-C to a worker that is already on its way out.
        with contextlib.suppress(KeyboardInterrupt):
            agent.tell("exit", error=error, **watcher.stop())
