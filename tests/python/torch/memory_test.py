"""Statistics, the cache, limits and running out."""

import re
import subprocess

import pytest

import tarn

pytestmark = pytest.mark.gpu("torch")

MIB = 1 << 20


def new(torch, size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def test_tensors_come_from_tarns_pool(torch):
    assert torch.cuda.get_allocator_backend() == "tarn"
    before = tarn.stats().live_bytes
    with tarn.scope("tensor") as scope:
        tensor = new(torch, 8 * MIB)
        assert scope.stats().live_bytes == 8 * MIB
    assert tarn.stats().live_bytes == before + 8 * MIB
    del tensor
    torch.cuda.empty_cache()
    assert tarn.stats().live_bytes == before


@pytest.mark.parametrize(
    ("size", "rounded"), [(0, 0), (1, 512), (512, 512), (513, 1024), (3 * MIB + 1, 3 * MIB + 512)]
)
def test_memory_allocated_is_rounded_as_natively(torch, size, rounded):
    before = torch.cuda.memory_allocated()
    tensor = new(torch, size)
    assert torch.cuda.memory_allocated() == before + rounded
    assert tensor.data_ptr() % 512 == 0
    del tensor
    assert torch.cuda.memory_allocated() == before


def test_memory_stats_count_small_and_large_blocks(torch):
    torch.cuda.reset_accumulated_memory_stats()
    before = torch.cuda.memory_stats()
    kept = new(torch, 100)
    new(torch, 256 * MIB)
    after = torch.cuda.memory_stats()
    expected = {
        "allocation.all.allocated": 2,
        "allocation.small_pool.current": 1,
        "allocation.large_pool.freed": 1,
        "allocated_bytes.all.current": 512,
        "allocated_bytes.all.peak": 256 * MIB + 512,
        "requested_bytes.all.current": kept.numel(),
        "num_ooms": 0,
    }
    assert {key: after[key] - before[key] for key in expected} == expected
    assert after["reserved_bytes.all.current"] == tarn.stats().reserved_bytes >= 256 * MIB
    assert after["active_bytes.all.peak"] >= after["allocated_bytes.all.peak"]
    assert after["num_device_alloc"] > 0
    assert "Allocated memory" in torch.cuda.memory_summary()


@pytest.mark.parametrize("size", [1, 511, 512, MIB, MIB + 1])
def test_a_free_takes_back_what_its_allocation_counted(torch, size):
    def current():
        return {k: v for k, v in torch.cuda.memory_stats().items() if re.match(pattern, k)}

    pattern = r"(allocation|allocated_bytes|requested_bytes)\..*current"
    before = current()
    for _ in range(2):  # The second is a cache hit.
        tensor = new(torch, size)
        assert current() != before
        del tensor
        assert current() == before


def test_peaks_last_until_they_are_reset(torch):
    new(torch, 512 * MIB)
    torch.cuda.empty_cache()
    assert torch.cuda.max_memory_allocated() == torch.cuda.memory_allocated() + 512 * MIB
    assert torch.cuda.max_memory_reserved() >= 512 * MIB > torch.cuda.memory_reserved()
    torch.cuda.reset_peak_memory_stats()
    assert torch.cuda.max_memory_allocated() == torch.cuda.memory_allocated()
    assert torch.cuda.max_memory_reserved() == torch.cuda.memory_reserved()


def test_empty_cache_returns_the_memory_of_every_stream(torch):
    before = torch.cuda.memory_reserved()
    with torch.cuda.stream(torch.cuda.Stream()):
        new(torch, 256 * MIB)
        freed_elsewhere = new(torch, 512 * MIB)
    new(torch, 256 * MIB)
    del freed_elsewhere
    assert torch.cuda.memory_reserved() >= 768 * MIB
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() <= before


def test_biases_do_not_keep_the_memory_of_their_matrices(torch):
    before = torch.cuda.memory_reserved()
    layers = [torch.nn.Linear(4096, 4096, device="cuda") for _ in range(16)]
    biases = [layer.bias for layer in layers]
    del layers
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() <= before + 2 * MIB
    assert all(bias.isfinite().all() for bias in biases)


def test_the_memory_fraction_is_a_limit_that_can_be_lifted(torch):
    total = torch.cuda.get_device_properties().total_memory
    torch.cuda.set_per_process_memory_fraction(0.02)
    assert torch.cuda.get_per_process_memory_fraction() == 0.02
    new(torch, int(total * 0.015))
    with pytest.raises(torch.OutOfMemoryError, match=r"memory fraction, 0\.02"):
        new(torch, int(total * 0.021))
    assert torch.cuda.max_memory_reserved() <= total * 0.02
    torch.cuda.set_per_process_memory_fraction(1.0)
    assert new(torch, int(total * 0.021)).fill_(3)[-1].item() == 3


def test_a_program_carries_on_after_running_out(torch, allow):
    seen = []
    torch._C._cuda_attach_out_of_memory_observer(lambda device, size, *_: seen.append(size))
    failures = torch.cuda.memory_stats()["num_ooms"]
    allow(300 * MIB)
    held = new(torch, 200 * MIB).fill_(7)
    with pytest.raises(torch.OutOfMemoryError) as raised:
        new(torch, 400 * MIB)
    message = str(raised.value)
    assert message.startswith("CUDA out of memory. Tried to allocate 400.00 MiB.")
    assert "200.00 MiB in 1 block" in message
    assert "What would help" in message
    assert seen == [400 * MIB]
    assert torch.cuda.memory_stats()["num_ooms"] == failures + 1
    assert held[-1].item() == 7
    del held
    assert new(torch, 280 * MIB).fill_(9)[-1].item() == 9


@pytest.mark.parametrize("size", [1 << 40, 1 << 62])
def test_more_than_the_device_has_is_out_of_memory(torch, size):
    with pytest.raises(torch.OutOfMemoryError, match="more than there is"):
        new(torch, size)


def test_raw_blocks_are_counted_and_freed_once(torch):
    before = torch.cuda.memory_allocated()
    for stream in (torch.cuda.current_stream(), torch.cuda.Stream()):
        block = torch.cuda.caching_allocator_alloc(MIB, stream=stream)
        assert torch.cuda.memory_allocated() == before + MIB
        torch.cuda.caching_allocator_delete(block)
        assert torch.cuda.memory_allocated() == before
        with pytest.raises(RuntimeError, match="invalid device pointer"):
            torch.cuda.caching_allocator_delete(block)


def test_caching_can_be_turned_off(torch):
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        cached = [new(torch, MIB)]
    cached.append(new(torch, MIB))
    before = torch.cuda.memory_allocated()
    torch.cuda.memory.caching_allocator_enable(False)
    try:
        assert new(torch, MIB).fill_(1)[0].item() == 1
        del cached
        raw = torch.cuda.caching_allocator_alloc(MIB)
        assert torch.cuda.memory_allocated() == before - 2 * MIB
        torch.cuda.caching_allocator_delete(raw)
        assert [segment["allocated_size"] for segment in pool.snapshot()] == [0]
    finally:
        torch.cuda.memory.caching_allocator_enable(True)


@pytest.mark.parametrize("room", [None, 200 * MIB])
def test_cudnn_benchmark_finds_an_algorithm(torch, allow, room):
    convolution = torch.nn.Conv2d(32, 64 if room else 48, 3).double()
    images = torch.randn(16, 32, 40, 40).double()
    expected = convolution(images)
    if room:
        allow(room)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False):
        actual = convolution.float().cuda()(images.float().cuda())
        actual.sum().backward()
    torch.testing.assert_close(actual.cpu().double(), expected, atol=1e-3, rtol=1e-3)


