"""Compiles the backend against the installed PyTorch, once, into the cache."""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from tarn._errors import Error
from tarn._paths import include_dir, library_dir
from tarn.torch._target import Target, installed_target

_SOURCES = Path(__file__).absolute().with_name("backend")
_WITHOUT_COMPILER = (
    "Or run `python -m tarn build` where there is one, with the same Python, PyTorch and Tarn, "
    "and set TARN_CACHE here to a copy of that cache."
)


def _cache() -> Path:
    if folder := os.environ.get("TARN_CACHE"):
        return Path(folder).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "tarn"


def _file_name(target: Target) -> str:
    """It depends on no path and no compiler, so that a cache can be copied to another machine."""
    python = f"{sys.version_info[:3]} {sys.abiflags}"
    digest = hashlib.sha256(f"{target.version} {target.commit} {python}".encode())
    for file in [*sorted(_SOURCES.iterdir()), *sorted((include_dir() / "tarn").glob("*.h"))]:
        digest.update(file.read_bytes())
    return f"backend-{target.version}-{digest.hexdigest()[:16]}.so"


def _compiler() -> list[str]:
    command = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    if not shutil.which(command[0]):
        raise Error(
            f"Tarn's PyTorch backend needs a C++20 compiler, and {command[0]!r} was not found. "
            f"Install g++, or name a compiler in CXX. {_WITHOUT_COMPILER}"
        )
    return command


def _python_headers() -> Path:
    folder = Path(sysconfig.get_path("include"))
    if not (folder / "Python.h").exists():
        raise Error(
            f"Tarn's PyTorch backend needs Python's headers, and {folder} has no Python.h. "
            "Install the package with them, such as python3-dev."
        )
    return folder


def _compile(target: Target, output: Path) -> None:
    headers = [target.root / "include", *target.cuda_headers(), _python_headers()]
    command = [
        *_compiler(),
        *("-std=c++20", "-O3", "-DNDEBUG", "-shared", "-fPIC", "-fno-plt", "-s"),
        "-fvisibility=hidden",
        *(f"-isystem{folder}" for folder in headers),
        *(f"-I{include_dir()}", f"-I{_SOURCES}", "-xc++", "-", f"-o{output}"),
        # The loader finds these already loaded, and CUDA's runtime through them.
        *(f"-L{library_dir()}", f"-L{target.root / 'lib'}"),
        *("-ltarn", "-lc10_cuda", "-lc10", "-ltorch_cpu"),
    ]
    # As one unit, since most of the time goes on PyTorch's headers.
    unit = "".join(f'#include "{file.name}"\n' for file in sorted(_SOURCES.glob("*.cc")))
    print(f"tarn: compiling the backend for PyTorch {target.version}, once", file=sys.stderr)
    result = subprocess.run(command, input=unit.encode(), capture_output=True, check=False)
    if result.returncode != 0:
        lines = result.stderr.decode(errors="replace").splitlines()[:30]
        raise Error(
            "\n".join(["Tarn's PyTorch backend did not compile:", shlex.join(command), *lines])
        )


def build() -> Path:
    """Compiles the backend unless the cache has it, and returns its file. It needs no GPU."""
    target = installed_target()
    backend = _cache() / "torch" / _file_name(target)
    if os.access(backend, os.R_OK):
        return backend
    try:
        backend.parent.mkdir(parents=True, exist_ok=True)
        # Ranks that start together wait here for the first. The lock ends with its process.
        with backend.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not backend.exists():
                # Where a file system's locks do not span hosts, each has a draft of its own.
                draft = backend.with_suffix(f".{os.uname().nodename}.{os.getpid()}")
                _compile(target, draft)
                draft.replace(backend)
    except OSError as error:
        raise Error(
            f"Tarn's PyTorch backend cannot be built in {backend.parent}: {error}. "
            "Set TARN_CACHE to a folder that you can write to."
        ) from None
    return backend
