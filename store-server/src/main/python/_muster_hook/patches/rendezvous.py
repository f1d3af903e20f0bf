"""Wraps torch.distributed.rendezvous, to learn which rank a store is built for."""

from __future__ import annotations

import os
import re
import sys
import traceback
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, urlparse

from .. import compat, occasion
from ..default_group import DEFAULT_GROUP
from ..messages import Purpose
from ..occasion import Occasion
from ..surprises import Guard
from ..wrapping import Change, Function, wrap


def declaring_handlers() -> dict[str, Function]:
    return {scheme: wrap(_module()._rendezvous_handlers[scheme], _rendezvous) for scheme in ("env", "tcp")}


def register(handlers: dict[str, Function]) -> None:
    _module()._rendezvous_handlers.update(handlers)


def changes() -> list[Change]:
    return [Change(_module(), "PrefixStore", _prefix_by_attempt)] if compat.prefixes_keys_by_attempt() else []


def _module() -> Any:
    return sys.modules["torch.distributed.rendezvous"]


def _rendezvous(handler: Function, /, url: str, *args: Any, **kwargs: Any) -> Iterator[Any]:
    """PyTorch's own handler still reads the address and builds the store, so its errors and prefixes stay its own."""
    this = Occasion(Purpose("guest"))
    with Guard("a rendezvous is not known to be a rank's"):
        this.purpose = _purpose_of(url)
    if DEFAULT_GROUP.rendezvous_of_init is not None:
        DEFAULT_GROUP.rendezvous_of_init.append(this)
    results = handler(url, *args, **kwargs)
    try:
        first = [this.during(next, results)]
    except BaseException as error:
        this.fail(error)
        raise
    # Popped, so that this frame does not keep the store open.
    yield first.pop()
    yield from results


def _purpose_of(url: str) -> Purpose:
    query = dict(parse_qsl(urlparse(url).query))
    rank = query.get("rank", os.environ.get("RANK"))
    size = query.get("world_size", os.environ.get("WORLD_SIZE"))
    if DEFAULT_GROUP.rendezvous_of_init is not None:
        return Purpose("rank", rank, size)
    # A set of names, as a frame that was kept here would keep the store open after its group is destroyed.
    callers = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())}
    return Purpose("client" if "torch.distributed.rpc" in callers else "rank_or_client", rank, size)


def _prefix_by_attempt(prefix_store: Function, /, prefix: str, store: Any) -> Any:
    """The prefix ends in torchrun's count of restarts, which is lower on a node that was replaced."""
    session = occasion.current().session
    numbered = re.fullmatch(r"(.*\D)(\d{1,9})", prefix)
    if numbered and session is not None and session.run and "TORCHELASTIC_RUN_ID" in os.environ:
        prefix = f"{numbered[1]}{_agree(store, f'muster/attempt/{session.run}', int(numbered[2]))}"
    return prefix_store(prefix, store)


def _agree(store: Any, key: str, proposal: int) -> int:
    """The first proposal wins. It uses neither compare_set nor get, which are unsafe on these releases."""
    if store.add(f"{key}/proposals", 1) == 1:
        return int(store.add(key, proposal))
    store.wait([key])
    return int(store.add(key, 0))
