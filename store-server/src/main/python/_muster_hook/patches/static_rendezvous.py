"""Wraps torchrun's static rendezvous, to declare its store as a launcher's."""

from __future__ import annotations

from typing import Any

from ..messages import Purpose
from ..occasion import Occasion
from ..wrapping import Change, Function, replace


def patch(module: Any) -> None:
    replace(Change(module.StaticTCPRendezvous, "next_rendezvous", _next_rendezvous))


def _next_rendezvous(meet: Function, handler: Any, /) -> Any:
    return Occasion(Purpose("launcher", nodes=getattr(handler, "world_size", None))).during(meet, handler)
