"""Plants one fault, drawn from a seed, in each of many jobs, and counts how often Muster names it."""

import argparse
import collections
import concurrent.futures
import shutil
import sys
import tempfile
from pathlib import Path

from launches.muster_command import muster_command

from . import judge, launch
from .plan import draw

ROOT = Path(__file__).resolve().parents[5]
LEAST_RIGHT = 0.95


def arguments():
    parser = argparse.ArgumentParser(prog="scripts/plant-faults", description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, help="run only the faulty jobs of these seeds")
    parser.add_argument("--faulty", type=int, default=300, help="how many faulty jobs (default: 300)")
    parser.add_argument("--healthy", type=int, default=100, help="how many healthy jobs (default: 100)")
    parser.add_argument("--first", type=int, default=0, help="the first seed (default: 0)")
    parser.add_argument("--workers", type=int, default=3, help="how many jobs at once (default: 3)")
    parser.add_argument("--muster", default=str(ROOT / "store-server/target/muster.jar"), help="a jar or a command")
    parser.add_argument("--out", type=Path, help="where the logs of jobs that go wrong stay (default: a new folder)")
    return parser.parse_args()


def try_out(plan, muster, out):
    folder = out / plan.name
    shutil.rmtree(folder, ignore_errors=True)
    word, why = judge.judge(plan, launch.run(plan, muster, folder))
    if word == judge.RIGHT:
        shutil.rmtree(folder)
    print(f"{plan.name}: {word}" + ("" if word == judge.RIGHT else f"\n  {plan}\n  {why}"), flush=True)
    return bool(plan.kind), word


def main():
    asked = arguments()
    seeds = asked.seeds or range(asked.first, asked.first + asked.faulty)
    plans = [draw(seed, is_healthy=False) for seed in seeds]
    plans += [] if asked.seeds else [draw(asked.first + it, is_healthy=True) for it in range(asked.healthy)]
    out = (asked.out or Path(tempfile.mkdtemp(prefix="planted-"))).resolve()
    with tempfile.TemporaryDirectory() as scratch, concurrent.futures.ThreadPoolExecutor(asked.workers) as pool:
        muster = muster_command(asked.muster, scratch)
        counts = collections.Counter(pool.map(lambda plan: try_out(plan, muster, out), plans))
    blamed = counts[True, judge.BLAMED] + counts[False, judge.BLAMED]
    healthy = len(plans) - len(seeds)
    print(
        f"{counts[True, judge.RIGHT]} of {len(seeds)} faults were named rightly, {counts[False, judge.RIGHT]} of"
        f" {healthy} healthy jobs were clean, and {blamed} jobs had a healthy rank blamed. Logs of the rest: {out}"
    )
    is_accurate = counts[True, judge.RIGHT] >= LEAST_RIGHT * len(seeds)
    sys.exit(0 if is_accurate and not blamed and counts[False, judge.RIGHT] == healthy else 1)


main()
