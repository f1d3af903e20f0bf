"""Threads that tell the agent where this rank is. They wrap no collective, so a step pays nothing for them."""

from __future__ import annotations

import _socket
import contextlib
import os
from typing import Callable

from . import compat, native, threads
from .agent import AGENT
from .messages import Gpus, LastCounts, Position
from .probes import counts, gpus, stacks
from .probes.cpu import CpuUse

SAMPLES_PER_LOOK_AT_GPUS = 5
PATIENCE_SECONDS = 2.0


class Watcher:
    """Make it on the thread that makes the group."""

    def __init__(self, declaration: int, period_seconds: float) -> None:
        self.declaration = declaration
        self.period_seconds = period_seconds
        self._ranks_thread = native.thread_id()
        self._cpu = CpuUse()
        self._stream = _Stream()
        self._sampling = native.new_lock()
        self._sampler = threads.Thread("a rank is no longer watched")
        # The driver may block, and the sampler's silence would be taken for the rank's.
        self._gpu_reporter = threads.Thread("a rank's GPUs are no longer watched")

    def start(self) -> None:
        # A process that may start no more threads goes unwatched.
        with contextlib.suppress(RuntimeError):
            self._sampler.start(self._report_positions)

    def stop(self) -> LastCounts | None:
        self._sampler.stop()
        self._gpu_reporter.stop()
        # A thread that is inside PyTorch when Python shuts down would abort the process.
        if self._sampling.acquire(timeout=PATIENCE_SECONDS):
            self._sampling.release()
        with contextlib.suppress(Exception):
            return LastCounts(self.declaration, counts.read())
        return None

    def forget_parent(self) -> None:
        self._stream.close()

    def _report_positions(self) -> None:
        looks_at_gpus = False
        with contextlib.closing(self._stream), contextlib.suppress(ConnectionError):
            while (position := self._sample()) is not None:
                self._stream.send(position.encode())
                if not looks_at_gpus and compat.torch().cuda.is_initialized():
                    looks_at_gpus = True
                    self._gpu_reporter.start(self._report_gpus)
                # Once the stream is closed, the agent knows that the silence is not the rank's.
                self._sampler.pause(self.period_seconds, when_held_up=self._stream.hang_up)

    def _sample(self) -> Position | None:
        with self._sampling:
            if self._sampler.is_stopped:
                return None
            begun = counts.read()
            thread, stack = stacks.read(self._ranks_thread)
        return Position(self.declaration, begun, stack, self._cpu.was_busy(thread))

    def _report_gpus(self) -> None:
        driver = gpus.loaded_driver()
        told: dict[int, str] = {}
        while driver is not None:
            held = gpus.contexts(driver)
            if held != told:
                local_rank = os.environ.get("LOCAL_RANK", os.environ.get("SLURM_LOCALID", ""))[:16]
                AGENT.tell(Gpus(self.declaration, list(held), list(held.values()), local_rank))
                told = held
            if not self._gpu_reporter.pause(self.period_seconds * SAMPLES_PER_LOOK_AT_GPUS):
                return


class _Stream:
    """Lines to the agent. It never blocks, as the program may be waiting for the sender to be still."""

    def __init__(self) -> None:
        self._connection: native.Socket | None = None
        self._unsent = b""

    @property
    def hang_up(self) -> Callable[[], None] | None:
        """A built-in that closes the connection. The next line opens another."""
        return None if self._connection is None else self._connection.close

    def send(self, line: bytes) -> None:
        """Drops the line if the agent has yet to take an earlier one."""
        with contextlib.suppress(BlockingIOError):
            if self._connection is None or self._connection.fileno() < 0:
                self._connection, self._unsent = AGENT.connect(), b""
            if self._unsent:
                self._unsent = self._unsent[self._connection.send(self._unsent, _socket.MSG_NOSIGNAL) :]
            if not self._unsent:
                self._unsent = line[self._connection.send(line, _socket.MSG_NOSIGNAL) :]

    def close(self) -> None:
        if self._connection is not None:
            with contextlib.suppress(OSError):
                self._connection.close()
