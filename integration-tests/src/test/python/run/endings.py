"""Runs a job of two ranks for each argument, START:ENDING. Rank 1 ends in that way, while rank 0 is in a collective.

START is `script` for ranks that are programs of their own, or else a start method of mp.spawn.
"""

import contextlib
import os
import signal
import sys
from datetime import timedelta

import torch
import torch.distributed as dist
import torch.multiprocessing as mp

# Gloo can deadlock if a tensor is freed just as its threads stop.
ONES = torch.ones(1)


def returns():
    dist.all_reduce(ONES)


def exits_with_0():
    dist.all_reduce(ONES)
    sys.exit(0)


def catches_its_own_exit():
    dist.all_reduce(ONES)
    with contextlib.suppress(SystemExit):
        sys.exit(3)


def raises():
    raise ValueError("the loss is NaN")


def raises_and_destroys():
    try:
        raises()
    finally:
        dist.destroy_process_group()


def destroys_and_exits_with_3():
    dist.destroy_process_group()
    sys.exit(3)


def becomes_another_program():
    dist.all_reduce(ONES)
    os.execvp("true", ["true"])


def exits_with_3():
    sys.exit(3)


def is_killed():
    os.kill(os.getpid(), signal.SIGKILL)


def is_interrupted():
    raise KeyboardInterrupt


def is_interrupted_again_while_it_says_so():
    def interrupt(frame, *_):
        if frame.f_code.co_name == "tell":
            raise KeyboardInterrupt

    sys.setprofile(interrupt)
    raise KeyboardInterrupt


def hangs():
    """Until rank 0, which gives up on it, has gone."""
    with contextlib.suppress(RuntimeError):
        dist.recv(torch.ones(1), 0, tag=7)


def work(rank, case):
    dist.init_process_group("gloo", f"tcp://localhost:{os.environ['MASTER_PORT']}", rank=rank, world_size=2)
    dist.all_reduce(ONES)
    impatient = dist.new_group() if case.endswith("hangs") else None
    if rank == 0:
        if impatient:
            options = dist.AllreduceOptions()
            options.timeout = timedelta(milliseconds=100)
            impatient.allreduce([ONES], options).wait()
        dist.all_reduce(ONES)
    else:
        os.write(1, f"\n{case}={os.getpid()}\n".encode())
        globals()[case.partition(":")[2]]()


def main():
    for case in sys.argv[1:]:
        start = case.partition(":")[0]
        if start != "script":
            with contextlib.suppress(mp.ProcessRaisedException, mp.ProcessExitedException):
                mp.start_processes(work, (case,), nprocs=2, start_method=start)
            continue
        children = []
        for rank in range(2):
            children.append(os.fork())
            if children[-1] == 0:
                # The child leaves through the interpreter's own way out, as a program does.
                return work(rank, case)
        for child in children:
            os.waitpid(child, 0)


if __name__ == "__main__":
    main()
