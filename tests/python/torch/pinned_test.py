"""Pinned memory comes from Tarn, and no block is reused while a copy still uses it."""

import gc
import threading
from pathlib import Path

import pytest

import tarn

pytestmark = pytest.mark.gpu("torch")

MIB = 1 << 20
SIZE = 9 * MIB
LONG = 400_000_000  # Clock cycles.


@pytest.fixture(autouse=True)
def warm(torch):
    """Loading a kernel can wait for the device, which would hide a race."""
    torch.cuda._sleep(1)
    torch.zeros(SIZE, dtype=torch.uint8, device="cuda").eq(1).all().item()
    empty_cache(torch)


def empty_cache(torch):
    for _ in range(100):  # CUDA tells of a destroyed graph a little later.
        torch._C._host_emptyCache()


def pinned(torch, value=1, size=SIZE):
    return torch.empty(size, dtype=torch.uint8, pin_memory=True).fill_(value)


def on_device(torch, value=0):
    tensor = torch.full((SIZE,), value, dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()
    return tensor


def held(torch):
    return torch.cuda.host_memory_stats()["allocated_bytes.current"]


def test_a_tensor_is_pinned_and_takes_its_own_size(torch):
    before = held(torch)
    tensor = torch.arange(SIZE // 8).pin_memory()
    assert tensor.is_pinned()
    assert tensor[5:].is_pinned()
    assert held(torch) - before == SIZE
    assert tensor.cuda().cpu().equal(torch.arange(SIZE // 8))


def test_an_empty_tensor_can_be_pinned_and_resized(torch):
    tensor = pinned(torch, size=0).resize_(100).fill_(3).resize_(SIZE)
    assert tensor.is_pinned()
    assert tensor[:100].eq(3).all()


def test_large_tensors_start_on_a_page(torch):
    pinned(torch, size=30 * MIB)
    tensors = [pinned(torch, size=size) for size in (1, 5 * MIB + 1, MIB + 1, 5 * MIB + 513) * 2]
    assert {each.data_ptr() % 4096 for each in tensors if len(each) > MIB} == {0}


def test_a_block_with_no_copy_is_reused_while_the_device_is_busy(torch):
    address = pinned(torch).data_ptr()
    torch.cuda._sleep(LONG)
    assert pinned(torch).data_ptr() == address


@pytest.mark.parametrize("source", ["whole", "slice", "borrowed", "borrowed slice"])
@pytest.mark.parametrize("on_side_stream", [False, True])
def test_a_block_waits_for_a_copy_from_it(torch, source, on_side_stream):
    result, tensor = on_device(torch), pinned(torch)
    address, start = tensor.data_ptr(), 4096 if "slice" in source else 0
    view = torch.from_numpy(tensor.numpy()[start:]) if "borrowed" in source else tensor[start:]
    with torch.cuda.stream(torch.cuda.Stream() if on_side_stream else None):
        torch.cuda._sleep(LONG)
        result[start:].copy_(view, non_blocking=True)
    del tensor, view
    other = pinned(torch, 2)
    assert other.data_ptr() != address
    torch.cuda.synchronize()
    assert pinned(torch).data_ptr() == address
    assert result[start:].eq(1).all()


def test_a_block_waits_for_the_last_of_its_streams_when_another_thread_drops_it(torch):
    source, tensors = on_device(torch, 7), [pinned(torch)]
    quick, slow = torch.cuda.Stream(), torch.cuda.Stream()
    for stream, cycles in ((slow, LONG), (quick, 1)):
        with torch.cuda.stream(stream):
            torch.cuda._sleep(cycles)
            tensors[0].copy_(source, non_blocking=True)
    thread = threading.Thread(target=tensors.clear)
    thread.start()
    thread.join()
    quick.synchronize()
    other = pinned(torch, 2)
    slow.synchronize()
    assert other.eq(2).all()


def test_copies_of_ordinary_memory_are_left_alone(torch):
    result = on_device(torch)
    result.copy_(torch.ones(SIZE, dtype=torch.uint8), non_blocking=True)
    assert result.eq(1).all()


@pytest.mark.parametrize("pinned_in_capture", [False, True])
def test_a_graph_keeps_the_blocks_that_it_copies(torch, pinned_in_capture):
    result, graph = on_device(torch), torch.cuda.CUDAGraph()
    tensor = None if pinned_in_capture else pinned(torch)
    with torch.cuda.graph(graph):
        tensor = pinned(torch) if pinned_in_capture else tensor
        result.copy_(tensor, non_blocking=True)
        del tensor
        others = [pinned(torch, 2)]
    torch._C._host_emptyCache()
    others.append(pinned(torch, 2))
    graph.replay()
    assert result.eq(1).all()


def test_a_block_goes_back_once_the_graph_that_copied_it_is_gone(torch):
    result, graph, before = on_device(torch), torch.cuda.CUDAGraph(), held(torch)
    tensor = pinned(torch)
    with torch.cuda.graph(graph):
        result.copy_(tensor, non_blocking=True)
    del tensor
    torch._C._host_emptyCache()
    assert held(torch) == before + SIZE
    del graph
    gc.collect()
    empty_cache(torch)
    assert held(torch) == before


def test_a_capture_reuses_a_block_that_it_has_not_copied(torch):
    result, graph = on_device(torch), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result.add_(1)
        addresses = [pinned(torch).data_ptr() for _ in range(2)]
    assert addresses[0] == addresses[1] != pinned(torch).data_ptr()


def test_another_thread_may_pin_and_drop_during_a_capture(torch):
    result, graph, tensors = on_device(torch), torch.cuda.CUDAGraph(), [pinned(torch)]
    result.copy_(tensors[0], non_blocking=True)
    thread = threading.Thread(target=lambda: tensors.__setitem__(0, pinned(torch, 2, 2 * SIZE)))
    with torch.cuda.graph(graph):
        result.add_(1)
        thread.start()
        thread.join()
    graph.replay()
    assert result.eq(2).all()
    assert tensors[0].eq(2).all()


def test_the_statistics_follow_blocks_and_the_cache(torch):
    result, stats = on_device(torch), torch.cuda.host_memory_stats
    torch.cuda.reset_accumulated_host_memory_stats()
    torch.cuda.reset_peak_host_memory_stats()
    before = stats()

    def change(*names):
        return [stats()[name] - before[name] for name in names]

    tensor = pinned(torch)
    assert change("active_requests.current", "active_bytes.current") == [1, SIZE]
    assert change("allocations.current", "allocated_bytes.current") == [1, SIZE]
    assert change("num_host_alloc", "host_alloc_time.count") == [1, 1]
    assert stats()["host_alloc_time.total"] > 0
    torch.cuda._sleep(LONG)
    result.copy_(tensor, non_blocking=True)
    del tensor
    assert change("active_bytes.current") == [SIZE]
    torch._C._host_emptyCache()
    assert change("active_bytes.current", "allocated_bytes.current") == [0, 0]
    assert change("allocated_bytes.peak", "allocated_bytes.freed") == [SIZE, SIZE]
    assert change("num_host_free", "host_free_time.count") == [1, 1]
    assert result.eq(1).all()


def test_pinned_blocks_are_not_the_devices(torch):
    before = tarn.stats().live_bytes, torch.cuda.memory_allocated(), torch.cuda.memory_snapshot()
    tensor = pinned(torch)
    now = tarn.stats().live_bytes, torch.cuda.memory_allocated(), torch.cuda.memory_snapshot()
    assert tensor.is_pinned()
    assert now == before


def test_a_request_that_is_too_large_fails_and_the_next_works(torch):
    with pytest.raises(RuntimeError, match="out of memory"):
        torch.empty(1 << 50, dtype=torch.uint8, pin_memory=True)
    assert pinned(torch).is_pinned()


def test_forked_workers_read_pinned_data_and_a_thread_pins_their_batches(python):
    program = Path(__file__).with_name("programs") / "pinned_loader.py"
    assert python("-m", "tarn", program).stdout == "tarn\n"
