"""The long-lived processes that programs are forked from: bare, or under agents. Each starts at its first use."""

import re
from pathlib import Path

from .plan import COMMANDS, HOOKLESS, OUTSIDE
from .resident import Resident
from .zygote import READY, Zygote

WITHOUT_HOOK = str(Path(__file__).with_name("without_hook.py"))
SERVER = "127.0.0.1:9580"


class BareStage:
    """Every place is the same one."""

    def __init__(self):
        self._zygote = Zygote()
        self._resident = None

    def prepare(self, layout):
        self._resident = self._resident or Resident(self._zygote.argv("-I"))
        self._resident.await_line(READY)

    def zygote(self, place):
        return self._zygote

    def wrapper(self, report):
        return []

    def status_pages(self):
        return set()

    def output(self):
        return ""


class WrappedStage:
    """One agent for each command, whose own command is a zygote."""

    def __init__(self, muster, bare):
        self._muster, self._bare = muster, bare
        self._server = self._hookless = None
        self._uses_server = False
        self._server_used = 0
        self._agents, self._zygotes, self._used = {}, {}, {}

    def prepare(self, layout):
        if layout["server"] != self._uses_server:
            self._uses_server = layout["server"]
            for resident in filter(None, [self._hookless, *self._agents.values()]):
                resident.end()
            self._agents, self._hookless = {}, None
        if self._uses_server and not (self._server and self._server.is_alive()):
            host, _, port = SERVER.partition(":")
            self._server = Resident([*self._muster, f"--bind={host}", "--port=0", f"--admin-port={port}"])
            self._server.await_line("is ready")
        places = {COMMANDS[0] if place == HOOKLESS else place for place in layout["processes"].values()} - {OUTSIDE}
        for place in places:
            if place not in self._agents or not self._agents[place].is_alive():
                self._zygotes[place] = Zygote()
                self._agents[place] = Resident([*self.wrapper(), *self._zygotes[place].argv()])
        for place in places:
            self._agents[place].await_line(READY)
        if HOOKLESS in layout["processes"].values() and not (self._hookless and self._hookless.is_alive()):
            self._zygotes[HOOKLESS] = Zygote()
            self._hookless = Resident([WITHOUT_HOOK, *self._zygotes[HOOKLESS].argv("-I")], self._zygotes[COMMANDS[0]])
            self._hookless.await_line(READY)
        self._used = {place: len(self._agents[place].output()) for place in sorted(places)}
        self._server_used = len(self._server.output()) if self._uses_server else 0

    def zygote(self, place):
        return self._bare.zygote(place) if place == OUTSIDE else self._zygotes[place]

    def wrapper(self, report=None):
        flags = [f"--server={SERVER}"] * self._uses_server + [f"--report={report}"] * bool(report)
        return [*self._muster, "run", *flags, "--"]

    def status_pages(self):
        outputs = "".join(self._agents[place].output() for place in self._used)
        return set(re.findall(r"status page at (http://[^/\s]+)", outputs) + [f"http://{SERVER}"] * self._uses_server)

    def output(self):
        """What the agents and the server have printed during this program."""
        agents = "".join(self._agents[place].output()[start:] for place, start in self._used.items())
        return agents + (self._server.output()[self._server_used :] if self._uses_server else "")
