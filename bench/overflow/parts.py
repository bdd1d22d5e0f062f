"""The comparisons. Each prints its figures, and yields its checks with whether they hold."""

import bisect
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from bench.overflow.processes import Process

GIB = 1 << 30
# How many times the device a job needs, and how many times its step with room it may then take.
RATIOS = {1.2: 1.10, 1.5: 1.25}

Checks = Iterator[tuple[str, bool]]


@dataclass(frozen=True)
class Team:
    overflow: Process
    plain: Process  # Tarn with `overflow` unset.
    expandable: Process
    models: list[str]

    def since(self, before: dict[str, int]) -> dict[str, int]:
        return {key: count - before[key] for key, count in self.overflow("counters").items()}


def fits(team: Team) -> Checks:
    """A job that needs nine tenths of the device, with `overflow` and without."""
    workers = team.overflow, team.plain
    for name in team.models:
        before = team.overflow("counters")
        for worker in workers:
            batches = worker("load", name)
            worker("limit", worker("profile", batches[:1] * 2)[-1][0] / 0.9)
            worker("run", batches)
        ratios = []
        for turn in range(13):
            seconds = {each: each("run", batches) for each in workers[:: 1 if turn % 2 else -1]}
            ratios.append(seconds[team.overflow] / seconds[team.plain])
        low, ratio, high = statistics.quantiles(ratios)
        print(f"  {name}: {ratio:.4f} times the step without (quartiles {low:.4f} and {high:.4f})")
        yield f"{name} copies nothing", not any(team.since(before).values())
        yield f"{name} is within 1%", ratio <= 1.01


def spike(team: Team) -> Checks:
    """One batch of GPT-2 in 100 needs 1.5 times the device."""
    for worker in (team.overflow, team.plain):
        size, length = long = worker("load", "GPT-2")[0]
        run = [(size, length // 2)] * 100
        run[30] = long
        need = worker("profile", [run[0], long])[-1][0]
    team.overflow("limit", need / 1.5)
    team.overflow("run", run[:2])
    for name in ("The first hundred, which pins memory,", "The second hundred"):
        before = team.overflow("counters")
        # In turns, since a shared host's speed drifts.
        tens = [run[start : start + 10] for start in range(0, len(run), 10)]
        turns = [(team.overflow("run", ten), team.plain("run", ten)) for ten in tens]
        seconds, with_room = map(sum, zip(*turns, strict=True))
        print(f"  {name} took {seconds:.2f} s, against {with_room:.2f} s with room")
        print(_moves(team.since(before), 1))
        yield f"{name} is within 3%", seconds <= 1.03 * with_room


def pressure(team: Team) -> Checks:
    """Jobs that need more than the device. The peers have room, and a time is a step's mean."""
    for name in team.models:
        times = {}
        for method, passes in (("save_on_cpu", 1), ("checkpointing", 3), ("with room", 3)):
            batches = team.plain("load", name, method)
            steps = team.plain("profile", batches[:1] + batches)[1:]
            runs = [team.plain("run", batches) / len(batches) for _ in range(passes)]
            times[method] = statistics.median(runs)
            need = max(peak for peak, *_ in steps)
            print(f"  {name}, {method}: {times[method] * 1e3:.1f} ms in {need / GIB:.2f} GiB")
        room = times["with room"]
        for ratio, allowed in RATIOS.items():
            team.overflow("load", name)
            team.overflow("limit", need / ratio)
            first = team.overflow("run", batches[:1])
            team.overflow("run", batches * 2)
            before = team.overflow("counters")
            runs = [team.overflow("run", batches) / len(batches) for _ in range(3)]
            seconds = statistics.median(runs)
            out_rate, back_rate = team.plain("copy_rates")
            print(f"  The link: {out_rate / GIB:.1f} GiB/s out, and {back_rate / GIB:.1f} back")
            bound = statistics.mean(
                max(forward, (peak - need / ratio) / out_rate)
                + max(backward, (peak - need / ratio) / back_rate)
                + rest
                for peak, forward, backward, rest in steps
            )
            title = f"{name} at {ratio} times the device"
            print(
                f"  {title}: {seconds * 1e3:.1f} ms, {seconds / room:.3f} times the step with room "
                f"and {seconds / bound:.3f} times the link's bound; the first took {first:.2f} s"
            )
            print(_moves(team.since(before), 3 * len(batches)))
            if bound <= allowed * room:
                yield f"{title} is within {allowed - 1:.0%}", seconds <= allowed * room
            else:
                yield f"{title} is within 10% of the bound", seconds <= 1.1 * bound
            yield f"{title} is faster than save_on_cpu", seconds < times["save_on_cpu"]


def bits(team: Team) -> Checks:
    """Losses and gradients after a few steps on deterministic kernels, against those with room."""
    for name in team.models:
        batches = team.plain("load", name)[2::-1]
        expected, need = team.plain("fingerprint", batches)
        for ratio in RATIOS:
            team.overflow("load", name)
            team.overflow("limit", need / ratio)
            before = team.overflow("counters")
            is_same = team.overflow("fingerprint", batches)[0] == expected
            has_moved = team.since(before)["copied_back_bytes"] > 0
            yield f"{name} at {ratio} offloads, and is bit-identical", is_same and has_moved


def largest(team: Team) -> Checks:
    """The largest batch of GPT-2 that trains in 8 GiB, at a length of 256."""
    for worker in (team.overflow, team.expandable):
        worker("load", "GPT-2")
        worker("limit", 8 * GIB)
    size = bisect.bisect(range(1, 64), False, key=lambda n: not team.expandable("trains", (n, 256)))
    theirs = team.expandable("trains", (size, 256)) / size
    print(f"  Expandable segments: {size}, at {theirs * 1e3:.2f} ms a sequence")
    for batch in (size * 3 // 2, size * 2):
        before = team.overflow("counters")
        seconds = team.overflow("trains", (batch, 256))
        outcome = f"at {seconds / batch * 1e3:.2f} ms a sequence" if seconds else "fails"
        print(f"  Tarn: {batch}, {outcome}")
        print(_moves(team.since(before), 2))
    yield "Twice that batch trains", seconds is not None


def _moves(counts: dict[str, int], repeats: int) -> str:
    out, back, late = (
        counts[f"{key}_bytes"] / repeats / GIB for key in ("copied_out", "copied_back", "late")
    )
    return (
        f"    Each time: {out:.2f} GiB out, {back:.2f} back and {late:.2f} late; "
        f"{counts['shortages'] / repeats:.1f} shortages, and "
        f"{counts['overflows'] / repeats:.1f} requests served from the host"
    )


# The first two come before any shortage, so that they begin with nothing watched or pinned.
PARTS = {part.__name__: part for part in (fits, spike, pressure, bits, largest)}
