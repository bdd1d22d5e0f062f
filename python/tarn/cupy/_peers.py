"""Lets each device that CuPy uses reach the others' arrays.

CuPy turns on peer access for a kernel that reads another device's array, but that does not reach
Tarn's mapped pages. Without peer access, its `cudaMemcpyAsync` takes only memory from `cudaMalloc`,
and mapped pages need `cudaMemcpyPeerAsync`. CuPy copies through a method of the destination's
pointer, so each way to such a copy is given a pointer of a subclass. The allocator cannot return
those, because CuPy's reductions refuse them.
"""

import functools
import threading

import cupy
from cupy_backends.cuda.stream import get_default_stream_ptr

from tarn._library import check, library
from tarn._pools import default_pool

# Those that Tarn has allocated on for CuPy.
devices: set[int] = set()

# The handles of the regions' pools that CuPy has used, by device.
_region_pools: dict[int, list[int]] = {}

_lock = threading.RLock()  # A finalizer that allocates can run while this thread holds it.


class _Pointer(cupy.cuda.MemoryPointer):  # type: ignore[misc]
    def __add__(self, offset: int) -> "_Pointer":
        return _convert(super().__add__(offset))

    def _is_cut_off(self, src: cupy.cuda.MemoryPointer) -> bool:
        devices = self.device_id, src.device_id
        return devices[0] != devices[1] and not cupy.cuda.runtime.deviceCanAccessPeer(*devices)

    def copy_from_device(self, src: cupy.cuda.MemoryPointer, size: int) -> None:
        if size and self._is_cut_off(src):
            cupy.cuda.runtime.memcpyPeer(self.ptr, self.device_id, src.ptr, src.device_id, size)
        else:
            super().copy_from_device(src, size)

    def copy_from_device_async(
        self, src: cupy.cuda.MemoryPointer, size: int, stream: cupy.cuda.Stream | None = None
    ) -> None:
        if size and self._is_cut_off(src):
            handle = (stream or cupy.cuda.get_current_stream()).ptr or get_default_stream_ptr()
            ends = self.ptr, self.device_id, src.ptr, src.device_id
            cupy.cuda.runtime.memcpyPeerAsync(*ends, size, handle)
        else:
            super().copy_from_device_async(src, size, stream)


def _convert(pointer: cupy.cuda.MemoryPointer) -> _Pointer:
    return _Pointer(pointer.mem, pointer.ptr - pointer.mem.ptr)


# These three take the place of the array's own. Compiled code reads `data` without the property.


def _data(array: cupy.ndarray) -> _Pointer:
    return _convert(super(cupy.ndarray, array).data)


def _copy(array: cupy.ndarray, order: str = "C") -> cupy.ndarray:
    if array.device.id == cupy.cuda.runtime.getDevice():
        return super(cupy.ndarray, array).copy(order)
    allocate = cupy.cuda.get_allocator()
    with cupy.cuda.using_allocator(lambda size: _convert(allocate(size))):
        return super(cupy.ndarray, array).copy(order)


def _set_item(array: cupy.ndarray, key: object, value: object) -> None:
    if isinstance(value, cupy.ndarray) and value.device != array.device:
        array = cupy.ndarray(array.shape, array.dtype, array.data, array.strides)
    super(cupy.ndarray, array).__setitem__(key, value)


@functools.cache
def adapt_copies() -> None:
    """Changes `cupy.ndarray` for the rest of the process."""
    cupy.ndarray.data = property(_data)
    cupy.ndarray.copy = _copy
    cupy.ndarray.__setitem__ = _set_item


def introduce(device: int) -> None:
    """Opens the pools of `device` and of the devices introduced earlier to each other."""
    with _lock:
        for other in devices - {device}:
            for owner, peer in ((device, other), (other, device)):
                if cupy.cuda.runtime.deviceCanAccessPeer(peer, owner):
                    for pool in (default_pool(owner), *_region_pools.get(owner, ())):
                        check(library().tarnPoolEnableAccess(pool, peer))
                else:
                    adapt_copies()
        devices.add(device)


def share(pool: int, owner: int) -> None:
    """Opens a region's pool to the same devices as its device's default pool, now and later."""
    with _lock:
        for peer in devices - {owner}:
            if cupy.cuda.runtime.deviceCanAccessPeer(peer, owner):
                check(library().tarnPoolEnableAccess(pool, peer))
        _region_pools.setdefault(owner, []).append(pool)
