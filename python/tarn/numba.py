"""Puts Numba's device arrays in Tarn's default pools.

import tarn.numba
tarn.numba.install()

NUMBA_CUDA_MEMORY_MANAGER=tarn.numba does the same for a program that does not mention Tarn.
"""

import weakref
from ctypes import byref, c_void_p

from numba import cuda
from numba.cuda.cudadrv import driver

from tarn._library import c_count, check, failure, library
from tarn._stats import stats

__all__ = ["MemoryManager", "install"]

# Numba puts off frees until they add up to a fifth of this, which it would take to be the device's
# size. No other library can have that memory meanwhile.
_CAPACITY = 5 * (64 << 20)


def _allocate(size: int) -> int:
    block = c_void_p()
    if code := library().tarnMalloc(byref(block), c_count("size", size)):
        raise driver.CudaAPIError(code, str(failure(code)))
    return block.value or 0


class MemoryManager(driver.NumbaCUDAMemoryManager):  # type: ignore[misc]
    """Numba's own manager, with `tarnMalloc` and `tarnFree` for the driver's pair.

    Numba names no stream for either, so an array may be in use on any stream when it is dropped.
    """

    def initialize(self) -> None:
        self.deallocations.memory_capacity = _CAPACITY

    def memalloc(self, size: int) -> driver.OwnedPointer:
        address = self._attempt_allocation(lambda: _allocate(size))

        def drop() -> None:
            self.allocations.pop(address, None)
            self.deallocations.add_item(self._free, address, size)

        # When it closes the context, Numba drops whatever is listed there.
        memory = self.allocations[address] = driver.AutoFreePointer(
            weakref.proxy(self.context), c_void_p(address), size, finalizer=drop
        )
        return memory.own()

    def _free(self, address: int) -> None:
        # The thread may have no context, and Tarn would then leave one of device 0 current.
        self.context.push()
        try:
            check(library().tarnFree(address))
        finally:
            self.context.pop()

    def get_memory_info(self) -> cuda.MemoryInfo:
        """Tarn's cache counts as free, as the memory of dropped arrays does without Tarn."""
        free, total = super().get_memory_info()
        return cuda.MemoryInfo(free + stats(self.context.device.id).cached_bytes, total)


_numba_memory_manager = MemoryManager


def install() -> None:
    """Makes Tarn Numba's memory manager, without starting CUDA.

    Arrays that exist already stay where they are.
    """
    cuda.set_memory_manager(MemoryManager)
    for device in driver.driver.list_devices():
        if context := device.primary_context:
            old, new = context.memory_manager, MemoryManager(context=context)
            new.allocations, new.deallocations = old.allocations, old.deallocations
            context.memory_manager = new
            new.initialize()
