"""Triton kernels, with the two ways in which Triton itself allocates: tuning, and scratch space."""

import random

import torch
import triton
import triton.language as tl

from bench.pytorch.plan import Step

WIDTH = 1024


@triton.autotune([triton.Config({"block": size}) for size in (1024, 4096)], key=[])  # type: ignore[untyped-decorator]
@triton.jit(do_not_specialize=["count"])  # type: ignore[untyped-decorator]
def squash(source: tl.tensor, target: tl.tensor, count: tl.tensor, block: tl.constexpr) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(target + at, tl.sigmoid(tl.load(source + at, at < count)), at < count)


# The descriptor is built on the device, in memory that comes from `triton.set_allocator`.
@triton.jit(do_not_specialize=["rows"])  # type: ignore[untyped-decorator]
def transpose(source: tl.tensor, target: tl.tensor, rows: tl.tensor, width: tl.constexpr) -> None:
    tiles = tl.make_tensor_descriptor(source, [rows, width], [width, 1], [64, 64])
    row, column = 64 * tl.program_id(0), 64 * tl.program_id(1)
    at = (row + tl.arange(0, 64))[:, None] + rows * (column + tl.arange(0, 64))[None, :]
    tl.store(target + at, tiles.load([row, column]))


def scratch(size: int, _alignment: int, _stream: int | None) -> torch.Tensor:
    return torch.empty(size, dtype=torch.int8, device="cuda")


def squash_and_transpose(source: torch.Tensor) -> torch.Tensor:
    rows, count = len(source), source.numel()
    squashed, target = torch.empty_like(source), source.new_empty(WIDTH, rows)
    squash[lambda meta: (triton.cdiv(count, meta["block"]),)](source, squashed, count)
    transpose[rows // 64, WIDTH // 64](squashed, target, rows, WIDTH)
    return target


def kernels() -> Step:
    triton.set_allocator(scratch)
    probe = torch.randn(4096, WIDTH, device="cuda")
    torch.testing.assert_close(squash_and_transpose(probe), probe.sigmoid().T)

    def step(shapes: random.Random) -> torch.Tensor:
        sizes = [64 * shapes.randint(16, 1024) for _ in range(16)]
        inputs = (torch.randn(rows, WIDTH, device="cuda") for rows in sizes)
        return torch.stack([squash_and_transpose(each).sum(1) for each in inputs])

    return step
