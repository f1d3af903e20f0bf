"""Reads where this rank is in its code. A frame is never kept, as it would keep the program's tensors alive."""

from __future__ import annotations

import dis
import functools
import gc
import itertools
import os
import sys
import threading
import traceback
from types import CodeType, FrameType
from typing import Any

from . import counts

MOST_FRAMES, MOST_PEERS = 64, 256
HOOK, STANDARD_LIBRARY = (os.path.dirname(file) + os.sep for file in (__file__, threading.__file__))
# Code that waits for collectives which it began in C++, as DDP's backward pass does.
BACKWARD = ("torch.autograd", "torch.nn.parallel")
MAY_WAIT = (*BACKWARD, "torch.distributed", "torch._ops")


def read(ranks_thread: int) -> dict[str, Any]:
    """Of a thread that is in a call of torch.distributed, or else of the one that made the group."""
    stacks = _all_stacks()
    own = ranks_thread if ranks_thread in stacks else threading.main_thread().ident or 0
    thread = next((it for it in (own, *stacks) if _call_in(stacks.get(it, []))), own)
    stack = stacks.get(thread, [])
    site = min(stack, key=_remoteness, default=None)
    shown = ([site] if site else []) + stack[:MOST_FRAMES]
    call, module = _call_in(stack), _module(stack[0]) if stack else ""
    return {
        "thread": thread,
        # The first of these is the site.
        "files": [frame.f_code.co_filename[-200:] for frame in shown],
        "lines": [frame.f_lineno or 0 for frame in shown],
        "functions": [frame.f_code.co_name[:80] for frame in shown],
        "cut": len(stack) > MOST_FRAMES,
        "may_wait": module.startswith(MAY_WAIT),
        # With a GPU, this thread sleeps through every backward pass.
        "in_backward": module.startswith(BACKWARD) and not sys.modules["torch"].cuda.is_initialized(),
        **(_describe(call) if call else {"call": "wait"} if stack and _is_in_wait(stack[0]) else {}),
    }


def _all_stacks() -> dict[int, list[FrameType]]:
    # Python 3.11 deadlocks if it collects garbage inside this call.
    was_on = gc.isenabled()
    gc.disable()
    try:
        frames = sys._current_frames()
    finally:
        if was_on:
            gc.enable()
    # This thread's own frame would make a cycle that holds all the others.
    del frames[threading.get_ident()]
    return {
        thread: [frame for frame, _ in traceback.walk_stack(top) if not frame.f_code.co_filename.startswith(HOOK)]
        for thread, top in frames.items()
    }


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _remoteness(frame: FrameType) -> tuple[bool, bool]:
    """The user's own code says most, and then a library other than PyTorch."""
    file = frame.f_code.co_filename
    is_installed = "-packages" + os.sep in file
    is_standard = file.startswith((STANDARD_LIBRARY, "<frozen")) and not is_installed
    return is_standard or _module(frame).partition(".")[0] == "torch", is_installed


def _call_in(stack: list[FrameType]) -> FrameType | None:
    """The outermost, as all_gather_object says more than the all_gather inside it."""
    public = vars(counts.c10d())
    for frame in reversed(stack):
        name = frame.f_code.co_name
        if frame.f_globals is public and name in public and not name.startswith(("_", "init_process_group")):
            return frame
    return None


def _describe(call: FrameType) -> dict[str, Any]:
    name, arguments, world = call.f_code.co_name, call.f_locals, counts.c10d().GroupMember.WORLD
    group = arguments.get("group") if "group" in call.f_code.co_varnames[: call.f_code.co_argcount] else None
    group = world if group is None else group
    members = counts.c10d()._pg_group_ranks.get(group, {})
    peers = [] if group is world or len(members) > MOST_PEERS else list(members)
    if "send" in name or "recv" in name:
        side = "dst" if "send" in name else "src"
        peer, in_group = arguments.get(side), arguments.get("group_" + side)
        peers = [peer] if isinstance(peer, int) else [rank for rank, local in members.items() if local == in_group]
    return {"call": name, "group": counts.name_of(group), "peers": peers}


def _is_in_wait(frame: FrameType) -> bool:
    return "wait" in frame.f_code.co_names and frame.f_lasti in _waits_in(frame.f_code)


@functools.lru_cache(maxsize=256)
def _waits_in(code: CodeType) -> frozenset[int]:
    """The offsets of each `work.wait()`. That method is C++, so it has no frame to be known by."""
    steps = list(dis.get_instructions(code))
    return frozenset(
        call.offset
        for index, step in enumerate(steps)
        if step.opname in ("LOAD_METHOD", "LOAD_ATTR") and step.argval == "wait" and steps[index - 1].argval != "os"
        for call in itertools.takewhile(lambda it: "CALL" in it.opname, steps[index + 1 : index + 3])
    )
