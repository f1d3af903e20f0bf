"""Runs worker.py's jobs on PyTorch's own store and on Muster. The arguments are the command that starts Muster."""

from __future__ import annotations

import os
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

RANKS = 4
HANG_SECONDS = 60
JOBS = (
    ("reinit", 0, "init, destroy, init, five times"),
    ("restart", 2, "torchrun restarts its workers twice"),
)


def torchrun(job: str, restarts: int, port: int, variables: dict[str, str]) -> str | None:
    """Returns what went wrong, if anything did."""
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc_per_node={RANKS}", f"--max_restarts={restarts}"]
    command += ["--master_addr=127.0.0.1", f"--master_port={port}", "--start_method=fork", "--run_path"]
    command += [str(Path(__file__).with_name("worker.py")), job]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("MASTER_", "TORCHELASTIC_"))}
    with subprocess.Popen(
        command, env={**inherited, **variables}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    ) as agent:
        try:
            output, _ = agent.communicate(timeout=HANG_SECONDS)
        except subprocess.TimeoutExpired:
            agent.terminate()
            agent.communicate()
            return f"still hanging after {HANG_SECONDS} s"
    if agent.returncode == 0:
        return None
    errors: list[str] = re.findall(r"(?:Runtime|Dist\w+)Error: (.*)", output)
    # Gloo's messages carry the paths of its source files.
    return re.sub(r"\[\S*/\S*\] ", "", errors[0])[:110] if errors else f"torchrun exited with {agent.returncode}"


def report(store: str, problem: str | None) -> None:
    print(f"  {store:<20} {f'FAILED: {problem}' if problem else 'passed'}", flush=True)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def read_exports(muster: subprocess.Popen[str]) -> dict[str, str]:
    exports: dict[str, str] = {}
    for line in muster.stdout or ():
        exports.update(re.findall(r"^export (\w+)=(.*)", line))
        if line.startswith("# Status page"):
            return exports
    sys.exit("Muster did not start.")


def main() -> int:
    serve = [*sys.argv[1:], "--bind=127.0.0.1", "--port=0", "--admin-port=0", "--log-level=error"]
    passed = True
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as muster, ThreadPoolExecutor() as background:
        try:
            exports = read_exports(muster)
            # Gloo retries a dead address for up to a minute, so these run meanwhile.
            own = [background.submit(torchrun, job, restarts, free_port(), {}) for job, restarts, _ in JOBS]
            for (job, restarts, title), on_own_store in zip(JOBS, own):
                print(f"{RANKS} ranks: {title}", flush=True)
                problem = torchrun(job, restarts, int(exports["MASTER_PORT"]), exports)
                passed &= problem is None
                report("Muster", problem)
                report("PyTorch's own store", on_own_store.result())
        finally:
            muster.terminate()
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
