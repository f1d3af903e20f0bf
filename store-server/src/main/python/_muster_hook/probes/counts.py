"""Reads how many collectives each of this rank's groups has begun."""

from __future__ import annotations

from typing import Any

from .. import compat, errors
from ..messages import Counts

MOST_GROUPS = 128
MOST_NAME_CHARS = 64
# Other backends raise when they are asked.
COUNTING = ("Gloo", "CCL", "Wrapper")


def name_of(group: Any) -> str:
    """Empty for the default group."""
    c10d = compat.c10d()
    return "" if group is c10d.GroupMember.WORLD else str(c10d._pg_names.get(group, "?"))[:MOST_NAME_CHARS]


def read(most_groups: int = MOST_GROUPS) -> Counts:
    counts: dict[str, int] = {}
    has_nccl = False
    for group in _first_and_latest_groups(most_groups):
        backends = _backends_of(group)
        has_nccl |= any("NCCL" in type(backend).__name__ for backend in backends)
        counting = [backend for backend in backends if _is_counting(backend)]
        if counting and compat.counts_collectives():
            # 1.9 raises until the group's init has ended.
            with errors.Ignoring(RuntimeError):
                counts[name_of(group)] = sum(backend._get_sequence_number_for_group() for backend in counting)
    on_gpu = has_nccl and compat.torch().cuda.is_initialized()
    return Counts(list(counts), list(counts.values()), on_gpu, compat.counts_only_collectives(on_gpu))


def _first_and_latest_groups(most: int) -> list[Any]:
    groups = list(compat.c10d()._pg_names)
    return groups[:1] + groups[1:][1 - most :]


def _backends_of(group: Any) -> set[Any]:
    backends = set()
    for device in compat.devices_of(group):
        with errors.Ignoring(RuntimeError):
            backends.add(group._get_backend(device))
    return backends or {group}


def _is_counting(backend: Any) -> bool:
    return any(kind in type(backend).__name__ for kind in COUNTING)
