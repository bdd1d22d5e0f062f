"""CUDA graphs and MemPool, whose blocks are in private pools."""

import contextlib
import copy
import ctypes
import gc
import threading
from pathlib import Path

import pytest

import tarn

pytestmark = pytest.mark.gpu("torch")

PROGRAMS = Path(__file__).with_name("programs")
MIB = 1 << 20
COUNT = 16 * MIB  # Of floats.


def in_segments(torch):
    """The bytes that private pools hold."""
    return torch.cuda.memory_reserved() - tarn.stats().reserved_bytes


class OwnAllocator:
    """One for a MemPool, which takes segments from the driver while `has_room()`."""

    def __init__(self, torch, has_room=lambda: True):
        driver = ctypes.CDLL("libcuda.so.1")
        pointer, size_t, int_t = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
        self.segments = set()

        @ctypes.CFUNCTYPE(pointer, size_t, int_t, pointer)
        def allocate(size, device, stream):
            address = pointer()
            if has_room() and driver.cuMemAlloc_v2(ctypes.byref(address), size_t(size)) == 0:
                self.segments.add(address.value)
            return address.value

        @ctypes.CFUNCTYPE(None, pointer, size_t, int_t, pointer)
        def free(address, size, device, stream):
            self.segments.remove(address)
            driver.cuMemFree_v2(pointer(address))

        self.functions = allocate, free
        addresses = [ctypes.cast(each, pointer).value for each in self.functions]
        self.handle = torch._C._cuda_customAllocator(*addresses)


def fill(torch):
    """Returns tensors of 64 MiB until there is no more room, and at most 16."""
    tensors = []
    with contextlib.suppress(torch.OutOfMemoryError):
        while len(tensors) < 16:
            tensors.append(torch.empty(COUNT, device="cuda"))
    return tensors


def test_a_graph_keeps_its_temporaries_until_it_is_deleted(torch):
    source = torch.ones(COUNT, device="cuda")
    before = in_segments(torch)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = (source + 1) * 3 - 2
    assert in_segments(torch) >= before + 128 * MIB
    torch.cuda.empty_cache()
    others = [torch.full((COUNT,), -1.0, device="cuda") for _ in range(4)]
    source.fill_(2)
    graph.replay()
    assert result.eq(7).all()
    assert all(other.eq(-1).all() for other in others)
    del graph, others
    torch.cuda.empty_cache()
    assert result.eq(7).all()
    del result
    torch.cuda.empty_cache()
    assert in_segments(torch) == before


def test_graphs_share_a_pool(torch):
    source = torch.ones(COUNT, device="cuda")
    graphs = [torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()]
    pool = torch.cuda.graph_pool_handle()
    results, held = [], []
    for addend, graph in enumerate(graphs):
        with torch.cuda.graph(graph, pool=pool):
            results.append((source + addend).max())
        held.append(in_segments(torch))
    for graph in graphs:
        graph.replay()
    assert [result.item() for result in results] == [1, 2]
    assert held[1] == held[0] >= 64 * MIB


def test_graphed_training_matches_eager(torch):
    layers = torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 8)
    eager = torch.nn.Sequential(*layers).cuda()
    batches = torch.randn(5, 64, 256, device="cuda")
    graphed = torch.cuda.make_graphed_callables(copy.deepcopy(eager), (batches[0].clone(),))
    for model in (eager, graphed):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for batch in batches:
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
    torch.testing.assert_close(graphed.state_dict(), eager.state_dict())


def test_record_stream_works_inside_a_capture(torch):
    source = torch.ones(COUNT, device="cuda")
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        doubled = source * 2
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(50_000_000)
            late = doubled + 1
        doubled.record_stream(side)
        del doubled
        other = source * 5
        torch.cuda.current_stream().wait_stream(side)
    graph.replay()
    assert late.eq(3).all()
    assert other.eq(5).all()


def test_ordinary_tensors_collected_in_a_capture_return_while_the_graph_lives(torch):
    source = torch.ones(8, device="cuda")
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    before = torch.cuda.memory_reserved()
    garbage = [torch.empty(4 * COUNT, device="cuda") for _ in range(2)]
    garbage[1].record_stream(stream)
    with torch.cuda.stream(stream):
        garbage.append(torch.empty(4 * COUNT, device="cuda"))
    garbage.append(garbage)
    with torch.cuda.graph(graph, stream=stream):
        result = source + 1
        del garbage
        gc.collect()
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() < before + 256 * MIB
    graph.replay()
    assert result.eq(2).all()


