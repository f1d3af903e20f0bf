"""Wraps the constructor of TCPStore, to declare each store and point it where the agent says."""

from __future__ import annotations

import operator
import os
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from .. import compat, connections, errors, occasion, ports
from ..agent import AGENT
from ..connections import Connection, Route
from ..default_group import DEFAULT_GROUP
from ..messages import Purpose, Reply, StoreFacts
from ..occasion import Occasion
from ..probes import handlers
from ..process import PROCESS
from ..session import Session, declaration
from ..surprises import Guard
from ..wrapping import Change, Function
from .exits import EXITS

PARAMETERS = (
    "host_name",
    "port",
    "world_size",
    "is_master",
    "timeout",
    "wait_for_workers",
    "multi_tenant",
    "master_listen_fd",
    "use_libuv",
)
DEFAULT_TIMEOUT = timedelta(seconds=300)
SPARE_TIMEOUT = timedelta(seconds=30)
LOOPBACK = "127.0.0.1"


class Address(NamedTuple):
    host: str
    port: int


# By the port of the agent's that stands in for it.
_asked: dict[int, Address] = {}


@dataclass
class Request:
    """The arguments of a call of the constructor."""

    named: dict[str, Any]
    address: Address
    is_master: bool
    multi_tenant: bool
    timeout_millis: int

    @staticmethod
    def parse(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Request | None:
        """None for arguments that PyTorch will refuse in its own words."""
        named = {**dict(zip(PARAMETERS, args)), **kwargs}
        host, port, timeout = named.get("host_name"), named.get("port"), named.get("timeout", DEFAULT_TIMEOUT)
        if isinstance(timeout, float):
            timeout = timedelta(seconds=timeout)
        if len(named) != len(args) + len(kwargs) or not isinstance(timeout, timedelta) or timeout < timedelta(0):
            return None
        if not isinstance(host, str) or port is None or not hasattr(port, "__index__") or not 0 <= port < 2**16:
            return None
        return Request(
            named,
            Address(host, operator.index(port)),
            is_master=bool(named.get("is_master")),
            multi_tenant=bool(named.get("multi_tenant")),
            timeout_millis=timeout // timedelta(milliseconds=1),
        )

    def facts(self) -> StoreFacts:
        host, port = self.address
        return StoreFacts(
            host,
            port,
            self.is_master,
            self.multi_tenant,
            has_hosted=port in PROCESS.hosted_ports,
            may_be_client=self.is_master and compat.forgives_failed_bind(port),
            expects_error=self.is_master and handlers.expects_taken_port(port),
        )


def changes() -> list[Change]:
    return [Change(compat.bindings().TCPStore, "__init__", _construct)]


def show_addresses_as_asked() -> None:
    """Launchers and libraries pass these on to other processes, and to other hosts."""
    store_class = compat.bindings().TCPStore
    if not hasattr(store_class, "port"):
        return
    real_host, real_port = store_class.host.fget, store_class.port.fget

    def address(store: Any) -> Address:
        real = Address(real_host(store), real_port(store))
        return _asked.get(real.port, real) if real.host == LOOPBACK else real

    def host(store: Any) -> str:
        return address(store).host

    def port(store: Any) -> int:
        return address(store).port

    store_class.host = property(host, doc=store_class.host.__doc__)
    store_class.port = property(port, doc=store_class.port.__doc__)


def say_out_of_reach(trouble: OSError) -> None:
    AGENT.say(f"pid {os.getpid()} cannot reach its `muster run`, and uses PyTorch's own store: {trouble}")


def _construct(construct: Function, store: Any, /, *args: Any, **kwargs: Any) -> None:
    request = None
    with Guard("a TCPStore is left to PyTorch"):
        request = Request.parse(args, kwargs)
    if request is None:
        construct(store, *args, **kwargs)
        return
    this = occasion.current()
    this.session = None
    if this.purpose.role == "launcher":
        PROCESS.become_launcher()
    try:
        reply = _consult_agent(this, request)
        if reply.port is not None:
            construct(store, **{**request.named, "host_name": LOOPBACK, "port": reply.port, "is_master": False})
            _note_served(this.purpose, request, reply.port, reply.asked_port or request.address.port)
            _note_client(construct, store, Address(LOOPBACK, reply.port))
            ports.settle_after(store)
            return
        _raise_if_refused(request, reply)
    except BaseException as error:
        this.fail(error)
        raise
    if this.session is not None:
        this.session.void()
        this.session = None
    try:
        if reply.as_client:
            construct(store, **{**request.named, "is_master": False})
        else:
            construct(store, *args, **kwargs)
    except Exception as error:
        errors.explain(error, reply.holder)
        raise
    with Guard("a TCPStore is not known to be PyTorch's"):
        _note_direct(construct, store, request, is_host=request.is_master and not reply.as_client)


def _consult_agent(this: Occasion, request: Request) -> Reply:
    """Returns its last word. An empty one leaves the store to PyTorch."""
    reply = Reply()
    if request.named.get("master_listen_fd") is None:
        with Guard("a TCPStore is left to PyTorch"):
            reply = _declare(this.purpose, request)
    if reply.id is None:
        return reply
    this.session = Session(reply.id, reply.is_watched, request.timeout_millis)
    EXITS.watch()
    DEFAULT_GROUP.watch_unless_formed(this.session)
    return this.session.await_store()


def _declare(purpose: Purpose, request: Request) -> Reply:
    try:
        AGENT.hold()
        return AGENT.ask(declaration(purpose, request.facts()))
    except OSError as trouble:
        if errors.is_programs(trouble):
            raise
        say_out_of_reach(trouble)
        return Reply()


def _raise_if_refused(request: Request, reply: Reply) -> None:
    if reply.error is not None:
        raise compat.network_error(f"Muster: {reply.error}")
    if reply.timed_out == "host":
        raise compat.connect_timeout_error(*request.address, request.timeout_millis)
    if reply.timed_out == "peers":
        raise compat.gather_timeout_error(request.timeout_millis)
    if reply.cut_off:
        raise compat.network_error("The connection to the store was closed while the group formed.")


def _note_served(purpose: Purpose, request: Request, port: int, asked_port: int) -> None:
    _asked[port] = Address(request.address.host, asked_port)
    if purpose.role == "launcher" and not purpose.for_workers:
        PROCESS.is_served_launcher = True
    if request.is_master:
        PROCESS.has_held_port = True
        if request.multi_tenant:
            PROCESS.hosted_ports.add(asked_port)


def _note_direct(construct: Function, store: Any, request: Request, is_host: bool) -> None:
    host, port = request.address
    if host == LOOPBACK:
        # The agent has let go of this port, if it ever had it.
        _asked.pop(port, None)
    if is_host and not compat.forgives_failed_bind(port):
        connections.note(store, Route(Connection(may_be_musters=False)))
        if request.multi_tenant:
            PROCESS.hosted_ports.add(port or store.port)
    else:
        _note_client(construct, store, request.address)


def _note_client(construct: Function, store: Any, server: Address) -> None:
    def connect_again() -> Any:
        store_class = compat.bindings().TCPStore
        spare = store_class.__new__(store_class)
        # With no world size it counts as no worker.
        construct(spare, *server, -1, False, SPARE_TIMEOUT)
        return spare

    connections.note(store, Route(Connection(may_be_musters=True, connect_again=connect_again)))
