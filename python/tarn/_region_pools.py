"""A region's pools: one for each device, made by whichever library first allocates there."""

import ctypes
import functools
from ctypes import byref, c_int, c_void_p

from tarn._library import c_text, check, library

_CUDA_ERROR_INVALID_VALUE = 1


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _pool_name(region: str, device: int) -> bytes:
    """As in torch/backend/region.h."""
    return c_text(f"{region}:{device}")


def find_pool(region: str, device: int) -> int | None:
    pool = c_void_p()
    code = library().tarnPoolFind(byref(pool), _pool_name(region, device))
    if code != _CUDA_ERROR_INVALID_VALUE:
        check(code)
    return pool.value


def open_pool(region: str, device: int, place: str) -> int:
    pool, name = c_void_p(), _pool_name(region, device)
    options = c_text(f"backing=mapped,place={place}")
    code = library().tarnPoolCreateNamed(byref(pool), name, device, options)
    check(library().tarnPoolFind(byref(pool), name) if code == _CUDA_ERROR_INVALID_VALUE else code)
    return pool.value or 0


def all_pools(region: str) -> list[int]:
    """There are none before CUDA has started, and this does not start it."""
    count = c_int()
    _driver().cuDeviceGetCount(byref(count))
    return [pool for device in range(count.value) if (pool := find_pool(region, device))]


def current_device() -> int:
    """It is 0 in a thread that has no context, as it is for the runtime."""
    device = c_int()
    _driver().cuCtxGetDevice(byref(device))
    return device.value
