"""Compares one program at a time: a line of JSON comes in with its source, and one goes out with the verdict."""

import itertools
import json
import shutil
import sys
from dataclasses import asdict

from . import blame
from .execution import Execution
from .program_code import layout_of
from .stage import BareStage, WrappedStage
from .verdict import FAILS_BARE, SAME, Verdict

# Each run gets ports that no recent one had, below the ephemeral range.
FIRST_PORTS = range(10_000, 29_000, 50)


class Worker:
    def __init__(self, muster, patience):
        self._bare = BareStage()
        self._wrapped = WrappedStage(muster, self._bare) if muster else self._bare
        self._patience = patience
        self._first_ports = itertools.cycle(FIRST_PORTS)

    def compare(self, source):
        layout = layout_of(source)
        bare, wrapped = (
            Execution(source, layout, stage, next(self._first_ports)) for stage in (self._bare, self._wrapped)
        )
        try:
            bare.run(self._patience)
            if trouble := _bare_trouble(bare, layout):
                return Verdict(FAILS_BARE, trouble, bare.logs())
            wrapped.run(self._patience)
            return self._judge(bare, wrapped)
        finally:
            shutil.rmtree(bare.folder)
            shutil.rmtree(wrapped.folder)

    def _judge(self, bare, wrapped):
        results = bare.results(), wrapped.results()
        wrong = [name for name, value in results[1].items() if results[0].get(name) != value]
        if wrong:
            return Verdict("values", _differences(*results), wrapped.logs())
        if wrapped.hangs:
            waiting = sorted(bare.statuses.keys() - wrapped.statuses.keys())
            return Verdict("hang", [f"still running: {', '.join(waiting) or 'background work'}"], wrapped.logs())
        if statuses := _differences({name: bare.statuses[name] for name in wrapped.statuses}, wrapped.statuses):
            return Verdict("status", statuses, wrapped.logs())
        if missing := _differences(*results):
            return Verdict("files", missing, wrapped.logs())
        try:
            runs, findings = blame.said_about(wrapped, self._wrapped.status_pages())
        except OSError as error:
            return Verdict("blame", [f"a status page does not answer: {error}"], wrapped.logs())
        if undeserved := blame.undeserved(runs, findings, wrapped.excuses()):
            return Verdict("blame", undeserved, wrapped.logs(), len(runs))
        return Verdict(SAME, runs=len(runs))


def _bare_trouble(bare, layout):
    trouble = [f"{name} exited with {status}" for name, status in bare.failures().items()]
    if "script" in layout and "scheduler" not in layout["processes"]:
        status = bare.statuses.get("command 1")
        trouble += [f"the script exited with {status}"] * (f"exit {status}" != layout["script"][-1])
    return ["it hangs"] if bare.hangs else trouble


def _differences(bare, wrapped):
    def shown(value):
        return "nothing" if value is None else " ".join(str(value).split())

    names = sorted(name for name in bare.keys() | wrapped.keys() if bare.get(name) != wrapped.get(name))
    return [f"{name}: {shown(bare.get(name))} bare, {shown(wrapped.get(name))} wrapped" for name in names]


if __name__ == "__main__":
    worker = Worker(**json.loads(sys.argv[1]))
    for line in sys.stdin:
        print(json.dumps(asdict(worker.compare(json.loads(line)))), flush=True)
