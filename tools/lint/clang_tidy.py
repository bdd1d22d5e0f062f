"""Runs clang-tidy on C++ and CUDA files, with the flags that Bazel compiles them with."""

import os
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.lint import plugins
from tools.lint.compile_commands import (
    INCLUDE_FLAGS,
    ROOT,
    header_command,
    source_commands,
    write_database,
)
from tools.lint.units import Unit, gather

HEADERS = (".h", ".hpp", ".cuh")

# It only instantiates fmt's code.
UNCHECKED = "tools/build/fmt.cc"


def package_pattern(file: str) -> str:
    """Returns the pattern for the targets of the package that holds `file`."""
    package = next(folder for folder in Path(file).parents if (ROOT / folder / "BUILD").exists())
    return f"//{'/'.join(package.parts)}:all"


def check(program: Path, files: list[str], *, whole_tree: bool) -> bool:
    """Returns whether `files` are clean. A source that no target compiles is an error."""
    built = [file for file in files if not file.startswith(plugins.FOLDERS)]
    clean = plugins.check(program, files)
    return check_built(program, built, whole_tree=whole_tree) and clean


def check_built(program: Path, files: list[str], *, whole_tree: bool) -> bool:
    files = [file for file in files if file != UNCHECKED]
    headers = [file for file in files if file.endswith(HEADERS)]
    sources = [file for file in files if file not in headers]
    if not files:
        return True
    commands = source_commands(["//..."] if headers else [*set(map(package_pattern, sources))])
    if headers and not commands:
        return False  # Bazel has said why.

    unbuilt = [file for file in sources if file not in commands]
    for file in unbuilt:
        print(f"{file}: no Bazel target compiles this file")
    chosen = {file: commands[file] for file in sources if file in commands}
    # Over the whole tree, headers are checked as part of the sources that include them.
    if not whole_tree:
        chosen |= {file: header_command(file, commands.values()) for file in headers}

    # A named file is checked alone, which also shows that it includes what it needs.
    batches = [chosen] if whole_tree else [{file: command} for file, command in chosen.items()]
    units = [unit for batch in batches for unit in gather(batch)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(lambda unit: check_unit(program, unit, chosen), units))
    return all(clean) and not unbuilt


def check_unit(program: Path, unit: Unit, commands: dict[str, list[str]]) -> bool:
    """Sources that draw a message in company are checked again alone, and that verdict counts."""
    first, *others = sources = list(unit.texts)
    options = ["--quiet", "--config-file=.clang-tidy"]
    paths = [word for file in others for word in commands[file] if word.startswith(INCLUDE_FLAGS)]
    with tempfile.TemporaryDirectory() as folder:
        file = first
        if others:
            file = f"{folder}/unit{Path(first).suffix}"
            Path(file).write_text("".join(unit.texts.values()))
            options.append("--checks=-readability-duplicate-include")
        write_database({file: [*commands[first], *dict.fromkeys(paths)]}, Path(folder))
        command = [str(program), *options, "-p", folder, file]
        result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return True

    lines = re.findall(rf"^{re.escape(file)}:(\d+):", result.stdout, re.MULTILINE)
    blamed = sorted({unit.source_at(int(line)) for line in lines})
    if not others or not blamed:
        print(result.stdout + result.stderr, end="", flush=True)
        return False
    print("clang-tidy: checking alone:", *blamed, flush=True)
    parts = [*([source] for source in blamed), [s for s in sources if s not in blamed]]
    verdicts = [check_unit(program, unit.only(part), commands) for part in parts if part]
    return all(verdicts)
