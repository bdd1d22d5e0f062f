"""Regions, and pausing and resuming them."""

import gc
import re
import threading

import pytest

import tarn

pytestmark = pytest.mark.gpu("torch")

MIB = 1 << 20


@pytest.fixture
def name(torch, request):
    """A new region's name. The case starts with no other paused."""
    tarn.resume()
    gc.collect()
    torch.cuda.empty_cache()
    return request.node.name


def block(torch, mib, value=0):
    return torch.full((mib * MIB,), value, dtype=torch.uint8, device="cuda")


def addresses_in_snapshot(torch):
    return {
        each["address"]
        for segment in torch.cuda.memory_snapshot()
        for each in segment["blocks"]
        if each["state"] == "active_allocated"
    }


def test_contents_and_addresses_survive_work_that_was_still_queued(torch, name):
    side = torch.cuda.Stream()
    with tarn.region(name), torch.cuda.stream(side):
        tensors = [block(torch, mib, 1) for mib in (1, 3, 100)]
        torch.cuda._sleep(200_000_000)
        for tensor in tensors:
            tensor += 6
    addresses = [tensor.data_ptr() for tensor in tensors]
    tarn.pause(name)
    assert tarn.stats(region=name).reserved_bytes == 0
    assert tarn.stats().host_copy_bytes == 104 * MIB
    block(torch, 256, 255)
    tarn.resume(name)
    assert [tensor.data_ptr() for tensor in tensors] == addresses
    assert all((tensor == 7).all() for tensor in tensors)


def test_statistics_and_snapshots_show_only_what_is_on_the_device(torch, name):
    allocated, reserved = torch.cuda.memory_allocated(), torch.cuda.memory_reserved()
    with tarn.region(name):
        kept, freed = block(torch, 64), block(torch, 128)
    assert torch.cuda.memory_allocated() == allocated + 192 * MIB
    assert torch.cuda.memory_reserved() >= reserved + 192 * MIB
    assert kept.data_ptr() in addresses_in_snapshot(torch)
    tarn.pause(name)
    assert kept.data_ptr() not in addresses_in_snapshot(torch)
    del freed
    assert (torch.cuda.memory_allocated(), torch.cuda.memory_reserved()) == (allocated, reserved)
    tarn.resume(name)
    assert torch.cuda.memory_allocated() == allocated + 64 * MIB
    del kept
    torch.cuda.empty_cache()
    assert (torch.cuda.memory_allocated(), torch.cuda.memory_reserved()) == (allocated, reserved)


def test_regions_nest_and_belong_to_their_thread(torch, name):
    tensors = []
    with tarn.region(name):
        with tarn.region(name + " inner", keep=False):
            tensors.append(block(torch, 1))
            with tarn.region(None):
                tensors.append(block(torch, 2))
        thread = threading.Thread(target=lambda: tensors.append(block(torch, 4)))
        thread.start()
        thread.join()
        tensors.append(block(torch, 8))
    assert tarn.stats(region=name).live_bytes == 8 * MIB
    assert tarn.stats(region=name + " inner").live_bytes == MIB


def test_a_graph_and_its_pool_pause_and_later_graphs_do_not_need_them(torch, name):
    # The first graph allocates the generator's state, and the stream's workspace.
    source, stream = torch.randn(1024, 1024, device="cuda"), torch.cuda.Stream()
    expected = (source @ source).relu()
    first, second = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
    with tarn.region(name, keep=False), torch.cuda.graph(first, stream=stream):
        result = (source @ source).relu()
    assert 2 * result.nbytes <= tarn.stats(region=name).live_bytes < 32 * MIB
    allocated = torch.cuda.memory_allocated()
    tarn.pause(name)
    assert torch.cuda.memory_allocated() == allocated - result.nbytes
    with torch.cuda.graph(second, stream=stream):
        other = (source @ source).relu() + torch.rand(1, device="cuda").floor()
    second.replay()
    torch.testing.assert_close(other, expected, atol=1e-2, rtol=1e-3)
    tarn.resume(name)
    first.replay()
    torch.testing.assert_close(result, expected, atol=1e-2, rtol=1e-3)


