"""One rank that keeps overwriting large values until it is told to stop, so that its server keeps taking snapshots."""

import itertools
import time

import torch.distributed as dist
from pace import report_progress, told_to_stop

KEYS = 6
VALUE_BYTES = 1 << 20
PAUSE_SECONDS = 1

dist.init_process_group("gloo")
store = dist.distributed_c10d._get_default_store()
rank = dist.get_rank()
written = {}
for number in itertools.count():
    began = time.monotonic_ns()
    key = f"large-{rank}-{number % KEYS}"
    if key in written:
        assert store.get(key) == written[key], f"{key} has changed"
    if told_to_stop():
        break
    written[key] = number.to_bytes(8, "big") * (VALUE_BYTES // 8)
    store.set(key, written[key])
    assert store.add(f"writes-{rank}", 1) == number + 1
    report_progress(f"churn-{rank}", began)
    time.sleep(PAUSE_SECONDS)
dist.barrier()
