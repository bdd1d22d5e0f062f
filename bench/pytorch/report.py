"""The results as Markdown tables, and whether they reach the targets."""

from dataclasses import dataclass, field
from itertools import chain
from statistics import fmean, geometric_mean, median

from bench.pytorch import report_calls, report_servers
from bench.pytorch.plan import ALLOCATORS, PEERS, SERVING
from bench.runner.report import table
from bench.runner.targets import Verdict

SLOWER = 1.01
RESERVED = 1.05
MIB = 2**20


@dataclass(frozen=True)
class Run:
    """One program's results, each by allocator."""

    digests: dict[str, str]
    passes: dict[str, list[list[float]]]  # The seconds of each step of each pass.
    peaks: dict[str, dict[str, int]]
    counters: list[dict[str, int]]  # Tarn's, at the start and after each pass.

    def seconds(self, allocator: str) -> float:
        """The mean of each step's best time, since a busy host only ever adds to one."""
        return fmean(map(min, zip(*self.passes[allocator], strict=True)))

    def slowdown(self) -> float:
        return self.seconds("tarn") / min(map(self.seconds, PEERS))

    def paired_slowdown(self) -> float:
        """The median over steps taken in turn, which holds up where the host's speed swings."""
        steps = {name: list(chain(*passes)) for name, passes in self.passes.items()}
        return max(
            median(own / other for own, other in zip(steps["tarn"], steps[peer], strict=True))
            for peer in PEERS
        )

    def overhead(self, allocator: str) -> float:
        return self.peaks[allocator]["reserved"] / self.peaks[allocator]["allocated"]


@dataclass
class Results:
    runs: dict[str, Run] = field(default_factory=dict)
    batches: dict[str, dict[str, float]] = field(default_factory=dict)
    calls: dict[str, report_calls.Times] = field(default_factory=dict)
    servers: dict[str, list[report_servers.Served]] = field(default_factory=dict)

    def mean_overhead(self, allocator: str) -> float | None:
        ratios = [run.overhead(allocator) for name, run in self.runs.items() if name != SERVING]
        return geometric_mean(ratios) if ratios else None


def verdicts(results: Results) -> list[Verdict]:
    found = [*report_calls.verdicts(results.calls), *report_servers.verdicts(results.servers)]
    if runs := results.runs:
        unlike = [name for name, run in runs.items() if len(set(run.digests.values())) > 1]
        slowest = max(runs, key=lambda name: runs[name].slowdown())
        slowdown = runs[slowest].slowdown()
        found += [
            Verdict("The same results", ", ".join(unlike) or "bit for bit", not unlike),
            Verdict(
                f"A step at most {SLOWER - 1:.0%} slower than the fastest peer's",
                f"{slowdown - 1:+.1%} at worst, on {slowest}",
                slowdown <= SLOWER,
            ),
        ]
    if overhead := results.mean_overhead("tarn"):
        target = f"Reserved at most {RESERVED} times allocated, on one stream"
        found.append(Verdict(target, f"{overhead:.3f}", overhead <= RESERVED))
    if serving := runs.get(SERVING):
        tarn, peer = (serving.peaks[name]["reserved"] for name in ("tarn", "async"))
        target = "Reserved less than cudaMallocAsync's, on four streams"
        found.append(Verdict(target, f"{tarn // MIB} against {peer // MIB} MiB", tarn < peer))
    if results.batches:
        own, best = (
            results.batches["tarn"]["batch"],
            max(results.batches[p]["batch"] for p in PEERS),
        )
        target = "A batch at least as large as every peer's"
        found.append(Verdict(target, f"{own} against {best}", own >= best))
    return found


def markdown(results: Results) -> str:
    titles = [allocator.title for allocator in ALLOCATORS.values()]
    times = [
        [
            name,
            *(f"{run.seconds(a) * 1e3:.2f}" for a in ALLOCATORS),
            f"{run.slowdown() - 1:+.1%}",
            f"{run.paired_slowdown() - 1:+.1%}",
        ]
        for name, run in results.runs.items()
    ]
    first = [
        [name, *(f"{fmean(run.passes[a][0]) * 1e3:.2f}" for a in ALLOCATORS)]
        for name, run in results.runs.items()
    ]
    memory = [
        [
            name,
            f"{run.peaks['tarn']['allocated'] // MIB:,}",
            *(f"{run.overhead(a):.3f}" for a in ALLOCATORS),
        ]
        for name, run in results.runs.items()
    ]
    if results.mean_overhead("tarn"):
        means = (f"{results.mean_overhead(a):.3f}" for a in ALLOCATORS)
        memory.append(["Geometric mean on one stream", "", *means])
    batches = [
        [ALLOCATORS[name].title, f"{each['batch']}", f"{each['reserved'] / each['allowed']:.3f}"]
        for name, each in results.batches.items()
    ]
    targets = [[v.target, v.measured, "Met" if v.met else "Missed"] for v in verdicts(results)]
    tables = [
        report_calls.markdown(results.calls),
        report_servers.markdown(results.servers),
        table(
            "Milliseconds for a step",
            ["Program", *titles, "Over the fastest peer", "Paired"],
            times,
        ),
        table("The same in the first pass, from an empty cache", ["Program", *titles], first),
        table("Peak reserved over peak allocated", ["Program", "Allocated MiB", *titles], memory),
        table("The largest batch", ["Allocator", "Batch", "Reserved over allowed"], batches),
        table("Targets", ["Target", "Measured", ""], targets, align="---"),
    ]
    return "\n".join(filter(None, tables))
