"""Reads whether this process's Python threads use the CPU."""

from __future__ import annotations

import os
import threading
from typing import Any

from .. import native

MOST_THREADS = 64
# A loop that polls a lock or a queue takes less than this share of a core.
IDLE_SHARE = 0.02


class CpuUse:
    def __init__(self) -> None:
        self._kernel_ids = {native.MAIN_THREAD.id: os.getpid()}
        self._nanos: dict[int, int] = {}
        self._measured_at = native.now()

    def meet_this_thread(self) -> None:
        """For the thread that makes a group, which `threading` may not know."""
        self._kernel_ids = {native.MAIN_THREAD.id: os.getpid(), native.thread_id(): native.kernel_thread_id()}

    def measure(self, thread: int) -> tuple[bool, bool]:
        """Since the last call: whether that thread has run at all, and whether all threads together were idle."""
        before, began_at = self._nanos, self._measured_at
        self._nanos = {
            one: nanos
            for one, kernel_id in self._known_threads().items()
            if (nanos := native.cpu_nanos(kernel_id)) is not None
        }
        self._measured_at = native.now()
        used = sum(nanos - before.get(one, 0) for one, nanos in self._nanos.items())
        # A thread that cannot be measured counts as busy.
        if thread not in self._nanos:
            return True, False
        return self._nanos[thread] != before.get(thread), used / 1e9 < IDLE_SHARE * (self._measured_at - began_at)

    def is_asleep(self, thread: int) -> bool:
        """Whether it is blocked just now. One that only waits for a core is not."""
        kernel_id = self._kernel_ids.get(thread) or getattr(listed_threads().get(thread), "native_id", None)
        try:
            with open(f"/proc/self/task/{kernel_id}/stat", "rb", buffering=0) as stat:
                return stat.read(256).rpartition(b") ")[2][:1] in (b"S", b"D")
        except OSError:
            return False

    def _known_threads(self) -> dict[int, int]:
        listed = list(listed_threads().items())[:MOST_THREADS]
        return {**{one: its.native_id for one, its in listed if getattr(its, "native_id", None)}, **self._kernel_ids}


def listed_threads() -> dict[int, Any]:
    # threading.enumerate() takes a lock, which may be gevent's.
    listed: dict[int, Any] = vars(threading)["_active"].copy()
    return listed
