"""What publishing costs a warm replay: two copies of bench/compare take turns, one without it."""

import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from bench.runner.plan import Step
from bench.runner.results import Results
from bench.runner.worker import Worker

BOUND = 0.01


class Cost(NamedTuple):
    ratio: float  # The median of the replay's time with publishing over that without.
    thread_share: float


def _warm_ns(worker: Worker, trace: str, turn: int) -> float:
    results = Results()
    worker.run(Step("tarn", f"time/tarn/{trace}", turn), results)
    if errors := results.errors():
        sys.exit(f"{trace}: {', '.join(errors)}")
    return float(results.benchmarks[0]["ns_per_event"])


def _thread_seconds(folder: Path) -> float:
    """The processor time of the publishing thread, whose numbers are in its file's name."""
    while not (files := list(folder.glob("*.counters"))):
        time.sleep(0.1)
    *_, process, thread, _ = files[0].stem.split("-")
    return int(Path(f"/proc/{process}/task/{thread}/schedstat").read_text().split()[0]) / 1e9


def _compare(on: Worker, off: Worker, folder: Path, trace: str, seconds: float) -> Cost:
    for worker in (on, off):
        _warm_ns(worker, trace, 0)  # It reads the trace.
    busy, start = _thread_seconds(folder), time.monotonic()
    ratios: list[float] = []
    while len(ratios) < 4 or time.monotonic() < start + seconds:
        turn = len(ratios)
        order = (on, off) if turn % 2 else (off, on)
        times = {worker: _warm_ns(worker, trace, turn // 2) for worker in order}
        ratios.append(times[on] / times[off])
    share = (_thread_seconds(folder) - busy) / (time.monotonic() - start)
    low, middle, high = statistics.quantiles(ratios)
    print(
        f"  {trace}: {middle:.3f} of the time without it (quartiles {low:.3f} and {high:.3f} of "
        f"{len(ratios)} rounds); the thread ran for {share:.3%} of the time",
        flush=True,
    )
    return Cost(middle, share)


def _compare_new_workers(bench: Path, trace: str, seconds: float) -> Cost:
    """One process can stay faster than another by luck, so each trace gets a new pair."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:

        def start(publish: str) -> Worker:
            variables = {"TARN_OPTIONS": f"publish={publish}", "TARN_LIVE_DIR": folder}
            return Worker([bench / "compare", bench / "traces"], variables, timeout=120)

        with closing(start("on")) as on, closing(start("off")) as off:
            on.wait_until_ready()
            off.wait_until_ready()
            return _compare(on, off, Path(folder), trace, seconds)


def measure(bench: Path, seconds: float) -> bool:
    """Most replays fall between two writes, so the thread's own time is held to the bound too."""
    print(f"A warm replay with counters published; the bound is {BOUND:.0%}", flush=True)
    traces = sorted(file.name.removesuffix(".csv.xz") for file in bench.glob("traces/*.csv.xz"))
    costs = [_compare_new_workers(bench, trace, seconds) for trace in traces]
    ratios = [cost.ratio for cost in costs]
    mean, error = statistics.mean(ratios), statistics.stdev(ratios) / len(ratios) ** 0.5
    print(f"  Mean of the traces: {mean:.3f}, with a standard error of {error:.3f}", flush=True)
    return all(cost.ratio < 1 + BOUND and cost.thread_share < BOUND for cost in costs)
