"""Measures publishing counters, timing operators and sharing a GPU. It needs the GPU to itself."""

import argparse
import sys
from pathlib import Path

from bench.live import operators, publishing, sharing


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.live", description=__doc__)
    parser.add_argument("--only", choices=("publishing", "operators", "sharing"))
    parser.add_argument("--seconds", type=float, default=10, help="for each trace or program")
    parser.add_argument("--turns", type=int, default=6, help="of the two processes together")
    options = parser.parse_args()
    if options.seconds <= 0 or options.turns < 2:
        parser.error("--seconds must be positive, and --turns at least 2")
    met = []
    if options.only in (None, "publishing"):
        met.append(publishing.measure(Path(__file__).absolute().parents[1], options.seconds))
    if options.only in (None, "operators"):
        met.append(operators.measure(options.seconds))
    if options.only in (None, "sharing"):
        met.append(sharing.measure(options.turns))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
