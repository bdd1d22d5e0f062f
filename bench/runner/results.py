"""Google Benchmark's JSON, gathered from several processes."""

import json
from dataclasses import dataclass, field
from statistics import median
from typing import Any

# In the order of the tables' columns.
PEER_TITLES = {
    "tarn": "Tarn",
    "stream": "tarn::Stream",
    "promised": "Tarn promised",
    "async": "cudaMallocAsync",
    "torch": "PyTorch",
    "expandable": "PyTorch expandable",
    "rmm": "RMM pool",
    "arena": "RMM arena",
    "cub": "CUB",
    "malloc": "cudaMalloc",
    "tarnhost": "tarnMallocHost",
    "tarnhostasync": "tarnMallocHostAsync",
    "host": "cudaMallocHost",
    "floor": "No allocator",
    "identity": "Both queries alone",
    "capture": "Capture query alone",
}


@dataclass
class Results:
    """Each benchmark is named MEASURE/PEER/CASE, and has an entry for each of its rounds."""

    context: dict[str, Any] = field(default_factory=dict)
    benchmarks: list[dict[str, Any]] = field(default_factory=list)

    def add_json(self, text: str) -> None:
        document = json.loads(text)
        self.context = document["context"] | self.context
        self.benchmarks += document["benchmarks"]

    def add_error(self, name: str, message: str) -> None:
        self.benchmarks.append({"name": name, "error_occurred": True, "error_message": message})

    def to_json(self) -> str:
        return json.dumps({"context": self.context, "benchmarks": self.benchmarks}, indent=1)

    def has(self, name: str) -> bool:
        return any(key(run) == tuple(name.split("/")) for run in self.benchmarks)

    def errors(self) -> dict[str, list[str]]:
        """Returns the names of the failed benchmarks, by message."""
        failed = [run for run in self.benchmarks if run.get("error_occurred")]
        errors: dict[str, list[str]] = {}
        for message, name in dict.fromkeys((run["error_message"], key(run)) for run in failed):
            errors.setdefault(message, []).append("/".join(name))
        return errors

    def peers(self, measure: str) -> list[str]:
        """Returns those that were to be measured, whether or not they failed."""
        present = {peer for of, peer, _ in map(key, self.benchmarks) if of == measure}
        return [peer for peer in PEER_TITLES if peer in present]

    def cases(self, measure: str) -> list[str]:
        found = {case for of, _, case in map(key, self.benchmarks) if of == measure}
        return sorted(found, key=lambda case: (int(case) if case.isdigit() else 0, case))

    def rounds(self, measure: str, peer: str) -> dict[str, list[dict[str, Any]]]:
        """Returns the rounds of each case in which none failed."""
        by_case: dict[str, list[dict[str, Any]]] = {}
        for run in self.benchmarks:
            if run["name"].startswith(f"{measure}/{peer}/"):
                by_case.setdefault(key(run)[2], []).append(run)
        return {
            case: runs
            for case, runs in by_case.items()
            if not any(run.get("error_occurred") for run in runs)
        }

    def runs(self, measure: str, peer: str) -> dict[str, dict[str, float]]:
        """Returns the median of each figure over those rounds."""
        return {
            case: {
                figure: median(run[figure] for run in runs)
                for figure, value in runs[0].items()
                if isinstance(value, int | float)
            }
            for case, runs in self.rounds(measure, peer).items()
        }

    def figures(self, measure: str, peer: str, figure: str) -> dict[str, float]:
        runs = self.runs(measure, peer)
        return {trace: run[figure] for trace, run in runs.items() if figure in run}

    def complete(self, measure: str, figure: str) -> dict[str, dict[str, float]]:
        """Returns the figures of the peers that have one for every case."""
        by_peer = {peer: self.figures(measure, peer, figure) for peer in self.peers(measure)}
        return {peer: of for peer, of in by_peer.items() if len(of) == len(self.cases(measure))}


def case_title(measure: str, case: str) -> str:
    if not case.isdigit():
        return case
    number = int(case)
    if measure in ("random", "threads"):
        return f"{number:,}"
    scale = min((number.bit_length() - 1) // 10, 3)
    return f"{number / 1024**scale:g} {('B', 'KiB', 'MiB', 'GiB')[scale]}"


def key(run: dict[str, Any]) -> tuple[str, str, str]:
    measure, peer, trace, *_ = run["name"].split("/")
    return measure, peer, trace
