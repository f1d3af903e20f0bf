from torch._C._distributed_c10d import *  # noqa: F403

from .distributed_c10d import *  # noqa: F403


class DistNetworkError(RuntimeError):
    pass


class DistStoreError(RuntimeError):
    pass
