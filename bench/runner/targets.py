"""The figures that Tarn must reach, and whether a run reached them."""

import math
from dataclasses import dataclass
from statistics import geometric_mean

from bench.runner.results import PEER_TITLES, Results

TAKEN_MEAN = 1.04
TAKEN_WORST = 1.12
ROOM = 1.03
ROOM_OF_SMALL_TRACE = 1.06
SMALL_TRACE_BYTES = 2 * 2**30
SPEED_UP = 3.0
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
    if len(taken) < len(results.traces("memory")):
        return Verdict(target, "a run failed", met=False)
    mean, worst = geometric_mean(taken.values()), max(taken.values())
    return Verdict(target, f"{mean:.3f}, {worst:.3f}", mean <= TAKEN_MEAN and worst <= TAKEN_WORST)


def room_verdict(results: Results) -> Verdict:
    target = f"Room needed: {ROOM}, or {ROOM_OF_SMALL_TRACE} under 2 GiB"
    runs = results.runs("room", "tarn")
    if len(runs) < len(results.traces("room")):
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
    traces = results.traces("time")
    times = {
        peer: figures
        for peer in results.peers("time")
        if peer not in ("floor", "malloc")
        and len(figures := results.figures("time", peer, "ns_per_event")) == len(traces)
    }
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
        found.append(room_verdict(results))
    if "tarn" in results.peers("time"):
        found += speed_verdicts(results)
    if "tarn" in results.peers("scaling"):
        found.append(scaling_verdict(results))
    return found
