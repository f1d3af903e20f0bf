"""One declaration to the agent, from the building of its store to the end of its group."""

from __future__ import annotations

import os

from . import compat, errors, native
from .agent import AGENT
from .messages import Await, Declare, Destroyed, Failed, Look, OwnStoreFacts, Purpose, Reply, StoreFacts
from .process import PROCESS
from .surprises import Guard

VARIABLES = (
    "RANK",
    "WORLD_SIZE",
    "LOCAL_RANK",
    "LOCAL_WORLD_SIZE",
    "MASTER_ADDR",
    "MASTER_PORT",
    "TORCHELASTIC_RUN_ID",
    compat.AGENT_STORE_FLAG,
    "SLURM_PROCID",
    "SLURM_NTASKS",
    "SLURM_STEP_NUM_TASKS",
    "OMPI_COMM_WORLD_SIZE",
    "OMPI_COMM_WORLD_LOCAL_SIZE",
)
MOST_VALUE_CHARS = 256
# The agent may have to ask a server.
EXPLANATION_SECONDS = 30.0

# What torchrun said, before the script could change it.
_told = {name: os.environ.get(name, "") for name in ("RANK", "WORLD_SIZE") if "TORCHELASTIC_RUN_ID" in os.environ}


def declaration(purpose: Purpose, facts: StoreFacts | OwnStoreFacts) -> Declare:
    variables = {name: os.environ[name][:MOST_VALUE_CHARS] for name in VARIABLES if name in os.environ}
    variables.update(_told)
    return Declare(purpose, facts, compat.dialect(), compat.custom_device(), PROCESS.spawn_call, variables)


class Session:
    def __init__(self, declared: int, is_watched: bool, timeout_millis: int = 0) -> None:
        self.id = declared
        # The number of its run, once it is in one on Muster's store.
        self.run = 0
        self.is_over = False
        self._timeout_millis = timeout_millis
        self._deadline = native.now() + timeout_millis / 1000 if timeout_millis else float("inf")
        self._is_watched = is_watched

    def watch(self) -> None:
        """The process's positions are this declaration's from now on, if it is a rank's."""
        if self._is_watched and not self.is_over:
            PROCESS.enter_group(self.id)

    def await_store(self) -> Reply:
        """PyTorch's host would wait here for every rank, and the others for the host."""
        connect, gather = compat.connect_millis(self._timeout_millis), compat.gather_millis(self._timeout_millis)
        try:
            reply = AGENT.ask(Await(self.id, connect, gather, compat.host_goes_on_alone(), PROCESS.group == self.id))
        except ConnectionError:
            return Reply(cut_off=True)
        if reply.timed_out:
            self._deadline = native.now()
        elif reply.port is not None:
            self.run = reply.run or 0
        return reply

    def void(self) -> None:
        """The agent has sent the process to PyTorch's own store."""
        self.is_over = True
        PROCESS.leave_group(self.id)

    def fail(self, error: BaseException) -> None:
        """Adds the agent's explanation to the error. Only the first failure counts."""
        if self.is_over:
            return
        self.is_over = True
        with Guard("a failed init is not reported"):
            timed_out = native.now() >= self._deadline
            PROCESS.leave_group(self.id)
            reply = AGENT.tell(Failed(self.id, errors.describe(error), timed_out), EXPLANATION_SECONDS)
            errors.explain(error, reply.explanation if reply else None)

    def destroy(self, error: str | None, look: Look) -> None:
        self.is_over = True
        PROCESS.leave_group(self.id)
        AGENT.tell(Destroyed(self.id, error, look))
