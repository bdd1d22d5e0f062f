"""As much of PyTorch as installing the backend touches. Variables choose how it behaves."""

import ctypes
import os
from types import SimpleNamespace

__version__ = os.environ.get("FAKE_VERSION", "2.11.0+cu130")
loaded_with = os.environ.get("SET_BY_PROGRAM")


def _backend():
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    installed = getenv(b"FAKE_INSTALLED_IN") == str(os.getpid()).encode()
    return "tarn" if installed else os.environ.get("FAKE_BACKEND", "native")


def _memory_stats(device):
    had_tensor = os.environ.get("FAKE_TENSOR_ON") == str(device)
    return {"reserved_bytes.all.allocated": 512 * had_tensor, "reserved_bytes.all.current": 0}


version = SimpleNamespace(cuda=None if "cpu" in __version__ else "13.0", git_version="0123abc")
cuda = SimpleNamespace(
    get_allocator_backend=_backend,
    is_initialized=lambda: "FAKE_STARTED" in os.environ,
    device_count=lambda: 2,
    memory_stats=_memory_stats,
    MemPool=type("MemPool", (), {}),
)
