"""Reads where this rank is in its code. A frame is never kept, as it would keep the program's tensors alive."""

from __future__ import annotations

import dis
import functools
import os
import sys
import traceback
from types import CodeType, FrameType
from typing import Any, Iterable, NamedTuple, Tuple

from .. import compat, native
from ..messages import Collective, Stack
from . import counts, cpu, frames

MOST_FRAMES, MOST_PEERS = 64, 256
MOST_PATH_CHARS, MOST_NAME_CHARS = 200, 80
MOST_STEPS_OF_A_CALL = 32
HOOK = os.path.dirname(os.path.dirname(native.__file__))
HOOKS_FILES = (os.path.join(HOOK, "_muster_hook", ""), os.path.join(HOOK, "sitecustomize.py"))
STANDARD_LIBRARY = os.path.dirname(traceback.__file__) + os.sep
# Code that waits for collectives which it began in C++, as DDP's backward pass does.
BACKWARD = ("torch.autograd", "torch.nn.parallel")
MAY_WAIT = (*BACKWARD, "torch.distributed", "torch._ops")


class Whereabouts(NamedTuple):
    thread: int
    stack: Stack
    # What keeps the process from exiting, once its main thread is done.
    held_by: str | None = None


# A frame, and the line that it is at or that an error passed through.
Step = Tuple[FrameType, int]


def read(ranks_thread: int, has_group: bool) -> Whereabouts:
    """Of a thread that is in a call of torch.distributed, or else of the one that made the group."""
    stacks = _of_other_threads()
    own = ranks_thread if ranks_thread in stacks else native.MAIN_THREAD.id
    for thread in (own, *stacks) if has_group else ():
        if _call_in(stacks.get(thread, [])):
            return Whereabouts(thread, _describe(stacks[thread], has_group))
    inside = {(_module(frame), frame.f_code.co_name) for frame, _ in stacks.get(own, [])}
    if ("threading", "_shutdown") in inside:
        for thread, listed in cpu.listed_threads().items():
            if thread != own and thread in stacks and not listed.daemon:
                name = str(listed.name)[:MOST_NAME_CHARS]
                return Whereabouts(thread, _describe(stacks[thread], has_group), f'its thread "{name}"')
    joins_child = ("multiprocessing.util", "_exit_function") in inside
    return Whereabouts(own, _describe(stacks.get(own, []), has_group), "a child process" if joins_child else None)


def of_error(error: BaseException, has_group: bool) -> Stack:
    """Where it was raised."""
    passed = list(traceback.walk_tb(error.__traceback__))[::-1]
    caller = passed[-1][0].f_back if passed else sys._getframe(1)
    return _describe(_outside_the_hook([*passed, *(traceback.walk_stack(caller) if caller else ())]), has_group)


def innermost_of(thread: int) -> tuple[str | None, bool]:
    """The call of torch.distributed that the thread is directly in, and whether its code may wait for a collective."""
    innermost = frames.of_all_threads()
    innermost.pop(native.thread_id(), None)
    frame = innermost.get(thread)
    if frame is None:
        return None, False
    if frame.f_globals is vars(compat.c10d()):
        return frame.f_code.co_name, True
    return "wait" if _is_in_wait(frame) else None, _module(frame).startswith(MAY_WAIT)


def _of_other_threads() -> dict[int, list[Step]]:
    innermost = frames.of_all_threads()
    # This thread's own frame would make a cycle that holds all the others.
    innermost.pop(native.thread_id(), None)
    return {thread: _outside_the_hook(traceback.walk_stack(frame)) for thread, frame in innermost.items()}


def _outside_the_hook(stack: Iterable[Step]) -> list[Step]:
    return [step for step in stack if not step[0].f_code.co_filename.startswith(HOOKS_FILES)]


