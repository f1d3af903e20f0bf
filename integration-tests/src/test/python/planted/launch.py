"""Runs a plan under `muster run`, with one command for each node. The nodes meet on loopback."""

import contextlib
import dataclasses
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

LONGEST_SECONDS = 420
# How long the other nodes may outlive the first to fail, before they are stopped as a scheduler would stop them.
STRAGGLER_SECONDS = 3
# Below those that the kernel hands out, so that no other job takes one meanwhile.
_ports = itertools.count(20000 + os.getpid() % 90 * 100)


def run(plan, muster, folder, flags=(), until=None, env=None):
    """Returns each node's report. Given `until`, the job is stopped once a node has printed that."""
    folder.mkdir(parents=True)
    port = _free_port()
    nodes = [_start(plan, node, [*muster, "run", *flags], folder, port, env or {}) for node in range(plan.nodes)]
    try:
        _await_end(plan, nodes, folder, until)
    finally:
        _stop(nodes)
    reports = [folder / f"report{node}.json" for node in range(plan.nodes)]
    return [json.loads(report.read_text()) if report.exists() else None for report in reports]


def _free_port():
    for port in _ports:
        with socket.socket() as trial, contextlib.suppress(OSError):
            trial.bind(("", port))
            return port
    raise AssertionError("the count has no end")


def _start(plan, node, muster_run, folder, port, variables):
    job = ["-m", "planted.job", json.dumps(dataclasses.asdict(plan)), str(node), str(folder)]
    torchrun = ["-m", "torch.distributed.run", f"--nnodes={plan.nodes}", f"--node-rank={node}"]
    torchrun += [f"--nproc-per-node={plan.size // plan.nodes}", "--master-addr=127.0.0.1", f"--master-port={port}"]
    torchrun += [f"--max-restarts={int(plan.kind == 'raise_once')}"]
    env = {
        **os.environ,
        "PYTHONPATH": str(Path(__file__).resolve().parent.parent),
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": "lo",
        "NCCL_SOCKET_IFNAME": "lo",
        "NCCL_IB_DISABLE": "1",
        # Without a name server, PyTorch waits for each lookup.
        "RES_OPTIONS": "attempts:0",
        **variables,
    }
    command = [*muster_run, "--kill-after=2s", f"--report={folder}/report{node}.json", "--", sys.executable]
    with (folder / f"node{node}.log").open("w") as log:
        command += [*(torchrun if plan.launcher == "torchrun" else []), *job]
        return subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def _await_end(plan, nodes, folder, until):
    deadline = time.monotonic() + LONGEST_SECONDS
    while time.monotonic() < deadline and any(node.poll() is None for node in nodes):
        if until and any(until in log.read_text(errors="replace") for log in folder.glob("*.log")):
            return
        if any(node.poll() for node in nodes):
            # Ranks that wait for one that never came must be left to time out.
            patience = STRAGGLER_SECONDS + (plan.timeout if plan.phase == "before_init" else 0)
            deadline = min(deadline, time.monotonic() + patience)
        time.sleep(0.1)


def _stop(nodes):
    for node in nodes:
        node.send_signal(signal.SIGTERM)
    for node in nodes:
        try:
            node.wait(60)
        except subprocess.TimeoutExpired:
            node.kill()
            node.wait()
