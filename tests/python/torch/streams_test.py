"""No block is handed out while a kernel still uses it."""

import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tarn

pytestmark = pytest.mark.gpu("torch")

MIB = 1 << 20
COUNT = 16 * MIB  # Of floats.
LONG = 400_000_000  # Clock cycles.


@pytest.fixture(autouse=True)
def loaded_kernels(torch):
    """Loading a kernel can wait for the device, which would hide a race."""
    torch.cuda._sleep(1)
    torch.full((COUNT,), 1.0, device="cuda").clone().fill_(2)
    torch.cuda.synchronize()
    torch.cuda.empty_cache()


def read_late(torch, tensor, into):
    torch.cuda._sleep(LONG)
    into.copy_(tensor)


def scribble(torch):
    """Overwrites whatever the current stream can get of the pool."""
    return [torch.full((COUNT,), -1.0, device="cuda") for _ in range(4)]


@pytest.mark.parametrize("freed_under", ["own", "reader", "thread"])
def test_record_stream_protects_a_block_until_the_work_ends(torch, freed_under):
    reader = torch.cuda.Stream()
    result = torch.empty(COUNT, device="cuda")
    held = [torch.full((COUNT,), 1.0, device="cuda")]
    reader.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(reader):
        read_late(torch, held[0], result)
        held[0].record_stream(reader)
        if freed_under == "reader":
            held.clear()
    if freed_under == "thread":
        thread = threading.Thread(target=held.clear)
        thread.start()
        thread.join()
    held.clear()
    scribble(torch)
    torch.cuda.synchronize()
    assert result.eq(1).all()
    torch.empty(1, device="cuda")
    stats = torch.cuda.memory_stats()
    assert stats["active_bytes.all.current"] < stats["allocated_bytes.all.current"] + MIB


@pytest.mark.parametrize("dropped", ["under the reader", "under its own", "with another use"])
def test_a_stream_may_wait_for_the_last_use_just_before_it_next_allocates(torch, dropped):
    producer, third = torch.cuda.Stream(), torch.cuda.Stream()
    result = torch.empty(COUNT, device="cuda")
    with torch.cuda.stream(third):
        scribble(torch)  # So that the streams are sharing memory.
    torch.cuda.empty_cache()
    with torch.cuda.stream(producer):
        tensor = torch.full((COUNT,), 1.0, device="cuda")
    address = tensor.data_ptr()
    producer.synchronize()
    read_late(torch, tensor, result)
    if dropped == "with another use":
        tensor.record_stream(third)
    with torch.cuda.stream(producer if dropped == "under its own" else None):
        del tensor
    producer.synchronize()
    with torch.cuda.stream(third):
        others = scribble(torch)
    producer.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(producer):
        reused = torch.empty(COUNT, device="cuda").data_ptr() == address
    assert reused or dropped == "with another use"
    torch.cuda.synchronize()
    assert result.eq(1).all()
    assert all(other.eq(-1).all() for other in others)


