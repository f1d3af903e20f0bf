"""The long-lived processes that programs are forked from: bare, or under agents. Each starts at its first use."""

import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

from .plan import COMMANDS, HOOKLESS, OUTSIDE
from .zygote import Zygote

START_SECONDS = 300
SERVER = "127.0.0.1:9580"


class Resident:
    """A process that serves many programs."""

    def __init__(self, argv, zygotes=()):
        self._zygotes = zygotes
        with tempfile.NamedTemporaryFile(suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            self._process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=log, stderr=log)

    def is_alive(self):
        return self._process.poll() is None

    def output(self):
        return self._log.read_text(errors="replace")

    def await_start(self, line=""):
        deadline = time.monotonic() + START_SECONDS
        while not (all(zygote.is_ready() for zygote in self._zygotes) and (not line or line in self.output())):
            if not self.is_alive() or time.monotonic() > deadline:
                raise RuntimeError(f"{shlex.join(self._process.args)} did not start:\n{self.output()}")
            time.sleep(0.05)

    def end(self):
        self._process.stdin.close()


class BareStage:
    """Every place is the same one."""

    def __init__(self):
        self._zygote = Zygote()
        self._resident = None

    def prepare(self, layout):
        self._resident = self._resident or Resident(self._zygote.argv("-I"), [self._zygote])
        self._resident.await_start()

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
        self._server = None
        self._uses_server = False
        self._agents, self._zygotes, self._used = {}, {}, {}

    def prepare(self, layout):
        if layout["server"] != self._uses_server:
            self._uses_server = layout["server"]
            while self._agents:
                self._agents.popitem()[1].end()
        if self._uses_server and not (self._server and self._server.is_alive()):
            host, _, port = SERVER.partition(":")
            self._server = Resident([*self._muster, f"--bind={host}", "--port=0", f"--admin-port={port}"])
            self._server.await_start("is ready")
        places = {COMMANDS[0] if place == HOOKLESS else place for place in layout["processes"].values()} - {OUTSIDE}
        for place in places:
            if place not in self._agents or not self._agents[place].is_alive():
                self._agents[place] = self._start_agent(place)
        for place in places:
            self._agents[place].await_start()
        self._used = {place: len(self._agents[place].output()) for place in sorted(places)}

    def zygote(self, place):
        return self._bare.zygote(place) if place == OUTSIDE else self._zygotes[place]

    def wrapper(self, report=None):
        flags = [f"--server={SERVER}"] * self._uses_server + [f"--report={report}"] * bool(report)
        return [*self._muster, "run", *flags, "--"]

    def status_pages(self):
        outputs = "".join(self._agents[place].output() for place in self._used)
        return set(re.findall(r"status page at (http://[^/\s]+)", outputs) + [f"http://{SERVER}"] * self._uses_server)

    def output(self):
        """What the agents have printed during this program."""
        return "".join(self._agents[place].output()[start:] for place, start in self._used.items())

    def _start_agent(self, place):
        hooked = self._zygotes[place] = Zygote()
        if place != COMMANDS[0]:
            return Resident([*self.wrapper(), *hooked.argv()], [hooked])
        hookless = self._zygotes[HOOKLESS] = Zygote()
        both = f"exec 3<&0; {shlex.join(hookless.argv('-I'))} <&3 & {shlex.join(hooked.argv())}; wait"
        return Resident([*self.wrapper(), "sh", "-c", both], [hooked, hookless])
