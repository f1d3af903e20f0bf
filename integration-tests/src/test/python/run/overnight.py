"""Jobs that hang or fail, for --hang-timeout and --restarts. Usage: overnight.py SCENARIO FOLDER.

With RANK it is that rank. Otherwise it forks every rank, and waits for them all however they end.
"""

import atexit
import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

SCENARIO, FOLDER = sys.argv[1], Path(sys.argv[2])
ATTEMPT = int(os.environ["MUSTER_ATTEMPT"]) + int(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"))
SIZE = int(os.environ.get("WORLD_SIZE", "2"))
# Gloo can deadlock if a tensor is freed just as its threads stop.
KEPT = []


def hang():
    os.read(os.pipe()[0], 1)


if SCENARIO == "before_import":
    hang()

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402


def say(text):
    os.write(1, f"{text}\n".encode())


def init(rank):
    dist.init_process_group("gloo", rank=rank, world_size=SIZE)
    dist.barrier()


def steps(count, group=None):
    KEPT.append(torch.ones(4))
    for _ in range(count):
        dist.all_reduce(KEPT[-1].fill_(1), group=group)


def store():
    return dist.distributed_c10d._get_default_store()


def await_file(name):
    while not (FOLDER / name).exists():
        time.sleep(0.02)


def in_rank_one(fault):
    def scenario(rank):
        init(rank)
        if rank == 1 and ATTEMPT == 0:
            fault()
        steps(2)

    return scenario


def holds_the_gil():
    ctypes.PyDLL(None).sleep(3600)


def spins():
    while True:
        pass


def with_handler(handler, fault=hang):
    def scenario(rank):
        signal.signal(signal.SIGTERM, handler)
        in_rank_one(fault)(rank)

    return scenario


def save_slowly(*_):
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    time.sleep(2)
    (FOLDER / "saved").touch()
    os._exit(1)


def before_init(rank):
    if rank == 1:
        spins()
    init(rank)


def all_idle(rank):
    init(rank)
    hang()


def all_hold_the_gil(rank):
    init(rank)
    holds_the_gil()


def on_the_store(rank):
    init(rank)
    if rank == 0:
        store().get("never set")
    spins()


def held_by_a_thread(rank):
    init(rank)
    dist.destroy_process_group()
    if rank == 1:
        threading.Thread(target=hang, name="logger").start()


def at_exit(rank):
    init(rank)
    dist.destroy_process_group()
    atexit.register(holds_the_gil)


def pauses(rank):
    """Together they last far longer than the timeout."""
    seconds = float(os.environ["PAUSE_SECONDS"])
    init(rank)
    for who in ({0}, {1}, {0, 1}):
        time.sleep(seconds if rank in who else 0)
        steps(1)
    dist.destroy_process_group()
    time.sleep(seconds)


def works_elsewhere(rank):
    """Rank 0 waits for longer than the timeout, while the others train in a group of their own, and then work alone."""
    seconds = float(os.environ["PAUSE_SECONDS"])
    init(rank)
    trainers = dist.new_group([1, 2])
    for _ in range(3 if rank else 0):
        time.sleep(seconds)
        steps(1, trainers)
    dist.barrier()
    dist.destroy_process_group()
    deadline = time.monotonic() + (2 * seconds if rank == 0 else 0)
    while time.monotonic() < deadline:
        pass


def works_quietly(rank):
    """For longer than the timeout, each rank's own thread stays at one line and uses next to no CPU."""
    way, deadline = os.environ["WAY"], time.monotonic() + float(os.environ["PAUSE_SECONDS"])
    init(rank)
    if way == "child":
        subprocess.run(
            [sys.executable, "-c", f"import time\nwhile time.monotonic() < {deadline}: pass"] if rank else ["true"]
        )
        await_file("done") if rank == 0 else (FOLDER / "done").touch()
    elif way == "control_thread":
        KEPT.append(torch.ones(1))
        listener = threading.Thread(target=dist.recv, args=(KEPT[-1], 0))
        if rank == 1:
            listener.start()
        while time.monotonic() < deadline:
            time.sleep(0 if rank else 0.5)
        listener.join() if rank else dist.send(KEPT[-1], 1)
    while time.monotonic() < deadline:
        time.sleep(0.5)
        say("wrote") if way == "file" else store().set(f"news{rank}", "more")
    steps(1)


def uses_the_store(rank):
    """Once told to, rank 1 asks the store, while rank 0 waits for it."""
    init(rank)
    say("ready")
    if rank == 1:
        await_file("go")
        store().add("asked", 1)
        time.sleep(1)
    steps(1)


def raises(when, after_steps=0):
    def scenario(rank):
        init(rank)
        steps(after_steps)
        if rank == 1 and when():
            raise ValueError("a planted fault")
        steps(1)

    return scenario


def raises_before_init(rank):
    if rank == 1 and ATTEMPT == 0:
        raise ValueError("a planted fault")
    init(rank)
    time.sleep(1)
    steps(1)


def raises_in_its_last_save(rank):
    init(rank)
    dist.destroy_process_group()
    if rank == 1 and ATTEMPT == 0:
        await_file("go")
        raise OSError("the disk is full")


def blocks_its_peer(rank):
    """A child keeps rank 1's sockets open, so rank 0 is never told of its end, as under NCCL."""
    init(rank)
    if rank == 1 and ATTEMPT == 0:
        if os.fork() == 0:
            hang()
        os.kill(os.getpid(), signal.SIGKILL)
    steps(1)


def leaves_things_behind(rank):
    init(rank)
    say(f"attempt {ATTEMPT} counts {store().add(f'starts{rank}', 1)}")
    if rank == 1 and ATTEMPT == 0:
        attached = subprocess.Popen(["sleep", "300"])
        detached = subprocess.Popen(["sleep", "300"], start_new_session=True)
        (FOLDER / "attached").write_text(str(attached.pid))
        say(f"detached {detached.pid}")
        raise ValueError("a planted fault")
    if ATTEMPT > 0:
        say(f"its child lives: {Path('/proc', (FOLDER / 'attached').read_text()).exists()}")
    steps(1)


def trains_until_told(rank):
    init(rank)
    say(f"rank{rank}={os.getpid()}")
    done = torch.zeros(1)
    KEPT.append(done)
    while not done.item():
        time.sleep(0.05)
        dist.all_reduce(done.fill_((FOLDER / "go").exists()))


SCENARIOS = {
    "hangs": in_rank_one(hang),
    "holds_the_gil": in_rank_one(holds_the_gil),
    "freezes": in_rank_one(lambda: os.kill(os.getpid(), signal.SIGSTOP)),
    "ignores_sigterm": with_handler(lambda *_: None, spins),
    "exits_well_at_sigterm": with_handler(lambda *_: os._exit(0)),
    "saves_at_sigterm": with_handler(save_slowly),
    "always_raises": raises(lambda: True),
    "always_raises_later": raises(lambda: True, after_steps=8),
    "raises_once": raises(lambda: ATTEMPT == 0),
    "raises_and_then_trains": trains_until_told if ATTEMPT else raises(lambda: True),
}


def run(rank):
    (SCENARIOS.get(SCENARIO) or globals()[SCENARIO])(rank)
    say(f"rank {rank} has finished attempt {ATTEMPT}")


def main():
    if "RANK" in os.environ:
        return run(int(os.environ["RANK"]))
    ranks = [multiprocessing.get_context("fork").Process(target=run, args=(rank,)) for rank in range(SIZE)]
    for rank in ranks:
        rank.start()
    # A forked child would keep the sentinels open.
    while any(rank.is_alive() for rank in ranks):
        time.sleep(0.02)
    return sys.exit(any(rank.exitcode for rank in ranks))


main()
