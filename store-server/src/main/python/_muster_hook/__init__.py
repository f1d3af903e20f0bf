"""Tells the `muster run` above this process who the process is, and points PyTorch's stores at it.

Importing this package imports all of it, as its folder may be gone by the time that a part is first needed.
"""

from __future__ import annotations

import os
from types import ModuleType

from . import compat
from .agent import AGENT
from .patches import (
    c10d,
    c10d_rendezvous_backend,
    dynamic_rendezvous,
    elastic_agent,
    elastic_processes,
    spawn,
    static_rendezvous,
)
from .patches.exits import EXITS
from .surprises import Guard

C10D = "torch.distributed.distributed_c10d"
PATCHES = {
    C10D: c10d.patch,
    "torch.distributed.elastic.agent.server.local_elastic_agent": elastic_agent.patch,
    "torch.distributed.elastic.multiprocessing.api": elastic_processes.patch,
    "torch.distributed.elastic.rendezvous.c10d_rendezvous_backend": c10d_rendezvous_backend.patch,
    "torch.distributed.elastic.rendezvous.dynamic_rendezvous": dynamic_rendezvous.patch,
    "torch.distributed.elastic.rendezvous.static_tcp_rendezvous": static_rendezvous.patch,
    "torch.multiprocessing.spawn": spawn.patch,
}

_patched: set[str] = set()


def patch(module: ModuleType) -> None:
    """On any surprise it says so, and leaves the module as it was."""
    name = module.__name__
    with Guard(f"{name} is left as it is"):
        if not compat.is_known() and os.environ.get("MUSTER_HOOK") != "force":
            AGENT.say(
                f"this Muster does not know PyTorch {compat.version()}, and leaves it alone."
                " Upgrade, or try --hook force"
            )
        elif C10D in _patched or not name.startswith("torch.distributed.elastic."):
            PATCHES[name](module)
            _patched.add(name)


def finish() -> None:
    """Call it after every other exit handler."""
    EXITS.finish()
