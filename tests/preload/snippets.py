"""Short Python programs that call the stand-in driver under `tarn run`."""

import sys

from tests.preload.running import STAND_IN, tarn_run

# Python that starts the driver, and has a function to allocate.
START = """
from ctypes import *
cuda, handle = CDLL("libcuda.so.1"), c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(byref(handle), 0), cuda.cuCtxSetCurrent(handle)
def allocate(size):
    return cuda.cuMemAlloc_v2(byref(handle), c_size_t(size))
"""
# More functions for it. The device has 1 GiB.
MORE = """
M, stream = 1 << 20, c_void_p()
def free():
    return cuda.cuMemFree_v2(handle)
def free_mib():
    free, total = c_size_t(), c_size_t()
    cuda.cuMemGetInfo_v2(byref(free), byref(total))
    return free.value // M
def block_around(address):
    start, size = c_size_t(), c_size_t()
    failed = cuda.cuMemGetAddressRange_v2(byref(start), byref(size), c_size_t(address))
    return None if failed else (start.value, size.value)
def begin_capture():
    cuda.cuStreamCreate(byref(stream), 1), cuda.cuStreamBeginCapture_v2(stream, 2)
def end_capture():
    return cuda.cuStreamEndCapture(stream, byref(c_void_p()))
def retain():
    cuda.cuDevicePrimaryCtxRetain(byref(handle), 0), cuda.cuCtxSetCurrent(handle)
def is_active(device):
    active = c_int()
    cuda.cuDevicePrimaryCtxGetState(device, byref(c_uint()), byref(active))
    return active.value
"""


def python(code, **keywords):
    return tarn_run(sys.executable, "-c", code, **STAND_IN, **keywords)
