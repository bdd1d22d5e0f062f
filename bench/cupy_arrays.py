"""The host's time for a CuPy array, with CuPy's own pool and with Tarn, in one process.

python bench/cupy_arrays.py
"""

import itertools
import statistics
import time
from collections.abc import Callable

import cupy

import tarn.cupy

ROUNDS = 51


def nanoseconds(work: Callable[[], object], calls: int) -> float:
    cupy.cuda.runtime.deviceSynchronize()
    start = time.perf_counter_ns()
    for _ in itertools.repeat(None, calls):
        work()
    return (time.perf_counter_ns() - start) / calls


def spread(values: list[float], form: str) -> str:
    low, middle, high = statistics.quantiles(values)
    return f"{middle:{form}} ({low:{form}} to {high:{form}})"


def compare(
    name: str, work: Callable[[], object], stream: cupy.cuda.Stream, calls: int = 2000
) -> None:
    """Prints a row. The pools take turns to go first."""
    cupys: list[float] = []
    tarns: list[float] = []
    sides = [(cupy.cuda.MemoryPool().malloc, cupys), (tarn.cupy.malloc, tarns)]
    for _ in range(ROUNDS):
        sides.reverse()
        for allocator, times in sides:
            with stream, cupy.cuda.using_allocator(allocator):
                times.append(nanoseconds(work, calls))
    ratios = [ours / theirs for ours, theirs in zip(tarns, cupys, strict=True)]
    cells = spread(cupys, ",.0f"), spread(tarns, ",.0f"), spread(ratios, ".2f")
    print(f"| {name} | {'Created' if stream.ptr else 'Default'} | {' | '.join(cells)} |")


def main() -> None:
    streams = cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True)
    small = cupy.ones(256, cupy.float32)
    works: dict[str, Callable[[], object]] = {
        "`cupy.cuda.alloc`, 1 KiB": lambda: cupy.cuda.alloc(1024),
        "`cupy.empty`, 1 KiB": lambda: cupy.empty(256, cupy.float32),
        "`cupy.empty`, 4 MiB": lambda: cupy.empty(2**20, cupy.float32),
        "`x + x`, 1 KiB": lambda: small + small,
    }

    def task() -> None:
        with cupy.cuda.Stream(non_blocking=True):
            small + small

    print(f"Nanoseconds for a call and its free: the median and quartiles of {ROUNDS} rounds\n")
    print("| Call | Stream | CuPy's pool | Tarn | Ratio |\n|---|---|--:|--:|--:|")
    for (name, work), stream in itertools.product(works.items(), streams):
        compare(name, work, stream)
    compare("`x + x` on a new stream each time", task, streams[1], calls=200)


if __name__ == "__main__":
    main()