def test_workspaces_stay_outside_the_region(torch, name):
    source, layer = torch.ones(256, 256, device="cuda"), torch.nn.Linear(256, 256, device="cuda")
    with torch.no_grad():
        with tarn.region(name):
            layer(source @ source)
        assert tarn.stats(region=name).allocations >= 2
        assert tarn.stats(region=name).live_bytes == 0


def test_a_paused_region_refuses_tensors_and_its_private_pools_do_too(torch, name):
    pool = torch.cuda.MemPool()
    with tarn.region(name), torch.cuda.use_mem_pool(pool):
        block(torch, 4)
    tarn.pause(name)
    for context in (tarn.region(name), torch.cuda.use_mem_pool(pool)):
        with context, pytest.raises(RuntimeError, match=f"region '{name}', which is paused"):
            block(torch, 4)
    assert block(torch, 4, 1).all()


def test_a_pause_during_a_capture_is_refused_and_the_capture_goes_on(torch, name):
    with tarn.region(name):
        source = block(torch, 1, 1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(tarn.Error, match="captur"):
            tarn.pause(name)
        result = source + 1
    graph.replay()
    assert (result == 2).all()


def test_a_shared_tensor_keeps_its_region_from_pausing(torch, name):
    with tarn.region(name):
        tensor = block(torch, 4, 1)
    shared = tensor.untyped_storage()._share_cuda_()
    with pytest.raises(tarn.Error, match=name) as failure:
        tarn.pause(name)
    assert failure.value.code == 800
    assert tensor.all()
    torch.UntypedStorage._release_ipc_counter_cuda(shared[4], shared[5])


def test_the_fraction_covers_regions_and_a_failed_resume_can_be_repeated(torch, name, allow):
    allow(400 * MIB)
    block(torch, 256)  # It stays idle in the default pool.
    with tarn.region(name):
        kept = block(torch, 256, 7)
    # A report leaves out the middle of a long name.
    with pytest.raises(torch.OutOfMemoryError, match=f"(?s)Held by Tarn.*{name[-20:]}:0"):
        block(torch, 256)
    tarn.pause(name)
    rival = block(torch, 256)
    with pytest.raises(tarn.OutOfMemoryError, match=name[-20:]):
        tarn.resume(name)
    with pytest.raises(torch.OutOfMemoryError, match=f"(?s)Paused.*{name[-20:]}:0"):
        block(torch, 256)
    del rival
    tarn.resume(name)
    assert (kept.min().item(), kept.max().item()) == (7, 7)


def test_the_memory_savers_graph(torch, name):
    from tarn.memory_saver import torch_memory_saver as saver

    graph = torch.cuda.CUDAGraph()
    with saver.region(name, enable_cpu_backup=True):
        source = block(torch, 8, 3)
    with saver.cuda_graph(graph, tag=name):
        result = source * 2
    saver.pause(name)
    assert tarn.stats().paused_bytes >= 16 * MIB
    saver.resume(name)
    graph.replay()
    assert (result == 6).all()


def test_the_memory_savers_backup_is_read_while_paused(torch, name):
    from tarn.memory_saver import torch_memory_saver as saver

    with saver.region(name, enable_cpu_backup=True):
        weights = torch.randn(1000, 1000, dtype=torch.complex64, device="cuda")
    with saver.region(name):
        cache = block(torch, 1)
    views = [weights, weights[3:, 5::2].T, weights[7, 7], weights.conj(), weights.conj().imag]
    expected = [view.cpu() for view in views]
    assert saver.get_cpu_backup(weights) is None
    saver.pause(name)
    backups = [saver.get_cpu_backup(view, zero_copy=True) for view in views]
    with pytest.raises(tarn.Error, match="dropped the contents"):
        saver.get_cpu_backup(cache)
    saver.resume(name)
    assert all(map(torch.equal, backups, expected))


def test_the_example_learns_by_turns(python):
    output = python("examples/take_turns.py").stdout
    shares = [int(share) for share in re.findall(r"(\d+)% of the tokens", output)]
    assert len(shares) == 4
    assert shares[-1] > shares[0]
    assert "both at once do not fit" in output
