"""Runs programs that use PyTorch's libraries, on Tarn and on expandable segments.

It needs transformers, accelerate, peft, lightning and triton, and a GPU with 80 GB. It exits with 1
if a program fails or the results differ. TARN_BENCH_MODEL names the pretrained model or its folder.
"""

import argparse
import dataclasses
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from bench.pytorch.libraries.plan import PROGRAMS
from bench.pytorch.libraries.report import ALLOCATORS, is_same, markdown
from bench.pytorch.report import Run
from bench.pytorch.team import Team, WorkerError
from bench.pytorch.turns import take_turns

STEPS = 4  # In a pass, each with its own shapes.


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m bench.pytorch.libraries", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument("--passes", type=int, default=3, help="of each program (default: 3)")
    parser.add_argument("--json", type=Path, help="write every measurement to this file")
    args = parser.parse_args()
    if args.passes < 1:
        parser.error("--passes must be at least 1")

    runs: dict[str, Run] = {}
    start = time.monotonic()
    with ExitStack() as stack:
        chosen = filter(args.only.__contains__, PROGRAMS)
        teams = {name: Team(stack, ALLOCATORS, PROGRAMS[name].ranks) for name in chosen}
        for team in teams.values():
            stack.callback(team.dismiss)
        # Imports and warm-ups take most of the time, so all run at once, before any is timed.
        with ThreadPoolExecutor(len(teams)) as threads:
            loads = {
                name: threads.submit(team.call, "load_library", PROGRAMS[name].module, name)
                for name, team in teams.items()
            }
        for name, team in teams.items():
            print(f"[{time.monotonic() - start:.0f}s] {name}", file=sys.stderr)
            try:
                runs[name] = take_turns(team, loads[name].result(), STEPS, args.passes)
                team.call("unload")
            except WorkerError as error:
                print(f"{name} failed on {error}", file=sys.stderr)
            if args.json:
                args.json.write_text(json.dumps(runs, default=dataclasses.asdict))
        if runs:
            machine = teams[next(iter(runs))].ask("tarn", "describe")
            print("PyTorch {torch} on an {device}\n".format(**machine))
            print(markdown(runs), flush=True)
    return 0 if len(runs) == len(teams) and all(map(is_same, runs.values())) else 1


if __name__ == "__main__":
    sys.exit(main())
