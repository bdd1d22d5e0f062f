"""The servers' throughput and memory under each limit, as tables and as verdicts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean, median

from bench.pytorch.plan import ALLOCATORS, LIMITS, SERVERS
from bench.runner.report import table
from bench.runner.targets import Verdict

KEPT = 0.95
COUNTS = {"Waits": "waits", "Pages moved": "pages_moved", "Fences": "fences"}  # In a step.


@dataclass
class Served:
    """One server on one allocator, under a limit of that many times its live bytes."""

    allocator: str
    limit: float
    passes: list[dict[str, float]] = field(default_factory=list)
    ran_out: bool = False

    def values(self, figure: str) -> list[float]:
        return [each[figure] for each in self.passes]


def kept(case: Served, cases: list[Served]) -> list[float]:
    """Each pass's throughput, over that of the same requests and allocator with no limit."""
    free = next(each for each in cases if each.allocator == case.allocator)
    return [own / most for own, most in zip(case.values("rate"), free.values("rate"), strict=False)]


def verdicts(servers: dict[str, list[Served]]) -> Iterator[Verdict]:
    for server, cases in servers.items():
        tight = next(each for each in cases if (each.allocator, each.limit) == ("tarn", LIMITS[-1]))
        share = 0 if tight.ran_out else median(kept(tight, cases))
        target = f"{SERVERS[server]}: {KEPT:.0%} of its throughput in {tight.limit} times live"
        yield Verdict(target, f"{share:.1%}", share >= KEPT)


def row(case: Served, cases: list[Served]) -> list[str]:
    cells = [ALLOCATORS[case.allocator].title, f"{case.limit}" if case.limit < math.inf else "None"]
    if case.ran_out:
        return [*cells, "Out of memory", *[""] * (3 + len(COUNTS))]
    rates = case.values("rate")
    return [
        *cells,
        f"{median(rates):,.0f}",
        f"{min(rates):,.0f} to {max(rates):,.0f}",
        f"{median(kept(case, cases)):.1%}",
        f"{max(case.values('reserved')) / max(case.values('allocated')):.2f}",
        *(
            f"{fmean(case.values(count)):,.0f}" if case.allocator == "tarn" else ""
            for count in COUNTS.values()
        ),
    ]


def markdown(servers: dict[str, list[Served]]) -> str:
    header = ["Allocator", "Limit", "Images a second", "Range", "Kept", "Reserved", *COUNTS]
    tables = []
    for server, cases in servers.items():
        live = max(cases[0].values("allocated"), default=0) / 2**20
        rows = [row(case, cases) for case in cases]
        tables.append(table(f"{SERVERS[server]}, with {live:,.0f} MiB live", header, rows))
    return "\n".join(tables)
