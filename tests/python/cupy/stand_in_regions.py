"""Programs that check regions and overflow on the real library with no GPU. PROGRAM names one."""

import ctypes
import gc
import os
import sys
import threading
from types import SimpleNamespace
from unittest import mock

import pytest

import tarn
from tarn._library import check, library

MIB = 2**20
PROGRAMS = {}

if __name__ == "__main__":
    import stand_in
    from stand_in import Array, cupy, driver

    import tarn.cupy

    stand_in.set_device(0)
    with pytest.raises(tarn.Error, match=r"tarn.cupy.install\(\) first"), tarn.region("early"):
        pass
    tarn.cupy.install()
    tarn.configure("moves=off")  # The stand-in cannot move a page.


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def filled(mib, value):
    """The stand-in's device memory is the host's."""
    array = Array(mib * MIB)
    ctypes.memset(array.data.ptr, value, mib * MIB)
    return array


def holds(array, value):
    size = array.data.mem.size
    return ctypes.string_at(array.data.ptr, size) == bytes([value]) * size


def free_bytes():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    return free.value


def paused():
    return [each.name for each in tarn.regions() if each.is_paused]


@program
def a_region_on_the_host_takes_none_of_the_device_and_is_never_paused():
    filled(1, 0)
    before = free_bytes()
    with tarn.region("state", place="host"):
        state = filled(64, 5)
    assert free_bytes() == before
    tarn.pause()
    assert paused() == []
    assert holds(state, 5)
    assert tarn.stats(region="state").live_bytes == 64 * MIB
    with pytest.raises(ValueError, match="first entered with place='host'"), tarn.region("state"):
        pass
    with pytest.raises(ValueError, match="not 'disk'"), tarn.region("other", place="disk"):
        pass


@program
def garbage_is_collected_once_before_arrays_overflow():
    tarn.configure("moves=off,limit=64MiB,overflow=256MiB")
    gc.disable()
    garbage = [filled(60, 1)]
    garbage.append(garbage)
    del garbage
    with mock.patch("gc.collect", side_effect=SystemExit), pytest.raises(SystemExit):
        filled(60, 2)
    assert tarn.stats().overflow_bytes == 0
    tarn.trim()
    arrays = [filled(60, 2)]
    assert tarn.stats().overflow_bytes == 0
    arrays += [filled(60, 3), filled(60, 4), filled(60, 5)]
    assert stand_in.MemoryPool.emptied == 2
    assert tarn.stats().overflow_bytes == 180 * MIB
    assert all(holds(array, value) for value, array in enumerate(arrays, start=2))
    with pytest.raises(MemoryError, match="Raise `overflow`"):
        filled(100, 6)


@program
def a_pause_frees_the_device_and_a_resume_restores_what_was_kept():
    empty = free_bytes()
    with tarn.region("weights"):
        weights, garbage = filled(20, 7), filled(8, 1)
    with tarn.region("cache", keep=False):
        cache = filled(16, 9)
    pool = cupy.get_default_memory_pool()
    used = pool.used_bytes()
    tarn.pause()
    tarn.pause("weights", keep=False)
    assert (free_bytes(), paused()) == (empty, ["weights", "cache"])
    assert pool.used_bytes() == used - 44 * MIB
    assert tarn.stats().paused_bytes >= 44 * MIB
    assert tarn.stats().host_copy_bytes == 28 * MIB
    del garbage
    tarn.resume("weights")
    assert holds(weights, 7)
    assert paused() == ["cache"]
    assert tarn.stats(region="weights").live_bytes == 20 * MIB
    tarn.resume()
    assert (tarn.stats().paused_bytes, paused()) == (0, [])
    assert tarn.stats().host_buffer_bytes >= 20 * MIB
    tarn.release_host_buffers()
    assert tarn.stats().host_buffer_bytes == 0
    del weights, cache
    pool.free_all_blocks()
    assert free_bytes() == empty


@program
def regions_nest_and_belong_to_their_thread():
    arrays = []

    def elsewhere():
        stand_in.set_device(0)
        arrays.append(Array(4096))

    with tarn.region("outer"):
        with pytest.raises(KeyError), tarn.region("inner"):
            arrays.append(Array(512))
            with tarn.region(None):
                arrays.append(Array(2048))
            raise KeyError
        thread = threading.Thread(target=elsewhere)
        thread.start()
        thread.join()
        arrays.append(Array(1024))
    arrays.append(Array(8192))
    live = [tarn.stats(region=name).live_bytes for name in ("inner", "outer", None)]
    assert live == [512, 1024, 2048 + 4096 + 8192]