def _describe(stack: list[Step], has_group: bool) -> Stack:
    shown = [min(stack, key=lambda step: _remoteness(step[0])), *stack[:MOST_FRAMES]] if stack else []
    module = _module(stack[0][0]) if stack else ""
    return Stack(
        files=[frame.f_code.co_filename[-MOST_PATH_CHARS:] for frame, _ in shown],
        lines=[line or 0 for _, line in shown],
        functions=[frame.f_code.co_name[:MOST_NAME_CHARS] for frame, _ in shown],
        cut=len(stack) > MOST_FRAMES,
        may_wait=has_group and module.startswith(MAY_WAIT),
        # With a GPU, this thread sleeps through every backward pass.
        in_backward=has_group and module.startswith(BACKWARD) and not compat.torch().cuda.is_initialized(),
        collective=_collective_in(stack) if has_group else None,
    )


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _remoteness(frame: FrameType) -> tuple[bool, bool]:
    """The user's own code says most, and then a library other than PyTorch."""
    file = frame.f_code.co_filename
    is_installed = "-packages" + os.sep in file
    is_standard = file.startswith((STANDARD_LIBRARY, "<frozen")) and not is_installed
    return is_standard or _module(frame).partition(".")[0] == "torch", is_installed


def _call_in(stack: list[Step]) -> FrameType | None:
    """The outermost, as all_gather_object says more than the all_gather inside it."""
    public = vars(compat.c10d())
    for frame, _ in reversed(stack):
        name = frame.f_code.co_name
        if frame.f_globals is public and name in public and not name.startswith(("_", "init_process_group")):
            return frame
    return None


def _collective_in(stack: list[Step]) -> Collective | None:
    call = _call_in(stack)
    if call is None:
        return Collective("wait") if stack and _is_in_wait(stack[0][0]) else None
    code, arguments = call.f_code, call.f_locals
    group = arguments.get("group") if "group" in code.co_varnames[: code.co_argcount] else None
    if group is None:
        group = compat.c10d().GroupMember.WORLD
    return Collective(code.co_name, counts.name_of(group), _peers(code.co_name, arguments, group))


def _peers(call: str, arguments: Any, group: Any) -> list[int]:
    """Empty for the whole world, and for a group that is too large to list."""
    members = compat.c10d()._pg_group_ranks.get(group, {})
    if "send" in call or "recv" in call:
        side = "dst" if "send" in call else "src"
        peer, peer_in_group = arguments.get(side), arguments.get("group_" + side)
        if isinstance(peer, int):
            return [peer]
        return [rank for rank, rank_in_group in members.items() if rank_in_group == peer_in_group]
    if group is compat.c10d().GroupMember.WORLD or len(members) > MOST_PEERS:
        return []
    return list(members)


def _is_in_wait(frame: FrameType) -> bool:
    return "wait" in frame.f_code.co_names and frame.f_lasti in _waits_in(frame.f_code)


@functools.lru_cache(maxsize=256)
def _waits_in(code: CodeType) -> frozenset[int]:
    """The offsets of each `work.wait()`. That method is C++, so it has no frame to be known by."""
    steps = list(dis.get_instructions(code))
    offsets: set[int] = set()
    for index, step in enumerate(steps):
        if step.opname in ("LOAD_METHOD", "LOAD_ATTR") and step.argval == "wait" and steps[index - 1].argval != "os":
            offsets.update(_offsets_of_wait(steps[index + 1 : index + MOST_STEPS_OF_A_CALL]))
    return frozenset(offsets)


def _offsets_of_wait(steps: list[dis.Instruction]) -> list[int]:
    """Given what follows the method's name. A work's `wait` takes no argument but a timeout."""
    depth = 0
    for index, step in enumerate(steps):
        depth += dis.stack_effect(step.opcode, step.arg, jump=False)
        if depth <= 0 and "CALL" in step.opname:
            # Python 3.11 does not show a keyword's name.
            names_a_time = any(one.opname == "KW_NAMES" or "time" in str(one.argval).lower() for one in steps[:index])
            # On Python 3.11 a call takes two instructions.
            call = steps[index : index + (2 if step.opname == "PRECALL" else 1)]
            return [part.offset for part in call] if step.arg == 0 or (step.arg == 1 and names_a_time) else []
        if depth < 0:
            break
    return []
