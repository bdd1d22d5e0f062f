"""Loads the compiled allocator, and gives it CuPy's objects and the steps that it rarely takes."""

import ctypes
import functools
import gc
import os
import struct
import threading
from types import SimpleNamespace

import cupy
from cupy_backends.cuda.stream import get_default_stream_ptr

from tarn._library import check, library
from tarn._paths import library_dir
from tarn._regions import attach
from tarn.cupy import _errors, _hooks, _peers, _regions, _streams
from tarn.cupy._compiled import compiled
from tarn.cupy._default_pool import DefaultPool

_default_pool = DefaultPool(cupy.get_default_memory_pool())


@functools.cache
def adapt_cupy() -> None:
    """Starts neither Tarn nor CUDA. It is no part of the import, which unpickling an error does."""
    _hooks.install()
    _streams.install()
    attach(_regions.AllocatorRegions())
    cupy._default_memory_pool = _default_pool
    # NCCL would register a captured collective's buffers by their pages, which it cannot do with
    # those of CuPy's own pool. Ranks would then disagree about a buffer that crosses a page.
    os.environ.setdefault("NCCL_GRAPH_REGISTER", "0")


def _introduce(device: int) -> None:
    """Comes before the first allocation on a device, which is the current one."""
    adapt_cupy()
    check(compiled.watch_interrupts(threading.main_thread().ident))
    _default_pool.apply_limit()
    _peers.introduce(device)


def _make_room() -> None:
    """Comes between a failed allocation and its second try."""
    gc.collect()
    gc.collect()  # For what the first one's finalisers let go, as CuPy's pool does.
    _default_pool.cupys.free_all_blocks()


def _check_layouts() -> None:
    """The allocator writes these two classes' fields in place, as CuPy's own pool does."""
    memory = cupy.cuda.BaseMemory()
    memory.ptr, memory.size, memory.device_id = 1, 2, 3
    pointer = cupy.cuda.MemoryPointer(memory, 4)
    # A pointer's fields follow its table of methods.
    for probe, skip, fields in ((memory, 0, (1, 2, 3)), (pointer, 8, (5, 3, id(memory)))):
        body = ctypes.string_at(id(probe), type(probe).__basicsize__)[object.__basicsize__ + skip :]
        if body != struct.pack("3P", *fields) or gc.is_tracked(memory):
            raise ImportError(f"tarn.cupy does not know CuPy {cupy.__version__}'s {type(probe)}")


def load() -> None:
    """Fills `compiled`."""
    _check_layouts()
    imports = SimpleNamespace(
        # Every array uses these. They are compiled, since Python code could swallow a Ctrl-C.
        get_device=cupy.cuda.runtime.getDevice,
        get_current_stream=cupy.cuda.get_current_stream,
        get_hooks=cupy.cuda.memory_hook.get_memory_hooks,
        base_memory=cupy.cuda.BaseMemory,
        memory_pointer=cupy.cuda.MemoryPointer,
        # What stream 0 is, which depends on CUPY_CUDA_PER_THREAD_DEFAULT_STREAM.
        default_stream=get_default_stream_ptr(),
        stream_class=cupy.cuda.Stream,
        handle_attribute="ptr",
        mark_attribute=_streams.MARK,
        mark_stream=_streams.mark_stream,
        devices=_peers.devices,
        introduce=_introduce,
        pool_for=_regions.pool_for,
        make_room=_make_room,
        fail=_errors.fail,
        malloc_with_hooks=_hooks.malloc_with_hooks,
        tell_hooks_of_free=_hooks.tell_hooks_of_free,
    )
    library()  # The loader gives the allocator this copy of libtarn.so.
    start = ctypes.PyDLL(str(library_dir() / "libtarn_cupy.so")).tarnCupyStart
    start(ctypes.py_object(imports), ctypes.py_object(compiled))
