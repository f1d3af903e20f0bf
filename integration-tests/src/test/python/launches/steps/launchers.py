"""Ways to start a program's functions as processes. Most fork, as an import of PyTorch takes seconds."""

import logging
import multiprocessing.connection
import os
import sys
import threading

import torch.multiprocessing as mp

from .events import introduce
from .ports import FORK_LOCK


def main(program):
    """Runs the function that the command line names. For several it forks, as a script would start them with `&`."""
    if program["__name__"] != "__main__":
        return
    names = sys.argv[1:]
    if len(names) == 1:
        introduce(names[0])
        program[names[0]]()
        return
    children = []
    for name in names:
        children.append(os.fork())
        if children[-1] == 0:
            introduce(name)
            program[name]()
            return
    sys.exit(any([os.waitpid(child, 0)[1] for child in children]))


def spawn(function, ranks, by):
    with FORK_LOCK:
        return mp.start_processes(_run_rank, (function, ranks), len(ranks), join=False, start_method=by)


def _run_rank(index, function, ranks):
    function(ranks[index])


def join(context):
    while True:
        multiprocessing.connection.wait(context.sentinels)
        with FORK_LOCK:
            if context.join(0):
                return


def spawn_all(in_turn, in_threads):
    finished = []
    threads = [threading.Thread(target=lambda call=call: finished.append(join(call()))) for call in in_threads]
    for thread in threads:
        thread.start()
    for context in [call() for call in in_turn]:
        join(context)
    for thread in threads:
        thread.join()
    if len(finished) < len(threads):
        sys.exit("a thread's trial failed")


def torchrun(function, flags, forks):
    from torch.distributed import run

    # To log an error, PyTorch's formatter imports the compiler, which takes seconds.
    for logger in logging.root.manager.loggerDict.values():
        for handler in getattr(logger, "handlers", ()):
            handler.setFormatter(None)
    start = ["--run_path", "--start_method=fork"] if forks else []
    run.main([*flags.split(), "--monitor_interval=0.1", *start, os.path.abspath("program.py"), function.__name__])


def told_by_torchrun():
    return int(os.environ["RANK"]), os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])


def give_each_attempt_a_store():
    """On a shared one, newer releases would hand the second attempt the addresses of the first."""
    os.environ["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"
