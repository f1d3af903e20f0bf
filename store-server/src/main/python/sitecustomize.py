"""Python runs this at start-up under `muster run`. It waits for the program to import PyTorch, and imports none itself.

Every Python of the command pays for it, so it stays small, and loads on releases too old for the hook.
"""

import _thread
import atexit
import os
import sys
import time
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
        if name not in WATCHED:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    self.follow(spec.loader, name)
                return spec
        return None

    def follow(self, loader: "Any", name: str) -> None:
        execute = loader.exec_module

        def execute_and_patch(module: "Any") -> None:
            execute(module)
            if module.__name__ == name:
                loader.exec_module = execute
                patch(module)

        loader.exec_module = execute_and_patch


def patch(module: "Any") -> None:
    try:
        import _muster_hook
    except (ImportError, OSError):
        # The folder has been cleaned away, or its command has ended. The process goes on as a plain client.
        return
    _muster_hook.patch(module)


def finish() -> None:
    """The last exit handler. A Python that dies before it has imported PyTorch loads the hook only now."""
    if "_muster_hook" in sys.modules or hasattr(sys, "last_traceback"):
        try:
            from _muster_hook import finish
        except (ImportError, OSError):
            return
        finish()


def keep_originals() -> None:
    """The hook is loaded with PyTorch, by when gevent or the like may have replaced these."""
    kept = type(sys)("_muster_originals")
    vars(kept).update(thread=dict(vars(_thread)), time=dict(vars(time)), main_thread=_thread.get_ident())
    sys.modules[kept.__name__] = kept


def install() -> None:
    if sys.hexversion < 0x03080000 or "MUSTER_AGENT" not in os.environ or os.environ.get("MUSTER_HOOK") == "off":
        return
    # One `muster run` may be inside another.
    if any(type(finder).__name__ == "MusterWatcher" for finder in sys.meta_path):
        return
    keep_originals()
    atexit.register(finish)
    sys.meta_path.insert(0, MusterWatcher())
    # A .pth file may have imported PyTorch already.
    for name in WATCHED:
        if sys.modules.get(name) is not None:
            patch(sys.modules[name])


def run_hidden_sitecustomize() -> None:
    """Runs the one that Python would have found without this folder, and leaves it under its own name."""
    here = os.path.dirname(__file__)
    spec = PathFinder.find_spec(__name__, sys.path[sys.path.index(here) + 1 :] if here in sys.path else [])
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


install()
run_hidden_sitecustomize()
