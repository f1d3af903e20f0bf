"""Threads that tell the agent where this process is. They wrap no collective, so a step pays nothing for them."""

from __future__ import annotations

import _socket
import contextlib
import os
from typing import Callable, Iterator

from . import compat, native, threads
from .agent import AGENT
from .kept_connection import KeptConnection
from .messages import Gpus, Identity, Position
from .probes import gpus
from .sampler import Sampler

GLANCE_SECONDS = 0.1
SAMPLES_PER_LOOK_AT_GPUS = 5
PATIENCE_SECONDS = 2.0


class Watcher:
    def __init__(self, period_seconds: float, identity: Callable[[], Identity]) -> None:
        self._period_seconds = period_seconds
        self._identity = identity
        self._sampler = Sampler()
        self._stream = _Stream()
        self._sampling = native.new_lock()
        self._reporter = threads.Thread("a process is no longer watched")
        # The driver may block, and the reporter's silence would be taken for the rank's.
        self._gpu_reporter = threads.Thread("a rank's GPUs are no longer watched")

    @property
    def declaration(self) -> int | None:
        """The one whose group the process is in."""
        return self._sampler.declaration

    def start(self) -> None:
        # A process that may start no more threads goes unwatched.
        with contextlib.suppress(RuntimeError):
            self._reporter.start(self._report_positions)

    def enter_group(self, declaration: int) -> None:
        """Call it on the thread that makes the group."""
        with self._between_samples():
            self._sampler.enter(declaration)

    def leave_group(self) -> None:
        """Once it returns, the watcher holds no group, so a destroy frees it on the program's own thread."""
        with self._between_samples():
            self._sampler.declaration = None

    def stop(self) -> None:
        """A thread that is inside PyTorch when Python shuts down would abort the process."""
        with self._between_samples():
            self._reporter.stop()
            self._gpu_reporter.stop()

    def forget_parent(self) -> None:
        self._stream.close()

    @contextlib.contextmanager
    def _between_samples(self) -> Iterator[None]:
        is_locked = self._sampling.acquire(timeout=PATIENCE_SECONDS)
        try:
            yield
        finally:
            if is_locked:
                self._sampling.release()

    def _report_positions(self) -> None:
        looks_at_gpus = False
        with contextlib.closing(self._stream), contextlib.suppress(ConnectionError):
            while (position := self._sample()) is not None:
                self._stream.send(position.encode())
                if not looks_at_gpus and self.declaration is not None and compat.torch().cuda.is_initialized():
                    looks_at_gpus = True
                    self._gpu_reporter.start(self._report_gpus)
                self._glance_until(native.now() + self._period_seconds, position.look.watched)

    def _glance_until(self, deadline: float, declaration: int | None) -> None:
        """It ends early if the process enters or leaves a group, which the agent should soon hear."""
        while (left := deadline - native.now()) > 0 and self.declaration == declaration:
            # Uneven pauses cannot keep time with the program's steps. `random` is the program's, and may be seeded.
            pause = min(left, GLANCE_SECONDS * (0.5 + os.urandom(1)[0] / 255))
            # Once the stream is closed, the agent knows that the silence is not the rank's.
            if not self._reporter.pause(pause, when_held_up=self._stream.hang_up):
                return
            with self._sampling:
                if not self._reporter.is_stopped:
                    self._sampler.glance()

    def _sample(self) -> Position | None:
        with self._sampling:
            return None if self._reporter.is_stopped else self._sampler.sample(self._identity())

    def _report_gpus(self) -> None:
        driver = gpus.loaded_driver()
        told: tuple[int, dict[int, str]] | None = None
        while driver is not None:
            declaration, held = self.declaration, gpus.contexts(driver)
            if declaration is not None and (held or told) and (declaration, held) != told:
                local_rank = os.environ.get("LOCAL_RANK", os.environ.get("SLURM_LOCALID", ""))[:16]
                AGENT.tell(Gpus(declaration, list(held), list(held.values()), local_rank))
                told = declaration, held
            if not self._gpu_reporter.pause(self._period_seconds * SAMPLES_PER_LOOK_AT_GPUS):
                return


class _Stream:
    """Lines to the agent. It never blocks, as the program may be waiting for the sender to be still."""

    def __init__(self) -> None:
        self._kept: KeptConnection | None = None
        self._unsent = b""

    @property
    def hang_up(self) -> Callable[[], None] | None:
        """A built-in that closes the connection. The next line opens another."""
        connection = self._connection()
        return None if connection is None else connection.close

    def send(self, line: bytes) -> None:
        """Drops the line if the agent has yet to take an earlier one."""
        with contextlib.suppress(BlockingIOError):
            if self._connection() is None:
                self._kept, self._unsent = KeptConnection(AGENT.connect()), b""
            if self._unsent:
                self._unsent = self._unsent[self._write(self._unsent) :]
            if not self._unsent:
                self._unsent = line[self._write(line) :]

    def close(self) -> None:
        if self._kept is not None:
            self._kept.close()

    def _write(self, data: bytes) -> int:
        connection = self._connection()
        return 0 if connection is None else connection.send(data, _socket.MSG_NOSIGNAL)

    def _connection(self) -> native.Socket | None:
        return None if self._kept is None else self._kept.socket()
