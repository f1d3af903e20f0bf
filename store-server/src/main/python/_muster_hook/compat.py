"""Everything that depends on the release of PyTorch."""

from __future__ import annotations

import os
import re
import sys
from typing import Any

OLDEST, NEWEST = (1, 8), (2, 14)
AGENT_STORE_FLAG = "TORCHELASTIC_USE_AGENT_STORE"
NO_LIMIT = -1


def torch() -> Any:
    return sys.modules["torch"]


def c10d() -> Any:
    return sys.modules["torch.distributed.distributed_c10d"]


def bindings() -> Any:
    """The module that holds the classes of the stores."""
    return sys.modules["torch._C._distributed_c10d"]


def version() -> str:
    return str(torch().__version__)


def release() -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version())[:2])


def is_known() -> bool:
    return OLDEST <= release() <= NEWEST


def dialect() -> str:
    """Which form of the store's protocol its client speaks."""
    if release() >= (2, 2):
        return "V2_2"
    if release() == (2, 1):
        return "V2_1"
    return "V1_9" if release() >= (1, 9) else "V1_8"


def custom_device() -> str:
    """The name of a device from outside PyTorch, which shows in the keys of a group."""
    get_name = getattr(torch()._C, "_get_privateuse1_backend_name", None)
    return str(get_name()) if get_name else ""


def forgives_failed_bind(port: int) -> bool:
    """Whether a host that finds this port taken becomes a client, taking the holder to be torchrun."""
    is_flag_set = os.environ.get(AGENT_STORE_FLAG, "").lower() in ("1", "t", "true", "y", "yes")
    return release() >= (2, 7) and is_flag_set and os.environ.get("MASTER_PORT", "").strip() == str(port)


def connect_millis(timeout_millis: int) -> int:
    """The longest that a client goes on trying to connect. A timeout of zero is none."""
    if timeout_millis == 0:
        return NO_LIMIT
    if release() >= (2, 5):
        # It tries for its whole timeout, backs off, and may then do so again.
        return 2 * timeout_millis + min(timeout_millis, 60_000)
    return timeout_millis + 1000


def gather_millis(timeout_millis: int) -> int:
    """How long a host waits for its peers. It compares whole seconds."""
    return (timeout_millis // 1000 + 1) * 1000 if timeout_millis else NO_LIMIT


def host_goes_on_alone() -> bool:
    """Whether a host whose peers have not all come carries on without an error."""
    return release() <= (2, 1)


def connect_timeout_error(host: str, port: int, timeout_millis: int) -> Exception:
    if release() < (1, 11):
        return RuntimeError("connect() timed out.")
    waited = f"{timeout_millis}ms" if release() >= (2, 5) else f"{timeout_millis // 1000}s"
    text = f"The client socket has timed out after {waited} while trying to connect to ({host}, {port})."
    return network_error(text) if release() >= (2, 2) else TimeoutError(text)


def gather_timeout_error(timeout_millis: int) -> Exception:
    seconds = gather_millis(timeout_millis) // 1000
    return _error("DistStoreError", f"Timed out after {seconds} seconds waiting for clients.")


def network_error(text: str) -> Exception:
    return _error("DistNetworkError", text)


def _error(kind: str, text: str) -> Exception:
    error: Exception = getattr(sys.modules["torch.distributed"], kind, RuntimeError)(text)
    return error


def prefixes_keys_by_attempt() -> bool:
    """Whether torchrun's workers put its count of restarts before each key."""
    return (1, 10) <= release() <= (2, 5)


def calls_that_allocate_without_the_gil() -> tuple[str, ...]:
    """Methods of a store that may corrupt Python's heap if another thread uses it meanwhile."""
    return ("get", "compare_set", "multi_get") if release() <= (2, 3) else ()


def threads_may_share_a_wait() -> bool:
    """Whether one thread may write on a store's connection while another waits on it. Later clients take a lock."""
    return release() < (2, 0)


def counts_collectives() -> bool:
    return release() >= (1, 9)


def counts_only_collectives(on_gpu: bool) -> bool:
    """In other releases, sends and receives may be counted too."""
    return release() >= (2, 6) if on_gpu else release() <= (2, 1)


def flight_recorder(on_gpu: bool) -> Any:
    """The function that dumps it, or None. NCCL's takes no arguments before 2.4, and then dumps every stack too."""
    return (
        getattr(bindings(), "_dump_nccl_trace" if on_gpu else "_dump_fr_trace", None) if release() >= (2, 4) else None
    )


def devices_of(group: Any) -> list[Any]:
    """From 2.0 a group has a backend for each kind of device, and from 2.1 it lists those kinds."""
    if release() == (2, 0):
        return [torch().device("cpu"), torch().device("cuda")]
    return list(getattr(group, "_device_types", ()))
