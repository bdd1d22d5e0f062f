"""Snapshots hold what PyTorch's viewer needs."""

import itertools
import pickle

import pytest

pytestmark = pytest.mark.gpu("torch")

MIB = 1 << 20


def new(torch, size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def blocks_of(snapshot):
    return {
        block["address"]: block | {"stream": segment["stream"]}
        for segment in snapshot["segments"]
        for block in segment["blocks"]
    }


def test_a_snapshot_has_the_live_blocks_and_their_history(torch, tmp_path):
    older = new(torch, 1000)
    torch.cuda.memory._record_memory_history(stacks="python")
    gone = new(torch, 300 * MIB).data_ptr()
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(side):
        on_side = new(torch, 3 * MIB + 1)
    with torch.cuda.graph(graph):
        in_graph = new(torch, 2000).fill_(1)
    with pytest.raises(torch.OutOfMemoryError):
        new(torch, 1 << 40)
    torch.cuda.memory._dump_snapshot(tmp_path / "snapshot.pickle")
    snapshot = pickle.loads((tmp_path / "snapshot.pickle").read_bytes())

    blocks = blocks_of(snapshot)
    for tensor in (older, on_side, in_graph):
        block = blocks[tensor.data_ptr()]
        assert (block["state"], block["requested_size"]) == ("active_allocated", tensor.numel())
    assert blocks[on_side.data_ptr()]["stream"] == side.cuda_stream
    assert blocks[on_side.data_ptr()]["frames"][0]["name"] in ("new", "empty")
    segments = snapshot["segments"]
    assert sum(each["allocated_size"] for each in segments) == torch.cuda.memory_allocated()
    assert all(sum(b["size"] for b in each["blocks"]) == each["total_size"] for each in segments)
    spans = [(each["address"], each["address"] + each["total_size"]) for each in segments]
    assert all(end <= start for (_, end), (start, _) in itertools.pairwise(spans))

    trace = snapshot["device_traces"][0]
    assert [(each["action"], each["addr"], each["size"]) for each in trace[:3]] == [
        (action, gone, 300 * MIB) for action in ("alloc", "free_requested", "free_completed")
    ]
    allocations = [each["addr"] for each in trace if each["action"] == "alloc"]
    assert allocations.index(on_side.data_ptr(), 1) < allocations.index(in_graph.data_ptr(), 2)
    assert all(any(start <= each < end for start, end in spans) for each in allocations)
    assert not any(each["action"].startswith("segment") for each in trace)
    assert (trace[-1]["action"], trace[-1]["size"]) == ("oom", 1 << 40)

    viewer = torch.cuda._memory_viz
    assert "total_allocated" in viewer.segsum(snapshot)
    assert "raise OutOfMemoryError" in viewer.trace(snapshot)
    assert "snapshots_test.py" in viewer.memory(snapshot, format_flamegraph=str)


def test_the_history_keeps_its_latest_entries_until_it_is_turned_off(torch):
    torch.cuda.memory._record_memory_history(
        stacks="python", max_entries=4, skip_actions=["free_requested", "free_completed"]
    )
    for size in range(1, 11):
        new(torch, size)
    trace = torch.cuda.memory._snapshot()["device_traces"][0]
    assert [each["size"] for each in trace] == [7, 8, 9, 10]
    torch.cuda.memory._record_memory_history(None)
    new(torch, 1)
    assert torch.cuda.memory._snapshot()["device_traces"][0] == []


def test_a_block_keeps_its_stack_after_the_history_but_does_not_pass_it_on(torch):
    torch.cuda.memory._record_memory_history(stacks="python")
    tensor = new(torch, 300 * MIB)
    address = tensor.data_ptr()
    torch.cuda.memory._record_memory_history(None)
    assert blocks_of(torch.cuda.memory._snapshot())[address]["frames"]
    del tensor
    tensor = new(torch, 300 * MIB)
    assert tensor.data_ptr() == address
    assert not blocks_of(torch.cuda.memory._snapshot())[address]["frames"]
