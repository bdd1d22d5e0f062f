"""Calls the thread's `cupy.cuda.MemoryHook` objects, as CuPy's own pool does."""

import cupy

from tarn._regions import current
from tarn._stats import stats
from tarn.cupy._compiled import compiled

_cupys_enter = cupy.cuda.MemoryHook.__enter__


def _enter(hook: cupy.cuda.MemoryHook) -> cupy.cuda.MemoryHook:
    compiled.expect_hooks()
    return _cupys_enter(hook)


def install() -> None:
    """Changes `cupy.cuda.MemoryHook` for the rest of the process."""
    cupy.cuda.MemoryHook.__enter__ = _enter
    if cupy.cuda.memory_hook.get_memory_hooks():
        compiled.expect_hooks()


def _tell(event: str, **facts: int) -> None:
    for hook in cupy.cuda.memory_hook.get_memory_hooks().values():
        getattr(hook, event)(**facts)


def malloc_with_hooks(size: int) -> cupy.cuda.MemoryPointer:
    """Both `alloc` hooks come after the pool has grown, since only then is it known by how much."""
    device = cupy.cuda.runtime.getDevice()
    request = {"device_id": device, "size": size, "mem_size": size + -size % 512}
    _tell("malloc_preprocess", **request)
    address = identity = 0
    try:
        before = stats(region=current()).reserved_bytes
        pointer = compiled.malloc_without_hooks(size)
        address, identity = pointer.ptr, id(pointer.mem)
        if (growth := stats(region=current()).reserved_bytes - before) > 0:
            _tell("alloc_preprocess", device_id=device, mem_size=growth)
            _tell("alloc_postprocess", device_id=device, mem_size=growth, mem_ptr=address)
        return pointer
    finally:
        _tell("malloc_postprocess", **request, mem_ptr=address, pmem_id=identity)


def tell_hooks_of_free(event: str, device: int, size: int, address: int, identity: int) -> None:
    _tell(event, device_id=device, mem_size=size, mem_ptr=address, pmem_id=identity)
