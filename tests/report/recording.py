"""What the tests that record a program share."""

import os
import subprocess
from pathlib import Path

import tarn

PROGRAMS = Path("tests/report/programs").absolute()
STAND_IN = {"LD_LIBRARY_PATH": str(Path("tests/preload/stand_in").absolute())}


def line_of(program, mark):
    lines = (PROGRAMS / program).read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith((f"# {mark}", f"// {mark}"))]
    return f"{program}:{number}"


def report(*arguments, **variables):
    command = [tarn.prefix() / "bin/tarn", "report", *arguments]
    return subprocess.check_output(
        command, text=True, env=os.environ | {"COLUMNS": "80"} | variables
    )
