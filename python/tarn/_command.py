"""The `tarn` command of the wheel and of `python -m tarn`.

It carries out the forms that need Python, and becomes the compiled command for the rest. That one
has the help for all of them, and hands these forms back: see tools/cli/python_command.cc.
"""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from tarn._errors import Error
from tarn._launch import UsageError, is_program, launch
from tarn._paths import prefix

# These mean the command even beside a file or folder of the same name.
_COMPILED = ("demo", "train", "infer", "run", "replay", "report", "diff", "top")


def _become_compiled(arguments: list[str]) -> NoReturn:
    # Python ignores these signals and may set LC_CTYPE, which `tarn run` would pass on.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    at_start = Path("/proc/self/environ").read_bytes().split(b"\0")
    variables = {name: value for name, _, value in (v.partition(b"=") for v in at_start) if name}
    program = str(prefix() / "bin/tarn")
    try:
        os.execve(program, [program, *arguments], variables)
    except OSError as error:
        raise UsageError(f"cannot start {program}: {error.strerror}") from None


def _build(arguments: list[str]) -> int:
    from tarn.torch import build

    if arguments in (["-h"], ["--help"]):
        _become_compiled(["--help"])
    if arguments:
        raise UsageError("build takes no arguments")
    try:
        print(build())
    except Error as error:
        print(f"tarn: {error}", file=sys.stderr)
        return 1
    return 0


def main() -> int:
    arguments = sys.argv[1:]
    try:
        match arguments:
            case ["build", *rest]:
                return _build(rest)
            case ["convert", *rest]:
                from tarn import convert

                return convert.main(rest)
            case [first, *_] if first not in _COMPILED and is_program(first):
                launch(arguments)
                return 0
            case _:
                _become_compiled(arguments)
    except UsageError as error:
        print(f"tarn: {error}; see tarn --help", file=sys.stderr)
        return 2
