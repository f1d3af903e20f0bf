"""Reads on which GPUs this process holds a context. It loads no driver, and creates no context."""

from __future__ import annotations

import ctypes
import os

MOST_GPUS = 64
SUCCESS = 0
CAPTURE_MODE_RELAXED = 2


def loaded_driver() -> ctypes.CDLL | None:
    """None under ROCm, whose PyTorch has no libcuda."""
    try:
        return ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD | os.RTLD_LAZY)
    except OSError:
        return None


def leave_captures_alone() -> bool:
    """Tells the driver that this thread has no part in another's capture of a CUDA graph. Returns whether it could."""
    exchange_mode = getattr(loaded_driver(), "cuThreadExchangeStreamCaptureMode", None)
    return exchange_mode is not None and exchange_mode(ctypes.byref(ctypes.c_int(CAPTURE_MODE_RELAXED))) == SUCCESS


def contexts(driver: ctypes.CDLL) -> dict[int, str]:
    """The UUID of each, by its index."""
    count = ctypes.c_int()
    driver.cuDeviceGetCount(ctypes.byref(count))
    held = {}
    for index in range(min(count.value, MOST_GPUS)):
        device = ctypes.c_int()
        if driver.cuDeviceGet(ctypes.byref(device), index) == SUCCESS and _has_context(driver, device):
            uuid = _uuid_of(driver, device)
            if uuid is not None:
                held[index] = uuid
    return held


def _has_context(driver: ctypes.CDLL, device: ctypes.c_int) -> bool:
    flags, active = ctypes.c_int(), ctypes.c_int()
    status = driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(active))
    return bool(status == SUCCESS and active.value)


def _uuid_of(driver: ctypes.CDLL, device: ctypes.c_int) -> str | None:
    # The first version gives every slice of a partitioned GPU the same name.
    get_uuid = getattr(driver, "cuDeviceGetUuid_v2", driver.cuDeviceGetUuid)
    uuid = ctypes.create_string_buffer(16)
    if get_uuid(uuid, device) != SUCCESS:
        return None
    digits = uuid.raw.hex()
    return f"GPU-{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
