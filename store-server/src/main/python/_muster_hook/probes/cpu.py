"""Reads whether a thread has used the CPU."""

from __future__ import annotations

import os
import threading

from .. import native


class CpuUse:
    """Make it on the thread that makes the group, which `threading` may not know."""

    def __init__(self) -> None:
        self._kernel_ids = {native.thread_id(): native.kernel_thread_id(), native.MAIN_THREAD.id: os.getpid()}
        self._nanos: int | None = None

    def was_busy(self, thread: int) -> bool:
        """Since the last call. A thread that cannot be measured counts as busy."""
        kernel_id = self._kernel_ids.get(thread) or _listed_kernel_id(thread)
        before, self._nanos = self._nanos, native.cpu_nanos(kernel_id) if kernel_id else None
        return self._nanos is None or self._nanos != before


def _listed_kernel_id(thread: int) -> int | None:
    # threading.enumerate() takes a lock, which may be gevent's.
    listed = vars(threading)["_active"].get(thread)
    return getattr(listed, "native_id", None)
