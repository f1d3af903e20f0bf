"""The outline of PyTorch that the hook leans on, which loads in no time. Integration tests use the real one."""

import os
import types

__version__ = os.environ["STANDIN_VERSION"]
cuda = types.SimpleNamespace(is_initialized=bool)

from . import _C, distributed, multiprocessing  # noqa: E402, F401
