"""Times a CUDA and a CuPy program with room, and with overflow when they need 1.2 times the device.

It exits with 1 if a result differs, or if a program fits without overflow.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).absolute().parent
PROGRAMS: dict[str, list[str | Path]] = {
    "CUDA, under tarn run": [HERE.parents[1] / "tools/tarn", "run", "--", HERE / "fields"],
    "CuPy": [sys.executable, HERE / "fields.py"],
}


def run(command: list[str | Path], options: str) -> tuple[str, float] | None:
    """Returns the program's result and the milliseconds of a step, unless it fails."""
    variables = os.environ | {"TARN_OPTIONS": options}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    step = re.search(r"([\d.]+) ms a step", done.stderr)
    if done.returncode == 0 and step is not None:
        return done.stdout, float(step[1])
    if "out of memory" not in done.stderr.lower():
        sys.exit(done.stderr)
    return None


def main() -> int:
    print(f"{'':22}{'with room, ms':>14}{'overflow, ms':>14}{'slowdown':>10}  result")
    all_right = True
    for name, command in PROGRAMS.items():
        with_room = run(command, "")
        overflowed = run(command, "limit=5GiB,overflow=8GiB")
        if with_room is None or overflowed is None or run(command, "limit=5GiB") is not None:
            sys.exit(f"{name}: it should run out of memory under the limit alone, and only then")
        is_same = overflowed[0] == with_room[0]
        all_right &= is_same
        times = f"{with_room[1]:14.1f}{overflowed[1]:14.1f}{overflowed[1] / with_room[1]:10.1f}"
        print(f"{name:22}{times}  {'the same' if is_same else 'DIFFERENT'}")
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
