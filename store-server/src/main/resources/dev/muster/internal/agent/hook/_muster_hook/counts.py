"""Reads how many collectives each of this rank's groups has begun."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from .wrapping import release

MOST_GROUPS = 128
# Other backends raise when they are asked.
COUNTING = ("Gloo", "CCL", "Wrapper")


def c10d() -> Any:
    return sys.modules["torch.distributed.distributed_c10d"]


def name_of(group: Any) -> str:
    """Empty for the default group."""
    return "" if group is c10d().GroupMember.WORLD else str(c10d()._pg_names.get(group, "?"))[:64]


def read() -> dict[str, Any]:
    groups = list(c10d()._pg_names)
    counts: dict[str, int] = {}
    has_nccl = False
    for group in groups[:1] + groups[1:][1 - MOST_GROUPS :]:
        backends = _backends_of(group)
        counting = [it for it in backends if any(kind in type(it).__name__ for kind in COUNTING)]
        has_nccl |= any("NCCL" in type(it).__name__ for it in backends)
        if counting and release() >= (1, 9):
            # 1.9 raises until the group's init has ended.
            with contextlib.suppress(RuntimeError):
                counts[name_of(group)] = sum(it._get_sequence_number_for_group() for it in counting)
    on_gpu = has_nccl and sys.modules["torch"].cuda.is_initialized()
    # In other releases, sends and receives may be counted too.
    exact = release() >= (2, 6) if on_gpu else release() <= (2, 1)
    return {"groups": list(counts), "counts": list(counts.values()), "on_gpu": on_gpu, "exact": exact}


def _backends_of(group: Any) -> set[Any]:
    """From 2.0 a group has one for each kind of device, and from 2.1 it lists those kinds."""
    kinds = map(sys.modules["torch"].device, ("cpu", "cuda") if release() == (2, 0) else ())
    backends = set()
    for device in getattr(group, "_device_types", kinds):
        with contextlib.suppress(RuntimeError):
            backends.add(group._get_backend(device))
    return backends or {group}
