"""The figures that Tarn must reach, and whether a run reached them."""

import math
from dataclasses import dataclass
from statistics import geometric_mean

from bench.runner.plan import TARN_FORMS
from bench.runner.ratios import lead, least_lead, server_ratio
from bench.runner.results import PEER_TITLES, Results

TAKEN_MEAN = 1.02
TAKEN_WORST = 1.05
ROOM = 1.03
ROOM_OF_SMALL_TRACE = 1.06
SMALL_TRACE_BYTES = 2 * 2**30
SPEED_UP = 4.0
PAIR_SPEED_UP = 5.0
PAIR_AIM = 8.0
EIGHT_THREADS = 6.0
MILLION_BLOCKS = 3.0
KERNELS_PERCENT = 2.0
ZEROING_PERCENT = 3.0
# "The same memory, ten times the time", with a tenth for noise.
SCALING_MEMORY = 1.1
SCALING_TIME = 11.0


@dataclass(frozen=True)
class Verdict:
    target: str
    measured: str
    met: bool


def memory_verdict(results: Results, figure: str, passes: str) -> Verdict:
    target = f"Memory taken in {passes}: {TAKEN_MEAN} geometric mean, {TAKEN_WORST} worst"
    taken = results.figures("memory", "tarn", figure)
    if len(taken) < len(results.cases("memory")):
        return Verdict(target, "a run failed", met=False)
    mean, worst = geometric_mean(taken.values()), max(taken.values())
    return Verdict(target, f"{mean:.3f}, {worst:.3f}", mean <= TAKEN_MEAN and worst <= TAKEN_WORST)


def room_verdict(results: Results) -> Verdict:
    target = f"Room needed: {ROOM}, or {ROOM_OF_SMALL_TRACE} under 2 GiB"
    runs = results.runs("room", "tarn")
    if len(runs) < len(results.cases("room")):
        return Verdict(target, "a run failed", met=False)
    over = [
        trace
        for trace, run in runs.items()
        if run.get("room", math.inf)
        > (ROOM_OF_SMALL_TRACE if run["peak_live_bytes"] < SMALL_TRACE_BYTES else ROOM)
    ]
    return Verdict(target, f"more on {', '.join(over)}" if over else "on every trace", not over)


def speed_verdicts(results: Results) -> list[Verdict]:
    """Judges plain handles and promised streams on the geometric mean, and on their worst trace."""
    found = []
    traces = results.cases("time")
    for form in (form for form in results.peers("time") if form in TARN_FORMS):
        title = f"Warm replay, {PEER_TITLES[form]}"
        target = f"{title}: {SPEED_UP:g} times as fast as the fastest peer"
        if len(results.runs("time", form)) < len(traces):
            found.append(Verdict(target, "a run failed", met=False))
        elif mean := lead(results, "time", form, traces):
            least, trace = least_lead(results, "time", form)
            worst = f"{least} on {trace}"
            found.append(Verdict(target, str(mean), mean.ratio.median >= SPEED_UP))
            found.append(Verdict(f"{title}: slower on no trace", worst, least.ratio.median >= 1))
    return found


def cold_verdicts(results: Results) -> list[Verdict]:
    times = results.complete("time", "cold_ms")
    if not {"tarn", "expandable"} <= times.keys():
        return []
    tarn, peer = (geometric_mean(times[name].values()) for name in ("tarn", "expandable"))
    target = "Cold replay: no slower than PyTorch expandable"
    return [Verdict(target, f"{tarn:.1f} ms against {peer:.1f}", tarn <= peer)]


def room_against_peers(results: Results) -> list[Verdict]:
    rooms = {peer: results.figures("room", peer, "room") for peer in results.peers("room")}
    tarn = rooms.pop("tarn")
    if not rooms:
        return []
    more = [
        f"{trace} than {PEER_TITLES[peer]}"
        for peer, figures in rooms.items()
        for trace, room in figures.items()
        if room < tarn.get(trace, math.inf)
    ]
    measured = f"more on {', '.join(more)}" if more else "on every trace"
    return [Verdict("Room needed: no more than the best peer", measured, not more)]


