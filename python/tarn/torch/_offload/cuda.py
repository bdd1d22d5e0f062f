"""The part of a real device that needs only the driver and libtarn.so."""

import ctypes
import os
import weakref
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

from tarn._errors import Error, OutOfMemoryError
from tarn._library import check, library
from tarn._pools import default_pool
from tarn._records import c_struct
from tarn._region_pools import _driver, open_pool
from tarn._stats import Stats
from tarn.torch._offload.device import Block, Memory

_NON_BLOCKING = 1
_NO_TIMING = 2

# Pinning is slow, and pinned allocations never merge. Pieces of one size serve any batch's shape.
PIECE = 32 << 20


class _TarnBlock(ctypes.Structure):
    _fields_ = (
        ("ptr", c_void_p),
        ("size", c_size_t),
        ("word", c_uint64),
        ("stream", c_void_p),
        ("pool", c_void_p),
        ("device", c_int),
        ("is_on_host", c_int),
    )


class _HostCopy:
    def __init__(self) -> None:
        self.pieces: list[tuple[int, c_void_p, c_size_t]] = []  # Offset, address and size.


class _Event:
    """Dropping it makes no call to CUDA, which may be capturing, or gone."""

    def __init__(self, handle: c_void_p, spare: list[c_void_p]) -> None:
        self.handle = handle
        self._spare = spare

    def __del__(self) -> None:
        self._spare.append(self.handle)


def _call(name: str, *arguments: object) -> None:
    if code := getattr(_driver(), name)(*arguments):
        raise Error(f"{name} gave CUDA error {code} while activations were being moved", code)


class _Context:
    """A device's primary context, which is current inside a `with`."""

    def __init__(self, index: int) -> None:
        device, self.handle = c_int(), c_void_p()
        _call("cuDeviceGet", byref(device), index)
        _call("cuDevicePrimaryCtxRetain", byref(self.handle), device)

    def __enter__(self) -> None:
        _call("cuCtxPushCurrent_v2", self.handle)

    def __exit__(self, *_: object) -> None:
        _call("cuCtxPopCurrent_v2", byref(c_void_p()))


class CudaDevice:
    """`Device` describes the methods. Any thread may call them, whatever its current context."""

    def __init__(self, index: int) -> None:
        self._process = os.getpid()
        self._pool = default_pool(index)
        self._copies = c_void_p(open_pool("saved activations", index, "overflow"))
        self._stats = c_struct(Stats)()
        self._spare_events: list[c_void_p] = []
        self._has_freed_host = False  # Since `allocate_host` last waited.
        self._context, self._side = _Context(index), c_void_p()
        with self._context:
            # PyTorch's own streams come from a small pool, and so may be in other use.
            _call("cuStreamCreate", byref(self._side), _NON_BLOCKING)
            self._fence, self._host_freed = self._new_event(), self._new_event()
        self.side_stream = self._side.value or 0

    def memory(self) -> Memory:
        stats = self._read_stats()
        host_budget = stats.overflow_limit_bytes - stats.overflow_reserved_bytes
        return Memory(stats.live_bytes, stats.limit_bytes, stats.overflow_bytes, host_budget)

    def capacity(self) -> int:
        free = c_size_t()
        with self._context:
            _call("cuMemGetInfo_v2", byref(free), byref(c_size_t()))
        return int(self._read_stats().reserved_bytes) + free.value

    def is_capturing(self) -> bool:
        any_capture = c_int()
        check(library().tarnAnyCapture(byref(any_capture)))
        return bool(any_capture)

    def stream_of(self, block: Block) -> int | None:
        found = _TarnBlock()
        is_found = library().tarnBlockAt(c_void_p(block.data_ptr()), byref(found))
        can_leave = is_found and found.pool == self._pool.value and not found.is_on_host
        return (found.stream or 0) if can_leave else None

    def allocate_host(self, size: int) -> _HostCopy | None:
        host, allocate = _HostCopy(), library().tarnMallocFromPoolAsync
        weakref.finalize(host, self._free_host, host.pieces).atexit = False  # type: ignore[misc]
        with self._context:
            # The host runs ahead of the device, and would otherwise pin a second step's worth.
            if self._has_freed_host:
                self._has_freed_host = False
                _call("cuEventSynchronize", self._host_freed)
            for offset in range(0, size, PIECE):
                address, length = c_void_p(), c_size_t(min(PIECE, size - offset))
                try:
                    check(allocate(byref(address), length, self._copies, self._side))
                except OutOfMemoryError:
                    return None
                host.pieces.append((offset, address, length))
        return host

    def follow(self, stream: int) -> None:
        with self._context:
            _call("cuEventRecord", self._fence, c_void_p(stream))
            _call("cuStreamWaitEvent", self._side, self._fence, 0)

    def follow_all(self) -> None:
        with self._context:
            _call("cuCtxRecordEvent", self._context.handle, self._fence)
            _call("cuStreamWaitEvent", self._side, self._fence, 0)

    def copy_out(self, block: Block, host: _HostCopy) -> None:
        start = block.data_ptr()
        with self._context:
            for offset, address, size in host.pieces:
                _call("cuMemcpyAsync", address, c_void_p(start + offset), size, self._side)

    def copy_back(self, block: Block, host: _HostCopy) -> None:
        start = block.data_ptr()
        with self._context:
            for offset, address, size in host.pieces:
                _call("cuMemcpyAsync", c_void_p(start + offset), address, size, self._side)

    def mark(self) -> _Event:
        with self._context:
            handle = self._spare_events.pop() if self._spare_events else self._new_event()
            _call("cuEventRecord", handle, self._side)
        return _Event(handle, self._spare_events)

    def wait(self, stream: int, event: _Event) -> None:
        with self._context:
            _call("cuStreamWaitEvent", c_void_p(stream), event.handle, 0)

    def synchronize(self, event: _Event) -> None:
        with self._context:
            _call("cuEventSynchronize", event.handle)

    def is_forked(self) -> bool:
        """A forked child may drop its parent's graphs, and must not call CUDA."""
        return os.getpid() != self._process

    def _free_host(self, pieces: list[tuple[int, c_void_p, c_size_t]]) -> None:
        if self.is_forked() or not pieces:
            return
        with self._context:
            for _, address, _ in pieces:
                check(library().tarnFreeAsync(address, self._side))
            _call("cuEventRecord", self._host_freed, self._side)
        self._has_freed_host = True

    def _read_stats(self) -> Any:  # noqa: ANN401
        """`tarn.stats` would take many times as long."""
        size = ctypes.sizeof(self._stats)
        check(library().tarnPoolGetStatsSized(self._pool, byref(self._stats), size))
        return self._stats

    def _new_event(self) -> c_void_p:
        event = c_void_p()
        _call("cuEventCreate", byref(event), _NO_TIMING)
        return event
