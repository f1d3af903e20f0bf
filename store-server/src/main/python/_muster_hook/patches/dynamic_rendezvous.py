"""Wraps torchrun's elastic rendezvous, so that it outlives a replaced node and a server's outage.

From 2.5 the first node hosts a store for the workers, and publishes its address in its first round only. So a node that
joins later never learns it, and the others never learn that of a new first node. Under Muster the first node publishes
it in every round. Any other node may be without Muster, so nothing counts on that.
"""

from __future__ import annotations

import sys
import weakref
from typing import Any

from .. import compat, connections, native
from ..agent import AGENT
from ..messages import InTouch, Purpose
from ..occasion import Occasion
from ..process import PROCESS
from ..surprises import Guard
from ..wrapping import Change, Function, replace

ADDRESS_LOSS = "torchrun keeps its workers' last address"
# Counted, not timed, so that an outage does not use them up.
LOOKS_FOR_ADDRESS, SECONDS_BETWEEN_LOOKS = 50, 0.1

# The address of the store that a handler hosts for its workers.
_hosted: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def patch(module: Any) -> None:
    replace(
        Change(module.DynamicRendezvousHandler, "next_rendezvous", _next_round),
        Change(module.DynamicRendezvousHandler, "_get_world", _get_world),
        Change(module._BackendRendezvousStateHolder, "_sanitize", _drop_silent_nodes),
    )
    if compat.threads_may_share_a_wait():
        replace(Change(module.DynamicRendezvousHandler, "shutdown", _shut_down))


def _next_round(meet: Function, handler: Any, /) -> Any:
    last_address = _address_of(handler)
    joined = Occasion(Purpose("launcher", for_workers=True)).during(meet, handler)
    if _address_of(handler) is not None and PROCESS.is_served_launcher:
        with Guard(ADDRESS_LOSS):
            if _address_of(handler) is last_address:
                _renew_address(handler, joined)
            elif joined.rank == 0:
                _hosted[handler] = _address_of(handler)
    return joined


def _get_world(get_world: Function, handler: Any, /) -> Any:
    """It is called once a round has formed, just before PyTorch decides whether to host a store."""
    world = get_world(handler)
    if _address_of(handler) is not None and PROCESS.is_served_launcher:
        with Guard(ADDRESS_LOSS):
            if world[0] == 0 and handler._shared_tcp_store_server is None:
                handler._bootstrap_store_info = None
    return world


def _address_of(handler: Any) -> Any:
    return getattr(handler, "_bootstrap_store_info", None)


def _renew_address(handler: Any, joined: Any) -> None:
    address = _address_of(handler)
    keys = [address.MASTER_ADDR_KEY, address.MASTER_PORT_KEY]
    if joined.rank == 0:
        address = _hosted.get(handler, address)
        joined.store.set(keys[0], address.master_addr)
        joined.store.set(keys[1], str(address.master_port))
    elif _appear(joined.store, keys):
        address = type(address)(joined.store.get(keys[0]).decode(), int(joined.store.get(keys[1])))
    handler._bootstrap_store_info = joined._bootstrap_store_info = address


def _appear(store: Any, keys: list[str]) -> bool:
    """It polls, as PyTorch logs a wait that times out."""
    for _ in range(LOOKS_FOR_ADDRESS):
        if store.check(keys):
            return True
        native.sleep(SECONDS_BETWEEN_LOOKS)
    return False


def _shut_down(shut_down: Function, handler: Any, /) -> Any:
    """A heartbeat during the exit barrier garbles an old client's connection, which then cannot close the rendezvous.

    PyTorch's store would go with its host all the same. A server's stays, and would trap a failed job's next attempt.
    """
    is_failing = sys.exc_info()[1] is not None
    if is_failing and PROCESS.is_served_launcher and PROCESS.has_held_port:
        with Guard("torchrun may leave its rendezvous open"):
            backend = handler._state_holder._backend
            route = connections.route_of(backend._store)
            spare = route.over_spare() if route else None
            if spare is not None:
                backend._store = spare
    return shut_down(handler)


def _drop_silent_nodes(drop: Function, holder: Any, /) -> None:
    """No node can send a heartbeat while the server is away, and one that is dropped never sends another."""
    could_be_heard = True
    if PROCESS.is_served_launcher:
        with Guard("an outage may count against torchrun's nodes"):
            could_be_heard = _has_been_in_touch(holder._settings)
    if could_be_heard:
        drop(holder)
    if PROCESS.is_served_launcher:
        with Guard("torchrun may wait for a round that all nodes have left"):
            _end_deserted_round(holder._state)


def _end_deserted_round(state: Any) -> None:
    """Later releases do this themselves. On a server the round outlives its nodes, and would block a job's next try."""
    if state.complete and not state.participants:
        state.complete = False
        state.round += 1


def _has_been_in_touch(settings: Any) -> bool:
    allowed_silence = settings.keep_alive_interval * settings.keep_alive_max_attempt
    reply = AGENT.tell(InTouch())
    return reply is not None and (reply.millis is None or reply.millis / 1000 >= allowed_silence.total_seconds())
