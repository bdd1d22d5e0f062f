"""The calls to the driver and to libtarn.so, on the stand-in driver. Each case is a process."""

import ctypes
import os
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, c_void_p

import pytest

import tarn
from tarn._library import check, library
from tarn._region_pools import find_pool
from tarn._stats import _read
from tarn.torch._offload.activation import Activation
from tarn.torch._offload.cuda import PIECE, CudaDevice
from tarn.torch._offload.offloader import Offloader
from tarn.torch._offload.plan import Tuning

MIB = 1 << 20


class NoNote(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("release", c_void_p)]


class Block:
    def __init__(self, size, stream, pool=None):
        self.address, self.size = c_void_p(), size
        if pool is None:
            check(library().tarnGetDefaultPool(byref(pool := c_void_p()), 0))
        check(
            library().tarnTensorMalloc(byref(self.address), c_size_t(size), pool, stream, NoNote())
        )

    def data_ptr(self):
        return self.address.value

    def nbytes(self):
        return self.size

    def read(self):
        return ctypes.string_at(self.address, self.size)


def stall(driver, stream):
    """Holds the stream until the event that it returns is set."""
    gate = threading.Event()
    gate.callback = ctypes.CFUNCTYPE(None, c_void_p)(lambda _: gate.wait(60))
    assert driver.cuLaunchHostFunc(stream, gate.callback, None) == 0
    stall.gates.append(gate)
    return gate


stall.gates = []


def host_stats():
    return _read(c_void_p(find_pool("saved activations", 0)))


def bytes_go_out_and_back_in_stream_order_from_any_thread(device, driver, stream):
    size = PIECE + 3 * MIB
    source, target, contents = Block(size, stream), Block(size, None), os.urandom(size)
    gate = stall(driver, stream)
    threading.Timer(
        0.2, lambda: (ctypes.memmove(source.address, contents, size), gate.set())
    ).start()
    with ThreadPoolExecutor(1) as without_context:
        call = lambda *arguments: without_context.submit(*arguments).result()  # noqa: E731
        host = call(device.allocate_host, size)
        call(device.follow_all)
        call(device.copy_out, source, host)
        call(device.follow, 0)
        call(device.copy_back, target, host)
        call(device.wait, 0, call(device.mark))
    assert driver.cuStreamSynchronize(None) == 0
    assert target.read() == contents


def pinned_memory_is_reused_though_the_host_runs_ahead(device, driver, stream):
    block = Block(2 * PIECE, stream)
    for size in (2 * PIECE, PIECE + MIB, 2 * PIECE):
        host = device.allocate_host(size)
        threading.Timer(0.05, stall(driver, stream).set).start()
        device.follow(stream.value)
        device.copy_back(block, host)
        del host
    device.synchronize(device.mark())
    assert host_stats().live_bytes == 0
    assert host_stats().peak_reserved_bytes < 3 * PIECE
    tarn.trim()
    assert host_stats().reserved_bytes == 0


def a_copy_that_the_host_cannot_hold_leaves_nothing_behind(device, driver, stream):
    assert device.allocate_host(200 * MIB) is None
    assert host_stats().live_bytes == 0
    assert device.allocate_host(100 * MIB) is not None


def only_whole_blocks_of_the_default_pool_can_leave(device, driver, stream):
    pool = c_void_p()
    check(library().tarnPoolCreate(byref(pool), 0, None))
    assert device.stream_of(Block(MIB, stream)) == stream.value
    assert device.stream_of(Block(MIB, stream, pool)) is None
    assert device.stream_of(Block(400 * MIB, stream)) == stream.value
    assert device.stream_of(Block(200 * MIB, stream)) is None  # It has overflowed.
    block = Block(MIB, None)
    assert device.stream_of(block) == 0
    block.address.value += 512
    assert device.stream_of(block) is None


def the_figures_are_the_pools(device, driver, stream):
    Block(5 * MIB, stream)
    assert device.memory() == (5 * MIB, 512 * MIB, 0, 300 * MIB)
    assert device.capacity() == 1024 * MIB
    assert not device.is_capturing()
    check(library().tarnWillCapture())
    assert device.is_capturing()


class Stamped(Activation):
    def __init__(self, device, size, position):
        super().__init__(device, device.allocate(size))
        self.positions.append(position)
        ctypes.memset(self.block.address, position % 256, size)

    def is_idle(self):
        return self.block is not None

    def _rebind(self, block):
        pass


def steps_fit_in_the_real_pool_with_few_shortages(device, driver, stream):
    offloader, unseen, interval, now = Offloader(device, Tuning()), [], 0, None

    def look(size, is_shortage):
        nonlocal interval
        interval = 0  # Its own allocations are not looked at.
        found = lambda: [unseen.pop() for _ in list(unseen)]  # noqa: E731
        has_freed, interval = offloader.look(size, is_shortage, now, found)
        return has_freed

    def allocate(size):
        if interval:
            look(size, False)
        block = Block(size, None)
        weakref.finalize(block, library().tarnTensorDrop, block.address, NoNote())
        return block

    device.allocate, device.current_stream, device.record_stream = allocate, int, None
    handler = ctypes.CFUNCTYPE(ctypes.c_int, c_size_t)(lambda size: look(size, True))
    check(library().tarnAddOutOfMemoryHandler(handler, None))
    check(library().tarnPoolSetLimit(None, 200 * MIB))
    for step, unit in enumerate((2 * MIB, 2 * MIB, 1900 << 10, 1500 << 10, 2 * MIB)):
        graph, now = [], None
        for position, units in enumerate([1, 3, 1, 4, 4, 1] * 10, step * 100):
            graph.append(Stamped(device, units * unit, position))
            unseen.append(graph[-1])
        while graph:
            now = graph[-1].positions[0]
            allocate(graph[-1].size)
            offloader.use(graph[-1])
            assert graph[-1].block.read() == bytes([now % 256]) * graph.pop().size
    assert 0 < offloader.stats().shortages < 5
    assert offloader.stats().late_bytes == host_stats().live_bytes == 0
    assert host_stats().peak_reserved_bytes < 1.25 * offloader.stats().peak_host_bytes


def a_forked_child_drops_a_copy_without_a_call(device, driver, stream):
    host = device.allocate_host(MIB)
    if os.fork() == 0:
        del host
        os._exit(0)
    assert os.wait()[1] == 0


PROGRAMS = [
    bytes_go_out_and_back_in_stream_order_from_any_thread,
    pinned_memory_is_reused_though_the_host_runs_ahead,
    a_copy_that_the_host_cannot_hold_leaves_nothing_behind,
    only_whole_blocks_of_the_default_pool_can_leave,
    the_figures_are_the_pools,
    steps_fit_in_the_real_pool_with_few_shortages,
    a_forked_child_drops_a_copy_without_a_call,
]


@pytest.mark.parametrize("name", [each.__name__ for each in PROGRAMS])
def test_on_the_stand_in(on_stand_in, name):
    assert "Exception ignored" not in on_stand_in(name)


if __name__ == "__main__":
    # The stand-in cannot map a page twice.
    tarn.configure("moves=off,limit=512MiB,overflow=300MiB,host_limit=160MiB")
    cuda, context, own_stream = ctypes.CDLL("libcuda.so.1"), c_void_p(), c_void_p()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == cuda.cuStreamCreate(byref(own_stream), 1) == 0
    globals()[sys.argv[1]](CudaDevice(0), cuda, own_stream)
