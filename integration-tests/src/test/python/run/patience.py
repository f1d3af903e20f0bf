"""Times calls that may give up. All processes of a machine share the monotonic clock."""

import time
from datetime import timedelta

import torch.distributed as dist


def init_at(moment, timeout):
    """Returns None once formed, or else the seconds after which it gave up."""
    time.sleep(max(0, moment - time.monotonic()))
    try:
        dist.init_process_group("gloo", timeout=timedelta(seconds=timeout))
    except (RuntimeError, TimeoutError):
        return time.monotonic() - moment
    return None
