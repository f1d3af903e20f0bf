"""Wraps multiprocessing, to report the children that a process starts and ends."""

from __future__ import annotations

from multiprocessing.popen_fork import Popen
from multiprocessing.process import BaseProcess
from multiprocessing.util import is_exiting
from typing import Any

from ..agent import AGENT
from ..messages import Dismissing, Started, Stopping
from ..surprises import Guard
from ..wrapping import Change, Function, wrap
from .exits import EXITS


def changes() -> list[Change]:
    return [
        Change(BaseProcess, "start", _start),
        Change(BaseProcess, "_bootstrap", _bootstrap),
        Change(Popen, "terminate", _terminate),
    ]


def _start(start: Function, process: Any, /) -> None:
    start(process)
    with Guard("a child process is not reported"):
        AGENT.post(Started([process.pid]))


def _bootstrap(bootstrap: Function, process: Any, /, *args: Any, **kwargs: Any) -> Any:
    with Guard("a child's end is not reported"):
        process.run = wrap(process.run, EXITS.run_child)
    return bootstrap(process, *args, **kwargs)


def _terminate(terminate: Function, child: Any, /) -> None:
    with Guard("a child's end is not reported"):
        # A daemon child, such as a checkpoint's helper, has done its work when its parent ends well.
        is_done = is_exiting() and EXITS.is_ending_well()
        AGENT.tell(Dismissing([child.pid]) if is_done else Stopping([child.pid]))
    terminate(child)
