"""The interpreter's own sockets, threads, locks and clock, whatever the program has put in their place."""

from __future__ import annotations

import _socket
import _thread
import os
import sys
import time
from typing import Any, Callable, ContextManager

# sitecustomize keeps these before the program's first line.
_kept = sys.modules.get("_muster_originals")
_threads: dict[str, Any] = getattr(_kept, "thread", vars(_thread))
_time: dict[str, Any] = dict(getattr(_kept, "time", vars(time)))

Socket = _socket.SocketType
new_lock: Callable[[], _thread.LockType] = _threads["allocate_lock"]
new_reentrant_lock: Callable[[], ContextManager[Any]] = _threads["RLock"]
new_thread_local: Callable[[], Any] = _threads["_local"]
start_thread: Callable[[Callable[[], None], tuple[()]], int] = _threads["start_new_thread"]
thread_count: Callable[[], int] = _threads["_count"]
thread_id: Callable[[], int] = _threads["get_ident"]
kernel_thread_id: Callable[[], int] = _threads["get_native_id"]
sleep: Callable[[float], None] = _time["sleep"]


def now() -> float:
    return float(_time["clock_gettime"](time.CLOCK_MONOTONIC))


def cpu_nanos(kernel_id: int) -> int | None:
    """The CPU time of a thread of this process, or None once it has ended. Asking by Python's id would then crash."""
    try:
        # How Linux names the clock of one thread.
        return int(_time["clock_gettime_ns"]((~kernel_id << 3) | 6))
    except OSError:
        return None


class _MainThread:
    """Under gevent, `threading.main_thread()` has the id of a greenlet."""

    def __init__(self) -> None:
        self.id: int = getattr(_kept, "main_thread", thread_id())

    def is_current(self) -> bool:
        return thread_id() == self.id

    def become(self) -> None:
        self.id = thread_id()


MAIN_THREAD = _MainThread()
os.register_at_fork(after_in_child=MAIN_THREAD.become)