@program
def regions_can_be_left_in_any_order():
    def inside(name):
        with tarn.region(name):
            yield

    first, second = inside("first"), inside("second")
    next(first)
    next(second)
    first.close()
    arrays = [Array(512)]
    second.close()
    arrays.append(Array(1024))
    live = [tarn.stats(region=name).live_bytes for name in ("first", "second", None)]
    assert live == [0, 512, 1024]


@program
def a_pause_after_an_interrupted_resume_has_its_own_mode():
    with tarn.region("weights"):
        weights = filled(4, 1)
    tarn.pause(keep=False)
    resume = library().tarnPoolResume

    def interrupted(pool):
        assert resume(pool) == 0
        raise KeyboardInterrupt

    with (
        mock.patch.object(library(), "tarnPoolResume", interrupted),
        pytest.raises(KeyboardInterrupt),
    ):
        tarn.resume()
    ctypes.memset(weights.data.ptr, 7, 4 * MIB)
    tarn.pause()
    tarn.resume()
    assert holds(weights, 7)


@program
def bad_names_are_refused():
    with tarn.region("cache", keep=False):
        pass
    assert tarn.stats(region="cache").reserved_bytes == 0
    for call in (tarn.pause, tarn.resume, tarn.release_host_buffers, lambda n: tarn.stats(0, n)):
        with pytest.raises(ValueError, match=r"no region named 'cash'\. There are 'cache'"):
            call("cash")
    for name, error in (("", ValueError), ("a\0", ValueError), (1, TypeError)):
        with pytest.raises(error), tarn.region(name):
            pass
    with pytest.raises(ValueError, match="first entered with keep=False"), tarn.region("cache"):
        pass
    assert tarn.regions() == [tarn.Region("cache", keep=False, is_paused=False)]


@program
def a_paused_region_refuses_arrays_even_where_it_has_no_pool():
    with tarn.region("weights"):
        Array(512)
        tarn.pause("weights")
        for device in (1, 0):
            stand_in.set_device(device)
            with pytest.raises(tarn.Error, match="region 'weights', which is paused"):
                Array(512)
        tarn.resume("weights")
        assert holds(filled(1, 3), 3)


@program
def a_pause_during_a_capture_is_refused():
    with tarn.region("weights"):
        weights = filled(1, 7)
    library().tarnWillCapture()  # The stand-in cannot describe a capture, so Tarn needs telling.
    with pytest.raises(tarn.Error, match="captur") as failure:
        tarn.pause()
    assert (failure.value.code, paused()) == (900, [])
    assert holds(weights, 7)
    library().tarnDidCapture()
    tarn.pause()
    assert paused() == ["weights"]


@program
def a_failure_on_one_device_leaves_the_region_as_it_was_on_both():
    arrays = []
    with tarn.region("weights"):
        for device in (0, 1):
            stand_in.set_device(device)
            arrays.append(filled(32, 7))
    tarn.pause()
    tarn.pause(keep=False)
    rival = Array(1008 * MIB)
    with pytest.raises(MemoryError, match=r"(?s)Paused.*weights:1"):
        Array(32 * MIB)
    with pytest.raises(tarn.OutOfMemoryError, match="weights:1"):
        tarn.resume()
    assert (tarn.stats(0, "weights").reserved_bytes, paused()) == (0, ["weights"])
    del rival
    tarn.resume()
    assert all(holds(array, 7) for array in arrays)

    pause = library().tarnPoolPause
    results = iter([pause, lambda *_: 2])
    with (
        mock.patch.object(library(), "tarnPoolPause", lambda *given: next(results)(*given)),
        pytest.raises(tarn.OutOfMemoryError),
    ):
        tarn.pause()
    assert paused() == []
    assert all(holds(array, 7) for array in arrays)


@program
def a_failed_pause_leaves_the_region_paused_once_it_has_dropped_contents():
    arrays = []
    with tarn.region("cache", keep=False):
        for device in (0, 1):
            stand_in.set_device(device)
            arrays.append(filled(4, 7))
    pause = library().tarnPoolPause
    results = iter([lambda *_: 2, pause, lambda *_: 2])
    with mock.patch.object(library(), "tarnPoolPause", lambda *given: next(results)(*given)):
        for expected in ([], ["cache"]):
            with pytest.raises(tarn.OutOfMemoryError):
                tarn.pause()
            assert paused() == expected
    assert tarn.stats(0, "cache").reserved_bytes == 0
    tarn.pause()
    assert tarn.stats(1, "cache").reserved_bytes == 0
    tarn.resume()
    assert paused() == []


