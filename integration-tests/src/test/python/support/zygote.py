"""Imports PyTorch once, then forks a process for each connection to a Unix socket.

The client sends one JSON line: argv, env, log, and optionally the pid of a process whose namespaces to join.
It is told the pid and, later, the exit status. Whatever else it sends is the process's standard input.
When it hangs up, the process and all its descendants are killed.
"""

import atexit
import contextlib
import ctypes
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys
import threading
import traceback

import torch

PR_SET_CHILD_SUBREAPER = 36
libc = ctypes.CDLL(None, use_errno=True)


def join_namespaces(pid):
    for kind in ("user", "net"):
        path = f"/proc/{pid}/ns/{kind}"
        if os.readlink(path) != os.readlink(f"/proc/self/ns/{kind}"):
            with open(path) as namespace:
                if libc.setns(namespace.fileno(), 0) != 0:
                    raise OSError(ctypes.get_errno(), f"cannot join {path}")


def run_as_main(argv):
    if argv[0] == "-m":
        sys.argv = argv[1:]
        runpy.run_module(argv[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = argv
        sys.path[0] = os.path.dirname(argv[0])
        runpy.run_path(argv[0], run_name="__main__")


def become(request, stdin):
    """Acts as `python ARGV...`, but for the interpreter's slow teardown."""
    log = os.open(request["log"], os.O_WRONLY | os.O_APPEND)
    for source, target in ((stdin, 0), (log, 1), (log, 2)):
        os.dup2(source, target)
    os.environ.update(request["env"])
    status = 0
    try:
        os.chdir(os.path.dirname(request["log"]))
        if request.get("namespaces"):
            join_namespaces(request["namespaces"])
        run_as_main(request["argv"])
    except SystemExit as leaving:
        status = leaving.code or 0
        if not isinstance(status, int):
            print(status, file=sys.stderr)
            status = 1
    except BaseException:  # noqa: BLE001
        traceback.print_exc()
        status = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    os._exit(status)


def children():
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{entry}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                yield int(entry)


def forget_openmp(pid):
    """OpenMP registers each process in a file, which only an orderly exit removes."""
    with contextlib.suppress(OSError):
        os.unlink(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}")


def supervise(connection):
    """Orphans become this process's children, so a killed launcher's workers are still found."""
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with connection.makefile("rb") as lines:
        request = json.loads(lines.readline())
    stdin, feed = os.pipe()
    pid = os.fork()
    if pid == 0:
        connection.close()
        os.close(feed)
        os.setsid()
        become(request, stdin)
    os.close(stdin)
    connection.sendall(b"%d\n" % pid)

    def reap():
        with contextlib.suppress(OSError):
            while True:
                ended, status = os.wait()
                forget_openmp(ended)
                if ended == pid:
                    code = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
                    with contextlib.suppress(OSError):
                        connection.sendall(b"%d\n" % code)

    reaper = threading.Thread(target=reap)
    reaper.start()
    with contextlib.suppress(OSError):
        while data := connection.recv(65536):
            with contextlib.suppress(BrokenPipeError):
                os.write(feed, data)
    while reaper.is_alive():
        for child in children():
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
        reaper.join(0.02)


def main():
    for name in ("torch.distributed", "torch.distributed.rpc", "torch.distributed.run", "torch.multiprocessing"):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    if "--with-optimizer" in sys.argv:
        # The first optimizer imports the compiler, which takes seconds.
        torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(sys.argv[1])
    listener.listen(128)
    print("zygote ready")
    # Standard input closes when the tests end, however they end.
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        if os.fork() == 0:
            listener.close()
            try:
                supervise(connection)
            except BaseException:  # noqa: BLE001
                traceback.print_exc()
            forget_openmp(os.getpid())
            os._exit(0)
        connection.close()
    os.unlink(sys.argv[1])
    os.rmdir(os.path.dirname(sys.argv[1]))
    forget_openmp(os.getpid())
    os._exit(int(sys.stdin.readline() or 0))


main()
