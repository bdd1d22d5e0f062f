"""Puts CuPy's arrays in Tarn's default pools, which `tarn.torch` shares.

import tarn.cupy
tarn.cupy.install()
"""

from collections.abc import Callable

import cupy
from cupy_backends.cuda.stream import get_default_stream_ptr

from tarn._library import check, library
from tarn._streams import CudaStream, stream_handle
from tarn.cupy import _allocator
from tarn.cupy._compiled import compiled

__all__ = ["install", "malloc", "record_stream"]

_allocator.load()
malloc: Callable[[int], cupy.cuda.MemoryPointer] = compiled.malloc


def install() -> None:
    """Makes `malloc` CuPy's allocator, without starting CUDA.

    Arrays that exist already stay in CuPy's pool, whose idle memory is released in a shortage.
    """
    _allocator.adapt_cupy()
    cupy.cuda.set_allocator(malloc)


def record_stream(array: cupy.ndarray, stream: CudaStream) -> None:
    """Declares that `stream` uses the array, so that its memory outlasts that stream's work.

    The array keeps the stream object alive. It does nothing for an array that `malloc` did not
    allocate.
    """
    memory = array.data.mem
    if not isinstance(memory, compiled.Memory):
        return
    handle = stream_handle(stream)
    if isinstance(stream, cupy.cuda.Stream):
        handle = handle or get_default_stream_ptr()
    setattr(memory, f"_user_{id(stream)}", stream)
    check(library().tarnRecordStream(memory.ptr, handle))
