"""Reports the GPUs on which this process holds a context. It loads no driver, and creates no context."""

from __future__ import annotations

import ctypes
import os
import uuid
from typing import Callable

from . import agent

MOST_GPUS = 64


def report(declaration: int, pause: Callable[[], bool]) -> None:
    """Tells the agent of each change, for as long as `pause` returns True."""
    driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD | os.RTLD_LAZY)
    told: dict[int, str] = {}
    while True:
        held = _contexts(driver)
        if held != told:
            local_rank = os.environ.get("LOCAL_RANK", os.environ.get("SLURM_LOCALID", ""))[:16]
            agent.tell("gpus", id=declaration, indexes=list(held), uuids=list(held.values()), local_rank=local_rank)
            told = held
        if not pause():
            return


def _contexts(driver: ctypes.CDLL) -> dict[int, str]:
    """Each call of the driver's returns zero if it worked."""
    count, device, flags, active = (ctypes.c_int() for _ in range(4))
    name = ctypes.create_string_buffer(16)
    # The first version gives every slice of a partitioned GPU the same name.
    get_uuid = getattr(driver, "cuDeviceGetUuid_v2", driver.cuDeviceGetUuid)
    driver.cuDeviceGetCount(ctypes.byref(count))
    return {
        index: f"GPU-{uuid.UUID(bytes=name.raw)}"
        for index in range(min(count.value, MOST_GPUS))
        if not driver.cuDeviceGet(ctypes.byref(device), index)
        and not driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(active))
        and active.value
        and not get_uuid(name, device)
    }
