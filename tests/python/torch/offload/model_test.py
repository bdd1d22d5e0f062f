"""Offloading's decisions and stream order, on the model. Its seconds are simulated."""

import random
from dataclasses import replace

import pytest
from model import COMPUTE, GIB, MIB, OTHER, Job, ModelDevice, Saved

import tarn.torch
from tarn.torch._offload.forecast import Forecast
from tarn.torch._offload.plan import Plan, Tuning, overshoots


@pytest.fixture
def make_device():
    made = []

    def make(*arguments, **options):
        made.append(ModelDevice(*arguments, **options))
        return made[-1]

    yield make
    assert [each.violations for each in made] == [[]] * len(made)


def with_room(job, scales=(1,)):
    """Returns the peak bytes and the seconds."""
    device = ModelDevice(1 << 50)
    started = replace(job).start(device)
    seconds = sum(started.step(scale) for scale in scales)
    return device.peak, seconds


def test_there_are_no_statistics_before_a_shortage():
    assert tarn.torch.offload_stats() == tarn.torch.OffloadStats()
    with pytest.raises(TypeError):
        tarn.torch.offload_stats("cuda:0")


def test_a_job_that_just_fits_is_never_looked_at(make_device):
    device = make_device(with_room(Job())[0])
    job = Job().start(device)
    job.step(), job.step()
    assert device.looks == device.overflows == 0


@pytest.mark.parametrize("logits", [0, 64])
@pytest.mark.parametrize("forward_rate", [40e9, 100e9, 300e9])
@pytest.mark.parametrize("ratio", [1.05, 1.2, 1.5, 2])
def test_a_steady_job_copies_what_it_must_behind_its_compute(
    make_device, ratio, forward_rate, logits
):
    job = Job(forward_rate=forward_rate, logits=logits)
    need, seconds = with_room(job)
    device = make_device(int(need / ratio))
    job.start(device).step()
    job.step()
    before = device.offloader.stats()
    taken = job.step()
    after = device.offloader.stats()
    copied = after.copied_out_bytes - before.copied_out_bytes
    assert need - device.limit <= copied <= need - device.limit * 0.95
    assert after.copied_back_bytes - before.copied_back_bytes <= copied
    assert after.shortages == before.shortages
    assert device.overflows == after.host_bytes == device.on_host == 0
    link = (need - device.limit) / device.link
    # The device is full while it works on the logits, so no copy can overlap with that.
    at_peak = 3 * logits * job.unit / forward_rate
    assert taken <= 1.1 * (max(seconds / 3, link) + max(seconds * 2 / 3, link)) + at_peak


def test_a_large_activation_does_not_make_up_a_small_lack():
    wanted = Plan(copy=1000 * MIB, release=0, least_release=0, fetch=0)
    assert not overshoots(400 * MIB, 700 * MIB, wanted)
    assert overshoots(400 * MIB, 900 * MIB, wanted)
    assert not overshoots(30 * MIB, 999 * MIB, wanted)
    assert not overshoots(400 * MIB, 900 * MIB, replace(wanted, release=901 * MIB))


def test_the_oldest_leave_and_come_back_in_reverse(make_device):
    job = Job(logits=0)
    device = make_device(int(with_room(job)[0] / 1.5))
    graph = job.start(device).forward()
    away = [each.block is None for each in graph]
    assert any(away) and away == sorted(away, reverse=True)
    while graph:
        job.backward([graph.pop()])
        away = [each.block is None for each in graph]
        assert away == sorted(away, reverse=True)


@pytest.mark.parametrize("seed", range(3))
def test_batches_of_varying_length_are_foreseen(make_device, seed):
    lengths = random.Random(seed)
    scales = [lengths.uniform(0.15, 1) for _ in range(30)]
    job = Job()
    device = make_device(int(with_room(job)[0] / 1.5))
    job.start(device).step()
    seconds = 0
    for scale in scales:
        before = device.offloader.stats().copied_out_bytes
        seconds += job.step(scale)
        if with_room(job, [scale])[0] < 0.9 * device.limit:
            assert device.offloader.stats().copied_out_bytes == before
    assert seconds < 1.03 * with_room(job, scales)[1]
    assert device.overflows == 0


