"""Prints what a buffer and its free cost in RMM, Numba and cuda.core, with Tarn and without."""

import statistics
import timeit
from collections.abc import Callable
from functools import partial

import rmm
from cuda.core import Device
from numba import cuda

import tarn.cuda_core
import tarn.numba
import tarn.rmm

SIZE, CALLS, ROUNDS = 4 << 20, 100, 15


def show(title: str, allocate: Callable[[], object]) -> None:
    seconds = statistics.median(timeit.repeat(allocate, number=CALLS, repeat=ROUNDS))
    print(f"{title:<30}{seconds / CALLS * 1e6:8.1f} microseconds")


def main() -> None:
    device = Device()
    device.set_current()
    for title, resource in (
        ("RMM, its default", rmm.mr.CudaMemoryResource()),
        ("RMM, its pool", rmm.mr.PoolMemoryResource(rmm.mr.CudaMemoryResource(), 16 * SIZE)),
        ("RMM, on Tarn", tarn.rmm.resource()),
    ):
        show(title, partial(rmm.DeviceBuffer, size=SIZE, mr=resource))
    for title, resource in (
        ("cuda.core, its default", device.memory_resource),
        ("cuda.core, on Tarn", tarn.cuda_core.MemoryResource(device)),
    ):
        show(title, partial(resource.allocate, SIZE, stream=device.create_stream()))
    array = partial(cuda.device_array, SIZE, "u1")
    show("Numba, its default", array)
    tarn.numba.install()
    show("Numba, on Tarn", array)


if __name__ == "__main__":
    main()
