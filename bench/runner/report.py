"""Results as Markdown tables."""

import math
from collections.abc import Callable, Iterable
from statistics import geometric_mean

from bench.runner.plan import TARN_FORMS
from bench.runner.ratios import lead, server_ratio
from bench.runner.results import PEER_TITLES, Results, case_title
from bench.runner.targets import verdicts

# A figure's name, and its format.
Figure = tuple[str, str]

# These hold their memory before the measure starts.
PREALLOCATED = ("floor", "arena")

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
    traces = results.cases(measure)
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
    names = [*results.cases(measure), "Geometric mean", "Worst"]
    columns = [column(results, measure, peer, figures) for peer in peers]
    rows = [list(row) for row in zip(names, *columns, strict=True)]
    text = table(title, ["Trace", *(PEER_TITLES[peer] for peer in peers)], rows)
    if prefix := max(results.figures(measure, "malloc", "events").values(), default=0):
        text += f"\ncudaMalloc makes one pass over the first {prefix:,.0f} events of each trace.\n"
    return text


def by_number(results: Results, title: str, measure: str, heading: str, figure: Figure) -> str:
    name, form = figure

    def cell(peer: str, case: str) -> str:
        run = results.runs(measure, peer).get(case)
        if run is None:
            return "failed" if results.has(f"{measure}/{peer}/{case}") else "-"
        return format(run[name], form) if name in run else "too slow"

    peers = results.peers(measure)
    rows = [[case_title(measure, c), *(cell(p, c) for p in peers)] for c in results.cases(measure)]
    return table(title, [heading, *(PEER_TITLES[peer] for peer in peers)], rows)


def leads(results: Results, title: str, measure: str, heading: str) -> str:
    forms = [form for form in results.peers(measure) if form in TARN_FORMS]
    cases = results.cases(measure)
    groups = {case_title(measure, case): [case] for case in cases}
    rows = []
    for name, group in (groups | ({"Geometric mean": cases} if measure == "time" else {})).items():
        found = [lead(results, measure, form, group) for form in forms]
        if first := next(filter(None, found), None):
            cells = [str(each.ratio) if each else "failed" for each in found]
            rows.append([name, PEER_TITLES[first.peer], *cells])
    return table(title, [heading, "Fastest peer", *(PEER_TITLES[form] for form in forms)], rows)


def server(results: Results) -> str:
    def cell(peer: str, stage: str) -> str:
        if stage not in results.runs("server", peer):
            return "failed"
        rate = results.runs("server", peer)[stage]["requests_per_s"]
        taken = results.rounds("server", peer)[stage][-1]["taken_bytes"]
        return f"{rate:,.0f} / {mib_taken(peer, taken)}"

    peers = results.peers("server")
    if not peers:
        return ""
    stages = {"start": "At the start", "end": f"After {results.context['server_seconds']:g} s"}
    rows = [
        [name, *(cell(peer, stage) for peer in peers), str(server_ratio(results, stage) or "-")]
        for stage, name in stages.items()
    ]
    header = ["When", *(PEER_TITLES[peer] for peer in peers), "Ratio of the rates"]
    return table("A stream for each request: requests a second / MiB taken", header, rows)


def latency(results: Results, trace: str) -> str:
    names = [f"{state}_{rank}" for state in ("warm", "cold") for rank in ("p50", "p99", "worst")]
    rows = [
        [PEER_TITLES[peer], *(number(run.get(name), ",.0f") for name in names)]
        for peer in results.peers("latency")
        if (run := results.runs("latency", peer).get(trace))
    ]
    header = ["Allocator", *(name.replace("_", " ").capitalize() for name in names)]
    return table(f"Latency on {trace}, ns", header, rows)


def pipeline(results: Results, size: str) -> str:
    rows = [
        [PEER_TITLES[peer], f"{run['us_per_block']:.1f}", mib_taken(peer, run["taken_bytes"])]
        for peer in results.peers("pipeline")
        if (run := results.runs("pipeline", peer).get(size))
    ]
    title = f"A producer and a consumer stream, blocks of {case_title('pipeline', size)}"
    return table(title, ["Allocator", "µs a block", "MiB taken"], rows)


def mib_taken(peer: str, size: float) -> str:
    return "-" if peer in PREALLOCATED else f"{size / 2**20:,.0f}"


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
            mib = mib_taken(peer, run["taken"] * run["peak_live_bytes"])
            ratio = "-" if peer in PREALLOCATED else f"{run['taken']:.2f}"
            rows.append([PEER_TITLES[peer], *times, mib, ratio])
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


def circumstances(results: Results) -> str:
    forms = {
        "gpu": "Measured on {}.",
        "torch": "PyTorch {}.",
        "rmm": "RMM {}.",
        "tarn_options": "Not Tarn's defaults: `TARN_OPTIONS={}`.",
    }
    known = [form.format(results.context[k]) for k, form in forms.items() if k in results.context]
    return " ".join(known) + "\n" if known else ""


def report(results: Results) -> str:
    """The tables of docs/benchmarks.md in its order, then what a developer looks at."""
    taken = [("taken_1", ".3f"), ("taken_5", ".3f")]
    times = [("ns_per_event", ",.0f"), ("cold_ms", ",.1f")]
    pair = ("ns_per_pair", ",.0f")
    sections = [
        circumstances(results),
        by_trace(results, "Memory taken over peak live: one pass / five", "memory", taken),
        by_trace(results, "Room needed over peak live", "room", [("room", ".2f")]),
        by_trace(results, "Warm ns per event / cold pass in ms", "time", times),
        leads(results, "Warm replay: times as fast as the fastest peer", "time", "Trace"),
        *(latency(results, trace) for trace in results.cases("latency")),
        by_number(results, "A warm pair, ns", "pair", "Size", pair),
        leads(results, "A warm pair: times as fast as the fastest peer", "pair", "Size"),
        by_number(results, "Random victims, ns a call", "random", "Live blocks", times[0]),
        by_number(results, "Calls a microsecond", "threads", "Threads", ("events_per_us", ".2f")),
        *(pipeline(results, size) for size in results.cases("pipeline")),
        by_number(results, "A zeroed block, µs", "zeroed", "Size", ("us_per_block", ".1f")),
        *(queued(results, trace) for trace in results.cases("queued")),
        server(results),
        by_number(results, "A warm pair of pinned memory, ns", "pinned", "Size", pair),
        scaling(results),
        tarn_counts(results),
        targets(results),
        failures(results),
    ]
    return "\n".join(filter(None, sections))
