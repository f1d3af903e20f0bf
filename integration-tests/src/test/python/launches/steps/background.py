"""What happens around the end of the first command. Its pauses are work that takes time, and order nothing."""

import os
import signal
import subprocess

from .events import announce, wait

UPLOAD = """
while kill -0 "$SCRIPT_PID" 2> /dev/null; do sleep 0.1; done
for part in 1 2 3 4 5 6; do sleep 0.2; echo "part $part" >> results/upload; done
"""
DAEMON = """
until [ -e events/request ]; do sleep 0.1; done
echo served > results/daemon
"""


def start_upload():
    _detach(UPLOAD)


def start_daemon():
    """Like a tmux server, it is used after the command has ended."""
    _detach(DAEMON)


def use_daemon():
    wait("end of the command")
    announce("request")


def signal_command(name, job, size):
    for rank in range(size):
        wait(f"{job} rank {rank} trains")
    os.killpg(wait("process group of the command"), signal.Signals[name])


def _detach(script):
    subprocess.Popen(["sh", "-c", script], stdin=subprocess.DEVNULL, start_new_session=True)
