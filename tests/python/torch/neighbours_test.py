"""What other libraries in the process assume of PyTorch's memory."""

import ctypes
import re
from pathlib import Path

import pytest

import tarn

pytestmark = pytest.mark.gpu("torch")

PROGRAMS = Path(__file__).with_name("programs")
MIB = 1 << 20
RANGE_START = 11  # A CUpointer_attribute.

# Prints the byte at an offset from a handle, with only the driver.
READER = """
import ctypes, sys
class Handle(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_ubyte * 64)]
driver, context, start = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert driver.cuCtxSetCurrent(context) == 0
handle, byte = Handle.from_buffer_copy(bytes.fromhex(sys.argv[1])), ctypes.c_ubyte()
assert driver.cuIpcOpenMemHandle_v2(ctypes.byref(start), handle, 1) == 0
address = ctypes.c_uint64(start.value + int(sys.argv[2]))
assert driver.cuMemcpyDtoH_v2(ctypes.byref(byte), address, ctypes.c_size_t(1)) == 0
print(byte.value)
"""


def test_cudas_own_ipc_shares_the_tensors_of_a_graph(torch, python):
    """As vLLM's all-reduce does."""
    driver, graph = ctypes.CDLL("libcuda.so.1"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        sizes = {1: 100, 2: 100, 3: 4 * MIB, 4: 300 * MIB}
        tensors = [torch.full((n,), i, dtype=torch.uint8, device="cuda") for i, n in sizes.items()]
    graph.replay()
    torch.cuda.synchronize()
    for value in (2, 4):
        tensor = tensors[value - 1]
        start, handle = ctypes.c_uint64(), ctypes.create_string_buffer(64)
        address = ctypes.c_uint64(tensor.data_ptr())
        assert driver.cuPointerGetAttribute(ctypes.byref(start), RANGE_START, address) == 0
        assert driver.cuIpcGetMemHandle(handle, start) == 0
        last = tensor[-1].data_ptr() - start.value
        assert python("-c", READER, handle.raw.hex(), last).stdout == f"{value}\n"


def test_pytorchs_handle_to_plain_memory_ends_with_cudas(python):
    code = """
import subprocess, sys, tarn.torch, torch
tarn.torch.install()
tensors = [torch.full((1000,), value, dtype=torch.uint8, device="cuda") for value in (5, 6, 7)]
torch.cuda.synchronize()
_, handle, _, offset, *_ = tensors[1].untyped_storage()._share_cuda_()
subprocess.run([sys.executable, "-c", sys.argv[1], handle[-64:].hex(), str(offset)], check=True)
"""
    assert python("-c", code, READER, TARN_OPTIONS="backing=plain").stdout == "6\n"


def test_small_tensors_from_another_process_share_a_mapping(python):
    assert python("-m", "tarn", PROGRAMS / "many_shared.py").stdout == "1\n"


@pytest.mark.parametrize("variables", [{}, {"TORCH_NCCL_USE_TENSOR_REGISTER_ALLOCATOR_HOOK": 1}])
def test_captured_collectives_are_right(python, variables):
    launcher = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"
    program = "-m", "tarn", PROGRAMS / "captured_collective.py"
    output = python(*launcher, "--nproc-per-node=2", *program, **variables).stdout
    assert sorted(re.findall(r"rank (\d) is right on tarn\.", output)) == ["0", "1"]


@pytest.mark.parametrize(("setting", "expected"), [(None, "0 True\n"), ("1", "1 False\n")])
def test_nccl_never_registers_mapped_pages_for_a_graph(python, monkeypatch, setting, expected):
    """It does so if its variable allows it and it can retain the buffer's page."""
    code = """
import ctypes, os, tarn.torch, torch
tarn.torch.install()
tensor, page = torch.ones(1 << 20, device="cuda"), ctypes.c_uint64()
retain = ctypes.CDLL("libcuda.so.1").cuMemRetainAllocationHandle
code = retain(ctypes.byref(page), ctypes.c_void_p(tensor.data_ptr()))
print(os.environ["NCCL_GRAPH_REGISTER"], code == 0)
"""
    monkeypatch.delenv("NCCL_GRAPH_REGISTER", raising=False)
    variables = {"NCCL_GRAPH_REGISTER": setting} if setting else {}
    assert python("-c", code, **variables).stdout == expected


def test_another_out_of_memory_handler_runs_beside_the_backends(torch, allow):
    library, sizes = ctypes.CDLL("libtarn.so"), []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_void_p)
    def handler(size, *_):
        sizes.append(size)
        return 0

    allow(300 * MIB)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.ones(256 * MIB, dtype=torch.uint8, device="cuda")
    del graph  # Only the backend's handler can free its memory.
    assert library.tarnSetOutOfMemoryHandler(handler, None) == 0
    try:
        torch.empty(256 * MIB, dtype=torch.uint8, device="cuda")
    finally:
        library.tarnSetOutOfMemoryHandler(None, None)
    assert sizes == [256 * MIB]


def test_tensors_are_aligned_after_another_librarys_small_blocks(torch):
    library, block = ctypes.CDLL("libtarn.so"), ctypes.c_void_p()
    before = tarn.stats().live_bytes
    assert library.tarnMallocAsync(ctypes.byref(block), ctypes.c_size_t(100), None) == 0
    assert tarn.stats().live_bytes == before + 100
    tensors = [torch.empty(size, device="cuda") for size in (1, 1000, 100_000, MIB)]
    assert library.tarnFreeAsync(block, None) == 0
    assert [tensor.data_ptr() % 512 for tensor in tensors] == [0] * 4


def test_another_adapters_blocks_are_not_taken_for_tensors(torch):
    library, block = ctypes.CDLL("libtarn.so"), ctypes.c_void_p()
    size, word = ctypes.c_size_t(4 * MIB), ctypes.c_uint64(12345)
    tensor = torch.empty(1, device="cuda")
    assert library.tarnBlockMallocAsync(ctypes.byref(block), size, None, None, word) == 0
    try:
        in_snapshot = sum(each["allocated_size"] for each in torch.cuda.memory_snapshot())
        assert in_snapshot == torch.cuda.memory_allocated() >= tensor.nbytes
        with pytest.raises(RuntimeError, match="invalid device pointer"):
            torch.cuda.caching_allocator_delete(block.value)
    finally:
        assert library.tarnFreeAsync(block, None) == 0
