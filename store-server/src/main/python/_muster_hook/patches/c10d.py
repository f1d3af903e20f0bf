"""Wraps torch.distributed.distributed_c10d, to report each init that fails, each group that forms and each destroy."""

from __future__ import annotations

from typing import Any

from .. import compat, errors, ports
from ..agent import AGENT
from ..default_group import DEFAULT_GROUP
from ..messages import OwnStoreFacts, Purpose
from ..occasion import Occasion
from ..probes import own_store
from ..process import PROCESS
from ..session import Session, declaration
from ..surprises import Guard
from ..wrapping import Change, Function, replace
from . import children, lone_thread, rendezvous, store_calls, tcp_store
from .crashes import CRASH_DUMP
from .exits import EXITS

# The agent may have to reach a server first.
OWN_STORE_SECONDS = 30.0
MOST_STORES_COUNTED = 4096

_inits: dict[str, int] = {}


def patch(c10d: Any) -> None:
    """The modules that it imports are patched with it, as none is of use without the others."""
    handlers = rendezvous.declaring_handlers()
    replace(
        Change(c10d, "init_process_group", _init),
        Change(c10d, "destroy_process_group", _destroy),
        Change(c10d, "_update_default_pg", _update_default_group),
        *rendezvous.changes(),
        *tcp_store.changes(),
        *store_calls.changes(),
        *children.changes(),
        *lone_thread.changes(),
    )
    rendezvous.register(handlers)
    tcp_store.show_addresses_as_asked()
    EXITS.prepare()
    lone_thread.heed_earlier_lookups()
    PROCESS.watch()


def _init(init: Function, /, *args: Any, **kwargs: Any) -> Any:
    occasions: list[Occasion] = []
    DEFAULT_GROUP.rendezvous_of_init = occasions
    try:
        result = init(*args, **kwargs)
    except BaseException as error:
        if occasions:
            occasions[0].fail(error)
        raise
    finally:
        DEFAULT_GROUP.rendezvous_of_init = None
    with Guard(ports.LOSS):
        ports.settle_after(compat.c10d().GroupMember.WORLD)
    DEFAULT_GROUP.session = occasions[0].session if occasions else None
    if DEFAULT_GROUP.session is None:
        with Guard("a group on a store of its own is not watched"):
            DEFAULT_GROUP.session = _declare_own_store(args[1] if len(args) > 1 else kwargs.get("init_method"))
    if PROCESS.group is not None:
        CRASH_DUMP.start()
    return result


def _declare_own_store(init_method: object) -> Session | None:
    """Returns None if there is nothing for the group's destroy to end."""
    c10d = compat.c10d()
    facts = own_store.read(init_method)
    facts.init = _count_init(facts)
    message = declaration(Purpose("own_store", c10d.get_rank(), c10d.get_world_size()), facts)
    try:
        AGENT.hold(OWN_STORE_SECONDS)
    except OSError as trouble:
        if errors.is_programs(trouble):
            raise
        tcp_store.say_out_of_reach(trouble)
        return None
    reply = AGENT.tell(message, OWN_STORE_SECONDS)
    # An agent that reads it late would take an unreported end for a crash.
    if reply is None or reply.id is not None:
        EXITS.watch()
    if reply is not None and reply.error:
        AGENT.say(f"a group on a store of its own is not watched: {reply.error}")
    if reply is None or reply.id is None:
        return None
    session = Session(reply.id, reply.is_watched)
    session.watch()
    # Without a run, it is the declaration of a rendezvous that the program made itself, and which outlives the group.
    return session if reply.run is not None else None


def _count_init(facts: OwnStoreFacts) -> int:
    """A rank that has begun its next group must not be seated beside one that is still in this."""
    store = repr(facts)
    _inits[store] = _inits.pop(store, 0) + 1
    if len(_inits) > MOST_STORES_COUNTED:
        del _inits[next(iter(_inits))]
    return _inits[store]


def _update_default_group(update: Function, /, pg: Any) -> None:
    if pg is None:
        with Guard("a group's destroy is not reported"):
            session, DEFAULT_GROUP.session = DEFAULT_GROUP.session, None
            if session is None:
                PROCESS.leave_group()
            else:
                session.destroy(*EXITS.pending_error())
    update(pg)


def _destroy(destroy: Function, /, *args: Any, **kwargs: Any) -> Any:
    result = destroy(*args, **kwargs)
    ports.settle()
    return result
