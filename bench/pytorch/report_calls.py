"""The host's time for single calls, as a table and as verdicts."""

import math
from collections.abc import Iterator
from statistics import median, quantiles

from bench.pytorch.plan import ALLOCATORS, CALLS, MODES
from bench.runner.report import table
from bench.runner.targets import Verdict

Times = dict[str, list[float]]  # By allocator, the seconds for a call in each turn.


def ratios(times: Times) -> list[float]:
    """Tarn's time over a mode's in each turn, against the mode that does best by that."""
    by_mode = (
        [own / other for own, other in zip(times["tarn"], times[mode], strict=True)]
        for mode in MODES
    )
    return max(by_mode, key=median)


def verdicts(calls: dict[str, Times]) -> Iterator[Verdict]:
    for title, times in calls.items():
        if (bound := CALLS[title].bound) < math.inf:
            ratio = median(ratios(times))
            target = f"{title}: at most {bound} times the faster mode"
            yield Verdict(target, f"{ratio:.3f}", ratio <= bound)


def markdown(calls: dict[str, Times]) -> str:
    rows = []
    for title, times in calls.items():
        low, middle, high = quantiles(ratios(times))
        # A shared host changes speed between turns, which moves medians but not the best times.
        each = (min(times[name]) * 1e6 for name in ALLOCATORS)
        cells = (f"{time:,.2f}" if time < 100 else f"{time:,.0f}" for time in each)
        rows.append([title, *cells, f"{middle:.3f}", f"{low:.3f} to {high:.3f}"])
    titles = [allocator.title for allocator in ALLOCATORS.values()]
    header = ["Call", *titles, "Over the faster mode", "Quartiles"]
    return table("Microseconds for a call", header, rows)
