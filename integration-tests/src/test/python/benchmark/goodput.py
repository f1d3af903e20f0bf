"""Measures the time that faults cost a job: under torchrun alone, and under `muster run` with the same deadline."""

import argparse
import dataclasses
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

JOB = Path(__file__).with_name("faulty_training.py")
FAULTS = ("exception", "sigkill", "hung-rank", "hung-loader", "frozen") * 2
CRASHES = ("exception", "sigkill")
STEPS_BETWEEN_FAULTS = 8
RANKS = 2
# torchrun gives a frozen worker 30 s, so a job that is silent for longer than this beyond its deadline has given up.
LONGEST_SILENCE_SECONDS = 60


@dataclasses.dataclass
class Result:
    """Times are seconds, by the fault's number. A fault that the job never got past has none."""

    has_finished: bool
    weights: str
    lost: dict
    to_restart: dict


def free_port():
    with socket.socket() as trial:
        trial.bind(("127.0.0.1", 0))
        return trial.getsockname()[1]


def commands(asked, folder, faults, under_muster):
    """One for each node, with its variables."""
    port = free_port()
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "DEVICE": asked.device, "NCCL_IB_DISABLE": "1"}
    shared |= {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    # Without a name server, PyTorch waits for each lookup.
    shared |= {"RES_OPTIONS": "attempts:0"} | ({} if under_muster else {"COLLECTIVE_TIMEOUT": str(asked.deadline)})
    for node in range(asked.nodes):
        words, variables = [sys.executable], shared
        if under_muster and asked.launcher == "spawn":
            variables = shared | {"NODE": f"{node}/{asked.nodes}", "WORLD_SIZE": str(RANKS)}
        else:
            words += ["-m", "torch.distributed.run", f"--nnodes={asked.nodes}", f"--node-rank={node}"]
            words += [f"--nproc-per-node={RANKS // asked.nodes}", "--master-addr=127.0.0.1", f"--master-port={port}"]
            words += [] if under_muster else [f"--max-restarts={len(faults)}"]
        if under_muster:
            flags = [f"--hang-timeout={asked.deadline}s", f"--restarts={len(faults)}"]
            words = [*asked.muster, "run", *flags, f"--report={folder}/report{node}.json", "--", *words]
        elif asked.own_store:
            variables = variables | {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
            words = [sys.executable, "-m", "torch.distributed.run", "--rdzv-backend=c10d", "--local-addr=127.0.0.1"]
            words += [f"--rdzv-endpoint=127.0.0.1:{port}", f"--nnodes={asked.nodes}", f"--max-restarts={len(faults)}"]
            words += [f"--nproc-per-node={RANKS // asked.nodes}"]
        yield [*words, str(JOB), str(folder), *faults], variables


def await_end(nodes, events, deadline):
    while any(node.poll() is None for node in nodes):
        if time.time() - events.stat().st_mtime > deadline + LONGEST_SILENCE_SECONDS:
            return
        time.sleep(0.2)


def run(asked, folder, faults, under_muster):
    folder.mkdir(parents=True)
    (folder / "events").touch()
    nodes = []
    try:
        for node, (words, variables) in enumerate(commands(asked, folder, faults, under_muster)):
            with (folder / f"node{node}.log").open("w") as log:
                streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                nodes.append(subprocess.Popen(words, env=os.environ | variables, **streams))
        await_end(nodes, folder / "events", asked.deadline)
    finally:
        for node in nodes:
            node.terminate()
    statuses = {node.wait() for node in nodes}
    return read(folder, faults, asked.deadline, has_finished=statuses == {0})


def read(folder, faults, deadline, has_finished):
    events = [(float(at), what, value) for at, what, value in map(str.split, (folder / "events").open())]
    struck = {int(value): at for at, what, value in events if what == "fault"}
    reports = [json.loads(report.read_text()) for report in folder.glob("report*.json")]
    lost, to_restart = {}, {}
    for number, at in struck.items():
        step = str(STEPS_BETWEEN_FAULTS * (number + 1))
        if passed := [then for then, what, value in events if (what, value) == ("step", step)]:
            lost[number] = passed[0] - at
        starts = [[one["startedAtMillis"] / 1000 for one in report["attempts"]] for report in reports]
        if starts and all(its[-1] > at for its in starts):
            last_node = max(min(start for start in its if start > at) for its in starts)
            to_restart[number] = last_node - at - (0 if faults[number] in CRASHES else deadline)
    weights = next((value for _, what, value in reversed(events) if what == "weights"), "")
    return Result(has_finished, weights, lost, to_restart)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("muster", nargs="*", default=[str(JOB.parents[5] / "muster")], help="the command")
    parser.add_argument("--deadline", type=int, default=10, help="seconds (default: 10)")
    parser.add_argument("--faults", type=int, default=len(FAULTS), choices=range(1, len(FAULTS) + 1))
    parser.add_argument("--nodes", type=int, default=1, choices=(1, 2), help="commands on loopback (default: 1)")
    parser.add_argument("--launcher", default="torchrun", choices=("torchrun", "spawn"), help="under Muster")
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda"))
    parser.add_argument("--only", choices=("torchrun", "muster"))
    parser.add_argument("--own-store", action="store_true", help="torchrun alone gives each attempt a new store")
    parser.add_argument("--out", type=Path, help="where the logs go (default: they are removed)")
    asked = parser.parse_args()
    faults = FAULTS[: asked.faults]
    with tempfile.TemporaryDirectory() as scratch:
        out = (asked.out or Path(scratch)).resolve()
        expected = run(asked, out / "healthy", (), under_muster=False)
        if not expected.has_finished:
            sys.exit("The job fails even without a fault.")
        for name in [asked.only] if asked.only else ["torchrun", "muster"]:
            result = run(asked, out / name, faults, under_muster=name == "muster")
            if result.has_finished and result.weights != expected.weights:
                sys.exit(f"Under {name} the job has ended with other weights.")
            show(name, faults, result)


def show(name, faults, result):
    print(f"{name}: {'finished with the same weights' if result.has_finished else 'did not finish'}")
    for number, fault in enumerate(faults):
        lost = f"{result.lost[number]:.1f} s lost" if number in result.lost else "not got past"
        restart = f", {result.to_restart[number]:.2f} s to the next attempt" if number in result.to_restart else ""
        print(f"  {fault}: {lost}{restart}")
    print(f"Faults not got past: {len(faults) - len(result.lost)}")
    if result.lost:
        print(f"Mean seconds lost: {sum(result.lost.values()) / len(result.lost):.2f}")
    if result.to_restart:
        print(f"Most seconds to the next attempt: {max(result.to_restart.values()):.2f}", flush=True)


main()
