"""The results as a Markdown table."""

from itertools import chain
from statistics import median, quantiles

from bench.pytorch.libraries.plan import PROGRAMS
from bench.pytorch.report import MIB, Run
from bench.runner.report import table

ALLOCATORS = ("tarn", "expandable")


def is_same(run: Run) -> bool:
    return len(set(run.digests.values())) == 1


def row(name: str, run: Run) -> list[str]:
    own, other = (list(chain(*run.passes[allocator])) for allocator in ALLOCATORS)
    ratios = [mine / theirs for mine, theirs in zip(own, other, strict=True)]
    low, middle, high = quantiles(ratios, method="inclusive")
    return [
        PROGRAMS[name].title,
        "Same" if is_same(run) else "Different",
        *(f"{median(seconds) * 1e3:.1f}" for seconds in (own, other)),
        f"{middle:.2f} ({low:.2f} to {high:.2f})",
        *(f"{run.peaks[allocator]['reserved'] // MIB:,}" for allocator in ALLOCATORS),
    ]


def markdown(runs: dict[str, Run]) -> str:
    times = ["Tarn, ms", "Expandable, ms", "Ratio (quartiles)"]
    header = ["Program", "Results", *times, "Tarn, MiB", "Expandable, MiB"]
    return table("Time and peak reserved memory", header, [row(*each) for each in runs.items()])
