"""Puts RMM's buffers, and so cuDF's columns, in Tarn's default pools.

import tarn.rmm
tarn.rmm.install()
"""

import ctypes
import functools

import rmm
from rmm._cuda.gpu import getDeviceCount

from tarn import _blocks

__all__ = ["install", "resource"]


@functools.cache
def resource() -> rmm.mr.DeviceMemoryResource:
    """Returns the resource, which serves every device and can be the upstream of RMM's adaptors."""
    free = _blocks.free
    made = rmm.mr.CallbackMemoryResource(
        _blocks.allocate, lambda address, _size, stream: free(address, stream)
    )
    # RMM's C++ buffers point at the callbacks, and the last collection may come to them later.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(made))
    return made


def install() -> None:
    """Makes `resource()` that of every device. Buffers that exist already stay where they are."""
    for device in range(getDeviceCount()):
        rmm.mr.set_per_device_resource(device, resource())
