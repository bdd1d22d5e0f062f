"""Measures Tarn and its peers on a GPU, and prints Markdown tables."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench.runner.launch import launch
from bench.runner.report import report
from bench.runner.results import PEER_TITLES, Results
from bench.runner.torch_plugin import PluginError, build_plugin

ROOT = Path(__file__).parents[2]
TRACES = {p.name.partition(".")[0]: p for p in sorted((ROOT / "bench/traces").glob("*.csv.xz"))}
PEERS = [peer for peer in PEER_TITLES if peer != "floor"]
TORCH_PEERS = ("torch", "expandable")
MEASURES = ["time", "memory", "queued", "room", "scaling"]
QUEUED_TRACE = "serving_4_streams"
SCALING_TRACE = "gpt2_varlen_train"


def some_of(choices: list[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        prefixes = tuple(word.strip() for word in text.split(","))
        for prefix in prefixes:
            if not prefix or not any(choice.startswith(prefix) for choice in choices):
                raise argparse.ArgumentTypeError(f"{prefix!r} is none of {', '.join(choices)}")
        return [choice for choice in choices if choice.startswith(prefixes)]

    return parse


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description=__doc__,
        epilog="A LIST is names, or their first letters, with commas between; the default is all. "
        "The exit status is 1 if a benchmark failed to run. A missed target is only reported.",
    )
    for flag, names in {"--peers": PEERS, "--traces": [*TRACES], "--measures": MEASURES}.items():
        parser.add_argument(
            flag, type=some_of(names), default=names, metavar="LIST", help=", ".join(names)
        )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path(),
        metavar="FOLDER",
        help="where to write benchmarks.json and benchmarks.md (default: here)",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=60,
        metavar="SECONDS",
        help="for each peer, which keeps the results it has by then (default: %(default)s)",
    )
    return parser.parse_args()


def benchmark_names(peer: str, measures: list[str], traces: list[str]) -> list[str]:
    traces_by_measure = {
        "time": traces,
        "memory": [] if peer == "floor" else traces,
        "queued": [trace for trace in traces if trace == QUEUED_TRACE],
        "room": [] if peer in ("floor", "malloc") else traces,
    }
    return [f"{m}/{peer}/{trace}" for m in measures for trace in traces_by_measure.get(m, [])]


def run_peer(peer: str, args: argparse.Namespace, plugin: Path, results: Results) -> None:
    """Each peer has its own process, so that it neither shares state nor spreads a failure."""
    names = benchmark_names(peer, args.measures, args.traces)
    if not names:
        return
    if peer in TORCH_PEERS and not plugin.exists():
        try:
            results.context["torch"] = build_plugin(ROOT, plugin)
        except PluginError as error:
            for name in names:
                results.add_error(name, str(error))
            return
    if peer == args.peers[0]:
        names += benchmark_names("floor", args.measures, args.traces)
    command = [ROOT / "bench/compare", *(TRACES[trace] for trace in args.traces)]
    launch([*map(str, command)], names, args.timeout, results)


def run_scaling(timeout: float, results: Results) -> None:
    command = [ROOT / "bench/scaling", ROOT / "tools/tarn", TRACES[SCALING_TRACE]]
    launch([*map(str, command)], ["scaling/tarn/1", "scaling/tarn/10"], timeout, results)


def main() -> int:
    args = parse_arguments()
    args.out.mkdir(parents=True, exist_ok=True)
    results = Results()
    with tempfile.TemporaryDirectory() as folder:
        plugin = Path(folder, "torch_plugin.so")
        os.environ["TARN_TORCH_PLUGIN"] = str(plugin)
        for peer in args.peers:
            start = time.monotonic()
            run_peer(peer, args, plugin, results)
            if peer == "tarn" and "scaling" in args.measures:
                run_scaling(args.timeout, results)
            (args.out / "benchmarks.json").write_text(results.to_json())
            print(f"{peer}: {time.monotonic() - start:.1f} s", file=sys.stderr, flush=True)

    if not results.benchmarks:
        sys.exit("bench/run: no benchmark has those peers, traces and measures")
    text = report(results)
    if options := os.environ.get("TARN_OPTIONS"):
        text = f"Not Tarn's defaults: `TARN_OPTIONS={options}`.\n\n{text}"
    (args.out / "benchmarks.md").write_text(text)
    print(text, end="")
    return 1 if results.errors() else 0


if __name__ == "__main__":
    sys.exit(main())