def test_one_long_batch_in_a_hundred_costs_little_and_the_watch_ends(make_device):
    scales = [0.5] * 20 + [1] + [0.5] * 79
    job = Job()
    need, seconds = with_room(job, scales)
    device = make_device(int(need / 1.5))
    job.start(device)
    assert sum(job.step(scale) for scale in scales) < 1.01 * seconds
    assert device.offloader.stats().copied_out_bytes < need / 2
    assert device.countdown == device.overflows == 0


def test_memory_that_the_pool_cannot_use_is_learnt(make_device):
    job = Job()
    capacity = int(with_room(job)[0] / 1.2)
    device = make_device(capacity, waste=capacity // 8)
    job.start(device)
    seconds = sum(job.step() for _ in range(20))
    assert seconds < 1.06 * 20 * with_room(job)[1]
    assert device.overflows == 0


def test_a_raised_limit_ends_the_copying(make_device):
    job = Job()
    device = make_device(int(with_room(job)[0] / 1.5))
    job.start(device).step()
    device.limit *= 2
    before = device.offloader.stats()
    job.step()
    assert device.offloader.stats() == before


@pytest.mark.parametrize("bound", ["host_budget", "host_capacity"])
def test_the_host_takes_no_more_than_it_may(make_device, bound):
    job = Job()
    device = make_device(int(with_room(job)[0] / 1.5))
    setattr(device, bound, GIB)
    job.start(device).step()
    job.step()
    assert GIB / 2 < device.offloader.stats().peak_host_bytes <= GIB
    assert device.overflows > 0


def test_nothing_is_released_for_a_request_that_cannot_fit(make_device):
    device = make_device(GIB)
    graph = [Saved(device, 100 * MIB, position) for position in range(5)]
    assert device.allocate(2 * GIB).has_overflowed
    assert all(each.block is not None for each in graph)


def test_a_shortage_with_no_activations_starts_no_watch(make_device):
    device = make_device(GIB)
    assert device.allocate(2 * GIB).has_overflowed
    assert device.countdown == 0


def test_nothing_moves_during_a_capture(make_device):
    device = make_device(GIB)
    graph = [Saved(device, 100 * MIB, position) for position in range(10)]
    device.capturing = True
    assert device.allocate(100 * MIB).has_overflowed
    assert not any(each.host for each in graph)


@pytest.mark.parametrize("seed", range(15))
def test_any_use_on_two_streams_is_ordered(make_device, seed):
    choose = random.Random(seed)
    device = make_device(GIB, tuning=Tuning(requests_remembered=1))
    graph = []
    for position in range(400):
        device.stream = choose.choice([COMPUTE, COMPUTE, OTHER])
        action = choose.random()
        if action < 0.35 or not graph:
            device.now = None
            graph.append(Saved(device, choose.randint(1, 100) * MIB, position))
            # The program orders the other stream after the write, and declares that it reads.
            other = COMPUTE + OTHER - device.stream
            device.wait(other, device.streams[device.stream])
            if choose.random() < 0.3:
                device.run(other, 0, reads=[graph[-1].block])
            device.record_stream(graph[-1].block, other)
        elif action < 0.6:
            choose.choice(graph).read()
        elif action < 0.8:
            device.now = choose.randint(0, position)
            device.allocate(choose.choice([40, 40, 400]) * MIB)
        else:
            graph.pop(choose.randrange(len(graph)))
    assert device.offloader.stats().copied_back_bytes > 0
    graph.clear()
    assert device.live == device.on_host == 0


def test_a_block_that_another_stream_reads_undeclared_is_not_freed_under_it(make_device):
    device = make_device(GIB)
    saved = Saved(device, GIB // 2, 0)
    device.wait(OTHER, device.streams[COMPUTE])
    device.run(OTHER, 1, reads=[saved.block])
    assert not device.allocate(GIB).has_overflowed
    assert device.streams[COMPUTE].seconds > 1


def test_a_forecast_scales_the_step_that_is_nearest_in_size():
    forecast = Forecast(steps_remembered=4)
    for first, size, peak in ((0, 10, 1100), (50, 100, 6000)):
        for position in range(first, first + 10):
            forecast.note_saved(position, size)
            forecast.note_demand(1000 + size, size)
        forecast.note_demand(peak, 10 * size)
        assert forecast.end_step(least_peak=0)
    assert forecast.expected_peak() == 0
    forecast.note_saved(100, 80)
    forecast.note_demand(2080, 80)
    assert forecast.expected_peak() == 2000 + 0.8 * 5000
