"""Sends torchrun's own store to Muster, and reports what launchers do to their workers."""

import os
from typing import Any

from . import agent, exits, stores
from .wrapping import Call, replace

HIDDEN_FLAG = "MUSTER_USE_AGENT_STORE"


def patch(module: Any) -> None:
    name = module.__name__.rpartition(".")[2]
    if name == "spawn":
        replace((module, "start_processes", _spawn))
        # mp.spawn swallows a KeyboardInterrupt, so the end is reported from inside it.
        replace((module, "_wrap", lambda call, fn, *args: call(lambda *given: exits.run_child(fn, *given), *args)))
    elif name == "static_tcp_rendezvous":
        replace((module.StaticTCPRendezvous, "next_rendezvous", _static_store))
    elif name == "c10d_rendezvous_backend":
        replace((module, "_create_tcp_store", _elastic_store), (module.C10dRendezvousBackend, "get_state", _read_state))
    elif name == "dynamic_rendezvous":
        replace((module.DynamicRendezvousHandler, "next_rendezvous", _next_round))
        replace((module._BackendRendezvousStateHolder, "_sanitize", _drop_silent_nodes))
    elif name == "api":
        replace((module.PContext, "close", _close_workers))
    else:
        replace((module, "start_processes", _start_workers), (module.LocalElasticAgent, "_stop_workers", _restart))


def restore_agent_flag() -> None:
    if os.environ.pop(HIDDEN_FLAG, None):
        os.environ[stores.AGENT_FLAG] = "True"


def _spawn(call: Call, /, *args: Any, **kwargs: Any) -> Any:
    agent.tell("spawning", ranks=str(args[2] if len(args) > 2 else kwargs.get("nprocs", 1)))
    return call(*args, **kwargs)


def _static_store(call: Call, /, handler: Any) -> Any:
    return stores.building(stores.Purpose("launcher", nodes=handler.world_size), lambda: call(handler))


def _elastic_store(call: Call, /, params: Any) -> Any:
    return stores.building(stores.Purpose("launcher", nodes=params.max_nodes), lambda: call(params))


def _read_state(call: Call, /, backend: Any) -> Any:
    """The key is always there, so a wait for it times out only while the server is away."""
    try:
        return call(backend)
    except Exception as error:
        # PyTorch says this only once a server has confirmed the end of the wait, and so is back.
        if "wait timeout after" not in str(error.__cause__) or not agent.tell("workers").get("taken"):
            raise
    return call(backend)


def _drop_silent_nodes(call: Call, /, holder: Any) -> None:
    """No node can send a heartbeat while the server is away, and one that is dropped never sends another."""
    allowed_silence = holder._settings.keep_alive_interval * holder._settings.keep_alive_max_attempt
    if agent.tell("in_touch").get("millis", float("inf")) / 1000 >= allowed_silence.total_seconds():
        call(holder)


def _next_round(call: Call, /, handler: Any) -> Any:
    # A launcher remembers its first round's address, and so would not publish one to a node that joins later.
    if hasattr(handler, "_bootstrap_store_info") and agent.tell("workers").get("taken"):
        handler._bootstrap_store_info = None
    return stores.building(stores.Purpose("launcher", for_workers=True), lambda: call(handler))


def _start_workers(call: Call, /, *args: Any, **kwargs: Any) -> Any:
    for environment in kwargs.get("envs", {}).values():
        reply = agent.tell("workers", host=environment.get("MASTER_ADDR"), port=environment.get("MASTER_PORT"))
        # Nobody listens there now, so a worker that has lost the hook must not count on it. The hook restores the flag.
        if reply.get("taken") and environment.get(stores.AGENT_FLAG) == "True":
            environment.update({stores.AGENT_FLAG: "False", HIDDEN_FLAG: "1"})
    return call(*args, **kwargs)


def _close_workers(call: Call, /, context: Any, *args: Any, **kwargs: Any) -> Any:
    agent.tell("stopping", pids=list(context.pids().values()))
    return call(context, *args, **kwargs)


def _restart(stop_workers: Call, /, *args: Any, **kwargs: Any) -> None:
    stop_workers(*args, **kwargs)
    agent.tell("restart")
