"""Python runs this at start-up under `muster run`. It waits for the program to import PyTorch, and imports none itself.

Every Python of the command pays for it, so it stays small, and loads on releases too old for the hook.
"""

import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

PACKAGE = "torch.distributed."
WATCHED = (
    PACKAGE + "distributed_c10d",
    PACKAGE + "elastic.agent.server.local_elastic_agent",
    PACKAGE + "elastic.multiprocessing.api",
    PACKAGE + "elastic.rendezvous.c10d_rendezvous_backend",
    PACKAGE + "elastic.rendezvous.dynamic_rendezvous",
    PACKAGE + "elastic.rendezvous.static_tcp_rendezvous",
)


def patch(module: "ModuleType") -> None:
    try:
        import _muster_hook
    except ImportError:
        # The command has ended, and has taken this folder with it.
        return
    _muster_hook.patch(module)


class MusterWatcher:
    """Finds nothing of its own. It has a watched module patched as soon as it has run, before others copy its names."""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name not in WATCHED:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                self.follow(spec.loader, name)
                return spec
        return None

    @staticmethod
    def follow(loader: "Any", name: str) -> None:
        execute = loader.exec_module

        def execute_and_patch(module: "ModuleType") -> None:
            execute(module)
            if module.__name__ == name:
                loader.exec_module = execute
                patch(module)

        loader.exec_module = execute_and_patch


def watch() -> None:
    # One `muster run` may be inside another.
    if not any(type(finder).__name__ == MusterWatcher.__name__ for finder in sys.meta_path):
        sys.meta_path.insert(0, MusterWatcher())
        for name in WATCHED:
            if name in sys.modules:
                patch(sys.modules[name])


def run_hidden_sitecustomize() -> None:
    """Runs the one that Python would have found without this folder, and leaves it under its own name."""
    here = os.path.dirname(__file__)
    spec = PathFinder.find_spec(__name__, sys.path[sys.path.index(here) + 1 :] if here in sys.path else [])
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if sys.hexversion >= 0x03080000 and "MUSTER_AGENT" in os.environ and os.environ.get("MUSTER_HOOK") != "off":
    watch()
run_hidden_sitecustomize()
