"""What a job is, what goes wrong in it, and what its report must then say."""

import random
from dataclasses import dataclass
from typing import NamedTuple

STEPS = 12
MODELS = ("ddp", "fsdp2", "pipeline")
IN_A_STEP = ("data", "forward", "backward", "update")
ANY_PHASE = ("before_init", "build", *IN_A_STEP, "after_destroy")


class Kind(NamedTuple):
    """A kind of fault: where it can be planted, the kinds of cause that are right, and words of their message."""

    phases: tuple
    causes: tuple
    words: str


KINDS = {
    "raise": Kind(ANY_PHASE, ("exception",), "planted fault"),
    "exit": Kind(ANY_PHASE, ("exit",), "exited with 3"),
    "segfault": Kind(ANY_PHASE, ("signal",), "SIGSEGV"),
    "kill": Kind(ANY_PHASE, ("signal",), "SIGKILL"),
    "hang": Kind(ANY_PHASE[:-1], ("hang",), "in hang ("),
    "spin": Kind(ANY_PHASE[:-1], ("hang",), "in spin ("),
    "freeze": Kind(ANY_PHASE[:-1], ("hang",), "frozen"),
    "hold_gil": Kind(ANY_PHASE[:-1], ("hang",), "no Python"),
    "hang_loader": Kind(("data",), ("hang",), "worker, pid"),
    "leave": Kind(("data",), ("left-early",), "left early"),
    "raise_then_wait": Kind(("data", "update"), ("exception",), "planted fault"),
    "other_kind": Kind(("update",), ("collective-mismatch",), "broadcast"),
    # Gloo aborts whichever rank has the smaller tensor, and NCCL hangs.
    "other_size": Kind(("update",), ("collective-mismatch", "signal"), ""),
}


@dataclass(frozen=True)
class Plan:
    name: str
    model: str = "ddp"
    nodes: int = 1
    size: int = 3
    launcher: str = "fork"
    device: str = "cpu"
    timeout: int = 10
    steps: int = STEPS
    step_seconds: float = 0.0
    inits: int = 1
    # `turns` or `saves`, neither of which is a fault.
    pauses: str = ""
    # The rest is of the fault, if there is one.
    kind: str = ""
    rank: int = 0
    step: int = 0
    phase: str = ""
    # How many times slower, for a slow rank; how many times larger, for a tensor of another size.
    factor: float = 1.0
    # Whether the fault waits until every rank has ended the collectives before it.
    in_step: bool = False

    def node_of(self, rank):
        return rank // (self.size // self.nodes)


def draw(seed, is_healthy):
    chance = random.Random(seed)
    nodes = chance.choice((1, 2))
    size = 4 if nodes == 2 else chance.choice((3, 4))
    job = {
        "model": chance.choice(MODELS),
        "nodes": nodes,
        "size": size,
        "launcher": chance.choices(("fork", "torchrun"), (7, 1))[0],
        "step_seconds": chance.choice((0.0, 0.02, 0.15)),
    }
    if is_healthy:
        return Plan(f"healthy-{seed}", inits=chance.choice((1, 1, 2)), timeout=120, **job)
    kind = chance.choice(list(KINDS))
    where = {
        "rank": chance.randrange(size),
        "step": chance.randrange(STEPS),
        "phase": chance.choice(KINDS[kind].phases),
    }
    return Plan(f"seed-{seed}", kind=kind, factor=chance.choice((0.01, 100.0)), **where, **job)
