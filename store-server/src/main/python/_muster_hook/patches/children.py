"""Wraps multiprocessing and subprocess, to report the children that a process starts, ends and reaps."""

from __future__ import annotations

import subprocess
from multiprocessing.popen_fork import Popen
from multiprocessing.process import BaseProcess
from multiprocessing.util import is_exiting
from typing import Any

from ..agent import AGENT, QUESTION_SECONDS
from ..messages import Dismissing, Killing, Reaped, Started, Stopping
from ..process import PROCESS
from ..surprises import Guard
from ..wrapping import Change, Function, wrap
from .exits import EXITS


def changes() -> list[Change]:
    return [
        Change(BaseProcess, "start", _start),
        Change(BaseProcess, "_bootstrap", _bootstrap),
        Change(Popen, "terminate", _terminate),
        Change(Popen, "kill", _kill),
        Change(Popen, "poll", _reap),
        Change(subprocess.Popen, "_handle_exitstatus", _reap),
    ]


def _start(start: Function, process: Any, /) -> None:
    start(process)
    with Guard("a child process is not reported"):
        AGENT.post(Started([process.pid]))


def _bootstrap(bootstrap: Function, process: Any, /, *args: Any, **kwargs: Any) -> Any:
    with Guard("a child's end is not reported"):
        process.run = wrap(process.run, _run)
    return bootstrap(process, *args, **kwargs)


def _run(run: Function, /) -> None:
    with Guard("a child process is not watched"):
        # Any other fork is left with its one thread, which it may count on, as to enter a namespace.
        if PROCESS.identity().part != "other":
            PROCESS.watch_fork()
    EXITS.run_child(run)


def _reap(reap: Function, child: Any, /, *args: Any, **kwargs: Any) -> Any:
    was_running = child.returncode is None
    result = reap(child, *args, **kwargs)
    if was_running and child.returncode:
        with Guard("a child's exit status is not reported"):
            AGENT.post(Reaped(child.pid, child.returncode))
    return result


def _kill(kill: Function, child: Any, /) -> None:
    with Guard("a child's end is not reported"):
        AGENT.tell(Killing([child.pid]))
    kill(child)


def _terminate(terminate: Function, child: Any, /) -> None:
    with Guard("a child's end is not reported"):
        # A daemon child, such as a checkpoint's helper, has done its work when its parent ends well.
        is_done = is_exiting() and EXITS.is_ending_well()
        if is_done:
            AGENT.tell(Dismissing([child.pid]))
        else:
            AGENT.tell(Stopping([child.pid]), QUESTION_SECONDS)
    terminate(child)
