"""Programs about counters, shortages and Ctrl-C."""

import contextlib
import gc
import io
import json
import multiprocessing
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

from support import MIB, WORDS, cupy, filled, program, stall

import tarn


@program()
def results_are_those_of_cupys_own_pool():
    def compute():
        matrix = cupy.random.default_rng(1).random((300, 300))
        solved = cupy.linalg.solve(matrix @ matrix.T + cupy.eye(300), matrix)
        return cupy.sort(cupy.fft.fft(solved).real).cumsum(axis=1).get(), cupy.empty(0).size

    ours, _ = compute()
    assert cupy.get_default_memory_pool().total_bytes() == tarn.stats().reserved_bytes
    assert tarn.stats().allocations > 10
    with cupy.cuda.using_allocator(cupy.get_default_memory_pool().malloc):
        assert (compute()[0] == ours).all()


@program()
def counters_scopes_and_trimming():
    with tarn.scope("outer") as outer:
        kept = filled(1)
        with tarn.scope("inner") as inner:
            filled(2)
    assert inner.stats() == tarn.ScopeStats(0, 16 * MIB, 16 * MIB, 1)
    assert outer.stats() == tarn.ScopeStats(16 * MIB, 32 * MIB, 32 * MIB, 2)
    assert (tarn.stats(0).live_bytes, tarn.stats().peak_live_bytes) == (16 * MIB, 32 * MIB)
    del kept
    tarn.trim()
    tarn.reset_peaks()
    assert (tarn.stats().reserved_bytes, tarn.stats().peak_live_bytes) == (0, 0)


@program()
def ops_are_timed_on_the_current_stream():
    stall(0)
    tarn.set_timing("ops")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        tarn.name_stream(stream, "side")
        with tarn.phase("forward"), tarn.op("stall", flops=3, bytes=4, precision="fp32"):
            stall(0.05)
    stream.synchronize()
    (side,) = [row for row in tarn.stream_stats() if row.name == "side"]
    rows = {row.name: row for row in tarn.op_stats() if row.stream_id == side.stream_id}
    assert rows.keys() == {"forward", "stall"}
    assert (rows["stall"].time.calls, rows["stall"].flops, rows["stall"].bytes) == (1, 3, 4)
    assert rows["stall"].time.total_ns > 45e6


@program(TARN_OPTIONS="limit=64MiB")
def running_out_is_cupys_error_and_the_program_goes_on():
    gc.disable()
    cycle = [cupy.empty(48 * MIB, cupy.uint8)]
    cycle.append(cycle)
    del cycle
    with tarn.scope("weights"):
        kept = cupy.empty(48 * MIB, cupy.uint8)
    message = ""
    try:
        cupy.empty(48 * MIB, cupy.uint8)
    except cupy.cuda.memory.OutOfMemoryError as error:
        message = str(error)
    assert "Out of memory allocating 50,331,648 bytes" in message
    assert "in 1 block: weights" in message
    del kept
    assert int(filled(1).sum()) == WORDS


@program()
def a_finalizer_in_a_cycle_still_has_its_array():
    seen = []

    class Holder:
        def __del__(self):
            filled(-1)
            seen.append(int(self.array[0]))

    array = filled(7)
    holder = Holder()
    holder.array, holder.cycle = array, holder
    del array, holder
    gc.collect()
    assert (seen, tarn.stats().live_bytes) == ([7], 0)


@program(fills_device=True)
def cufft_gets_the_memory_of_dropped_arrays():
    complex(cupy.fft.fft(cupy.ones(8, cupy.complex64))[0])
    samples = cupy.ones(16_777_259, cupy.complex64)
    arrays = []
    with contextlib.suppress(cupy.cuda.memory.OutOfMemoryError):
        while True:
            arrays.append(cupy.empty(64 * MIB, cupy.uint8))
    arrays.clear()
    assert abs(complex(cupy.fft.fft(samples)[0]) / samples.size - 1) < 1e-3


@program()
def ctrl_c_is_never_swallowed():
    array = cupy.ones(8)
    array + array * array
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for attempt in range(200):
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.001 + attempt * 1e-6)
            for _ in range(100_000):
                array + array * array
        except KeyboardInterrupt:
            continue
        raise AssertionError("the interrupt was lost")
    assert tarn.stats().live_bytes == 512


@program(TARN_OPTIONS="limit=64MiB")
def ctrl_c_ends_a_wait_for_memory():
    array, side = cupy.empty(48 * MIB, cupy.uint8), cupy.cuda.Stream(non_blocking=True)
    released = threading.Event()
    side.launch_host_func(released.wait, 20)
    with side:
        del array
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    try:
        cupy.empty(48 * MIB, cupy.uint8)
    except KeyboardInterrupt:
        assert not side.done
    else:
        raise AssertionError("it did not wait")
    released.set()
    assert cupy.empty(48 * MIB, cupy.uint8).size == 48 * MIB


