"""Puts cuda.core's buffers in Tarn's default pools.

import tarn.cuda_core
device.memory_resource = tarn.cuda_core.MemoryResource(device)
"""

from typing import SupportsInt

from cuda import core
from cuda.core.graph import GraphBuilder

from tarn import _blocks
from tarn._pools import default_pool
from tarn._streams import CudaStream

__all__ = ["MemoryResource"]

# Before this version, a collected buffer was freed on the default stream, whatever stream used it.
if tuple(map(int, core.__version__.split(".")[:2])) < (1, 2):
    raise ImportError(f"tarn.cuda_core needs cuda.core 1.2 or later, not {core.__version__}")


class MemoryResource(core.MemoryResource):  # type: ignore[misc]
    """The default pool of a `Device`, or of the device with that number, in stream order."""

    is_device_accessible = True
    is_host_accessible = False

    def __init__(self, device: core.Device | int) -> None:
        self._device = int(core.Device(device).device_id)
        self._pool = default_pool(self._device)

    @property
    def device_id(self) -> int:
        return self._device

    def allocate(self, size: int, *, stream: CudaStream) -> core.Buffer:
        """The buffer is freed on `stream` too, unless it is given another."""
        _require(stream)
        address = _blocks.allocate(size, stream, self._pool)
        return core.Buffer.from_handle(address, size, self, stream=stream)

    def deallocate(self, ptr: SupportsInt, size: int, *, stream: CudaStream) -> None:
        _require(stream)
        _blocks.free(int(ptr), stream)


def _require(stream: object) -> None:
    if not isinstance(stream, core.Stream | GraphBuilder):
        raise TypeError(f"stream must be a Stream or a GraphBuilder, not {type(stream).__name__}")
