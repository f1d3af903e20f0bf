"""Runs generated PyTorch launches bare and under `muster run`. Exits with 1 if any differs, or if none passes bare."""

import argparse
import contextlib
import signal
import sys
import tempfile
import textwrap
import time
from pathlib import Path

from .generate import generate
from .handful import handful
from .kinds import kinds_of
from .muster_command import muster_command
from .pool import Pool
from .program_code import layout_of, source_of
from .shrink import shrink
from .summary import Summary
from .verdict import SAME

ROOT = Path(__file__).resolve().parents[5]
PROGRESS_SECONDS = 20


def parse_arguments():
    parser = argparse.ArgumentParser("scripts/compare-launches RELEASE", description=__doc__)
    add = parser.add_argument
    add("programs", nargs="*", metavar="SEED|FILE", help="run these instead, and show their output if they fail")
    add("--first", type=int, default=1, help="the first seed (1)")
    add("--count", type=within(1, 100_000), default=100, help="how many programs (100)")
    add("--handful", action="store_true", help="of these, run only a cheap few among which every kind occurs")
    add("--workers", type=within(1, 64), default=8, help="how many run at once (8); each takes about 1 GiB")
    add("--muster", default=str(ROOT / "store-server/target/muster.jar"), help="a jar or a command (the built jar)")
    add("--bare", action="store_true", help="run both times without Muster, to check the programs themselves")
    add("--shrink", type=within(0, 1000), default=3, metavar="N", help="how many failures to shrink (3)")
    add("--patience", type=within(10, 600), default=20, metavar="SECONDS", help="idle time that makes a hang (20)")
    add("--out", type=Path, default=ROOT / "integration-tests/target/launches", help="where failures are kept")
    add("--print", action="store_true", help="only print the programs")
    return parser.parse_intermixed_args()


def within(least, most):
    def number(text):
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return int(text)

    return number


class Case:
    """A seed's program, or a file's, which cannot be shrunk."""

    def __init__(self, given):
        self.program = generate(int(given)) if given.isdigit() else None
        self.name = f"seed-{given}" if self.program else Path(given).stem
        self.source = source_of(self.program) if self.program else Path(given).read_text()
        self.kinds = kinds_of(self.program) if self.program else []
        layout_of(self.source)


def compare_all(cases, pool, options):
    """Returns the cases that differ, each with its verdict, and whether any was the same."""
    summary, failures, any_same = Summary(), [], False
    started = shown = time.monotonic()
    for done, (index, verdict) in enumerate(pool.compare([case.source for case in cases]), 1):
        case = cases[index]
        summary.add(case.kinds, verdict)
        any_same |= verdict.outcome == SAME
        if verdict.outcome != SAME:
            log = keep(options.out / f"{case.name}.log", account(verdict, with_logs=True))
            print(f"{case.name}: {account(verdict, with_logs=options.programs)}\n  see {log}")
        if verdict.differs:
            failures.append((case, verdict))
        if time.monotonic() - shown > PROGRESS_SECONDS:
            shown = time.monotonic()
            print(f"[{done} of {len(cases)} in {shown - started:.0f} s] {summary.totals()}")
    print(f"\n{summary.table()}\nIn {time.monotonic() - started:.0f} s: {summary.totals()}")
    return failures, any_same


def shrink_and_show(case, verdict, pool, options):
    verdicts = {case.program: verdict}

    def which_fail(programs):
        verdicts.update((programs[index], it) for index, it in pool.compare(list(map(source_of, programs))))
        return [verdicts[program].outcome == verdict.outcome for program in programs]

    print(f"\nShrinking {case.name}")
    smallest = shrink(case.program, which_fail)
    file = keep(options.out / f"{case.name}-shrunk.py", source_of(smallest))
    keep(file.with_suffix(".log"), account(verdicts[smallest], with_logs=True))
    print(textwrap.indent(source_of(smallest), "    "))
    print(f"{case.name}, shrunk: {account(verdicts[smallest], with_logs=False)}")
    print(f"To run it again, give {file} in place of the seeds.")


def account(verdict, with_logs):
    lines = [verdict.outcome, *verdict.details]
    if with_logs:
        lines += [f"--- {name}\n{textwrap.indent(text.rstrip(), '  | ')}" for name, text in verdict.logs.items()]
    return "\n  ".join(lines)


def keep(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def varied(failures):
    """The shortest of each outcome first, so that a few show as many faults as they can."""
    shortest_first = sorted(failures, key=lambda failure: len(failure[0].source))
    outcomes = [verdict.outcome for _, verdict in shortest_first]
    order = sorted(range(len(outcomes)), key=lambda index: outcomes[:index].count(outcomes[index]))
    return [shortest_first[index] for index in order if shortest_first[index][0].program]


def main():
    options = parse_arguments()
    sys.stdout.reconfigure(line_buffering=True)
    # Workers inherit an ignored SIGINT, as in a shell's background job, but not a handler.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="launches-"))
        try:
            cases = list(map(Case, options.programs or map(str, range(options.first, options.first + options.count))))
            cases = handful(cases) if options.handful and not options.programs else cases
            muster = None if options.bare or options.print else muster_command(options.muster, scratch)
        except (OSError, SyntaxError, ValueError) as error:
            print(f"compare-launches: {error}", file=sys.stderr)
            return 2
        if options.print:
            print("\n".join(f"# {case.name}: {'; '.join(case.kinds)}\n{case.source}" for case in cases))
            return 0
        pool = Pool(options.workers, scratch, muster=muster, patience=options.patience)
        stack.callback(pool.close)
        failures, any_same = compare_all(cases, pool, options)
        for case, verdict in varied(failures)[: options.shrink]:
            shrink_and_show(case, verdict, pool, options)
        return 1 if failures or not any_same else 0


sys.exit(main())
