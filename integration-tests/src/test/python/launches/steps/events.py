"""Events order a program's steps, and results are what is compared. Both are files."""

import json
import os
import threading
import time

POLL_SECONDS = 0.02


def until(condition, seconds=float("inf")):
    deadline, pause = time.monotonic() + seconds, POLL_SECONDS / 4
    while not condition() and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 1.3, POLL_SECONDS * 5)


def announce(event, value=None):
    draft = f"draft-{os.getpid()}-{threading.get_ident()}"
    with open(draft, "w") as file:
        json.dump(value, file)
    os.replace(draft, f"events/{event}")


def has_happened(event):
    return os.path.exists(f"events/{event}")


def wait(event):
    until(lambda: has_happened(event))
    with open(f"events/{event}") as file:
        return json.load(file)


def record(name, value):
    with open(f"results/{name}", "a") as file:
        print(value, file=file)


def introduce(name):
    announce(f"pid of {name}", os.getpid())


def wait_until_gone(*names):
    for name in names:
        pid = wait(f"pid of {name}")
        # Its sockets close only with its last thread.
        until(lambda pid=pid: _state(pid) == ("Z", 1))


def take_turn(member, after):
    """Lets the member before this one get as far as it can. No result depends on how far that is."""
    if after is not None:
        pid = wait(f"turn of {after}")
        time.sleep(POLL_SECONDS)
        until(lambda: _state(pid)[0] in "SZ", seconds=2)
    announce(f"turn of {member}", os.getpid())


def _state(pid):
    """The main thread's state, and the number of threads."""
    try:
        with open(f"/proc/{pid}/stat") as file:
            fields = file.read().rpartition(")")[2].split()
    except OSError:
        return "Z", 1
    return fields[0], int(fields[17])
