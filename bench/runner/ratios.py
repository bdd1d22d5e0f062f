"""Tarn against its peers, compared within each round."""

from dataclasses import dataclass
from statistics import geometric_mean, median

from bench.runner.plan import IN_ROUNDS, PEERS
from bench.runner.results import PEER_TITLES, Results, case_title

CACHING_PEERS = [peer for peer in PEERS if peer not in ("tarn", "malloc")]


@dataclass(frozen=True)
class Ratio:
    """Over the rounds."""

    median: float
    least: float
    most: float

    def __str__(self) -> str:
        return f"{self.median:.2f} ({self.least:.2f} to {self.most:.2f})"


@dataclass(frozen=True)
class Lead:
    """How many times as fast as `peer`."""

    ratio: Ratio
    peer: str

    def __str__(self) -> str:
        return f"{self.ratio} times {PEER_TITLES[self.peer]}"


def by_round(
    results: Results, measure: str, peer: str, figure: str, cases: list[str]
) -> list[float]:
    """Returns the geometric mean over `cases` in each round, or nothing if one of them failed."""
    rounds = results.rounds(measure, peer)
    # An interrupted run leaves its last round unfinished.
    whole = zip(*(rounds.get(case, []) for case in cases), strict=False)
    return [geometric_mean(run[figure] for run in runs) for runs in whole]


def divide(above: list[float], below: list[float]) -> Ratio | None:
    ratios = [a / b for a, b in zip(above, below, strict=False)]
    return Ratio(median(ratios), min(ratios), max(ratios)) if ratios else None


def lead(results: Results, measure: str, form: str, cases: list[str]) -> Lead | None:
    """Compares one of Tarn's forms with the caching peer whose median time on `cases` is least."""
    figure = IN_ROUNDS[measure]
    times = {peer: by_round(results, measure, peer, figure, cases) for peer in CACHING_PEERS}
    finished = [peer for peer in times if times[peer]]
    if not finished:
        return None
    fastest = min(finished, key=lambda peer: median(times[peer]))
    ratio = divide(times[fastest], by_round(results, measure, form, figure, cases))
    return Lead(ratio, fastest) if ratio else None


def least_lead(results: Results, measure: str, form: str) -> tuple[Lead, str]:
    """Also returns the title of its case. Some case must have a lead."""
    leads = [
        (found, case_title(measure, case))
        for case in results.cases(measure)
        if (found := lead(results, measure, form, [case]))
    ]
    return min(leads, key=lambda each: each[0].ratio.median)


def server_ratio(results: Results, stage: str) -> Ratio | None:
    """Tarn's requests a second over cudaMallocAsync's."""
    tarn, peer = (
        by_round(results, "server", name, "requests_per_s", [stage]) for name in ("tarn", "async")
    )
    return divide(tarn, peer)
