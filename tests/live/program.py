"""A program on the stand-in driver, which evaluates each line of its input and prints the value."""

import ctypes
import os
import signal  # noqa: F401
import sys
from ctypes import byref, c_size_t, c_void_p

import tarn
from tarn._library import library

lib = library()
cuda = ctypes.CDLL("libcuda.so.1")


def malloc(mib):
    """Returns None if there is no room."""
    block = c_void_p()
    assert lib.tarnMallocAsync(byref(block), c_size_t(mib << 20), None) in (0, 2)
    return block.value


def free(block):
    return lib.tarnFreeAsync(c_void_p(block), None)


def peak(mib):
    block = malloc(mib)
    return block is not None and free(block) == 0


def peak_as_cupy(mib):
    block = malloc(mib)
    return block is not None and lib.tarnFreeToOwner(c_void_p(block)) == 0


def tagged(tag, mib):
    with tarn.scope(tag):
        return malloc(mib)


def device_free_mib():
    """It makes no call to Tarn."""
    size = c_size_t()
    assert cuda.cuMemGetInfo_v2(byref(size), byref(c_size_t())) == 0
    return size.value >> 20


def begin_capture():
    stream = c_void_p()
    assert cuda.cuStreamCreate(byref(stream), 1) == 0
    assert cuda.cuStreamBeginCapture_v2(stream, 0) == 0
    return stream.value


def end_capture(stream):
    return cuda.cuStreamEndCapture(c_void_p(stream), byref(c_void_p()))


def fork(action):
    if (child := os.fork()) == 0:
        action()
    return child


for line in sys.stdin:
    print(ascii(eval(line)), flush=True)
