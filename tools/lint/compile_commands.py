"""Turns Bazel's compile actions into commands that clang-tidy and clangd understand."""

import json
import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

WARNINGS = ["-Wall", "-Wextra", "-Wthread-safety", "-Wno-missing-field-initializers"]
# Clang reports one inside GCC 12's std::stable_sort. GCC reports those in this tree.
WARNINGS += ["-Wno-deprecated-declarations"]
CUDA = ["-xcuda", "--cuda-host-only", "-nocudalib", "-Wno-unknown-cuda-version"]
INCLUDE_FLAGS = ("-iquote", "-isystem", "-I")


def bazel(*args: str) -> str:
    """Returns what Bazel printed, even if it failed. Its errors go to the terminal."""
    command = [str(ROOT / "bazelw"), args[0], "--ui_event_filters=-info", "--noshow_progress"]
    command += args[1:]
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False).stdout


def parser_flags(arguments: list[str], output_base: Path) -> Iterator[str]:
    """Keeps the flags of a GCC or nvcc command that decide how the source is parsed."""
    words = iter(arguments)
    for word in words:
        if flag := next((f for f in INCLUDE_FLAGS if word.startswith(f)), None):
            folder = word.removeprefix(flag) or next(words)
            if folder.startswith("external/"):
                # The execution root's links change with every build; the output base's do not.
                yield f"{flag}{output_base / folder}"
            elif folder.startswith("bazel-out/"):
                yield f"{flag}{output_base / 'execroot/tarn' / folder}"
            else:
                yield f"{flag}{ROOT / folder}"
        elif word == "--default-stream=per-thread":
            yield "-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1"
        # Without NDEBUG, assertions are checked too.
        elif word.startswith(("-D", "-std=")) and not word.startswith(("-D_", "-DNDEBUG")):
            yield word


def clang_command(arguments: list[str], output_base: Path) -> list[str]:
    """Returns the command without its source. Clang takes libstdc++ from the compiler named."""
    flags = [*parser_flags(arguments, output_base), *WARNINGS]
    if "-ccbin" not in arguments:
        return [arguments[0], *flags]
    toolkit = Path(arguments[0]).parents[1]
    headers = (output_base / "external/cuda/include/cuda_runtime.h").resolve().parent
    flags += [*CUDA, f"--cuda-path={toolkit}", f"-isystem{headers / 'cccl'}"]
    return [arguments[arguments.index("-ccbin") + 1], *flags]


def sources_in(compiled: str, output_base: Path) -> list[str]:
    """Returns the files that `joined` made this one from, or else the file itself."""
    path = output_base / "execroot/tarn" / compiled
    if not compiled.endswith("_joined.cc") or not path.exists():
        return [compiled]
    return re.findall(r'^#line 1 "(.*)"$', path.read_text(), re.MULTILINE)


def source_commands(patterns: list[str]) -> dict[str, list[str]]:
    """Returns a command for each source that the target patterns compile.

    A broken package leaves out its own sources and its dependants', and no others.
    """
    # Fetches the repositories and makes generated headers, without compiling.
    bazel("build", "--keep_going", "--output_groups=compilation_prerequisites_INTERNAL_", *patterns)
    output_base = Path(bazel("info", "output_base").strip())
    query = f"mnemonic('(Cpp|Cuda)Compile', deps({' + '.join(patterns)}))"
    graph = bazel("aquery", "--keep_going", "--output=jsonproto", "--noinclude_artifacts", query)
    commands: dict[str, list[str]] = {}
    for action in json.loads(graph or "{}").get("actions", []):
        arguments = action["arguments"]
        sources = sources_in(arguments[arguments.index("-c") + 1], output_base)
        commands |= dict.fromkeys(sources, clang_command(arguments, output_base))
    return commands


def header_command(header: str, commands: Iterable[list[str]]) -> list[str]:
    """Bazel compiles no header alone, so a header gets every source's search paths and macros."""
    compilers, flags = [], []
    for compiler, *words in commands:
        compilers.append(compiler)
        flags += [w for w in words if w.startswith((*INCLUDE_FLAGS, "-D", "--cuda-path"))]
    flags = [*dict.fromkeys(flags), *WARNINGS, "-std=c++20", "-Wno-pragma-once-outside-header"]
    if header.endswith(".cuh"):
        return [compilers[0], *flags, *CUDA]
    return [compilers[0], *(f for f in flags if not f.startswith("--cuda")), "-xc++-header"]


def write_database(commands: dict[str, list[str]], folder: Path) -> None:
    entries = [
        {"directory": str(ROOT), "file": file, "arguments": [*command, "-c", file]}
        for file, command in commands.items()
    ]
    (folder / "compile_commands.json").write_text(json.dumps(entries, indent=1))
