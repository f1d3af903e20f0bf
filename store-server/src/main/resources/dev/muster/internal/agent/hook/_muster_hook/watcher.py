"""A thread that tells the agent where this rank is. It wraps no collective, so a step pays nothing for it."""

from __future__ import annotations

import _thread
import contextlib
import json
import os
import signal
import socket
import sys
import threading
import time
from typing import Any, Callable

from . import agent, counts, stacks

SAMPLES_PER_LOOK_AT_GPUS = 5
PATIENCE_SECONDS = 2.0


class Watcher:
    def __init__(self, declaration: int, period: float) -> None:
        self.declaration, self.period = declaration, period
        self.ranks_thread = threading.get_ident()
        self.connection = socket.socket(socket.AF_UNIX)
        self.sampling, self.stopped = threading.Lock(), threading.Event()
        self.cpu_nanos = 0

    def run(self) -> None:
        looks_at_gpus = False
        with self.connection, contextlib.suppress(OSError):
            self.connection.settimeout(None)
            self.connection.connect(agent.ADDRESS)
            while not self.stopped.is_set():
                line = json.dumps({"request": "position", "id": self.declaration, **self.sample()}, ensure_ascii=False)
                self.connection.sendall(line.encode(errors="replace") + b"\n", socket.MSG_NOSIGNAL)
                if not looks_at_gpus and sys.modules["torch"].cuda.is_initialized():
                    looks_at_gpus = True
                    # The driver may block, and this thread's silence would be taken for the rank's.
                    _start_thread(self.report_gpus)
                self.stopped.wait(self.period)

    def report_gpus(self) -> None:
        from . import gpus

        # ROCm's PyTorch has no libcuda.
        with contextlib.suppress(OSError):
            gpus.report(self.declaration, lambda: not self.stopped.wait(self.period * SAMPLES_PER_LOOK_AT_GPUS))

    def sample(self) -> dict[str, Any]:
        with self.sampling:
            if self.stopped.is_set():
                return {}
            sample = {**counts.read(), **stacks.read(self.ranks_thread)}
        before, self.cpu_nanos = self.cpu_nanos, _cpu_nanos(sample.pop("thread"))
        return {**sample, "busy": self.cpu_nanos != before}


_watcher: Watcher | None = None


def start(declared: dict[str, Any]) -> None:
    """Give it the agent's answer to a declaration."""
    global _watcher
    # Without the GIL, another thread's frames may change while they are read.
    if "period_millis" in declared and getattr(sys, "_is_gil_enabled", lambda: True)():
        stop()
        with contextlib.suppress(OSError, RuntimeError):
            _watcher = Watcher(declared["id"], declared["period_millis"] / 1000)
            _start_thread(_watcher.run)


def stop() -> dict[str, Any]:
    """Returns the last counts. A thread that is inside PyTorch when Python shuts down would abort the process."""
    global _watcher
    watcher, _watcher = _watcher, None
    if watcher is not None:
        watcher.stopped.set()
        if watcher.sampling.acquire(timeout=PATIENCE_SECONDS):
            watcher.sampling.release()
        with contextlib.suppress(Exception):
            return {"watched": watcher.declaration, **counts.read()}
    return {}


def _start_thread(work: Callable[[], None]) -> None:
    """`threading` does not list this thread, so programs that join or count theirs see no change."""

    def run() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            work()
        except Exception as surprise:  # noqa: BLE001
            agent.say(f"a rank is no longer watched: {type(surprise).__name__}: {surprise}")

    _thread.start_new_thread(run, ())


def _cpu_nanos(thread: int) -> int:
    """It asks by the kernel's id, as asking by Python's crashes if the thread has just ended."""
    for known in threading.enumerate():
        if known.ident == thread and known.native_id:
            # Older Pythons leave the parent's id on the main thread of a forked child.
            own_id = os.getpid() if known is threading.main_thread() else known.native_id
            with contextlib.suppress(OSError):
                # How Linux names the clock of one thread.
                return time.clock_gettime_ns((~own_id << 3) | 6)
    # A thread that cannot be measured counts as busy.
    return time.monotonic_ns()


def _forget() -> None:
    global _watcher
    if _watcher is not None:
        _watcher.connection.close()
        _watcher = None


os.register_at_fork(after_in_child=_forget)
