"""Python runs this at start-up under `muster run`. It waits for the program to import PyTorch, and imports none itself.

Every Python of the command pays for it, so it stays small, and loads on releases too old for the hook.
"""

import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WATCHED = (
    "torch.distributed.distributed_c10d",
    "torch.distributed.elastic.agent.server.local_elastic_agent",
    "torch.distributed.elastic.multiprocessing.api",
    "torch.distributed.elastic.rendezvous.c10d_rendezvous_backend",
    "torch.distributed.elastic.rendezvous.dynamic_rendezvous",
    "torch.distributed.elastic.rendezvous.static_tcp_rendezvous",
    "torch.multiprocessing.spawn",
)


class MusterWatcher:
    """Finds nothing of its own. It has a watched module patched as soon as it has run, before others copy its names."""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if name in WATCHED else ():
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                self.follow(spec.loader, name)
                return spec
        return None

    def follow(self, loader: "Any", name: str) -> None:
        execute = loader.exec_module

        def execute_and_patch(module: "Any") -> None:
            execute(module)
            if module.__name__ == name:
                loader.exec_module = execute
                # The folder goes when the command ends, and a leftover may outlive it.
                if os.path.exists(__file__):
                    __import__("_muster_hook").patch(module)

        loader.exec_module = execute_and_patch


def run_hidden_sitecustomize() -> None:
    """Runs the one that Python would have found without this folder, and leaves it under its own name."""
    here = os.path.dirname(__file__)
    spec = PathFinder.find_spec(__name__, sys.path[sys.path.index(here) + 1 :] if here in sys.path else [])
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


is_wanted = sys.hexversion >= 0x03080000 and "MUSTER_AGENT" in os.environ and os.environ.get("MUSTER_HOOK") != "off"
# One `muster run` may be inside another.
if is_wanted and not any(type(finder).__name__ == "MusterWatcher" for finder in sys.meta_path):
    sys.meta_path.insert(0, MusterWatcher())
    # A .pth file may have imported PyTorch already.
    for imported in filter(None, map(sys.modules.get, WATCHED)):
        __import__("_muster_hook").patch(imported)
run_hidden_sitecustomize()
