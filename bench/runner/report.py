"""Results as Markdown tables."""

import math
from collections.abc import Callable, Iterable
from statistics import geometric_mean

from bench.runner.results import PEER_TITLES, Results
from bench.runner.targets import verdicts

# A figure's name, and its format.
Figure = tuple[str, str]

TARN_COUNTS = {
    "Pages created": "pages_created",
    "Moved": "pages_moved",
    "Released": "pages_released",
    "Misses": "misses",
    "Fences": "fences",
    "Waits": "waits",
    "Driver ms": "driver_ms",
}


def table(title: str, header: list[str], rows: list[list[str]], align: str = "--:") -> str:
    if not rows:
        return ""
    lines = [header, ["---"] + [align] * (len(header) - 1), *rows]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def number(value: float | None, form: str) -> str:
    if value is None:
        return "-"
    return "over 2" if math.isinf(value) else format(value, form)


def column(results: Results, measure: str, peer: str, figures: list[Figure]) -> list[str]:
    """Returns a cell for each trace, then the geometric mean and the worst of them all."""
    traces = results.traces(measure)
    runs = results.runs(measure, peer)
    # A trace that completed on no rung of the ladder has no `room`.
    absent = math.inf if measure == "room" else None

    def cell(summary: Callable[[Iterable[float]], float], over: list[str]) -> str:
        if not set(over) <= set(runs):
            return "failed"
        parts = []
        for name, form in figures:
            values = [value for t in over if (value := runs[t].get(name, absent)) is not None]
            parts.append(number(summary(values) if len(values) == len(over) else None, form))
        return " / ".join(parts)

    return [*(cell(max, [t]) for t in traces), cell(geometric_mean, traces), cell(max, traces)]


def by_trace(results: Results, title: str, measure: str, figures: list[Figure]) -> str:
    peers = results.peers(measure)
    if not peers:
        return ""
    names = [*results.traces(measure), "Geometric mean", "Worst"]
    columns = [column(results, measure, peer, figures) for peer in peers]
    rows = [list(row) for row in zip(names, *columns, strict=True)]
    text = table(title, ["Trace", *(PEER_TITLES[peer] for peer in peers)], rows)
    if prefix := max(results.figures(measure, "malloc", "events").values(), default=0):
        text += f"\ncudaMalloc makes one pass over the first {prefix:,.0f} events of each trace.\n"
    return text


def tarn_counts(results: Results) -> str:
    rows = [
        [trace, *(f"{run['cold_' + c]:.0f} / {run['warm_' + c]:.1f}" for c in TARN_COUNTS.values())]
        for trace, run in sorted(results.runs("time", "tarn").items())
    ]
    return table("Tarn's counts: cold pass / warm pass", ["Trace", *TARN_COUNTS], rows)


def queued(results: Results, trace: str) -> str:
    rows = []
    for peer in results.peers("queued"):
        if run := results.runs("queued", peer).get(trace):
            times = [number(run.get(name), ".0f") for name in ("cold_ms", "warm_ms", "host_ms")]
            taken = None if peer == "floor" else run["taken"]
            mib = None if taken is None else taken * run["peak_live_bytes"] / 2**20
            rows.append([PEER_TITLES[peer], *times, number(mib, ",.0f"), number(taken, ".2f")])
    header = ["Allocator", "Cold ms", "Warm ms", "Queued in ms", "MiB taken", "Over peak live"]
    text = table(f"{trace} with a kernel queued on every block", header, rows)
    if run := results.runs("queued", "tarn").get(trace):
        counts = (f"{title.lower()} {run[name]:,.0f}" for title, name in TARN_COUNTS.items())
        text += f"\nTarn, both passes: {', '.join(counts)}.\n"
    return text


def scaling(results: Results) -> str:
    rows = [
        [repeats, f"{run['host_bytes'] / 2**20:.1f}", f"{run['wall_ms']:.0f}"]
        for repeats, run in results.runs("scaling", "tarn").items()
    ]
    return table("`tarn replay` on a repeated trace", ["Repeats", "Host MiB", "Wall ms"], rows)


def targets(results: Results) -> str:
    rows = [[v.target, v.measured, "met" if v.met else "MISSED"] for v in verdicts(results)]
    return table("Targets", ["Target", "Measured", "Verdict"], rows, align="---")


def failures(results: Results) -> str:
    lines = []
    for message, names in results.errors().items():
        others = f" and {len(names) - 1} more" if len(names) > 1 else ""
        lines.append(f"- {names[0]}{others}: {' '.join(message.split())}\n")
    return "### Failures\n\n" + "".join(lines) if lines else ""


def report(results: Results) -> str:
    taken = [("taken_1", ".3f"), ("taken_5", ".3f")]
    times = [("ns_per_event", ",.0f"), ("cold_ms", ",.1f")]
    sections = [
        f"Measured on {results.context['gpu']}.\n" if "gpu" in results.context else "",
        by_trace(results, "Memory taken over peak live: one pass / five", "memory", taken),
        by_trace(results, "Room needed over peak live", "room", [("room", ".2f")]),
        by_trace(results, "Warm ns per event / cold pass in ms", "time", times),
        tarn_counts(results),
        *(queued(results, trace) for trace in results.traces("queued")),
        scaling(results),
        targets(results),
        failures(results),
    ]
    return "\n".join(filter(None, sections))
