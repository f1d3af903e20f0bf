"""Types `muster WORDS`, Tab and Enter into a shell, and prints the arguments that muster got.

Usage: complete.py SHELL SHARE_FOLDER WORDS...
"""

import os
import pty
import re
import shlex
import sys

shell, share, *lines = sys.argv[1:]
share = shlex.quote(share)
FUNCTION = 'muster() { echo "GOT""<$*>"; }'
flags, setup = {
    "bash": (["--norc"], f"{FUNCTION}; source {share}/bash-completion/completions/muster"),
    "zsh": (["-f"], f"{FUNCTION}; fpath+=({share}/zsh/site-functions); autoload compinit; compinit -u -D"),
    "fish": (
        ["--no-config"],
        f'function muster; echo "GOT""<$argv>"; end; source {share}/fish/vendor_completions.d/muster.fish',
    ),
}[os.path.basename(shell)]

pid, terminal = pty.fork()
if pid == 0:
    os.execve(shell, [shell, *flags, "-i"], {**os.environ, "TERM": "dumb"})


def enter(text):
    os.write(terminal, text.encode() + b"\n")
    seen = b""
    while not (got := re.search(rb"GOT<(.*)>", seen)):
        seen += os.read(terminal, 4096)
    return got[1].decode()


enter(f"{setup}; muster")
for line in lines:
    print(enter(f"muster {line}\t"))
os.close(terminal)
