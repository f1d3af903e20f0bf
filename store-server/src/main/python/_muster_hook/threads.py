"""The hook's own threads, and the gate that keeps them still during a call of PyTorch's that is unsafe beside them.

Such a call takes memory from Python's heap without holding the GIL. Each side first raises its own flag and then reads
the other's, so at most one goes ahead. There is no lock for an interrupt or a fork to leave held.
"""

from __future__ import annotations

import os
import signal
from typing import Any, Callable

from . import native
from .surprises import Guard
from .wrapping import Function

POLL_SECONDS = 0.001
RETRY_SECONDS = 0.1
# Python keeps the numbers up to 256 ready, so counting to these takes no memory.
FIRST_POLLS, LATER_POLLS = 200, 10
# After this many, the program no longer waits for a thread that is stuck, as in a GPU's driver.
MOST_POLLS_BY_PROGRAM = 2000

_threads: set[Thread] = set()
_unsafe_calls: set[object] = set()


class Thread:
    """`threading` does not list it, so programs that join or count their threads see no change."""

    def __init__(self, loss: str) -> None:
        """`loss` is said if its work fails."""
        self.is_stopped = False
        self._loss = loss
        self.python_id = 0
        self._kernel_id = 0
        self._is_awake = True
        self._is_stuck = False
        self._alarm = native.new_lock()
        self._alarm.acquire()

    def start(self, work: Callable[[], None]) -> None:
        def run() -> None:
            self._kernel_id = native.kernel_thread_id()
            with Guard(self._loss):
                signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
                if self.pause(0):
                    work()

        _forget_ended_threads()
        _threads.add(self)
        try:
            self.python_id = native.start_thread(run, ())
        except RuntimeError:
            _threads.discard(self)
            raise

    def stop(self) -> None:
        if not self.is_stopped:
            self.is_stopped = True
            self._alarm.release()

    def pause(self, seconds: float, when_held_up: Callable[[], None] | None = None) -> bool:
        """Sleeps, and then waits until no unsafe call is under way. Returns False once the thread is stopped.

        From where it falls asleep to the end of the loop, nothing may create or free an object. So all that is used
        there is made first, and `when_held_up` must be a built-in that takes no memory.
        """
        wait_for_alarm, arguments = self._alarm.acquire, (True, 0 if self.is_stopped else seconds)
        sleep, polls = native.sleep, FIRST_POLLS
        self._is_stuck = False
        self._is_awake = False
        wait_for_alarm(*arguments)
        while True:
            # New calls now wait, so that a loop of them cannot shut this thread out.
            self._is_awake = True
            while _unsafe_calls and polls:
                sleep(POLL_SECONDS)
                polls -= 1
            if not _unsafe_calls:
                return not self.is_stopped
            self._is_awake = False
            if when_held_up is not None:
                when_held_up()
            sleep(RETRY_SECONDS)
            polls = LATER_POLLS

    def has_ended(self) -> bool:
        """The kernel is asked, as a thread still frees memory after its last line."""
        return self._kernel_id != 0 and native.cpu_nanos(self._kernel_id) is None

    def is_in_the_way(self) -> bool:
        # A finalizer of the program's may run on this very thread.
        is_current = self._kernel_id == native.kernel_thread_id()
        return self._is_awake and not self._is_stuck and not is_current and not self.has_ended()

    def give_up_on(self) -> None:
        self._is_stuck = True


def any_alive() -> bool:
    _forget_ended_threads()
    return bool(_threads)


def python_ids() -> set[int]:
    """Of those that are alive, as Python gives an ended thread's id to the next."""
    _forget_ended_threads()
    return {thread.python_id for thread in tuple(_threads)}


def await_ends() -> None:
    """For threads that have been stopped. One that is stuck is left behind."""
    for _ in range(FIRST_POLLS):
        if not any_alive():
            return
        native.sleep(POLL_SECONDS)


def call_alone(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Calls it while every thread of the hook's is still."""
    call = object()
    try:
        _close_gate(call)
        return function(*args, **kwargs)
    finally:
        _unsafe_calls.discard(call)


def _close_gate(call: object) -> None:
    polls = 0
    while True:
        _unsafe_calls.add(call)
        awake = [thread for thread in tuple(_threads) if thread.is_in_the_way()]
        if not awake:
            return
        _unsafe_calls.discard(call)
        native.sleep(POLL_SECONDS)
        polls += 1
        if polls >= MOST_POLLS_BY_PROGRAM:
            for thread in awake:
                thread.give_up_on()


def _forget_ended_threads() -> None:
    _threads.difference_update([thread for thread in tuple(_threads) if thread.has_ended()])


os.register_at_fork(after_in_child=_threads.clear)
os.register_at_fork(after_in_child=_unsafe_calls.clear)
