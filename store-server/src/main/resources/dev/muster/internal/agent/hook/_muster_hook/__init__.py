"""Tells the `muster run` above this process who the process is, and points PyTorch's stores at it."""

import os
import sys
from types import ModuleType

from . import agent, groups, launchers, stores

OLDEST, NEWEST = (1, 8), (2, 14)

_patched = False


def patch(module: ModuleType) -> None:
    """On any surprise it says so, and leaves the module as it was."""
    global _patched
    try:
        if module.__name__.endswith("distributed_c10d"):
            if not OLDEST <= stores.release() <= NEWEST and os.environ.get("MUSTER_HOOK") != "force":
                version = sys.modules["torch"].__version__
                raise RuntimeError(f"this Muster does not know PyTorch {version}. Upgrade it, or try --hook force")
            groups.patch(module)
            _patched = True
        elif _patched:
            launchers.patch(module)
    except Exception as surprise:  # noqa: BLE001
        agent.say(f"{module.__name__} is left as it is: {surprise}")