def run_out():
    with tarn.scope("weights"):
        kept = cupy.empty(48 * MIB, cupy.uint8)
    return cupy.empty_like(kept)


@program(TARN_OPTIONS="limit=64MiB")
def running_out_is_explained_to_a_parent_and_holds_no_array():
    gc.disable()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as workers:
        sent = workers.submit(run_out).exception()
    assert isinstance(sent, cupy.cuda.memory.OutOfMemoryError)
    assert "in 1 block: weights" in str(sent)
    with contextlib.suppress(cupy.cuda.memory.OutOfMemoryError):
        run_out()
    assert (tarn.stats().peak_live_bytes, tarn.stats().live_bytes) == (48 * MIB, 0)


@program("torch", TARN_OPTIONS="limit=640MiB")
def pytorch_shares_the_pool():
    import torch

    import tarn.torch

    tarn.torch.install()
    for _ in range(3):  # Only one of the two fits at a time.
        assert torch.ones(512 * MIB, dtype=torch.uint8, device="cuda")[-1].item() == 1
        assert int(cupy.ones(512 * MIB, cupy.uint8)[-1]) == 1
    odd = [torch.empty(size, dtype=torch.uint8, device="cuda") for size in (1, 300, 600)]
    array = filled(7)
    assert array.data.ptr % 512 == 0
    tensor = torch.from_dlpack(array)
    del array, odd
    assert tensor.sum().item() == 7 * WORDS
    with torch.cuda.stream(torch.cuda.Stream()):
        tarn.name_stream(None, "side")
        torch.empty(8, device="cuda")
    assert [row.allocations for row in tarn.stream_stats() if row.name == "side"] == [1]


@program(CUPY_GPU_MEMORY_LIMIT=str(64 * MIB))
def cupys_pool_counts_limits_and_empties_tarns():
    pool, kept = cupy.get_default_memory_pool(), filled(1)
    assert (pool.used_bytes(), pool.total_bytes()) == (16 * MIB, tarn.stats().reserved_bytes)
    with contextlib.suppress(cupy.cuda.memory.OutOfMemoryError):
        cupy.empty(64 * MIB, cupy.uint8)
    assert tarn.stats().failed_allocations > 0
    pool.set_limit(fraction=0.5)
    assert cupy.empty(64 * MIB, cupy.uint8).size == 64 * MIB
    del kept
    pool.free_all_blocks()
    assert pool.total_bytes() == 0


@program()
def cupys_hooks_see_arrays():
    log = io.StringIO()
    with cupy.cuda.memory_hooks.DebugPrintHook(log), cupy.cuda.memory_hooks.LineProfileHook():
        filled(1)
    events = [json.loads(line) for line in log.getvalue().splitlines()]
    assert [event["hook"] for event in events] == ["alloc", "malloc", "free"]
    assert events[1]["pmem_id"] == events[2]["pmem_id"]


@program()
def arrays_work_once_adapted_for_devices_without_peer_access():
    from tarn.cupy import _peers

    _peers.adapt_copies()
    source, target = filled(7), filled(0)
    runtime = cupy.cuda.runtime
    with (
        mock.patch.object(_peers._Pointer, "_is_cut_off", return_value=True),
        mock.patch.object(runtime, "memcpyPeerAsync", wraps=runtime.memcpyPeerAsync) as copy,
    ):
        cupy.copyto(target, source)
        alias = cupy.ndarray(target.shape, target.dtype, target.data)
        alias[:8] = filled(8)[:8]
    assert copy.call_count == 2
    assert int(cupy.array(alias).sum()) == int(alias.sum()) == 7 * WORDS + 8
    assert int(cupy.sort(alias.copy())[-1]) == int(alias.reshape(2, -1).max(axis=1)[0]) == 8


@program(TARN_OPTIONS="limit=256MiB,overflow=1GiB")
def arrays_that_do_not_fit_give_the_same_results():
    def product():
        matrix = cupy.arange(1 << 20, dtype=cupy.float32).reshape(1024, 1024) % 7
        return (matrix @ matrix).sum(axis=0).get()

    expected = product()
    filler = cupy.empty(254 * MIB, cupy.uint8)
    assert (product() == expected).all()
    assert tarn.stats().overflow_allocations > 0
    del filler
    cupy.get_default_memory_pool().free_all_blocks()
    assert tarn.stats().overflow_reserved_bytes == 0
