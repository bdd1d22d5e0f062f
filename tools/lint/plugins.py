"""Checks the C++ that Bazel does not build, since it needs PyTorch or RMM."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tools.lint.compile_commands import ROOT, header_command, source_commands


@dataclass(frozen=True)
class Wheel:
    """Of its files, only the `headers` folders are unpacked."""

    requirement: str
    platform: str
    headers: tuple[str, ...]
    include_folders: tuple[str, ...]


LINUX = "manylinux_2_28_x86_64"
TORCH_HEADERS = ("ATen/", "c10/", "pybind11/", "torch/csrc/api/", "torch/headeronly/")
# These headers are the same for macOS as for Linux, and its wheel is a fraction of the size.
OLDEST_TORCH, NEWEST_TORCH = (
    Wheel(
        f"torch=={version}",
        "macosx_14_0_arm64",
        tuple(f"torch/include/{folder}" for folder in TORCH_HEADERS),
        ("torch/include",),
    )
    for version in ("2.9.0", "2.16.0")
)
RMM = Wheel(
    "librmm-cu13==26.10.0", LINUX, ("librmm/include/",), ("librmm/include/rapids", "librmm/include")
)
LOGGER = Wheel(
    "rapids-logger==0.3.0", LINUX, ("rapids_logger/include/",), ("rapids_logger/include",)
)

# The folders of each are checked as one unit, so that the headers are parsed once.
BACKEND = "python/tarn/torch/"
UNITS = {("bench/torch/", BACKEND): [NEWEST_TORCH], ("bench/rmm/",): [RMM, LOGGER]}
FOLDERS = tuple(folder for folders in UNITS for folder in folders)


def include_flags(wheel: Wheel) -> list[str]:
    """Fetches the headers at first use, and keeps them with the linters."""
    checksum = zlib.crc32(repr(wheel).encode())
    folder = Path(sys.prefix) / wheel.requirement.replace("==", f"-headers-{checksum:08x}-")
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=sys.prefix) as scratch:
            download = "-m pip download --quiet --no-deps --only-binary=:all: --python-version=3.12"
            wanted = (f"--platform={wheel.platform}", f"--dest={scratch}", wheel.requirement)
            subprocess.run([sys.executable, *download.split(), *wanted], check=True)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as archive:
                names = [name for name in archive.namelist() if name.startswith(wheel.headers)]
                archive.extractall(Path(scratch, "unpacked"), names)
            Path(scratch, "unpacked").rename(folder)
    return [f"-isystem{folder / include}" for include in wheel.include_folders]


def check_unit(
    build_command: list[str], program: Path | None, folders: tuple[str, ...], wheels: list[Wheel]
) -> bool:
    """Runs clang-tidy, which is `program`, or with none the compiler."""
    compiler, *compiler_flags = build_command
    # RMM's own CCCL goes before the toolkit's.
    flags = [flag for wheel in wheels for flag in include_flags(wheel)]
    flags += [flag for flag in compiler_flags if flag != "-xc++-header"]
    flags += [f"-isystem{sysconfig.get_path('include')}", "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE"]
    sources = [source for folder in folders for source in sorted((ROOT / folder).rglob("*.cc"))]
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as unit:
        print(*(f'#include "{source}"' for source in sources), sep="\n", file=unit, flush=True)
        if program is None:
            flags = [flag for flag in flags if not flag.startswith("-W")]  # They are Clang's.
            command = [compiler, "-fsyntax-only", unit.name, *flags]
        else:
            options = ("--config-file=.clang-tidy", "--checks=-bugprone-suspicious-include")
            command = [str(program), "--quiet", *options, unit.name, "--", *flags]
        result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


def check(program: Path, files: list[str]) -> bool:
    """Returns whether every unit that holds one of `files` is clean.

    The backend also has to compile against the oldest PyTorch that it supports.
    """
    checks: list[tuple[Path | None, tuple[str, ...], list[Wheel]]] = [
        *((program, folders, wheels) for folders, wheels in UNITS.items()),
        (None, (BACKEND,), [OLDEST_TORCH]),
    ]
    chosen = [each for each in checks if any(file.startswith(each[1]) for file in files)]
    if not chosen:
        return True
    command = header_command(".h", source_commands(["//allocator/api:all"]).values())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(lambda each: check_unit(command, *each), chosen)))
