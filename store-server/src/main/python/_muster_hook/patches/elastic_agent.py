"""Wraps torchrun's agent, to report the workers that it starts and restarts."""

from __future__ import annotations

from typing import Any

from ..agent import AGENT, QUESTION_SECONDS
from ..messages import Restart, Started, Workers
from ..surprises import Guard
from ..wrapping import Change, Function, replace


def patch(module: Any) -> None:
    replace(
        Change(module, "start_processes", _start_workers),
        Change(module.LocalElasticAgent, "_stop_workers", _stop_workers),
    )


def _start_workers(start: Function, /, *args: Any, **kwargs: Any) -> Any:
    with Guard("the address of torchrun's workers is not reported"):
        for environment in kwargs.get("envs", {}).values():
            _report_address(environment)
    context = start(*args, **kwargs)
    with Guard("torchrun's workers are not reported"):
        AGENT.post(Started(list(context.pids().values())))
    return context


def _report_address(environment: dict[str, str]) -> None:
    host, port, run_id = (environment.get(name) for name in ("MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID"))
    reply = AGENT.tell(Workers(host, port, run_id), QUESTION_SECONDS)
    # The agent names another port if a stranger holds this one.
    if reply is not None and reply.port is not None:
        environment["MASTER_PORT"] = str(reply.port)


def _stop_workers(stop: Function, /, *args: Any, **kwargs: Any) -> None:
    stop(*args, **kwargs)
    AGENT.tell(Restart())