def test_another_thread_allocates_during_captures(torch):
    source = torch.ones(MIB, device="cuda")
    stop = threading.Event()
    values = []

    def work():
        with torch.cuda.stream(torch.cuda.Stream()):
            while not stop.is_set():
                size = 1 + len(values) * 104729 % COUNT
                values.append(torch.full((size,), 3.0, device="cuda").max().item())

    thread = threading.Thread(target=work)
    thread.start()
    try:
        for _ in range(5):
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                result, start = source, len(values)
                while len(values) < start + 5 and thread.is_alive():
                    result = source + 1
                    stop.wait(0.001)
            graph.replay()
            assert result.eq(2).all()
        assert thread.is_alive()
    finally:
        stop.set()
        thread.join()
    assert set(values) == {3}


def test_a_capture_that_pytorch_did_not_begin_keeps_its_temporaries(torch):
    driver, graph, relaxed = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), 2
    stream = torch.cuda.Stream()
    handle = ctypes.c_void_p(stream.cuda_stream)
    with torch.cuda.stream(stream):
        for _ in range(2):  # So that the next would be a cache hit.
            torch.ones(COUNT, device="cuda")
        assert driver.cuStreamBeginCapture_v2(handle, relaxed) == 0
        try:
            temporary = torch.ones(COUNT, device="cuda").data_ptr()
        finally:
            assert driver.cuStreamEndCapture(handle, ctypes.byref(graph)) == 0
        later = [torch.empty(COUNT, device="cuda") for _ in range(4)]
    assert driver.cuGraphDestroy(graph) == 0
    assert all(abs(each.data_ptr() - temporary) >= 64 * MIB for each in later)


def test_running_out_in_a_capture_is_explained(torch, allow):
    source = torch.ones(8, device="cuda")
    graph = torch.cuda.CUDAGraph()
    allow(100 * MIB)
    with torch.cuda.graph(graph):
        with pytest.raises(torch.OutOfMemoryError, match="Held by Tarn"):
            torch.empty(4 * COUNT, device="cuda")
        result = source + 1
    graph.replay()
    assert result.eq(2).all()


def test_a_deleted_graphs_memory_serves_a_shortage(torch, allow):
    allow(300 * MIB)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.ones(4 * COUNT, device="cuda")
    del graph
    assert torch.ones(4 * COUNT, device="cuda")[-1].item() == 1


def test_a_failed_capture_leaves_the_allocator_working(python):
    assert python("-m", "tarn", PROGRAMS / "failed_capture.py").stdout == "recovered\n"


def test_a_mem_pool_keeps_its_blocks_to_itself(torch):
    before = in_segments(torch), torch.cuda.memory_allocated()
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        assert pool.use_count() == 2
        inside = torch.ones(COUNT, device="cuda")
    assert torch.cuda.memory_allocated() == before[1] + 64 * MIB
    address = inside.data_ptr()
    assert [segment["address"] for segment in pool.snapshot()] == [address]
    del inside
    assert torch.empty(COUNT, device="cuda").data_ptr() != address
    with torch.cuda.use_mem_pool(pool):
        assert torch.empty(COUNT, device="cuda").data_ptr() == address
    assert pool.use_count() == 1
    torch.cuda.empty_cache()
    assert in_segments(torch) == before[0] + 64 * MIB
    reserved = torch.cuda.memory_reserved()
    del pool
    assert (in_segments(torch), torch.cuda.memory_allocated()) == before
    assert torch.cuda.memory_reserved() < reserved