def test_empty_cache_unmaps_nothing_under_an_unrecorded_use(torch):
    reader = torch.cuda.Stream()
    result = torch.empty(COUNT, device="cuda")
    tensor = torch.full((COUNT,), 1.0, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(reader):
        read_late(torch, tensor, result)
    del tensor
    torch.cuda.empty_cache()
    torch.cuda.synchronize()
    assert result.eq(1).all()


def test_a_silent_streams_blocks_serve_a_shortage(torch, allow):
    allow(300 * MIB)
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.empty(4 * COUNT, device="cuda")
    del tensor
    assert torch.ones(4 * COUNT, device="cuda")[-1].item() == 1


def test_a_dropped_tensor_is_not_live_however_many_streams_there_are(torch):
    before = tarn.stats().live_bytes
    for stream in (torch.cuda.Stream(), torch.cuda.current_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            torch.empty(COUNT, device="cuda")
        assert tarn.stats().live_bytes == before


def test_a_thread_with_no_context_gets_the_default_streams_block(torch):
    address = torch.empty(COUNT, device="cuda").data_ptr()
    with ThreadPoolExecutor(1) as thread:
        block = thread.submit(torch._C._cuda_cudaCachingAllocator_raw_alloc, 4 * COUNT, 0).result()
    torch.cuda.caching_allocator_delete(block)
    assert block == address


def create_stream(torch):
    handle, non_blocking = ctypes.c_void_p(), 1
    assert ctypes.CDLL("libcuda.so.1").cuStreamCreate(ctypes.byref(handle), non_blocking) == 0
    return torch.cuda.ExternalStream(handle.value)


def destroy_stream(stream):
    assert ctypes.CDLL("libcuda.so.1").cuStreamDestroy_v2(ctypes.c_void_p(stream.cuda_stream)) == 0


def test_a_use_on_an_external_stream_holds_a_block_only_until_it_ends(torch):
    result = torch.empty(COUNT, device="cuda")
    before = torch.cuda.memory_reserved()
    for _ in range(4):
        reader = create_stream(torch)
        tensor = torch.full((COUNT,), 1.0, device="cuda")
        reader.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(reader):
            read_late(torch, tensor, result)
            tensor.record_stream(reader)
            del tensor
        destroy_stream(reader)
        torch.full((COUNT,), -1.0, device="cuda")
        torch.cuda.synchronize()
        assert result.max().item() == result.min().item() == 1
    assert torch.cuda.memory_reserved() < before + 3 * 64 * MIB


def test_a_block_may_outlive_its_external_stream(torch):
    result = torch.empty(COUNT, device="cuda")
    before = tarn.stats().live_bytes
    first = create_stream(torch)
    with torch.cuda.stream(first):
        tensor = torch.full((COUNT,), 1.0, device="cuda")
        spare = torch.empty(COUNT, device="cuda")
        read_late(torch, tensor, result)
    destroy_stream(first)
    del spare
    second = create_stream(torch)  # The driver gives it the same handle.
    with torch.cuda.stream(second):
        del tensor
        scribble(torch)
    destroy_stream(second)
    torch.cuda.synchronize()
    assert result.eq(1).all()
    torch.cuda.empty_cache()
    assert tarn.stats().live_bytes == before


def test_blocks_are_not_lost_when_a_wait_for_them_fails(torch):
    driver, graph, global_mode = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), 0
    before = tarn.stats().live_bytes
    reader = create_stream(torch)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.empty(1, device="cuda")
    tensors = [torch.empty(COUNT, device="cuda") for _ in range(3)]
    for tensor in tensors:
        tensor.record_stream(reader)
    del tensor, tensors
    # CUDA refuses a wait during this capture, of which the backend knows nothing.
    handle = ctypes.c_void_p(reader.cuda_stream)
    assert driver.cuStreamBeginCapture_v2(handle, global_mode) == 0
    try:
        with pytest.raises(RuntimeError, match="capturing"):
            torch.cuda.empty_cache()
    finally:
        driver.cuStreamEndCapture(handle, ctypes.byref(graph))
    destroy_stream(reader)
    torch.cuda.empty_cache()
    assert tarn.stats().live_bytes == before


def test_threads_pass_tensors_between_their_streams(torch):
    before = torch.cuda.memory_allocated()
    handed_on = []

    def work(index):
        stream = torch.cuda.Stream()
        with torch.cuda.stream(stream):
            wrong = torch.zeros((), dtype=torch.long, device="cuda")
            for turn in range(300):
                value = index * 1000 + turn
                mine = torch.full((1 + value * 7919 % (4 * MIB),), value, device="cuda")
                handed_on.insert(0, (mine, value, stream.record_event()))
                theirs, value, ready = handed_on.pop()
                stream.wait_event(ready)
                theirs.record_stream(stream)
                torch.cuda._sleep(50_000)
                wrong += theirs.ne(value).sum()
            return wrong.item()

    handed_on.append((torch.full((1,), 5, device="cuda"), 5, torch.cuda.Stream().record_event()))
    torch.cuda.synchronize()
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(4))) == [0] * 4
    handed_on.clear()
    assert torch.cuda.memory_allocated() == before
