"""Reads PyTorch's flight recorder. Where that is off it is empty, and nothing here switches it on."""

from __future__ import annotations

import math
import pickle
from typing import Any

from .. import compat, errors
from ..messages import Operations
from . import counts, gpus

MOST_OPERATIONS = 8


def progress(on_gpu: bool) -> list[tuple[int, int, int]]:
    """For each group, the numbers of its last collectives to be enqueued, started and completed. It takes 0.1 ms."""
    groups = _dump(on_gpu, with_entries=False).get("pg_status", {}).values()
    stages = ("last_enqueued_collective", "last_started_collective", "last_completed_collective")
    return [(int(group[stages[0]]), int(group[stages[1]]), int(group[stages[2]])) for group in groups]


def unfinished(on_gpu: bool, or_last: bool = False) -> Operations:
    """The oldest collectives that have not ended. It takes up to 30 ms, so it is for a rank that waits or has failed.

    With `or_last`, the last is given if all have ended, as one that has failed has.
    """
    entries = [entry for entry in _dump(on_gpu, with_entries=True).get("entries", ()) if not entry.get("is_p2p")]
    pending = [entry for entry in entries if not entry.get("retired") and entry.get("state") != "completed"]
    found = Operations()
    for entry in pending[:MOST_OPERATIONS] or (entries[-1:] if or_last else []):
        name, description = entry["process_group"]
        found.op_groups.append("" if description == "default_pg" else name[: counts.MOST_NAME_CHARS])
        found.op_numbers.append(entry["collective_seq_id"])
        found.op_names.append(entry["profiling_name"][: counts.MOST_NAME_CHARS])
        found.op_elements.append(sum(math.prod(shape) for shape in entry["input_sizes"]))
        found.op_types.append("".join(entry.get("input_dtypes", [])[:1]))
        found.op_started.append(entry.get("state") == "started")
    return found


def _dump(on_gpu: bool, with_entries: bool) -> dict[str, Any]:
    dump = compat.flight_recorder(on_gpu)
    # Listing NCCL's entries queries CUDA's events, which would spoil a graph that the program is capturing.
    if dump is not None and not (on_gpu and with_entries and not gpus.leave_captures_alone()):
        with errors.Ignoring(RuntimeError):
            trace: dict[str, Any] = pickle.loads(dump(with_entries, False, on_gpu))
            return trace
    return {}
