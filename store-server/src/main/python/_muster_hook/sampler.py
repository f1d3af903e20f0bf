"""Puts the probes' readings together, as the positions that the agent is sent."""

from __future__ import annotations

from . import errors, native
from .messages import Counts, Identity, Look, Operations, Position, Stack
from .probes import counts, frames, recorder, stacks
from .probes.cpu import CpuUse
from .probes.waits import Waits

# The flight recorder is slow to list, so a rank must first have stood in one place for this long.
STILL_SECONDS = 2.0
MOST_GLANCES = 100


class Sampler:
    """One thread at a time may use it."""

    def __init__(self) -> None:
        # The declaration whose group the process is in. Without one, nothing of PyTorch's is touched.
        self.declaration: int | None = None
        self._ranks_thread = self._sampled_thread = native.MAIN_THREAD.id
        self._cpu = CpuUse()
        self._waits = Waits(self._cpu)
        self._glances = ""
        self._place: tuple[Counts | None, Stack] | None = None
        self._moved_at = 0.0
        self._recorded: tuple[object, Operations] | None = None

    def enter(self, declaration: int) -> None:
        """Call it on the thread that makes the group."""
        self.declaration = declaration
        self._ranks_thread = native.thread_id()
        self._cpu.meet_this_thread()

    def glance(self) -> None:
        if self.declaration is not None and len(self._glances) < MOST_GLANCES:
            self._glances += self._waits.glance(self._sampled_thread)

    def sample(self, identity: Identity) -> Position:
        begun = None if self.declaration is None else counts.read()
        self._sampled_thread, stack, held_by = stacks.read(self._ranks_thread, has_group=begun is not None)
        busy, idle = self._cpu.measure(self._sampled_thread)
        look = Look(self.declaration, begun, stack)
        if (begun, stack) != self._place:
            self._place, self._moved_at, self._recorded = (begun, stack), native.now(), None
        else:
            look.handling = errors.glimpse(frames.exception_of(self._sampled_thread))
            if begun is not None and (begun.on_gpu or stack.collective or (stack.may_wait and not busy)):
                look.operations = self._unfinished(begun.on_gpu)
        glances, self._glances = self._glances, ""
        return Position(identity, look, busy, idle, held_by, glances)

    def _unfinished(self, on_gpu: bool) -> Operations | None:
        """They are listed once in each wait, and again whenever a GPU has gone on meanwhile."""
        if native.now() - self._moved_at < STILL_SECONDS:
            return None
        progress = recorder.progress(on_gpu)
        if self._recorded is None or self._recorded[0] != progress:
            is_pending = any(enqueued > completed for enqueued, _, completed in progress)
            self._recorded = progress, recorder.unfinished(on_gpu) if is_pending else Operations()
        return self._recorded[1]


def last_look(declaration: int | None, error: BaseException | None) -> Look:
    """At a destroy or an exit, on the program's own thread. A position may be many collectives old by then."""
    look = Look(declaration, None if declaration is None else counts.read())
    if error is not None:
        origin = errors.origin_of(error)
        look.handling = errors.describe(origin)
        look.stack = stacks.of_error(error, has_group=declaration is not None)
        if origin is not None and not _may_wait(look.stack):
            # A program that catches an error and then exits, or wraps PyTorch's in its own, failed where that arose.
            earlier = stacks.of_error(origin, has_group=declaration is not None)
            look.stack = earlier if isinstance(error, SystemExit) or _may_wait(earlier) else look.stack
        # After an error of CUDA's, a query of its events may never return.
        if look.counts is not None and not look.counts.on_gpu and _may_wait(look.stack):
            look.operations = recorder.unfinished(on_gpu=False, or_last=True)
    return look


def _may_wait(stack: Stack) -> bool:
    return stack.may_wait or stack.collective is not None
