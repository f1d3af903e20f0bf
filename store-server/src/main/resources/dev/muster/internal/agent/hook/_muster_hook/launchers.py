"""Sends torchrun's own store to Muster, and reports what torchrun does to its workers."""

from __future__ import annotations

import functools
import os
from typing import Any, Callable

from . import agent, stores

HIDDEN_FLAG = "MUSTER_USE_AGENT_STORE"

_taken = False


def patch(module: Any) -> None:
    name = module.__name__.rpartition(".")[2]
    if name == "static_tcp_rendezvous":
        _around(module.StaticTCPRendezvous, "next_rendezvous", _static_store)
    elif name == "c10d_rendezvous_backend":
        _around(module, "_create_tcp_store", _elastic_store)
    elif name == "dynamic_rendezvous":
        _around(module.DynamicRendezvousHandler, "next_rendezvous", _next_round)
    elif name == "api":
        _around(module.PContext, "close", _close_workers)
    else:
        _around(module, "start_processes", _start_workers)
        _around(module.LocalElasticAgent, "_stop_workers", _restart_workers)


def restore_agent_flag() -> None:
    if os.environ.pop(HIDDEN_FLAG, None):
        os.environ[stores.AGENT_FLAG] = "True"


def _around(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """The wrapper is given the original call, to make with no arguments, and then that call's arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(functools.partial(original, *args, **kwargs), *args, **kwargs)

    setattr(owner, name, wrapped)


def _declared(call: Callable[[], Any], nodes: int) -> Any:
    global _taken
    purpose = stores.Purpose("launcher", nodes=nodes)
    with stores.building(purpose):
        result = call()
    _taken = _taken or purpose.declaration is not None
    return result


def _static_store(call: Callable[[], Any], handler: Any) -> Any:
    return _declared(call, handler.world_size)


def _elastic_store(call: Callable[[], Any], params: Any) -> Any:
    return _declared(call, params.max_nodes)


def _next_round(call: Callable[[], Any], handler: Any) -> Any:
    # A launcher remembers its first round's address, and so would not publish one to a node that joins later.
    if _taken and hasattr(handler, "_bootstrap_store_info"):
        handler._bootstrap_store_info = None
    with stores.building(stores.Purpose("launcher", for_workers=True)):
        return call()


def _start_workers(call: Callable[[], Any], *_: Any, **kwargs: Any) -> Any:
    environments = list(kwargs.get("envs", {}).values())
    if environments and agent.is_known():
        agent.tell("workers", host=environments[0].get("MASTER_ADDR"), port=environments[0].get("MASTER_PORT"))
    for environment in environments:
        # Nobody listens there now, so a worker that has lost the hook must not count on it. The hook restores the flag.
        if _taken and environment.get(stores.AGENT_FLAG) == "True":
            environment.update({stores.AGENT_FLAG: "False", HIDDEN_FLAG: "1"})
    return call()


def _close_workers(call: Callable[[], Any], context: Any, *_: Any, **__: Any) -> Any:
    agent.tell("stopping", pids=list(context.pids().values()))
    return call()


def _restart_workers(call: Callable[[], Any], *_: Any, **__: Any) -> Any:
    result = call()
    agent.tell("restart")
    return result
