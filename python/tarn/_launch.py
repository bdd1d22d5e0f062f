"""`tarn [FLAG...] SCRIPT`, `-m MODULE` and `-c CODE`: a Python program with PyTorch on Tarn."""

import os
import subprocess
import sys
from collections.abc import Callable

from tarn._paths import prefix
from tarn._runner import run_code, run_module, run_script

# As in `tarn run`.
_SWITCHES = ("--kernels", "--defer-free")


class UsageError(Exception):
    """The command was given wrongly, and nothing has run."""


def is_program(word: str) -> bool:
    """Whether the command's first argument starts one of these forms."""
    if word in ("-m", "-c", "--profile", *_SWITCHES) or word.startswith("--profile="):
        return True
    return not word.startswith("-") and os.access(word, os.R_OK)


def _export_flags(arguments: list[str]) -> list[str]:
    """Adds the leading flags to TARN_OPTIONS, where children find them too. Returns the rest."""
    flags: list[str] = []
    # Not argparse, which would take options and `--` out of the program's arguments.
    while True:
        match arguments:
            case ["--profile", file, *arguments]:
                flags += ["--profile", file]
            case [flag, *rest] if flag.startswith("--profile="):
                arguments = ["--profile", flag.removeprefix("--profile="), *rest]
            case [flag, *rest] if flag in _SWITCHES:
                flags.append(flag)
                arguments = rest
            case _:
                break
    if flags:
        # The compiled command checks them as it does for `tarn run`, and says what is wrong.
        command = [str(prefix() / "bin/tarn"), "run-options", *flags]
        checked = subprocess.run(command, stdout=subprocess.PIPE, check=False)
        if checked.returncode != 0:
            sys.exit(checked.returncode)
        os.environb[b"TARN_OPTIONS"] = checked.stdout
    return arguments[1:] if arguments[:1] == ["--"] else arguments


def launch(arguments: list[str]) -> None:
    from tarn.torch._startup import install_with_torch

    run: Callable[[str, list[str]], None]
    match _export_flags(arguments):
        case ["--profile"]:
            raise UsageError("--profile needs a file")
        case [] | ["-m" | "-c"]:
            raise UsageError("name a script, a module or some code")
        case ["-m", program, *rest]:
            run = run_module
        case ["-c", program, *rest]:
            run = run_code
        case [option, *_] if option.startswith("-"):
            raise UsageError(f"unknown option {option}; Python's own go before `-m tarn`")
        case [program, *rest]:
            if not os.access(program, os.R_OK):
                raise UsageError(f"{program} is not a file that can be read")
            run = run_script
    install_with_torch()
    run(program, rest)