def pair_verdicts(results: Results) -> list[Verdict]:
    """Judges a promised stream at the size where it leads by least."""
    if "promised" not in results.peers("pair"):
        return []
    target = f"Warm pair, Tarn promised: {PAIR_SPEED_UP:g} times as fast, aiming at {PAIR_AIM:g}"
    sizes = results.cases("pair")
    if len(results.runs("pair", "promised")) < len(sizes):
        return [Verdict(target, "a run failed", met=False)]
    if not lead(results, "pair", "promised", sizes):
        return []
    least, size = least_lead(results, "pair", "promised")
    return [Verdict(target, f"{least} at {size}", least.ratio.median >= PAIR_SPEED_UP)]


def server_verdicts(results: Results) -> list[Verdict]:
    if results.peers("server") != ["tarn", "async"]:
        return []
    target = "A stream for each request: no slower than cudaMallocAsync in the end"
    ratio = server_ratio(results, "end")
    if ratio is None or len(results.runs("server", "tarn")) < len(results.cases("server")):
        return [Verdict(target, "a run failed", met=False)]
    return [Verdict(target, f"{ratio} times its rate", ratio.median >= 1)]


def growth_verdicts(results: Results) -> list[Verdict]:
    """Compares Tarn with itself, under more threads and more blocks."""
    found = []
    rates = results.figures("threads", "tarn", "events_per_us")
    if {"1", "8"} <= rates.keys():
        gain = rates["8"] / rates["1"]
        target = f"8 threads: {EIGHT_THREADS:g} times one thread's throughput"
        found.append(Verdict(target, f"{gain:.2f} times", gain >= EIGHT_THREADS))
    times = results.figures("random", "tarn", "ns_per_event")
    if {"1000", "1000000"} <= times.keys():
        cost = times["1000000"] / times["1000"]
        target = f"A million live blocks: at most {MILLION_BLOCKS:g} times a thousand's time"
        found.append(Verdict(target, f"{cost:.2f} times", cost <= MILLION_BLOCKS))
    return found


def floor_verdicts(results: Results) -> list[Verdict]:
    """Compares the device's time with what it takes on a buffer allocated beforehand."""
    found = []
    for title, measure, figure, most in (
        ("Independent streams with kernels", "queued", "warm_ms", KERNELS_PERCENT),
        ("Zeroed allocation", "zeroed", "us_per_block", ZEROING_PERCENT),
    ):
        times = results.complete(measure, figure)
        if {"tarn", "floor"} <= times.keys():
            over = max(100 * (time / times["floor"][c] - 1) for c, time in times["tarn"].items())
            target = f"{title}: within {most:g}% of no allocator"
            found.append(Verdict(target, f"{over:+.1f}%", over <= most))
    return found


def scaling_verdict(results: Results) -> Verdict:
    target = f"Trace 10 times as long: {SCALING_MEMORY} times the memory, {SCALING_TIME:g} the time"
    runs = results.runs("scaling", "tarn")
    if len(runs) < 2:
        return Verdict(target, "a run failed", met=False)
    memory, time = (runs["10"][figure] / runs["1"][figure] for figure in ("host_bytes", "wall_ms"))
    met = memory <= SCALING_MEMORY and time <= SCALING_TIME
    return Verdict(target, f"{memory:.2f}, {time:.1f}", met)


def verdicts(results: Results) -> list[Verdict]:
    """Judges the measures that included Tarn."""
    found = []
    if "tarn" in results.peers("memory"):
        found.append(memory_verdict(results, "taken_1", "one pass"))
        found.append(memory_verdict(results, "taken_5", "five passes"))
    if "tarn" in results.peers("room"):
        found += [room_verdict(results), *room_against_peers(results)]
    found += speed_verdicts(results) + cold_verdicts(results)
    found += pair_verdicts(results) + growth_verdicts(results) + floor_verdicts(results)
    if "tarn" in results.peers("scaling"):
        found.append(scaling_verdict(results))
    return found + server_verdicts(results)
