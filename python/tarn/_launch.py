"""`tarn [FLAG...] SCRIPT`, `-m MODULE` and `-c CODE`: a Python program with PyTorch on Tarn."""

import os
from collections.abc import Callable
from pathlib import Path

from tarn._runner import run_code, run_module, run_script

# As in `tarn run`.
_SWITCHES = {"--kernels": "kernels=on", "--defer-free": "free=defer"}


class UsageError(Exception):
    """The command was given wrongly, and nothing has run."""


def is_program(word: str) -> bool:
    """Whether the command's first argument starts one of these forms."""
    if word in ("-m", "-c", "--profile", *_SWITCHES) or word.startswith("--profile="):
        return True
    return not word.startswith("-") and os.access(word, os.R_OK)


def _profile_option(file: str) -> str:
    """The path is absolute, since the program may change directory."""
    path = Path(file).absolute()
    target = path if path.exists() else path.parent
    if not file:
        problem = "its name is empty"
    elif {",", ";"} & set(str(path)):
        problem = "its full path has a comma or a semicolon, which TARN_OPTIONS cannot hold"
    elif path.is_dir():
        problem = "it is a folder"
    # A folder with %h or %r in its name is known only to each process.
    elif "%" not in str(target) and not os.access(target, os.W_OK):
        problem = f"{target} is missing or read-only"
    else:
        return f"profile={path}"
    raise UsageError(f"cannot write the profile '{file}': {problem}")


def _export_flags(arguments: list[str]) -> list[str]:
    """Adds the leading flags to TARN_OPTIONS, where children find them too. Returns the rest."""
    options = [os.environ.get("TARN_OPTIONS", "")]
    # Not argparse, which would take options and `--` out of the program's arguments.
    while True:
        match arguments:
            case ["--profile", file, *arguments]:
                options.append(_profile_option(file))
            case [flag, *rest] if flag.startswith("--profile="):
                arguments = ["--profile", flag.removeprefix("--profile="), *rest]
            case [flag, *rest] if flag in _SWITCHES:
                options.append(_SWITCHES[flag])
                arguments = rest
            case _:
                break
    text = ",".join(filter(None, options))
    if _SWITCHES["--kernels"] in options[1:] and "profile" not in text.lower():
        raise UsageError("--kernels adds to a profile, so it needs --profile FILE")
    if len(options) > 1:
        os.environ["TARN_OPTIONS"] = text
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
