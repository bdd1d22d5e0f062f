"""Programs that use a library's own features, on a GPU. Usage: one_library.py PROGRAM"""

import os
import sys

import pytest
from adapters import CudaCore, Numba, Rmm, Stream

import tarn

MIB = 2**20
PROGRAMS = {}


def program(*modules):
    def register(function):
        PROGRAMS[function.__name__] = modules
        return function

    return register


def take_turns(*makers):
    """Each library in turn has 256 MiB, from a pool that has room for that only once."""
    import cupy
    import torch

    import tarn.cupy
    import tarn.torch

    tarn.configure("limit=400MiB")
    tarn.torch.install()
    tarn.cupy.install()
    size, libraries = 256 * MIB, [make() for make in makers]
    for value in range(1, 4):
        assert torch.full((size,), value, dtype=torch.uint8, device="cuda").min() == value
        assert cupy.full(size, value, cupy.uint8).min() == value
        for library in libraries:
            stream = Stream()
            block, address = library.allocate(size, stream)
            stream.fill(address, size, value)
            assert tarn.stats().live_bytes >= size
            del block
    assert tarn.stats().peak_reserved_bytes <= 400 * MIB


@program("torch", "cupy", "numba", "cuda.core")
def numba_and_cuda_core_share_a_pool_with_pytorch_and_cupy():
    take_turns(Numba, CudaCore)


@program("torch", "cupy", "rmm")
def rmm_shares_a_pool_with_pytorch_and_cupy():
    take_turns(Rmm)


@program("rmm", "cupy")
def rmms_buffers_and_adaptors_work():
    import cupy
    import rmm
    from rmm.allocators.cupy import rmm_cupy_allocator

    import tarn.rmm

    earlier = rmm.DeviceBuffer.to_device(b"earlier")
    tarn.rmm.install()
    buffer = rmm.DeviceBuffer(ptr=earlier.ptr, size=earlier.size)
    del earlier
    buffer.resize(MIB)
    assert (buffer.tobytes()[:7], tarn.stats().live_bytes) == (b"earlier", MIB)

    counted = rmm.mr.StatisticsResourceAdaptor(tarn.rmm.resource())
    rmm.mr.set_current_device_resource(counted)
    cupy.cuda.set_allocator(rmm_cupy_allocator)
    with cupy.cuda.Stream(non_blocking=True):
        assert cupy.sort(cupy.arange(MIB)[::-1])[5] == 5
    assert counted.allocation_counts.peak_bytes >= 16 * MIB
    assert tarn.stats().peak_live_bytes >= 17 * MIB
    assert tarn.stats().live_bytes == MIB


@program("numba")
def numbas_kernels_run_on_streams():
    import numpy as np
    from numba import cuda

    # numba-cuda 0.30 needs this alias, which NumPy 2.5 lacks.
    np.row_stack = np.vstack
    Numba()

    @cuda.jit
    def double(source, target):
        i = cuda.grid(1)
        if i < source.size:
            target[i] = 2 * source[i]

    streams, results = [cuda.stream(), cuda.stream()], []
    for index in range(1, 30):
        stream, size = streams[index % 2], index * 100_000
        source = cuda.to_device(np.arange(size), stream)
        results.append(cuda.device_array_like(source, stream))
        double[size // 256 + 1, 256, stream](source, results[-1])
    cuda.synchronize()
    for result in results:
        assert (result[10:].copy_to_host() == 2 * np.arange(10, result.size)).all()
    assert tarn.stats().live_bytes >= sum(each.nbytes for each in results)


@program("numba")
def numbas_arrays_end_with_their_context():
    cuda = Numba().cuda
    first = cuda.device_array(100 * MIB, "u1")
    cuda.current_context().reset()
    assert tarn.stats().live_bytes == 0
    second = cuda.device_array(100 * MIB, "u1")
    del first  # Its address may be the second's by now.
    assert tarn.stats().live_bytes == second.nbytes
    cuda.close()


@program("numba")
def numba_can_be_installed_late_and_can_put_off_frees():
    from numba import cuda

    earlier = cuda.device_array(100 * MIB, "u1")
    Numba()
    with cuda.defer_cleanup():
        cuda.device_array(100 * MIB, "u1")
        del earlier
        assert tarn.stats().live_bytes == 100 * MIB
    cuda.device_array(MIB, "u1")
    assert tarn.stats().live_bytes == 0


@program("numba")
def numba_takes_tarn_from_its_variable():
    os.environ["NUMBA_CUDA_MEMORY_MANAGER"] = "tarn.numba"
    from numba import cuda

    array = cuda.device_array(MIB, "u1")
    assert tarn.stats().live_bytes == array.nbytes
    free, total = cuda.current_context().get_memory_info()
    assert 0 < free < total


@program("cuda.core", "cupy")
def cuda_cores_buffers_work_in_graphs_and_through_dlpack():
    import cupy

    device = CudaCore().device
    stream = device.create_stream()
    result = device.allocate(MIB, stream=stream)
    builder = device.create_graph_builder().begin_building()
    temporary = device.allocate(MIB, stream=builder)
    temporary.fill(9, stream=builder)
    temporary.copy_to(result, stream=builder)
    temporary.close()
    graph = builder.end_building().complete()
    graph.launch(stream)
    stream.sync()
    assert tarn.stats().graph_bytes >= MIB
    assert (result.device_id, result.is_device_accessible) == (device.device_id, True)
    assert (cupy.from_dlpack(result) == 9).all()
    result.close(device.default_stream)
    assert tarn.stats().live_bytes == 0
    with pytest.raises(TypeError, match="must be a Stream"):
        device.memory_resource.allocate(MIB, stream=None)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
