"""Glances at whether this rank waits for its peers just now. The share of such glances shows which rank is slow."""

from __future__ import annotations

from . import counts, recorder, stacks
from .cpu import CpuUse

# A capital says that the rank has begun a collective since the last glance.
AT_WORK, WAITS, IS_FED, UNKNOWN = "a", "w", "f", "u"
# Calls in which a rank that serves another awaits its orders.
FEEDING = ("broadcast", "recv", "scatter")
# Counting more would cost a job with many groups too much.
MOST_GROUPS = 8


class Waits:
    def __init__(self, cpu: CpuUse) -> None:
        self._cpu = cpu
        self._counts: list[int] = []

    def glance(self, thread: int) -> str:
        begun = counts.read(MOST_GROUPS)
        before, self._counts = self._counts, begun.counts
        letter = self._on_gpu(thread) if begun.on_gpu else self._on_cpu(thread)
        return letter if before == begun.counts else letter.upper()

    def _on_cpu(self, thread: int) -> str:
        call, may_wait = stacks.innermost_of(thread)
        if call is not None:
            return IS_FED if call.startswith(FEEDING) else WAITS
        return WAITS if may_wait and self._cpu.is_asleep(thread) else AT_WORK

    def _on_gpu(self, thread: int) -> str:
        """The thread runs ahead of its GPU, and spins alike whether that works or waits."""
        groups = recorder.progress(on_gpu=True)
        if not groups:
            return UNKNOWN
        if any(started >= 0 for _, started, _ in groups):
            # NCCL notes when a collective starts only if the user has asked for its timing.
            return WAITS if any(started > completed for _, started, completed in groups) else AT_WORK
        # Otherwise a delay is surely the rank's own only if it sleeps outside PyTorch, with no collective under way.
        call, may_wait = stacks.innermost_of(thread)
        is_pending = any(enqueued > max(completed, 0) for enqueued, _, completed in groups)
        return WAITS if is_pending or call is not None or may_wait or not self._cpu.is_asleep(thread) else AT_WORK
