"""Takes the host name and hosts file of the process whose pid is given, then acts as `python ARGUMENTS...`."""

import ctypes
import os
import runpy
import sys

pid, *argv = sys.argv[1:]
libc = ctypes.CDLL(None, use_errno=True)
folder = os.getcwd()
for kind in ("uts", "mnt"):
    with open(f"/proc/{pid}/ns/{kind}") as namespace:
        if libc.setns(namespace.fileno(), 0) != 0:
            raise OSError(ctypes.get_errno(), f"cannot join {namespace.name}")
os.chdir(folder)

if argv[0] == "-m":
    sys.argv = argv[1:]
    runpy.run_module(argv[1], run_name="__main__", alter_sys=True)
else:
    sys.argv = argv
    sys.path[0] = os.path.dirname(argv[0])
    runpy.run_path(argv[0], run_name="__main__")
