"""Programs that check the adapter and the real library with no GPU. PROGRAM names one."""

import collections
import gc
import os
import pickle
import signal
import threading
import weakref
from ctypes import CFUNCTYPE, byref, c_int, c_size_t, c_void_p
from unittest import mock

import pytest

import tarn
from tarn._library import check, library

MIB = 2**20
PROGRAMS = {}

if __name__ == "__main__":
    import stand_in
    from stand_in import Array, Hold, Stream, cupy, driver

    import tarn.cupy

    stand_in.set_device(0)
    tarn.cupy.install()
    # Importing and installing have not started Tarn. The stand-in cannot move a page.
    tarn.configure("moves=off,limit=64MiB")
    gc.disable()


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def address(size=4 * MIB):
    return Array(size).data.ptr


def on_another_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()


def begin_capture(handle):
    assert driver.cuStreamBeginCapture_v2(c_void_p(handle), 0) == 0


def end_capture(handle):
    """Whether the stream still existed, with a valid capture."""
    return driver.cuStreamEndCapture(c_void_p(handle), byref(c_void_p())) == 0


def hold_most_memory():
    """Leaves 48 MiB free, but behind the work of a stream, whose hold it returns."""
    array, side = Array(48 * MIB), Stream()
    tarn.cupy.record_stream(array, side)
    return Hold(side.ptr)


def interrupt_soon():
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()


@program
def sizes_are_rounded_and_bad_ones_refused():
    array, empty = Array(513), Array(0)
    assert (array.data.ptr % 512, array.data.mem.size, empty.data.ptr) == (0, 1024, 0)
    assert tarn.stats().live_bytes == 1024
    for size, error in ((-1, OverflowError), (1.0, TypeError), (2**64 - 1, MemoryError)):
        with pytest.raises(error):
            Array(size)
    tarn.cupy.record_stream(empty, Stream())
    del array
    assert tarn.stats().live_bytes == 0


@program
def a_block_stays_with_its_stream():
    owner, reader = Stream(), Stream()
    with owner:
        array = Array(4 * MIB)
        first, hold = array.data.ptr, Hold(reader.ptr)
        del array
    with Stream():
        assert first not in [array.data.ptr for array in [Array(4 * MIB) for _ in range(4)]]
    with owner:
        assert address() == first
    hold.go()


@program
def the_free_covers_the_current_stream():
    array, side = Array(4 * MIB), Stream()
    with side:
        hold = Hold(side.ptr)
        del array
    assert tarn.stats().pending_bytes == 4 * MIB
    hold.go()
    assert tarn.stats().pending_bytes == 0


@program
def the_free_covers_a_declared_stream_and_keeps_it_until_then():
    array, side = Array(4 * MIB), Stream()
    tarn.cupy.record_stream(array, side)
    hold, side = Hold(side.ptr), weakref.ref(side)
    assert side() is not None
    del array
    assert (side(), tarn.stats().pending_bytes) == (None, 4 * MIB)
    hold.go()


@program
def the_per_thread_stream_stands_for_the_legacy_one():
    hold = Hold(2)
    for non_blocking in (False, True):
        with Stream(non_blocking):
            array = Array(4 * MIB)
        del array
        assert tarn.stats().pending_bytes == (4 * MIB if non_blocking else 0)
    hold.go()


@program
def per_thread_streams_are_told_apart():
    with Stream(ptr=2):
        arrays = [Array(4 * MIB)]

    def drop():
        stand_in.set_device(0)
        with Stream(ptr=2):
            hold = Hold(2)
            arrays.clear()
        arrays.append(tarn.stats().pending_bytes)
        hold.go()

    on_another_thread(drop)
    assert arrays == [4 * MIB]


@program
def a_drop_leaves_other_threads_captures_and_its_own_context_alone():
    arrays, contexts = [Array(8)], []
    with Stream() as stream:
        arrays.append(Array(8))
    begin_capture(stream.ptr)
    on_another_thread(lambda: (arrays.clear(), contexts.append(stand_in.context())))
    assert end_capture(stream.ptr)
    assert (contexts, tarn.stats().live_bytes) == ([None], 0)


@program
def a_stream_for_each_request_needs_no_more_memory():
    def serve():
        with Stream():
            terms = [Array(16 * MIB), Array(16 * MIB)]
            return Array(terms[0].data.mem.size)

    check(library().tarnPoolSetLimit(None, 2048 * MIB))
    for _ in range(500):
        serve()
    assert tarn.stats().peak_reserved_bytes <= 512 * MIB, tarn.stats()


