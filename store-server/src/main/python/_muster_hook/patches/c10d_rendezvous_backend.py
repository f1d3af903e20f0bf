"""Wraps torchrun's c10d backend, to declare its store as a launcher's and see it through a server's outage."""

from __future__ import annotations

import contextlib
from typing import Any

from ..messages import Purpose
from ..occasion import Occasion
from ..process import PROCESS
from ..wrapping import Change, Function, replace


def patch(module: Any) -> None:
    replace(
        Change(module, "_create_tcp_store", _create_store),
        Change(module.C10dRendezvousBackend, "get_state", _get_state),
    )


def _create_store(create: Function, /, params: Any) -> Any:
    purpose = Purpose("launcher", nodes=getattr(params, "max_nodes", None))
    # PyTorch refuses a bad value itself.
    with contextlib.suppress(ValueError, AttributeError):
        purpose.told_not_to_host = params.get_as_bool("is_host") is False
    return Occasion(purpose).during(create, params)


def _get_state(get_state: Function, backend: Any, /) -> Any:
    """The key is always there, so a wait for it times out only while the server is away."""
    try:
        return get_state(backend)
    except Exception as error:
        # PyTorch says this only once a server has confirmed the end of the wait, and so is back.
        if not PROCESS.is_served_launcher or "wait timeout after" not in str(error.__cause__):
            raise
    return get_state(backend)
