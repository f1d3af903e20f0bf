"""Runs the Python that a test sends, one JSON string a line, and prints how each piece ended."""

import json
import os
import sys
from datetime import timedelta

import torch
import torch.distributed as dist


def connect(port, host="127.0.0.1", timeout=60.0, world_size=None):
    """A client of a store. Without a world size it does not count itself, but for 1.8, which always does."""
    if world_size is None and torch.__version__.startswith("1."):
        world_size = -1
    return dist.TCPStore(host, port, world_size, False, timedelta(seconds=timeout))


scope = {"os": os, "timedelta": timedelta, "torch": torch, "dist": dist, "connect": connect}
for number, line in enumerate(sys.stdin):
    source = json.loads(line)
    try:
        try:
            code = compile(source, "<test>", "eval")
        except SyntaxError:
            code = compile(source, "<test>", "exec")
        outcome = {"value": repr(eval(code, scope))}
    except Exception as error:  # noqa: BLE001
        outcome = {"error": f"{type(error).__name__}: {error}"}
    os.write(1, f"\n[{number}] {json.dumps(outcome)}\n".encode())
