"""Frees beside other threads, contexts and devices, against the stand-in driver."""

import pytest

from tests.preload.snippets import MORE, START, python

# A program that deadlocks dies of the alarm.
THREADS = """
import signal, threading
signal.alarm(60)
libc = CDLL(None)
def current():
    context = c_void_p()
    cuda.cuCtxGetCurrent(byref(context))
    return context
def use_device(device):
    context = c_void_p()
    cuda.cuDevicePrimaryCtxRetain(byref(context), device), cuda.cuCtxSetCurrent(context)
    return context
def new_stream():
    made = c_void_p()
    cuda.cuStreamCreate(byref(made), 1)
    return made
def occupy(on):
    semaphore = (c_uint64 * 8)()
    libc.sem_init(semaphore, 0, 0), cuda.cuLaunchHostFunc(on, libc.sem_wait, semaphore)
    return lambda: libc.sem_post(semaphore)
def start(call):
    context, results = current(), []
    def body():
        cuda.cuCtxSetCurrent(context), results.append(call())
    thread = threading.Thread(target=body, daemon=True)
    thread.start(), thread.join(0.5)
    return results, lambda: (thread.join(), results[0])[1]
def allocate_on(on):
    assert cuda.cuMemAllocAsync(byref(handle), c_size_t(4 * M), on) == 0
    return handle.value
"""


def check(code, **keywords):
    return python(START + MORE + THREADS + code, STAND_IN_DEVICES="2", **keywords)


def test_an_ordered_block_freed_beside_a_capture_waits_for_its_earlier_owner():
    # The reset leaves a context of Tarn's own ahead of the program's.
    check("""
allocate_on(None), cuda.cuDevicePrimaryCtxReset_v2(0), retain()
busy, other = new_stream(), new_stream()
first = allocate_on(busy)
release = occupy(busy)
cuda.cuMemFreeAsync(handle, busy)
assert allocate_on(busy) == first
begin_capture()
early, result = start(lambda: cuda.cuMemFree_v2(c_void_p(first)))
assert not early and allocate_on(other) != first
release()
assert (result(), end_capture()) == (0, 0)
""")


@pytest.mark.parametrize(
    "prepare",
    [
        pytest.param(
            "allocate_on(None); pool = c_void_p(); cuda.cuDeviceGetDefaultMemPool(byref(pool), 0)\n"
            "cuda.cuMemPoolSetAccess(pool, (c_int * 3)(1, 1, 3), c_size_t(1)), use_device(1)",
            id="ordered",
        ),
        pytest.param(
            "allocate(M); own = current(); use_device(1), cuda.cuCtxEnablePeerAccess(own, 0)",
            id="device",
        ),
    ],
)
def test_a_free_beside_a_capture_waits_for_peers(prepare):
    check(f"""
{prepare}
release = occupy(new_stream())
use_device(0), begin_capture()
early, result = start(free)
assert not early
release()
assert (result(), end_capture()) == (0, 0)
""")


@pytest.mark.parametrize("flags", [[], ["--defer-free"]])
@pytest.mark.parametrize(
    ("allocation", "free"),
    [("cuMemAllocHost_v2", "cuMemFreeHost"), ("cuMemAlloc_v2", "cuMemFree_v2")],
)
def test_a_free_does_not_put_one_device_behind_another(allocation, free, flags):
    code = f"""
cuda.{allocation}(byref(handle), c_size_t(4 * M))
own, first = current(), handle.value
memset(first, 1, 1), use_device(1), cuda.cuCtxEnablePeerAccess(own, 0)
release = occupy(new_stream())
use_device(0)
early, result = start(lambda: cuda.{free}(handle))
assert cuda.cuCtxSynchronize() == 0 and not early
release()
assert result() == cuda.cuCtxSynchronize() == 0
cuda.{allocation}(byref(handle), c_size_t(4 * M))
assert (handle.value, string_at(first, 1)) == (first, bytes(1))
"""
    check(code, flags=flags)


@pytest.mark.parametrize("flags", [[], ["--defer-free"]])
def test_a_block_freed_as_a_capture_starts_is_reused(flags):
    # Tarn knows of a capture that the hooks do not, as if it began just after they looked.
    code = """
allocate(4 * M)
first = handle.value
assert start(CDLL("libtarn.so").tarnWillCapture)[1]() == free() == allocate(4 * M) == 0
assert handle.value == first
"""
    check(code, flags=flags)


def test_a_block_is_gone_while_its_free_waits():
    check("""
allocate(4 * M), begin_capture()
release = occupy(new_stream())
early, result = start(free)
assert not early and free() == 1
release()
assert (result(), free(), end_capture()) == (0, 1, 0)
""")


def test_every_capture_that_began_before_tarn_started_is_protected():
    check("""
other = new_stream()
begin_capture(), cuda.cuStreamBeginCapture_v2(other, 2), allocate(M)
assert cuda.cuStreamEndCapture(other, byref(c_void_p())) == 0
# Unless Tarn still knows of a capture, this fences the context.
CDLL("libtarn.so").tarnFree(handle)
assert end_capture() == 0
assert CDLL("libtarn.so").tarnDidCapture() != 0
""")


# The last free takes the pool over what it keeps, so the driver's free waits for the work.
RELEASING = """
for mib in (200, 210, 220):
    allocate(mib * M), free(), cuda.cuCtxSynchronize()
allocate(230 * M)
release = occupy(new_stream())
early, result = start(free)
assert not early
"""


def test_giving_memory_back_does_not_hold_up_other_threads():
    code = """
assert allocate(2 * M) == 0 and not early
release()
assert result() == 0
"""
    assert check(RELEASING + code, flags=["--defer-free"]).served == (5, 0, 0)


@pytest.mark.parametrize("options", ["", "headroom=2MiB"])
def test_memory_on_its_way_back_is_waited_for_in_a_shortage(options):
    code = """
_, allocated = start(lambda: allocate(1000 * M))
release()
assert result() == allocated() == 0
"""
    check(RELEASING + code, flags=["--defer-free"], TARN_OPTIONS=options)


@pytest.mark.parametrize(("before", "after"), [("free()", ""), ("", "free()")])
def test_freed_memory_can_be_allocated_after_main(before, after):
    # The handler is registered before Tarn starts, and so runs after Tarn has ended.
    code = f"""
@CFUNCTYPE(None, c_void_p)
def at_exit(_):
    {after}
    print("allocation:", allocate(700 * M), flush=True)
libc.__cxa_atexit(at_exit, None, None)
allocate(600 * M)
{before}
libc.exit(0)
"""
    under = check(code)
    assert (under.served, under.passed, under.facts) == ((1, 0, 0), 1, {"allocation": "0"})