def test_pytorchs_profiler_sees_allocations(torch):
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, profile_memory=True) as profile:
        tensor = new(torch, 5 * MIB)
    usage = {event.key: event.device_memory_usage for event in profile.key_averages()}
    assert usage["aten::empty"] == tensor.numel()


def test_memory_from_the_backward_pass_is_named_as_such(torch, allow):
    weights = torch.empty(128 * MIB, device="cuda", requires_grad=True)
    (weights * 2).sum().backward()
    torch.cuda.empty_cache()
    allow(0)
    with pytest.raises(torch.OutOfMemoryError, match=r"512\.00 MiB in 1 block: the backward pass"):
        new(torch, 1024 * MIB)


def test_small_tensors_get_their_line_once_they_hold_a_hundredth(torch, allow):
    tensors = [new(torch, 2000 * MIB)]
    tensors += [new(torch, MIB) for _ in range(100)]
    allow(0)
    with pytest.raises(torch.OutOfMemoryError) as caught:
        new(torch, 1000 * MIB)
    holders = str(caught.value).split("by Python line:")[1]
    untraced = int(re.search(r"in (\d+) blocks: small tensors, from any line", holders)[1])
    assert 10 <= untraced <= 30
    assert re.search(r"in (7\d|8\d|90) blocks: \S*memory_test\.py:\d+ in new", holders), holders


def test_reserved_bytes_keep_their_peak_and_sums_between_readings(torch):
    torch.cuda.reset_accumulated_memory_stats()
    before = torch.cuda.memory_reserved()
    for _ in range(2):
        with torch.cuda.use_mem_pool(pool := torch.cuda.MemPool()):
            private = new(torch, 128 * MIB)
        new(torch, 256 * MIB)
        del private, pool
        torch.cuda.empty_cache()
    stats = torch.cuda.memory_stats()
    assert stats["reserved_bytes.all.current"] == before
    assert stats["reserved_bytes.all.peak"] == before + 384 * MIB
    assert stats["reserved_bytes.all.allocated"] == stats["reserved_bytes.all.freed"] == 768 * MIB


def test_a_late_profile_has_the_lines_of_older_tensors(torch, tmp_path):
    tensor = new(torch, 64 * MIB)
    tarn.start_profile(tmp_path / "late.tarn")
    tarn.stop_profile()
    command = [tarn.prefix() / "bin/tarn", "report", tmp_path / "late.tarn"]
    report = subprocess.check_output(command, text=True)
    assert re.search(rf"{tensor.numel() // MIB}\.00 MiB.*memory_test\.py:\d+ in new", report), (
        report
    )