@program
def other_devices_reach_a_region():
    def reaches(device, array):
        stand_in.set_device(device)
        start, size = ctypes.c_uint64(array.data.ptr), ctypes.c_size_t(1)
        return driver.cuMemsetD8Async(start, 0, size, None) == 0

    with tarn.region("weights"):
        first = Array(512)
        assert not reaches(1, first)
        second = Array(512)
    tarn.pause()
    tarn.resume()
    assert reaches(1, first)
    assert reaches(0, second)


@program
def the_memory_saver_pauses_by_tag():
    from tarn.memory_saver import configure_subprocess
    from tarn.memory_saver import torch_memory_saver as saver

    saver.memory_margin_bytes = 512 * MIB
    saver.retain_cpu_backup = False
    with configure_subprocess(), saver.region("model", enable_cpu_backup=True):
        kept = filled(4, 7)
        with saver.region("model"):
            dropped = filled(8, 1)
        with saver.disable():
            outside = filled(2, 3)
    with saver.region():
        untagged = filled(1, 5)
    saver.pause("never used")
    saver.pause("model")
    assert paused() == ["model+backup", "model"]
    assert tarn.stats().host_copy_bytes == kept.data.mem.size
    assert holds(outside, 3)
    assert holds(untagged, 5)
    saver.resume()
    assert holds(kept, 7)
    assert tarn.stats(region="model").live_bytes == dropped.data.mem.size
    assert tarn.stats().host_buffer_bytes == 0
    with pytest.raises(MemoryError):
        Array(600 * MIB)
    with pytest.raises(NotImplementedError, match="never on disk"):
        saver.region(enable_disk_backup=True)


@program
def a_paused_array_is_read_without_a_resume():
    def read(array):
        copy, is_paused = ctypes.create_string_buffer(array.data.mem.size), ctypes.c_int()
        check(library().tarnReadPaused(copy, array.data.ptr, len(copy), ctypes.byref(is_paused)))
        return copy.raw if is_paused.value else None

    # It takes more than one of the host's buffers.
    contents = os.urandom(1021) * (300 * 1024)
    with tarn.region("weights"):
        _first, weights = filled(1, 1), Array(len(contents))
    ctypes.memmove(weights.data.ptr, contents, len(contents))
    assert read(weights) is None
    tarn.pause()
    assert read(weights) == contents
    assert library().tarnReadPaused(None, weights.data.ptr, 1, ctypes.byref(ctypes.c_int())) == 1
    tarn.resume()
    assert read(weights) is None


@program
def a_stand_in_for_vllm_sleeps_at_both_levels():
    class GpuWorker:
        def __init__(self, vllm_config, rank):
            self.vllm_config = vllm_config

    factory = mock.Mock()
    sys.modules["vllm.device_allocator.sleep_mode_backend"] = SimpleNamespace(
        SleepModeBackend=object, SleepModeBackendFactory=factory
    )
    sys.modules["vllm.v1.worker.gpu_worker"] = SimpleNamespace(Worker=GpuWorker)
    from tarn.vllm import Worker

    config = SimpleNamespace(model_config=SimpleNamespace(enable_sleep_mode=True))
    with mock.patch("tarn.torch.install") as install:
        worker = Worker(vllm_config=config, rank=0)
    install.assert_called_once()
    name, module, kind = factory.register_backend.call_args.args
    assert config.model_config.sleep_mode_backend == name
    backend, arrays = getattr(sys.modules[module], kind)(), {}
    for tag in ("weights", "kv_cache"):
        with worker._maybe_get_memory_pool_context(tag=tag):
            arrays[tag] = filled(4, 7)
    with tarn.region("trainer"):
        arrays["trainer"] = filled(1, 7)

    backend.suspend(level=1)
    assert tarn.stats().host_copy_bytes == 4 * MIB
    backend.resume(["weights"])
    assert (backend._state, paused()) == ("SUSPENDED", ["vllm/kv_cache"])
    assert holds(arrays["weights"], 7)
    backend.resume()
    assert backend._state == "RUNNING"
    backend.discard(("kv_cache",))
    assert paused() == ["vllm/kv_cache"]
    backend.suspend(level=2)
    assert (tarn.stats().host_copy_bytes, paused()) == (0, ["vllm/weights", "vllm/kv_cache"])


if __name__ == "__main__":
    PROGRAMS[os.environ["PROGRAM"]]()
