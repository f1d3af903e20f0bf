"""Runs healthy and failing jobs on one GPU with NCCL, or on the CPU with gloo, and checks their reports."""

import argparse
import concurrent.futures
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Callable, NamedTuple

from . import judge, launch
from .plan import Plan

# NCCL connects at its first collective, which takes several ranks on one GPU a while.
TIMEOUTS = {"cpu": 10, "cuda": 45}
NEVER = 600


class Case(NamedTuple):
    plan: Plan
    check: Callable = judge.judge
    # The job is stopped once this is printed.
    until: str = ""
    flags: tuple = ()
    env: tuple = ()


def expect(is_right, report):
    return (judge.RIGHT, "") if is_right else (judge.MISSED, f"the report is {report}")


def has_restarted(plan, reports):
    (report,) = reports
    outcomes, cause = [run["outcome"] for run in report["runs"]], report["rootCause"] or {}
    return expect((report["exitStatus"], outcomes, cause.get("ranks")) == (0, ["failed", "completed"], [1]), report)


def has_timed_out(plan, reports):
    (report,) = reports
    return judge.judge(plan, reports) if report["exitStatus"] == 124 else expect(False, report)


def has_only_finding(kind, ranks, words):
    def check(plan, reports):
        (report,) = reports
        found = [(one["kind"], one["ranks"], words in one["message"]) for one in report["findings"]]
        return expect(found == [(kind, ranks, True)], report)

    return check


def cases(device):
    def healthy(name, **job):
        return Case(Plan(name, device=device, timeout=NEVER, **job))

    def faulty(name, kind, phase="data", **job):
        return Plan(name, device=device, kind=kind, rank=1, step=4, phase=phase, **{"timeout": TIMEOUTS[device], **job})

    yield healthy("pauses-in-turn", pauses="turns", steps=150, step_seconds=0.1)
    yield healthy("pauses-to-save", pauses="saves", steps=330, step_seconds=0.1)
    slow = faulty("slow-rank", "slow", timeout=NEVER, steps=2000, step_seconds=0.1, factor=3)
    yield Case(slow, has_only_finding("slow-rank", [1], "in dawdle ("), until="slow-rank:")
    for model in ("ddp", "fsdp2", "pipeline"):
        yield healthy(f"healthy-{model}", model=model)
        yield Case(faulty(f"hang-in-{model}", "hang", model=model))
    yield healthy("healthy-cuda-graph", model="cuda_graph", steps=100, step_seconds=0.05)
    yield healthy("re-inits", inits=3)
    yield Case(faulty("restart", "raise_once", launcher="torchrun", size=2, timeout=NEVER), has_restarted)
    for kind in ("hang_loader", "freeze", "leave", "raise_then_wait"):
        yield Case(faulty(kind.replace("_", "-"), kind))
    yield Case(faulty("other-kind", "other_kind", "update"))
    # A peer that gloo's abort catches in an earlier collective leaves no record of its size, and nobody can be named.
    yield Case(faulty("other-size", "other_size", "update", factor=0.01, in_step=True))
    idle = faulty("all-idle", "all_hang", timeout=NEVER)
    yield Case(idle, has_only_finding("no-progress", [], "in hang ("), "no-progress:", ("--stall-after=10s",))
    ended = faulty("hang-timeout", "hang", timeout=NEVER)
    yield Case(ended, has_timed_out, flags=(f"--hang-timeout={TIMEOUTS[device]}s",))
    if device == "cuda":
        behind = faulty("gpu-behind", "hang_gpu", "update", timeout=NEVER)
        check = has_only_finding("stuck-collective", [1], "its GPU has not reached it")
        yield Case(behind, check, "stuck-collective:", env=(("TORCH_NCCL_ENABLE_TIMING", "1"),))


def try_out(case, muster, out):
    reports = launch.run(case.plan, muster, out / case.plan.name, case.flags, case.until, dict(case.env))
    word, why = (judge.MISSED, "no report was written") if None in reports else case.check(case.plan, reports)
    print(f"{case.plan.name}: {'passed' if word == judge.RIGHT else f'FAILED: {word}: {why}'}", flush=True)
    return word == judge.RIGHT


def main():
    parser = argparse.ArgumentParser(prog="scripts/test-gpu", description=__doc__)
    parser.add_argument("muster", help="an unpacked archive, or the command that starts Muster")
    parser.add_argument("cases", nargs="*", help="run only these")
    parser.add_argument("--device", choices=TIMEOUTS, default="cuda", help="cpu uses gloo (default: cuda)")
    parser.add_argument("--workers", type=int, default=5, help="how many jobs at once (default: 5)")
    parser.add_argument("--out", type=Path, help="where the logs and reports go (default: a new folder)")
    asked = parser.parse_intermixed_args()
    known = {case.plan.name: case for case in cases(asked.device)}
    if unknown := set(asked.cases) - set(known):
        parser.error(f"there is no case {min(unknown)}. There are: {', '.join(known)}")
    if asked.device == "cuda" and not __import__("torch").cuda.is_available():
        parser.error("this PyTorch sees no GPU. --device cpu runs the same cases on gloo")
    launcher = Path(asked.muster, "bin", "muster")
    muster = [str(launcher.resolve())] if launcher.is_file() else shlex.split(asked.muster)
    out = Path(tempfile.mkdtemp(prefix="test-gpu-", dir=asked.out)).resolve()
    with concurrent.futures.ThreadPoolExecutor(asked.workers) as pool:
        passed = list(pool.map(lambda name: try_out(known[name], muster, out), asked.cases or known))
    print(f"{sum(passed)} of {len(passed)} cases passed on {asked.device}. Their logs are in {out}")
    sys.exit(not all(passed))


main()
