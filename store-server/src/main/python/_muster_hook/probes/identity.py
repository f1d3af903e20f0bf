"""Reads what this process is meant to be, before it has asked for a store."""

from __future__ import annotations

import os
import sys
from typing import Any

from ..messages import Identity, SpawnCall

RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID")
RANK_PARAMETERS = ("rank", "global_rank", "world_rank")
LOCAL_WORDS = ("local", "gpu", "device")


def read(spawn_call: SpawnCall | None) -> Identity:
    """Its part is `loader`, `child` if its parent named its rank, or `other`, whose rank may be inherited."""
    child = _current_child()
    target = getattr(child, "_target", None)
    if getattr(target, "__module__", None) == "torch.utils.data._utils.worker":
        return Identity("loader")
    if spawn_call is not None:
        # On one node of several, the index is not the rank.
        is_whole_world = os.environ.get("WORLD_SIZE", str(spawn_call.call_size)) == str(spawn_call.call_size)
        is_local = any(word in _name_of_index(child) for word in LOCAL_WORDS)
        return Identity("child", spawn_call.call_index if is_whole_world and not is_local else None)
    given = _rank_given_to(child, target)
    if given is not None:
        return Identity("child", given)
    told = next((os.environ[name].strip() for name in RANK_VARIABLES if name in os.environ), "")
    return Identity("other", int(told) if told.isdecimal() and len(told) < 10 else None)


def _current_child() -> Any:
    module = sys.modules.get("multiprocessing.process")
    return getattr(module, "_current_process", None)


def _name_of_index(child: Any) -> str:
    """What the function of an `mp.spawn` calls its first parameter."""
    labelled = next(iter(getattr(child, "_args", ())), None)
    code = getattr(getattr(labelled, "func", None), "__code__", None)
    return str(code.co_varnames[0]) if code is not None and code.co_argcount else ""


def _rank_given_to(child: Any, target: Any) -> int | None:
    """As in `Process(target=run, args=(rank, size))`, where `run` calls its parameter so."""
    code = getattr(target, "__code__", None)
    if code is None:
        return None
    names = code.co_varnames[hasattr(target, "__self__") : code.co_argcount]
    arguments = {**dict(zip(names, getattr(child, "_args", ()))), **getattr(child, "_kwargs", {})}
    return next((arguments[name] for name in RANK_PARAMETERS if type(arguments.get(name)) is int), None)
