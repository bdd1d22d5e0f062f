"""The figures that Tarn must reach, and whether a run reached them."""

import math
from dataclasses import dataclass
from statistics import geometric_mean

from bench.runner.plan import QUERIES
from bench.runner.results import PEER_TITLES, Results

TAKEN_MEAN = 1.03
TAKEN_WORST = 1.10
ROOM = 1.03
ROOM_OF_SMALL_TRACE = 1.06
SMALL_TRACE_BYTES = 2 * 2**30
SPEED_UP = 4.0
PAIR_SPEED_UP = {"tarn": 4.0, "stream": 8.0}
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
    """Compares Tarn with the peers that cache and that finished every trace."""
    mean_target = f"Warm replay: {SPEED_UP:g} times as fast as the fastest peer"
    traces = results.cases("time")
    times = results.complete("time", "ns_per_event")
    times = {peer: of for peer, of in times.items() if peer not in ("floor", "malloc")}
    tarn = times.pop("tarn", None)
    if tarn is None:
        return [Verdict(mean_target, "a run failed", met=False)]
    if not times:
        return []
    fastest = min(times, key=lambda peer: geometric_mean(times[peer].values()))
    mean = geometric_mean(times[fastest].values()) / geometric_mean(tarn.values())
    least, trace, peer = min((times[p][t] / tarn[t], t, p) for p in times for t in traces)
    return [
        Verdict(mean_target, f"{mean:.2f} times {PEER_TITLES[fastest]}", mean >= SPEED_UP),
        Verdict(
            "Warm replay: slower on no trace",
            f"at least {least:.2f} times ({trace}, {PEER_TITLES[peer]})",
            least >= 1,
        ),
    ]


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
    """Judges each of Tarn's forms at the size where it leads by least."""
    times = results.complete("pair", "ns_per_pair")
    peers = [peer for peer in times if peer not in (*PAIR_SPEED_UP, *QUERIES)]
    found = []
    for form, wanted in PAIR_SPEED_UP.items():
        if form in times and peers:
            own = times[form]
            lead, peer = min((times[p][size] / own[size], p) for p in peers for size in own)
            target = f"Warm pair, {PEER_TITLES[form]}: {wanted:g} times as fast as the fastest peer"
            found.append(Verdict(target, f"{lead:.2f} times {PEER_TITLES[peer]}", lead >= wanted))
    return found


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
    if "tarn" in results.peers("time"):
        found += speed_verdicts(results) + cold_verdicts(results)
    found += pair_verdicts(results) + growth_verdicts(results) + floor_verdicts(results)
    if "tarn" in results.peers("scaling"):
        found.append(scaling_verdict(results))
    return found
