"""Times pause and resume on Tarn and on torch_memory_saver. It needs the GPU to itself."""

import argparse
import statistics

from bench.pause.processes import Neighbour, Process

MIB, GIB = 1 << 20, 1 << 30
TARN, PEER, NATIVE = "Tarn", "torch_memory_saver", "PyTorch's allocator"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench.pause", description=__doc__)
    parser.add_argument("--layers", type=int, default=35, help="of the model; 35 make 16 GiB")
    parser.add_argument("--dropped", type=int, default=64, help="GiB to pause with no copy")
    parser.add_argument("--cycles", type=int, default=100, help="of the cache and a graph")
    parser.add_argument(
        "--weights-every", type=int, default=10, help="the weights join one in this many cycles"
    )
    parser.add_argument("--other", help="a folder with another build of tarn, to time a tensor on")
    options = parser.parse_args()
    if min(options.layers, options.dropped, options.cycles, options.weights_every) < 1:
        parser.error("each number must be at least 1")
    return options


def say(line: str) -> None:
    print(line, flush=True)


def compare_tensors(workers: dict[str, Process]) -> None:
    rounds = [{name: each("time_tensor") for name, each in workers.items()} for _ in range(31)]
    say("\nA tensor of 1 KiB, in a program with no region; medians of 31 rounds")
    for name in workers:
        seconds = statistics.median(each[name] for each in rounds)
        low, ratio, high = statistics.quantiles(each[TARN] / each[name] for each in rounds)
        against = f"; Tarn takes {ratio:.3f} of that (quartiles {low:.3f} and {high:.3f})"
        say(f"  {name}: {seconds * 1e9:.0f} ns{against if name != TARN else ''}")


def time_kept(worker: Process, neighbour: Neighbour, layers: int, repeats: int) -> float:
    """Returns the seconds of the first pause."""
    size = worker("build", layers)
    before = neighbour.free_bytes()
    first: float = worker("pause")
    freed = neighbour.free_bytes() - before
    taken = neighbour.can_take(before + size * 99 // 100)
    say(f"  Weights and cache: {size / GIB:.2f} GiB")
    say(f"  Free after the pause: {freed / GIB:.2f} GiB more, {freed / size:.1%} of them")
    say(f"  Another process took all that was free and 99% of them: {'yes' if taken else 'NO'}")
    say(f"  First pause: {first * 1e3:.0f} ms; first resume: {worker('resume') * 1e3:.0f} ms")
    rounds = [((worker("pause"), worker("resume")), worker("copy_rates")) for _ in range(repeats)]
    for way, name in enumerate(("pause", "resume")):
        seconds = statistics.median(times[way] for times, _ in rounds)
        share = statistics.median(size / times[way] / rates[way] for times, rates in rounds)
        say(
            f"  Warm {name}, median of {repeats}: {seconds * 1e3:.0f} ms, "
            f"{size / seconds / GIB:.1f} GiB/s, {share:.1%} of a pinned copy"
        )
    say(f"  The model decodes as before: {'yes' if worker('decodes_as_before') else 'NO'}")
    return first


def cycle_graph(worker: Process, cycles: int, weights_every: int) -> None:
    same, host, device = worker("cycle_graph", cycles, weights_every)
    say(
        f"  A decode graph's output was bit-identical after {same} of {cycles} cycles of its pool "
        f"and the cache, {cycles // weights_every} of them with the weights"
    )
    say(f"  Growth over those: {host / MIB:.1f} MiB on the host, {device / MIB:.1f} on the device")


def time_dropped(worker: Process, gib: int) -> None:
    worker("pause")
    # Memory that was released a moment ago takes the driver longer to give again.
    rested, at_once = [0.3] * 4, [0.0] * 4
    times = [f"{each * 1e3:.0f}" for each in worker("cycle_dropped", gib, rested + at_once)]
    say(f"  Pause and resume of {gib} GiB, contents dropped")
    say(f"    With {rested[0]} s between them: {', '.join(times[: len(rested)])} ms")
    say(f"    Again and again with no rest: {', '.join(times[len(rested) :])} ms")


def main() -> None:
    options = parse()
    ours, theirs = Process("tarn"), Process("peer")
    timed = {TARN: ours, NATIVE: theirs}
    others = {options.other: Process("tarn", options.other)} if options.other else {}
    imports = [each.submit("import_model") for each in timed.values()]
    neighbour = Neighbour()
    say(ours.started.result())
    for each in (*imports, *(other.started for other in others.values())):
        each.result()
    compare_tensors(timed | others)
    for other in others.values():
        other.end()

    say(f"\n{TARN}")
    first = time_kept(ours, neighbour, options.layers, repeats=5)
    cycle_graph(ours, options.cycles, options.weights_every)
    time_dropped(ours, options.dropped)
    ours.end()

    say(f"\n{PEER}")
    try:
        their_first = time_kept(theirs, neighbour, options.layers, repeats=3)
    except (ImportError, OSError, RuntimeError) as error:
        say(f'  It cannot run: {error}\n\n.to("cpu") and back')
        theirs.end()
        theirs = Process("cpu")
        their_first = time_kept(theirs, neighbour, options.layers, repeats=1)
    say(f"  Its first pause took {their_first / first:.1f} times as long as Tarn's")
    time_dropped(theirs, options.dropped)
    theirs.end()


if __name__ == "__main__":
    main()
