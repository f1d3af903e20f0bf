"""Jobs that outlive their command. The arguments are a way to start two ranks, and what each rank then does."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time

# Longer than the agent gives a process that is not saving.
SAVE_SECONDS = 3.5
signals = []


def say(line):
    os.write(1, f"{line}\n".encode())


def await_file(name):
    while not os.path.exists(name):
        time.sleep(0.05)


def await_signal():
    while not signals:
        time.sleep(0.05)


def join(rank):
    import torch.distributed as dist

    for number in (signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, lambda number, _: signals.append(signal.Signals(number).name))
    dist.init_process_group("gloo", rank=rank, world_size=2)
    dist.barrier()
    return dist


def ready(rank):
    say(f"rank{rank}={os.getpid()}")


class Pids:
    def __len__(self):
        return 1000

    def __getitem__(self, index):
        return os.getpid()


class Stuck(Pids):
    def __getitem__(self, index):
        if index > 0:
            say(f"stuck{self.rank}={os.getpid()}")
            time.sleep(300)
        return os.getpid()


def load(rank, dataset, method="fork"):
    from torch.utils.data import DataLoader

    dataset.rank = rank
    batches = iter(DataLoader(dataset, num_workers=1, multiprocessing_context=method))
    say(f"loader{rank}={next(batches).item()}")
    return batches


def saves(rank, seconds=SAVE_SECONDS):
    dist = join(rank)
    ready(rank)
    await_signal()
    say(f"rank {rank} is saving")
    time.sleep(seconds)
    dist.distributed_c10d._get_default_store().add("saved", 1)
    dist.barrier()
    say(f"rank {rank} saved after {signals}")


def saves_quickly(rank):
    saves(rank, 0.5)


def saves_with_helpers(rank):
    """It needs no store for that, as a killed agent leaves none."""
    dist = join(rank)
    batches = load(rank, Pids())
    writer = multiprocessing.get_context("spawn").Pool(1)
    say(f"writer{rank}={writer.apply(os.getpid)}")
    before = multiprocessing.active_children()
    ready(rank)
    await_signal()
    say(f"rank {rank} is saving")
    await_file("go")
    for _ in range(5):
        next(batches)
    assert all(child.is_alive() for child in before)
    dist.barrier()
    say(f"rank {rank} saved after {signals}")
    # Its helpers are left behind.
    os._exit(0)


def never_ends(rank):
    join(rank)
    ready(rank)
    await_signal()
    say(f"rank {rank} goes on")
    time.sleep(300)


def waits_for_its_peer(rank):
    """A child of rank 1 keeps its sockets open, so gloo never tells rank 0 that it has gone."""
    dist = join(rank)
    if rank == 1 and os.fork() == 0:
        os.setsid()
        say(f"holder={os.getpid()}")
        time.sleep(300)
    ready(rank)
    if rank == 0:
        dist.barrier()
    time.sleep(300)


def saves_alone(rank):
    join(rank)
    ready(rank)
    await_signal()
    time.sleep(SAVE_SECONDS)
    say(f"rank {rank} saved after {signals}")


def has_children(rank):
    join(rank)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    batches = load(rank, Stuck())
    upload = subprocess.Popen([sys.executable, "-u", "-c", "import time; time.sleep(300)"], start_new_session=True)
    shell = subprocess.Popen(["sh", "-c", "exec sleep 300"])
    say(f"upload{rank}={upload.pid}\nshell{rank}={shell.pid}")
    if os.fork() == 0:
        os.setsid()
        say(f"detached{rank}={os.getpid()}")
        time.sleep(300)
    ready(rank)
    next(batches)


def leaves_a_loader_and_a_writer(rank):
    dist = join(rank)
    batches = load(rank, Stuck())
    writer = multiprocessing.get_context("fork").Process(target=time.sleep, args=(300,))
    writer.start()
    say(f"writer{rank}={writer.pid}")
    await_file("go")
    dist.barrier()
    assert batches
    os._exit(0)


def trains(rank):
    import torch

    dist = join(rank)
    ready(rank)
    await_file("go")
    total = torch.tensor([rank + 1])
    dist.all_reduce(total, group=dist.new_group([0, 1]))
    dist.barrier()
    say(f"rank {rank} has the sum {total.item()}")


def is_still_importing(rank):
    upload = subprocess.Popen([sys.executable, "-u", "-c", "import time; time.sleep(300)"], start_new_session=True)
    say(f"upload{rank}={upload.pid}")
    ready(rank)
    time.sleep(300)


def by_torchrun(work):
    work(int(os.environ["RANK"]))


def by_spawn(work):
    import torch.multiprocessing

    say(f"launcher={os.getpid()}")
    torch.multiprocessing.start_processes(work, nprocs=2, start_method="fork")


def by_spawn_later(work):
    import torch.distributed  # noqa: F401

    say(f"imported={os.getpid()}")
    await_file("start")
    by_spawn(work)


def apart(work):
    """Each rank has a session of its own and no parent, and so nobody to end it when its peer fails."""
    import torch.distributed  # noqa: F401

    for rank in range(2):
        if os.fork() == 0:
            os.setsid()
            work(rank)
            return


def by_rank_zero(work):
    """As under Lightning, rank 0 starts its peer, and does not wait for it."""
    import torch.distributed  # noqa: F401

    if os.fork() == 0:
        dist = join(1)
        await_file("go")
        say(f"the peer has {dist.get_world_size()} ranks, and has saved its work")
    else:
        work(0)


if __name__ == "__main__":
    globals()[sys.argv[1]](globals()[sys.argv[2]])
