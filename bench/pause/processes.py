"""The workers, each with its own allocator, and this process as their neighbour on the GPU."""

import ctypes
import functools
import importlib
import multiprocessing
import sys
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any


@functools.cache
def _worker(kind: str, site: str | None) -> object:
    if site is not None:
        sys.path.insert(0, site)
    return importlib.import_module("bench.pause.worker").Worker(kind)


def _call(kind: str, site: str | None, method: str, *arguments: object) -> object:
    return getattr(_worker(kind, site), method)(*arguments)


class Process:
    """A `Worker` in a new process. `site` is a folder that comes first on its path."""

    def __init__(self, kind: str, site: str | None = None) -> None:
        self._executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._identity = kind, site
        self.started = self.submit("describe")

    def submit(self, method: str, *arguments: object) -> Future[Any]:
        return self._executor.submit(_call, *self._identity, method, *arguments)

    def __call__(self, method: str, *arguments: object) -> Any:  # noqa: ANN401
        return self.submit(method, *arguments).result()

    def end(self) -> None:
        self._executor.shutdown()


class Neighbour:
    """This process, which uses the driver and no allocator."""

    def __init__(self) -> None:
        self._driver = ctypes.CDLL("libcuda.so.1")
        context = ctypes.c_void_p()
        self._check(self._driver.cuInit(0))
        self._check(self._driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0))
        self._check(self._driver.cuCtxSetCurrent(context))

    @staticmethod
    def _check(code: int) -> None:
        if code != 0:
            raise RuntimeError(f"the CUDA driver gave error {code}")

    def free_bytes(self) -> int:
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        self._check(self._driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)))
        return free.value

    def can_take(self, size: int) -> bool:
        """Allocates that much, overwrites it, and frees it."""
        block, count = ctypes.c_uint64(), ctypes.c_size_t(size)
        if self._driver.cuMemAlloc_v2(ctypes.byref(block), count) != 0:
            return False
        self._check(self._driver.cuMemsetD8_v2(block, ctypes.c_ubyte(0xFF), count))
        self._check(self._driver.cuCtxSynchronize())
        self._check(self._driver.cuMemFree_v2(block))
        return True
