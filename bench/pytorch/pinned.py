"""Compares the pinned memory that Tarn and PyTorch's own allocator hold, and their times.

Run it as `python3 -m bench.pytorch.pinned`. It exits with 1 if Tarn misses a workload's bound.
"""

import argparse
import math
import multiprocessing
import random
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

KIB, MIB = 1 << 10, 1 << 20
BOUND = 1.05

# A slot, and the size of the tensor that it now holds. The earlier one is dropped first.
Steps = Iterator[tuple[int, int]]


def any_size(dice: random.Random) -> int:
    return int(math.exp(dice.uniform(math.log(4 * KIB), math.log(64 * MIB))))


def mixed(dice: random.Random) -> Steps:
    """Sizes from 4 KiB to 64 MiB, which all stay."""
    return ((slot, any_size(dice)) for slot in range(150))


def layers(_: random.Random) -> Steps:
    """The weights of GPT-2 in 32 bits, pinned for one step and again for the next."""
    width = 768
    layer = [
        width * columns for columns in (3 * width, width, 4 * width, 4 * width, 3, 4, *[1] * 6)
    ]
    sizes = [4 * count for count in (50257 * width, 1024 * width, *layer * 12)]
    for step in (sizes, [0] * len(sizes), sizes):
        yield from enumerate(step)


def batches(dice: random.Random) -> Steps:
    """A queue of eight batches of varying length, each with its labels."""
    for batch in range(400):
        length = dice.randint(500, 2000)
        yield from ((batch % 8 * 2, length * 20_000), (batch % 8 * 2 + 1, length * 256))


def replaced(dice: random.Random) -> Steps:
    """The mixed sizes, each replaced at random ten times over."""
    yield from mixed(dice)
    yield from ((dice.randrange(150), any_size(dice)) for _ in range(1500))


# Whether the bound applies. Pinned allocations never merge, so changing sizes leave gaps.
WORKLOADS: dict[str, tuple[Callable[[random.Random], Steps], bool]] = {
    "Mixed sizes": (mixed, True),
    "A model's weights": (layers, True),
    "Batches of varying length": (batches, False),
    "Mixed sizes, replaced at random": (replaced, False),
}


@dataclass(frozen=True)
class Held:
    live: int  # At the peak.
    reported: int
    resident: int
    seconds: float


def start(uses_tarn: bool) -> None:
    import torch

    if uses_tarn:
        import tarn.torch

        tarn.torch.install()
    torch.ones(1, device="cuda").item()


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def hold(name: str, seed: int) -> Held:
    import torch

    torch._C._host_emptyCache()
    steps = list(WORKLOADS[name][0](random.Random(seed)))
    tensors: dict[int, torch.Tensor] = {}
    live = peak = 0
    resident, began = resident_bytes(), time.perf_counter()
    for slot, size in steps:
        live += size - len(tensors.pop(slot, ()))
        peak = max(peak, live)
        tensors[slot] = torch.empty(size, dtype=torch.uint8, pin_memory=True)
    seconds = time.perf_counter() - began
    reported = torch.cuda.host_memory_stats()["allocated_bytes.current"]
    return Held(peak, reported, resident_bytes() - resident, seconds)


def time_calls() -> dict[str, float]:
    """Returns microseconds, with a warm cache."""
    import torch

    def pin(size: int) -> torch.Tensor:
        return torch.empty(size, dtype=torch.uint8, pin_memory=True)

    target, number = pin(KIB).cuda(), torch.ones(1, device="cuda")
    calls: dict[str, Callable[[], object]] = {
        "Empty tensor of 1 KiB": lambda: pin(KIB),
        "Empty tensor of 9 MiB": lambda: pin(9 * MIB),
        "1 KiB, and a copy that does not block": lambda: target.copy_(pin(KIB), non_blocking=True),
        "`item()`": number.item,
    }
    times = {}
    for name, call in calls.items():
        began = time.perf_counter()
        for _ in range(500):
            call()
        times[name] = (time.perf_counter() - began) / 500 * 1e6
        torch.cuda.synchronize()
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="chooses the sizes")
    seed = parser.parse_args().seed
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as tarn, ProcessPoolExecutor(1, spawn) as native:
        for started in (tarn.submit(start, True), native.submit(start, False)):
            started.result()
        print("| Bytes over the peak live | Live MiB | Tarn | PyTorch | Resident | Seconds |")
        print("|---|--:|--:|--:|--:|--:|")
        missed = []
        for name, (_, is_bound) in WORKLOADS.items():
            ours, theirs = (each.submit(hold, name, seed).result() for each in (tarn, native))
            live = ours.live
            print(
                f"| {name} | {live / MIB:,.0f} | {ours.reported / live:.3f} "
                f"| {theirs.reported / live:.3f} "
                f"| {ours.resident / live:.3f} and {theirs.resident / live:.3f} "
                f"| {ours.seconds:.2f} and {theirs.seconds:.2f} |"
            )
            if is_bound and max(ours.reported, ours.resident) > BOUND * live:
                missed.append(name)
        turns = [[each.submit(time_calls).result() for each in (tarn, native)] for _ in range(16)]
    print("\n| Microseconds, at best | Tarn | PyTorch |\n|---|--:|--:|")
    for name in turns[0][0]:
        best = [min(turn[side][name] for turn in turns) for side in (0, 1)]
        print(f"| {name} | {best[0]:.2f} | {best[1]:.2f} |")
    for name in missed:
        print(f"{name}: Tarn holds over {BOUND} times the live bytes", file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
