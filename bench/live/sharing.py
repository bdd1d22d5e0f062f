"""Two PyTorch processes that each fill 70% of the GPU, in turn, and never empty their caches."""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor

PIECES = 64
SHARE = 0.7

# A title; the options, or None for PyTorch's allocator; and whether every turn should fit.
CASES = (
    ("Tarn, share=on", "share=on", True),
    ("Tarn", "", False),
    ("PyTorch's allocator", None, False),
)


def _start(options: str | None) -> None:
    if options is not None:
        import tarn.torch

        os.environ["TARN_OPTIONS"] = options
        tarn.torch.install()
    import torch

    torch.ones(1, device="cuda").item()


def _peak(turn: int) -> float | None:
    """Returns the seconds that it took, or None if it ran out of memory."""
    import torch

    count = int(torch.cuda.get_device_properties().total_memory * SHARE) // PIECES // 4
    start = time.perf_counter()
    try:
        pieces = [
            torch.full((count,), turn, dtype=torch.int32, device="cuda") for _ in range(PIECES)
        ]
    except torch.OutOfMemoryError:
        return None
    if any(int(end) != turn for piece in pieces for end in piece.aminmax()):
        raise RuntimeError("a tensor did not hold what was written to it")
    del pieces
    return time.perf_counter() - start


def _take_turns(options: str | None, turns: int) -> list[float | None]:
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as first, ProcessPoolExecutor(1, spawn) as second:
        pair = (first, second)
        for each in pair:
            each.submit(_start, options).result()
        return [pair[n % 2].submit(_peak, n).result() for n in range(turns)]


def measure(turns: int) -> bool:
    print(f"Two processes that peak in turn at {SHARE:.0%} of the device", flush=True)
    met = True
    for title, options, should_fit in CASES:
        times = _take_turns(options, turns)
        shown = ", ".join("failed" if each is None else f"{each * 1e3:.0f} ms" for each in times)
        print(f"  {title}: {shown}", flush=True)
        met &= None not in times or not should_fit
    return met
