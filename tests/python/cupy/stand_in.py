"""As much of CuPy as the adapter uses, on the stand-in for the driver. Importing installs it."""

import ctypes
import struct
import sys
import threading
from ctypes import byref, c_void_p
from types import SimpleNamespace
from unittest import mock

driver = ctypes.CDLL("libcuda.so.1")
libc = ctypes.CDLL(None)
cupy = mock.Mock(__version__="0")


class Stream:
    def __init__(self, non_blocking=True, ptr=None):
        created = c_void_p()
        driver.cuStreamCreate(byref(created), 0)
        self.ptr = created.value if ptr is None else ptr
        self.is_non_blocking = non_blocking

    def __del__(self):
        if self.ptr > 2:
            driver.cuStreamDestroy_v2(c_void_p(self.ptr))

    def __enter__(self):
        state.streams.append(self)
        return self

    def __exit__(self, *_):
        state.streams.pop()

    def __cuda_stream__(self):
        return 0, self.ptr

    def is_capturing(self):
        return False

    def begin_capture(self, mode=None):
        if driver.cuStreamBeginCapture_v2(c_void_p(self.ptr), 0) != 0:
            raise RuntimeError("it is capturing already")


class State(threading.local):
    def __init__(self):
        self.streams, self.device, self.hooks = [], 0, {}


class Hold:
    """Stalls a stream until `go`."""

    def __init__(self, handle):
        self.handle, self.semaphore = c_void_p(handle), ctypes.create_string_buffer(64)
        libc.sem_init(self.semaphore, 0, 0)
        driver.cuLaunchHostFunc(self.handle, libc.sem_wait, self.semaphore)

    def go(self):
        libc.sem_post(self.semaphore)
        driver.cuStreamSynchronize(self.handle)


def compiled_class(name, size, fields):
    """A class like Cython's. A field is a name, a code of structmember.h and an offset."""

    def packed(layout, *values):
        data = ctypes.create_string_buffer(struct.pack(layout, *values) + bytes(64))
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(data))  # The class refers to it for good.
        return ctypes.addressof(data)

    members_slot, base_type_flag = 72, 1 << 10
    members = [part for key, *place in fields for part in (packed("16s", key), *place, 0, 0)]
    slots = packed("iP", members_slot, packed("PiniP" * len(fields), *members))
    spec = packed("PiiIP", packed("32s", name), size, 0, base_type_flag, slots)
    make = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p)(("PyType_FromSpec", ctypes.pythonapi))
    return make(spec)


POINTER_FIELDS = [(b"ptr", 19, 24), (b"device_id", 1, 32), (b"mem", 16, 40)]


class MemoryPointer(compiled_class(b"cupy.Pointer", 48, POINTER_FIELDS)):
    __slots__ = ()

    def __init__(self, mem, offset):
        self.mem, self.ptr, self.device_id = mem, mem.ptr + offset, mem.device_id

    def copy_from_device_async(self, src, size, stream=None):
        cupy.cuda.runtime.memcpyAsync(self.ptr, src.ptr, size)


class ArrayBase:
    def __init__(self, size):
        self._data = cupy.cuda.set_allocator.call_args.args[0](size)

    @property
    def data(self):
        return self._data


class Array(ArrayBase):
    pass


class MemoryPool:
    emptied = limit = 0

    def free_all_blocks(self, stream=None):
        MemoryPool.emptied += 1

    def used_bytes(self):
        return 100

    def total_bytes(self):
        return 123

    def get_limit(self):
        return self.limit

    def set_limit(self, size=None, fraction=None):
        self.limit = size or 0


class MemoryHook:
    def __enter__(self):
        return state.hooks.setdefault("hook", mock.Mock())


class OutOfMemoryError(MemoryError):
    def __init__(self, size, total, limit):
        super().__init__(f"Out of memory allocating {size} bytes, limit {limit}")


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"CUDA error {status}")
        self.status = status


def set_device(device):
    context = c_void_p()
    driver.cuDevicePrimaryCtxRetain(byref(context), device)
    driver.cuCtxSetCurrent(context)
    state.device = device


def context():
    current = c_void_p()
    driver.cuCtxGetCurrent(byref(current))
    return current.value


state, null_stream = State(), Stream(ptr=0)
cupy.configure_mock(
    ndarray=Array,
    _default_memory_pool=MemoryPool(),
    get_default_memory_pool=lambda: cupy._default_memory_pool,
)
cupy.cuda.configure_mock(
    Stream=Stream,
    BaseMemory=compiled_class(
        b"cupy.BaseMemory", 40, [(b"ptr", 19, 16), (b"size", 12, 24), (b"device_id", 1, 32)]
    ),
    MemoryPointer=MemoryPointer,
    MemoryPool=MemoryPool,
    MemoryHook=MemoryHook,
    get_current_stream=lambda device=-1: state.streams[-1] if state.streams else null_stream,
)
cupy.cuda.memory_hook.get_memory_hooks = lambda: state.hooks
cupy.cuda.memory.OutOfMemoryError = OutOfMemoryError
cupy.cuda.runtime.configure_mock(CUDARuntimeError=CUDARuntimeError, getDevice=lambda: state.device)
sys.modules["cupy"] = cupy
sys.modules["cupy_backends.cuda.stream"] = SimpleNamespace(get_default_stream_ptr=lambda: 1)
