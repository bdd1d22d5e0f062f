"""The program of fields.cu in CuPy. Ten fields and two temporaries also come to 6 GiB."""

import sys
import time

import cupy

import tarn.cupy

WORDS = 128 << 20
STEPS = 10


def run(fields: list[cupy.ndarray], steps: int) -> None:
    for _ in range(steps):
        for i in range(len(fields)):
            fields[i] = fields[i] * cupy.uint32(1664525) + fields[i - 1]
    cupy.cuda.runtime.deviceSynchronize()


def main() -> None:
    tarn.cupy.install()
    fields = [cupy.arange(i, i + WORDS, dtype=cupy.uint32) for i in range(10)]
    run(fields, 1)  # Compiles the kernels.
    start = time.monotonic()
    run(fields, STEPS)
    print(f"{(time.monotonic() - start) * 1000 / STEPS:.2f} ms a step", file=sys.stderr)
    print("sum:", fields[-1].get().sum())


if __name__ == "__main__":
    main()
