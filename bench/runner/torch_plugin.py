"""Compiles bench/torch/plugin.cc against the PyTorch that this Python has."""

import os
import shutil
import subprocess
from importlib import metadata
from pathlib import Path


class PluginError(Exception):
    pass


def cuda_home() -> Path:
    if home := os.environ.get("CUDA_HOME"):
        return Path(home)
    nvcc = shutil.which("nvcc")
    return Path(nvcc).resolve().parents[1] if nvcc else Path("/usr/local/cuda")


def build_plugin(root: Path, plugin: Path) -> str:
    """Writes `plugin`, and returns PyTorch's version. Importing PyTorch would take seconds."""
    try:
        wheel = metadata.distribution("torch")
    except metadata.PackageNotFoundError:
        raise PluginError("PyTorch is not installed for this Python") from None
    torch = Path(str(wheel.locate_file("torch")))
    cuda = cuda_home()
    command = [
        os.environ.get("CXX", "g++"),
        *("-std=c++17", "-O2", "-DNDEBUG", "-shared", "-fPIC"),
        str(root / "bench/torch/plugin.cc"),
        f"-o{plugin}",
        f"-I{root}",
        f"-isystem{torch}/include",
        f"-isystem{cuda}/include",
        f"-isystem{cuda}/targets/x86_64-linux/include",
        *(f"-L{torch}/lib", f"-Wl,-rpath,{torch}/lib", "-lc10_cuda", "-lc10"),
    ]
    try:
        subprocess.run(command, capture_output=True, text=True, check=True)
    except subprocess.CalledProcessError as error:
        raise PluginError(f"the PyTorch plug-in did not compile: {error.stderr[:1500]}") from None
    except OSError as error:
        raise PluginError(f"the PyTorch plug-in did not compile: {error}") from None
    return wheel.version
