"""Blocks in stream order, for libraries that name the stream of each allocation and free."""

from ctypes import byref, c_void_p

from tarn._library import c_count, check, library
from tarn._streams import CudaStream, stream_handle


def allocate(size: int, stream: CudaStream, pool: c_void_p | None = None) -> int:
    """Returns the address. With no pool, it is in the default one of the stream's device."""
    block, handle = c_void_p(), stream_handle(stream)
    check(library().tarnMallocFromPoolAsync(byref(block), c_count("size", size), pool, handle))
    return block.value or 0


def free(address: int, stream: CudaStream) -> None:
    """Every use of the block is ordered before this point of the stream."""
    check(library().tarnFreeAsync(address, stream_handle(stream)))
