"""What the hook says to the agent, and what it hears back. On the wire each is one line of flat JSON."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, ClassVar


class Part:
    """Fields that are written as if they were those of the message that holds them."""

    def flattened(self) -> dict[str, object]:
        fields: dict[str, object] = {}
        for name, value in vars(self).items():
            if isinstance(value, Part):
                fields.update(value.flattened())
            elif isinstance(value, dict):
                fields.update(value)
            elif value is not None:
                fields[name] = value
        return fields


class Message(Part):
    request: ClassVar[str]

    def encode(self) -> bytes:
        # Escapes would make a stack of non-ASCII paths longer than the agent's longest line.
        line = json.dumps({"request": self.request, **self.flattened()}, ensure_ascii=False)
        return line.encode(errors="replace") + b"\n"


@dataclass
class Purpose(Part):
    """Why a store is built. A rank and size are passed on as the program gave them, valid or not."""

    role: str
    rank: int | str | None = None
    size: int | str | None = None
    nodes: int | None = None
    for_workers: bool = False
    told_not_to_host: bool = False


@dataclass
class StoreFacts(Part):
    """A TCPStore that is about to be built."""

    host: str
    port: int
    is_master: bool
    multi_tenant: bool
    has_hosted: bool
    may_be_client: bool
    expects_error: bool


@dataclass
class OwnStoreFacts(Part):
    """What all ranks of a group see alike of a store that Muster does not serve."""

    store: str
    file: int | None = None
    host: str | None = None
    port: int | None = None
    init: int = 0


@dataclass
class SpawnCall(Part):
    """The call of `mp.spawn` that started this process."""

    call: str
    call_size: int
    call_index: int


@dataclass
class Counts(Part):
    """How many collectives each group has begun."""

    groups: list[str]
    counts: list[int]
    on_gpu: bool
    exact: bool


@dataclass
class Collective(Part):
    """The call of torch.distributed that a rank is in."""

    call: str
    group: str | None = None
    peers: list[int] = field(default_factory=list)


@dataclass
class Stack(Part):
    """The first entry of each list is the line that says most. The frames follow, innermost first."""

    files: list[str]
    lines: list[int]
    functions: list[str]
    cut: bool
    may_wait: bool
    in_backward: bool
    collective: Collective | None


@dataclass
class Operations(Part):
    """Collectives as the flight recorder has them. The lists are of one length."""

    op_groups: list[str] = field(default_factory=list)
    op_numbers: list[int] = field(default_factory=list)
    op_names: list[str] = field(default_factory=list)
    op_elements: list[int] = field(default_factory=list)
    op_types: list[str] = field(default_factory=list)
    op_started: list[bool] = field(default_factory=list)


@dataclass
class Identity(Part):
    """What a process is, as far as that shows before it asks for a store."""

    part: str
    told_rank: int | None = None


@dataclass
class Look(Part):
    """Where a process is, or where it failed."""

    # The declaration whose group it is in.
    watched: int | None
    counts: Counts | None
    stack: Stack | None = None
    handling: str | None = None
    operations: Operations | None = None


@dataclass
class Hold(Message):
    request = "hold"


@dataclass
class Forked(Message):
    request = "forked"
    identity: Identity


@dataclass
class Declare(Message):
    request = "declare"
    purpose: Purpose
    facts: StoreFacts | OwnStoreFacts
    dialect: str
    device: str
    spawn_call: SpawnCall | None
    variables: dict[str, str]


@dataclass
class Await(Message):
    request = "await"
    id: int
    connect_millis: int
    gather_millis: int
    goes_on: bool
    # Whether the process's positions are this declaration's.
    is_watched: bool


@dataclass
class Position(Message):
    request = "position"
    identity: Identity
    look: Look
    busy: bool
    idle: bool
    held_by: str | None
    # One letter for each glance since the last position. See probes/waits.py.
    glances: str


@dataclass
class Gpus(Message):
    request = "gpus"
    id: int
    indexes: list[int]
    uuids: list[str]
    local_rank: str


@dataclass
class Failed(Message):
    request = "failed"
    id: int
    error: str | None
    timed_out: bool


@dataclass
class Destroyed(Message):
    request = "destroyed"
    id: int
    error: str | None
    look: Look


@dataclass
class Settle(Message):
    request = "settle"


@dataclass
class Exit(Message):
    request = "exit"
    error: str | None
    final: bool
    # It is leaving by a SystemExit whose status only its parent will learn.
    status_unknown: bool
    identity: Identity
    look: Look


@dataclass
class Workers(Message):
    request = "workers"
    host: str | None
    port: str | None
    run_id: str | None = None


@dataclass
class Started(Message):
    request = "started"
    pids: list[int]


@dataclass
class Stopping(Message):
    request = "stopping"
    pids: list[int]


@dataclass
class Killing(Message):
    request = "killing"
    pids: list[int]


@dataclass
class Reaped(Message):
    request = "reaped"
    child: int
    # Negative for a signal.
    code: int


@dataclass
class Dismissing(Message):
    request = "dismissing"
    pids: list[int]


@dataclass
class CallEnded(Message):
    request = "call_ended"
    call: str
    call_index: int


@dataclass
class Restart(Message):
    request = "restart"


@dataclass
class InTouch(Message):
    request = "in_touch"


@dataclass
class Say(Message):
    request = "say"
    line: str


@dataclass
class Reply:
    """Each request's answer has a few of these."""

    id: int | None = None
    run: int | None = None
    is_watched: bool = False
    port: int | None = None
    asked_port: int | None = None
    as_client: bool = False
    holder: str | None = None
    timed_out: str | None = None
    cut_off: bool = False
    error: str | None = None
    explanation: str | None = None
    millis: int | None = None

    @staticmethod
    def decode(line: bytes) -> Reply:
        fields: dict[str, Any] = json.loads(line)
        return Reply(**{name: value for name, value in fields.items() if name in Reply.__annotations__})