def test_a_deleted_mem_pools_segment_outlasts_the_work_on_it(torch):
    result, reader = torch.ones(COUNT, device="cuda").clone(), torch.cuda.Stream()
    torch.cuda._sleep(1)
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        tensor = torch.full((COUNT,), 2.0, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(reader):
        torch.cuda._sleep(400_000_000)
        result.copy_(tensor)
    del tensor, pool
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        torch.full((COUNT,), -1.0, device="cuda")
    torch.cuda.synchronize()
    assert result.eq(2).all()


def test_a_mem_pool_in_use_does_not_pass_for_a_capture(torch):
    before = tarn.stats().reserved_bytes
    torch.empty(16 * COUNT, device="cuda")
    pool = torch.cuda.MemPool()
    with torch.cuda.stream(torch.cuda.Stream()), torch.cuda.use_mem_pool(pool):
        for _ in range(2):
            torch.empty(1, device="cuda")
        thread = threading.Thread(target=torch.cuda.empty_cache)
        thread.start()
        thread.join()
        assert tarn.stats().reserved_bytes <= before


def test_a_mem_pool_lends_its_blocks_when_asked_to(torch, allow):
    pool = torch.cuda.MemPool(use_on_oom=True)
    with torch.cuda.use_mem_pool(pool):
        address = torch.empty(4 * COUNT, device="cuda").data_ptr()
    allow(0)
    assert torch.ones(4 * COUNT, device="cuda").data_ptr() == address


def test_a_mem_pool_may_have_its_own_allocator(torch):
    allocator, before = OwnAllocator(torch), in_segments(torch)
    pool = torch.cuda.MemPool(allocator.handle)
    with torch.cuda.use_mem_pool(pool):
        tensor = torch.ones(COUNT, device="cuda")
    assert allocator.segments == {tensor.data_ptr()}
    assert in_segments(torch) == before + 64 * MIB
    torch.cuda.synchronize()
    del tensor, pool
    assert not allocator.segments


def test_a_mem_pool_does_not_grow_to_lend_blocks(torch, allow):
    allocator = OwnAllocator(torch)
    pool = torch.cuda.MemPool(allocator.handle, use_on_oom=True)
    allow(300 * MIB)
    assert 4 <= len(fill(torch)) <= 6
    assert not allocator.segments
    del pool


@pytest.mark.parametrize("has_own_allocator", [False, True])
def test_the_fraction_covers_all_pools_together(torch, allow, has_own_allocator):
    allocator = OwnAllocator(torch)
    pool = torch.cuda.MemPool(allocator.handle if has_own_allocator else None)
    most = torch.cuda.memory_reserved() + 300 * MIB
    allow(300 * MIB)
    torch.empty(4 * COUNT, device="cuda")  # It stays in the cache, which has to make way.
    with torch.cuda.use_mem_pool(pool):
        inside = fill(torch)
    assert len(inside) == 4
    with pytest.raises(torch.OutOfMemoryError, match="other pools take"):
        torch.empty(4 * COUNT, device="cuda")
    assert torch.cuda.max_memory_reserved() <= most
    del inside, pool
    assert len(fill(torch)) >= 4


def test_the_cache_is_emptied_when_a_mem_pools_own_allocator_fails(torch):
    before = tarn.stats().reserved_bytes
    allocator = OwnAllocator(torch, has_room=lambda: tarn.stats().reserved_bytes <= before)
    torch.empty(16 * COUNT, device="cuda")
    pool = torch.cuda.MemPool(allocator.handle)
    with torch.cuda.use_mem_pool(pool):
        tensor = torch.empty(COUNT, device="cuda")
    assert allocator.segments == {tensor.data_ptr()}
    del tensor, pool


def test_a_pools_own_allocator_may_carve_its_segments_from_a_tensor(torch):
    arena = torch.full((COUNT,), 7.0, device="cuda")
    allocated = torch.cuda.memory_allocated()
    functions = ctypes.CFUNCTYPE(ctypes.c_void_p)(arena.data_ptr), ctypes.CFUNCTYPE(None)(int)
    addresses = [ctypes.cast(each, ctypes.c_void_p).value for each in functions]
    allocator = torch._C._cuda_customAllocator(*addresses)
    with torch.cuda.use_mem_pool(pool := torch.cuda.MemPool(allocator)):
        carved = torch.empty(COUNT // 2, device="cuda")
    assert carved.data_ptr() == arena.data_ptr()
    del carved
    assert torch.cuda.memory_allocated() == allocated
    torch.zeros(COUNT, device="cuda")
    assert arena.eq(7).all()
    del pool
    torch.cuda.empty_cache()
