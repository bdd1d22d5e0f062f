"""Measures Tarn and its peers on a GPU, and writes tables and plots."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from bench.runner.plan import MEASURES, PEERS, Step, server_steps, steps
from bench.runner.plugins import PLUGIN_OF, PluginError, build_plugin
from bench.runner.report import report
from bench.runner.results import Results
from bench.runner.worker import Worker

ROOT = Path(__file__).parents[2]
TRACE_FOLDER = ROOT / "bench/traces"
TRACES = sorted(path.name.partition(".")[0] for path in TRACE_FOLDER.glob("*.csv.xz"))
SCALING_TRACE = "gpt2_varlen_train.csv.xz"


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
        "The exit status is 1 if a benchmark failed to run. A missed target is only reported. "
        "Ctrl-C ends the run, and reports what it has measured.",
    )
    for flag, names in {"--peers": PEERS, "--traces": TRACES, "--measures": MEASURES}.items():
        parser.add_argument(
            flag, type=some_of(names), default=names, metavar="LIST", help=", ".join(names)
        )
    parser.add_argument(
        "--rounds",
        type=int,
        choices=range(1, 100),
        default=5,
        metavar="COUNT",
        help="of the peers' turns at pair, time and server (default: %(default)s)",
    )
    parser.add_argument(
        "--server-seconds",
        type=float,
        default=60,
        metavar="SECONDS",
        help="how long Tarn serves before it is compared again (default: %(default)s)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path(),
        metavar="FOLDER",
        help="where to write benchmarks.json, benchmarks.md and the plots (default: here)",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=30,
        metavar="SECONDS",
        help="for each benchmark; a peer that overruns loses its later ones (default: %(default)s)",
    )
    parser.add_argument(
        "--results",
        type=argparse.FileType(),
        metavar="JSON",
        help="measure nothing, and make the tables and plots from an earlier benchmarks.json",
    )
    return parser.parse_args()


def start_worker(name: str, plugins: Path, timeout: float) -> Worker:
    """Each peer has its own process: PyTorch has one mode in each, and a crash does not spread."""
    if name == "scaling":
        command = [ROOT / "bench/scaling", ROOT / "tools/tarn", TRACE_FOLDER / SCALING_TRACE]
        return Worker(command, {}, timeout)
    environment = {"PYTORCH_CUDA_ALLOC_CONF": f"expandable_segments:{name == 'expandable'}"}
    if name in PLUGIN_OF:
        environment["TARN_PEER_PLUGIN"] = str(plugins / f"{PLUGIN_OF[name]}.so")
    return Worker([ROOT / "bench/compare", TRACE_FOLDER], environment, timeout)


def prepare(workers: dict[str, Worker], plugins: Path, results: Results) -> None:
    """Compiles the plug-ins, and waits until no worker is still taking memory to start."""
    with ThreadPoolExecutor() as compilers:
        versions = {
            name: compilers.submit(build_plugin, ROOT, name, plugins / f"{name}.so")
            for name in {PLUGIN_OF[peer] for peer in workers if peer in PLUGIN_OF}
        }
    for peer, worker in workers.items():
        worker.wait_until_ready()
        try:
            if name := PLUGIN_OF.get(peer):
                results.context[name] = versions[name].result()
        except PluginError as error:
            worker.stop(str(error))


def measure(args: argparse.Namespace, results: Results) -> None:
    plan: dict[str, list[Step]] = {
        name: server_steps(args.peers, args.rounds, args.server_seconds)
        if name == "server"
        else [*steps(name, args.peers, args.traces, args.rounds)]
        for name in args.measures
    }
    results.context["server_seconds"] = args.server_seconds
    if options := os.environ.get("TARN_OPTIONS"):
        results.context["tarn_options"] = options
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        workers = {
            name: stack.enter_context(closing(start_worker(name, Path(folder), args.timeout)))
            for name in {step.worker for part in plan.values() for step in part}
        }
        prepare(workers, Path(folder), results)
        for name, part in plan.items():
            print(f"{time.monotonic() - start:5.1f} s: {name}", file=sys.stderr, flush=True)
            for step in part:
                workers[step.worker].run(step, results)
    print(f"{time.monotonic() - start:5.1f} s: done", file=sys.stderr, flush=True)


def main() -> int:
    args = parse_arguments()
    args.out.mkdir(parents=True, exist_ok=True)
    results = Results()
    if args.results is None:
        try:
            measure(args, results)
        except KeyboardInterrupt:
            results.add_error("run/all/later", "the run was interrupted")
        finally:
            (args.out / "benchmarks.json").write_text(results.to_json())
    else:
        with args.results as file:
            results.add_json(file.read())
    if not results.benchmarks:
        sys.exit("bench/run: there are no results for those peers, traces and measures")
    text = report(results)
    (args.out / "benchmarks.md").write_text(text)
    print(text, end="")
    if find_spec("matplotlib") is None:
        print("bench/run: no plots, since this Python lacks Matplotlib", file=sys.stderr)
    else:
        import_module("bench.runner.plots").write_plots(results, args.out)
    return 1 if results.errors() else 0


if __name__ == "__main__":
    sys.exit(main())
