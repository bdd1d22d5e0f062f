"""Compares Tarn with PyTorch's allocators on real programs. Exits with 1 if a target is missed.

It needs PyTorch, torchvision, transformers, peft and torch-geometric, and an 80 GB GPU.
After Ctrl-C it prints the parts that had finished.
"""

import argparse
import dataclasses
import json
import sys
import time
from collections import deque
from contextlib import ExitStack
from pathlib import Path

from bench.pytorch.plan import ALLOCATORS, CALLS, LIMITS, MODES, SERVERS, STEPS, Call
from bench.pytorch.report import Results, markdown, verdicts
from bench.pytorch.report_calls import Times
from bench.pytorch.report_servers import Served
from bench.pytorch.team import Team, WorkerError
from bench.pytorch.turns import take_turns

PARTS = ["calls", "servers", *STEPS, "largest_batch"]
FRACTION = 0.1  # Of the device, for each of the four workers.
TURNS_IN_PASS = 8


def measure_call(team: Team, call: Call, turns: int) -> Times:
    """As in the other measures, one worker runs at a time, and they take turns to go first."""
    team.call("load_call", call.function, call.after_second_stream)
    order = deque(team.names)
    times: Times = {name: [] for name in order}
    for _ in range(turns):
        for name in order:
            times[name].append(team.ask(name, "time_call"))
        order.rotate()
    return times


def measure_server(team: Team, server: str, count: int) -> list[Served]:
    team.call("load", server)
    # With cudaMallocAsync, the memory fraction does not limit what is reserved.
    cases = [
        Served(name, limit)
        for name in team.names
        for limit in (LIMITS if name in ("tarn", *MODES) else LIMITS[:1])
    ]
    live = 1.0  # The first case has no limit, and finds it.
    for seed in range(count):
        for case in cases[:: -1 if seed % 2 else 1]:
            if case.ran_out:
                continue
            figures = team.ask(case.allocator, "serve", seed, case.limit * live)
            case.ran_out = figures is None
            case.passes += [figures] if figures else []
            if figures and case is cases[0]:
                live = max(live, figures["allocated"])
    return cases


def measure(team: Team, part: str, passes: int, results: Results) -> None:
    if part == "calls":
        for title, call in CALLS.items():
            results.calls[title] = measure_call(team, call, TURNS_IN_PASS * passes)
    elif part == "servers":
        for server in SERVERS:
            results.servers[server] = measure_server(team, server, passes)
    elif part == "largest_batch":
        results.batches = team.call(part, FRACTION)
    else:
        results.runs[part] = take_turns(team, team.call("load", part), STEPS[part], passes)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m bench.pytorch", description=__doc__)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART")
    which.add_argument("--tarn-servers", action="store_true", help="the servers, with no peer")
    parser.add_argument("--passes", type=int, default=3, help="of each part (default: 3)")
    parser.add_argument("--json", type=Path, help="write every measurement to this file")
    args = parser.parse_args()
    if args.passes < 1:
        parser.error("--passes must be at least 1")

    results = Results()
    failed = False
    start = time.monotonic()
    with ExitStack() as stack:
        team = Team(stack, ["tarn"] if args.tarn_servers else ALLOCATORS)
        try:
            print("PyTorch {torch} on an {device}\n".format(**team.ask("tarn", "describe")))
        except WorkerError as error:
            parser.exit(2, f"{error}\n")
        for part in ["servers"] if args.tarn_servers else filter(args.only.__contains__, PARTS):
            print(f"[{time.monotonic() - start:.0f}s] {part}", file=sys.stderr)
            try:
                measure(team, part, args.passes, results)
            except WorkerError as error:
                print(f"{part} failed on {error}", file=sys.stderr)
                failed = True
            except KeyboardInterrupt:
                failed = True
                break
            if args.json:
                args.json.write_text(json.dumps(dataclasses.asdict(results)))
        print(markdown(results), flush=True)
    return 1 if failed or not all(verdict.met for verdict in verdicts(results)) else 0


if __name__ == "__main__":
    sys.exit(main())