@program
def ended_streams_are_forgotten_whatever_their_arrays_sizes():
    check(library().tarnPoolSetLimit(None, 2048 * MIB))
    for size in (512, MIB):
        results = collections.deque(maxlen=16)
        for _ in range(1500):
            with Stream():
                terms = [Array(size), Array(size)]
                results.append(Array(size))
                del terms
        assert len(tarn.stream_stats()) < 600
    assert tarn.stats().peak_reserved_bytes <= 512 * MIB, tarn.stats()


@program
def new_objects_for_one_stream_leave_an_unannounced_capture_alone():
    lasting, capturing = Stream(), Stream()
    with lasting:
        Array(8)
    begin_capture(capturing.ptr)
    wrappers = [Stream(ptr=lasting.ptr) for _ in range(300)]
    for wrapper in wrappers:
        with wrapper:
            Array(8)
        wrapper.ptr = 0  # It does not own the stream.
    assert end_capture(capturing.ptr)


@program
def a_class_of_another_layout_is_refused():
    class Other(cupy.cuda.BaseMemory):
        __slots__ = ("more",)

    with (
        mock.patch.object(cupy.cuda, "BaseMemory", Other),
        pytest.raises(ImportError, match="Other"),
    ):
        tarn.cupy._allocator.load()
    with pytest.raises(TypeError):
        type(Array(8).data.mem)()


@program
def a_stream_that_holds_its_own_array_is_collected():
    with Stream() as stream:
        stream.scratch = Array(8)
    del stream
    assert tarn.stats().live_bytes == 0


@program
def a_drop_keeps_the_exception_that_is_passing():
    with pytest.raises(ZeroDivisionError):
        [Array(8), 1 / 0]
    assert tarn.stats().live_bytes == 0


@program
def a_shortage_collects_garbage_and_empties_cupys_pool():
    cycle = [Array(48 * MIB)]
    cycle.append(cycle)
    del cycle
    assert address(48 * MIB) != 0
    assert stand_in.MemoryPool.emptied == 1


@program
def the_error_of_a_shortage_is_whole_and_holds_no_array():
    def work():
        return [kept := Array(48 * MIB), Array(kept.data.mem.size)]

    try:
        work()
    except cupy.cuda.memory.OutOfMemoryError as error:
        message, copy = str(error), pickle.loads(pickle.dumps(error))
    assert message.startswith(f"Out of memory allocating {48 * MIB} bytes, limit {64 * MIB}\n")
    assert "in 1 block" in message
    assert (str(copy), tarn.stats().live_bytes) == (message, 0)


@program
def another_failure_is_cupys_error_and_tarns():
    Array(8)
    driver.cuDevicePrimaryCtxReset_v2(0)
    ended = c_void_p()
    driver.cuCtxCreate_v2(byref(ended), 0, 0)
    driver.cuCtxDestroy_v2(ended)
    driver.cuCtxSetCurrent(ended)
    with pytest.raises(cupy.cuda.runtime.CUDARuntimeError, match="tarnMallocAsync") as caught:
        Array(8)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, tarn.Error)
    assert (str(copy), copy.code) == (str(caught.value), caught.value.status)


@program
def cupys_pool_counts_and_trims_tarns():
    pool = cupy.get_default_memory_pool()
    array = Array(8 * MIB)
    reserved = tarn.stats().reserved_bytes
    assert (pool.used_bytes(), pool.total_bytes()) == (8 * MIB + 100, reserved + 123)
    del array
    assert pool.free_bytes() == reserved + 23
    pool.free_all_blocks()
    assert (tarn.stats().reserved_bytes, pool.emptied, pool.total_bytes()) == (0, 1, 123)


@program
def cupys_limit_lowers_tarns_and_never_raises_it():
    pool = cupy.get_default_memory_pool()
    pool.set_limit(16 * MIB)
    with pytest.raises(MemoryError, match=f"limit {16 * MIB}"):
        Array(32 * MIB)
    for limit, expected in ((32 * MIB, 32 * MIB), (128 * MIB, 64 * MIB), (0, 64 * MIB)):
        pool.set_limit(limit)
        assert (pool.get_limit(), tarn.stats().limit_bytes) == (limit, expected)
        assert address(32 * MIB) != 0


