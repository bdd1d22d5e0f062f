"""Times an ordinary CUDA program alone, under `tarn run`, with --defer-free, and with no clearing.

It exits with 1 if an output differs or a target is missed.
"""

import argparse
import re
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).absolute().parents[2]
TARN = ROOT / "tools/tarn"
WAYS: dict[str, list[str | Path]] = {
    "alone": [],
    "tarn run": [TARN, "run", "--"],
    "tarn run --defer-free": [TARN, "run", "--defer-free", "--"],
    "and zero=request": ["env", "TARN_OPTIONS=zero=request", TARN, "run", "--defer-free", "--"],
}
TARGET_SPEED_UP = 4


@dataclass(frozen=True)
class Run:
    output: str
    step_us: float
    process_s: float


def run(prefix: list[str | Path], steps: int) -> Run:
    command = [*prefix, ROOT / "bench/preload/temporaries", str(steps)]
    start = time.monotonic()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    step = re.search(r"([\d.]+) us a step", done.stderr)
    if done.returncode != 0 or step is None:
        sys.exit(done.stderr)
    return Run(done.stdout, float(step[1]), time.monotonic() - start)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000, help="default: %(default)s")
    parser.add_argument("--repeats", type=int, default=3, help="default: %(default)s")
    args = parser.parse_args()
    if args.steps < 1 or args.repeats < 1:
        parser.error("--steps and --repeats must be at least 1")
    runs: dict[str, list[Run]] = {way: [] for way in WAYS}
    for _ in range(args.repeats):
        for way, prefix in WAYS.items():
            runs[way].append(run(prefix, args.steps))

    step = {way: statistics.median(each.step_us for each in runs[way]) for way in WAYS}
    print(f"{'':22}{'us a step':>10}{'range':>18}{'speed-up':>10}{'process, s':>12}")
    for way in WAYS:
        times = sorted(each.step_us for each in runs[way])
        spread = f"{times[0]:.1f} to {times[-1]:.1f}"
        process = statistics.median(each.process_s for each in runs[way])
        print(
            f"{way:22}{step[way]:10.1f}{spread:>18}{step['alone'] / step[way]:10.1f}{process:12.2f}"
        )
    targets = {
        "Identical output": len({each.output for way in WAYS for each in runs[way]}) == 1,
        f"At least {TARGET_SPEED_UP} times faster": step["alone"]
        >= TARGET_SPEED_UP * step["tarn run"],
        "Faster still with --defer-free": step["tarn run --defer-free"] < step["tarn run"],
    }
    for target, met in targets.items():
        print(f"{target}: {'met' if met else 'MISSED'}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
