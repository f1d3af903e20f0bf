"""Tells the `muster run` above this process who the process is, and points PyTorch's stores at it."""

import os
import sys
from types import ModuleType

from . import agent, groups, launchers
from .wrapping import release

OLDEST, NEWEST = (1, 8), (2, 14)
_patched = False


def patch(module: ModuleType) -> None:
    """On any surprise it says so, and leaves the module as it was."""
    global _patched
    try:
        if not OLDEST <= release() <= NEWEST and os.environ.get("MUSTER_HOOK") != "force":
            version = sys.modules["torch"].__version__
            agent.say(f"this Muster does not know PyTorch {version}, and leaves it alone. Upgrade, or try --hook force")
        elif module.__name__.endswith("distributed_c10d"):
            groups.patch(module)
            _patched = True
        elif _patched or module.__name__.endswith("spawn"):
            launchers.patch(module)
    except Exception as surprise:  # noqa: BLE001
        agent.say(f"{module.__name__} is left as it is: {surprise}")