@program
def hooks_hear_of_growth_allocations_and_frees():
    hook = cupy.cuda.MemoryHook().__enter__()
    array = Array(1000)
    block = {"device_id": 0, "mem_size": 1024}
    result = {"mem_ptr": array.data.ptr, "pmem_id": id(array.data.mem)}
    growth = {"device_id": 0, "mem_size": tarn.stats().reserved_bytes}
    del array
    assert hook.mock_calls == [
        mock.call.malloc_preprocess(size=1000, **block),
        mock.call.alloc_preprocess(**growth),
        mock.call.alloc_postprocess(**growth, mem_ptr=result["mem_ptr"]),
        mock.call.malloc_postprocess(size=1000, **block, **result),
        mock.call.free_preprocess(**block, **result),
        mock.call.free_postprocess(**block, **result),
    ]


@program
def a_capture_that_fails_to_start_leaves_trimming_alone():
    stream = Stream()
    begin_capture(stream.ptr)
    with pytest.raises(RuntimeError, match="capturing already"):
        stream.begin_capture()
    assert end_capture(stream.ptr)
    Array(8 * MIB)
    tarn.trim()
    assert tarn.stats().reserved_bytes == 0


@program
def ctrl_c_ends_a_wait():
    hold = hold_most_memory()
    with pytest.raises(KeyboardInterrupt):
        interrupt_soon()
        Array(48 * MIB)
    hold.go()
    assert address(48 * MIB) != 0


@program
def a_wait_goes_on_after_a_handler_that_does_not_raise():
    hold = hold_most_memory()
    signal.signal(signal.SIGINT, lambda *_: hold.go())
    interrupt_soon()
    assert address(48 * MIB) != 0


@program
def ctrl_c_leaves_another_threads_wait_alone():
    hold, results = hold_most_memory(), []
    worker = threading.Thread(target=lambda: results.append(address(48 * MIB)))
    worker.start()
    with pytest.raises(KeyboardInterrupt):
        interrupt_soon()
        Array(48 * MIB)
    hold.go()
    worker.join()
    assert len(results) == 1


@program
def a_wait_in_another_librarys_handler_is_left_alone():
    hold, codes = hold_most_memory(), []

    @CFUNCTYPE(c_int, c_size_t, c_int, c_int, c_void_p)
    def trim(*_):
        codes.append(library().tarnPoolTrimTo(None, 0))
        return 0

    check(library().tarnAddOutOfMemoryHandler(trim, None))
    signal.signal(signal.SIGINT, lambda *_: None)
    interrupt_soon()
    threading.Timer(1, hold.go).start()
    with pytest.raises(MemoryError):
        Array(128 * MIB)
    assert set(codes) == {0}


@program
def devices_with_peer_access_reach_each_other():
    first = Array(8)
    stand_in.set_device(1)
    assert driver.cuMemsetD8Async(c_void_p(first.data.ptr), 0, c_void_p(8), None) != 0
    second = Array(8)
    assert driver.cuMemsetD8Async(c_void_p(first.data.ptr), 0, c_void_p(8), None) == 0
    assert type(second.data) is cupy.cuda.MemoryPointer


@program
def devices_without_peer_access_use_the_peer_form_of_a_copy():
    runtime = cupy.cuda.runtime
    runtime.deviceCanAccessPeer.return_value = False
    far = Array(8)
    stand_in.set_device(1)
    near, target = Array(8), Array(8)
    target.data.copy_from_device_async(far.data, 8)
    target.data.copy_from_device_async(near.data, 8)
    runtime.memcpyPeerAsync.assert_called_once_with(target.data.ptr, 1, far.data.ptr, 0, 8, 1)
    runtime.memcpyAsync.assert_called_once_with(target.data.ptr, near.data.ptr, 8)


@program
def an_array_is_one_allocation_of_the_drivers_only_under_mpi():
    array, size = Array(8 * MIB), c_size_t()
    pointer = c_void_p(array.data.ptr)
    assert driver.cuMemGetAddressRange_v2(byref(c_void_p()), byref(size), pointer) == 0
    assert (size.value == 8 * MIB) == ("PMIX_RANK" in os.environ)


@program
def the_program_ends_while_threads_allocate():
    started = threading.Barrier(5)

    def work():
        stand_in.set_device(0)
        started.wait()
        while True:
            with Stream():
                array = Array(512)
            del array

    for _ in range(4):
        threading.Thread(target=work, daemon=True).start()
    started.wait()
    while tarn.stats().allocations < 100:
        pass


if __name__ == "__main__":
    PROGRAMS[os.environ["PROGRAM"]]()
