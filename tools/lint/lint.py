"""Formats and lints the named files, or every file that git does not ignore."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tools.lint import clang_tidy
from tools.lint.compile_commands import ROOT, source_commands, write_database

# `run` starts this with the Python of the environment that holds the linters.
PROGRAMS = Path(sys.executable).parent


def is_cpp(file: str) -> bool:
    return file.endswith((".c", ".cc", ".cu", *clang_tidy.HEADERS))


def is_starlark(file: str) -> bool:
    return file.endswith(".bzl") or Path(file).name in ("BUILD", "MODULE.bazel", "WORKSPACE")


def is_python(file: str) -> bool:
    return file.endswith(".py")


def is_product_python(file: str) -> bool:
    return is_python(file) and not file.startswith("tests/")


def is_shell(file: str) -> bool:
    with (ROOT / file).open("rb") as text:
        return file.endswith(".sh") or text.readline(64) == b"#!/usr/bin/env bash\n"


@dataclass(frozen=True)
class Step:
    name: str
    applies_to: Callable[[str], bool]
    check: str
    fix: str | None = None


# Bazel 7 has the C++ and shell rules built in. These warnings ask to load them from repositories
# that the offline build does not have.
BUILT_IN = ["cc-binary", "cc-common", "cc-import", "cc-info", "cc-library", "cc-shared-library"]
BUILT_IN += ["cc-test", "sh-binary", "sh-library", "sh-test"]
BUILDIFIER = "buildifier -warnings=" + ",".join(f"-native-{name}" for name in BUILT_IN)

STEPS = [
    Step("clang-format", is_cpp, "clang-format --dry-run --Werror", "clang-format -i"),
    Step("buildifier", is_starlark, f"{BUILDIFIER} -mode=check -lint=warn", BUILDIFIER),
    Step("ruff check", is_python, "ruff check --quiet", "ruff check --quiet --fix-only"),
    Step("ruff format", is_python, "ruff format --quiet --diff", "ruff format --quiet"),
    Step("mypy", is_product_python, "mypy --no-error-summary"),
    Step("shellcheck", is_shell, "shellcheck --external-sources"),
]


def run(command: str, files: list[str]) -> bool:
    program, *flags = command.split()
    result = subprocess.run([PROGRAMS / program, *flags, *files], cwd=ROOT, check=False)
    return result.returncode == 0


def list_files(paths: list[Path]) -> list[str]:
    """Returns the files at or under `paths`, relative to the root."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"]
    listing = subprocess.check_output([*command, *map(str, paths)], cwd=ROOT, text=True)
    return sorted({file for file in listing.split("\0") if (ROOT / file).is_file()})


def lint(files: list[str], *, fix: bool, whole_tree: bool) -> dict[str, bool]:
    """Returns whether each step that had files to read passed."""
    outcomes: dict[str, bool] = {}
    start = time.monotonic()

    def record(name: str, count: int, *, passed: bool) -> None:
        nonlocal start
        outcomes[name] = passed
        verdict = "ok" if passed else "FAILED"
        print(f"{name}: {verdict} ({count} files, {time.monotonic() - start:.0f}s)", flush=True)
        start = time.monotonic()

    for step in STEPS:
        command = step.fix if fix else step.check
        if command and (chosen := list(filter(step.applies_to, files))):
            record(step.name, len(chosen), passed=run(command, chosen))
    if not fix and (chosen := list(filter(is_cpp, files))):
        passed = clang_tidy.check(PROGRAMS / "clang-tidy", chosen, whole_tree=whole_tree)
        record("clang-tidy", len(chosen), passed=passed)
    return outcomes


def path_in_checkout(text: str) -> Path:
    path = Path(text).resolve()
    if not path.exists() or not path.is_relative_to(ROOT):
        raise argparse.ArgumentTypeError(f"{text} is not a file or folder in this checkout")
    return path


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/lint/run", description=__doc__)
    parser.add_argument("paths", nargs="*", type=path_in_checkout, help="files or folders")
    parser.add_argument("--fix", action="store_true", help="format in place instead of checking")
    parser.add_argument("--report", type=Path, help="write each step's outcome to this JSON file")
    parser.add_argument(
        "--compile-commands",
        action="store_true",
        help="only write compile_commands.json, for clangd",
    )
    args = parser.parse_args()
    if args.compile_commands:
        write_database(source_commands(["//..."]), ROOT)
        return 0
    outcomes = lint(list_files(args.paths), fix=args.fix, whole_tree=not args.paths)
    if args.report:
        args.report.write_text(json.dumps(outcomes))
    return 0 if all(outcomes.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
