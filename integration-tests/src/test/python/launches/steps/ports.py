"""Ports. Each run has others, so no result holds one."""

import os
import socket
import threading

from .events import until, wait

PORTS = range(int(os.environ["FIRST_PORT"]), 2**16)
TRIAL_PORTS = PORTS[:10]
# PyTorch binds within milliseconds. Where nobody ever does, a trial goes on as a real one would, and shows the harm.
BINDING_SECONDS = 8
# Held while a thread has a descriptor or a child that another thread's fork or wait would disturb.
FORK_LOCK = threading.Lock()


def can_listen(port):
    return _binds(port, listens=True)


def scan_for_free_port():
    return next(port for port in TRIAL_PORTS if _binds(port))


def wait_until_hosting(trial):
    wait(f"turn of {trial}0")
    port = wait(f"{trial} port")
    until(lambda: not _binds(port), BINDING_SECONDS)


def port_tried_by(trial, taken):
    """The port at which the trial's rank 0 has stopped trying."""
    wait(f"{trial} tries")
    until(lambda: wait(f"{trial} tries") not in taken, BINDING_SECONDS)
    return wait(f"{trial} tries")


def wait_until_open(host, port):
    def is_open():
        with socket.socket() as probe:
            return probe.connect_ex((host, port)) == 0

    until(is_open)


def _binds(port, listens=False):
    """With SO_REUSEADDR only a listener is in the way, and a probe that does not listen is in nobody's."""
    with FORK_LOCK, socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("", port))
            if listens:
                probe.listen()
        except OSError:
            return False
    return True


os.register_at_fork(after_in_child=lambda: FORK_LOCK.locked() and FORK_LOCK.release())
