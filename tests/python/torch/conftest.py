"""Fixtures that give a case PyTorch on Tarn, in this process or in a child."""

import gc
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def torch():
    """PyTorch with Tarn installed. A case starts with an empty cache and fresh peaks."""
    import tarn.torch

    tarn.torch.install()
    import torch

    gc.collect()
    torch.cuda.init()
    torch._C._cuda_clearCublasWorkspaces()  # Those of earlier cases would count as live tensors.
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    yield torch
    torch.cuda.set_per_process_memory_fraction(1.0)
    torch.cuda.memory._record_memory_history(None)
    torch.cuda.synchronize()


@pytest.fixture
def allow(torch):
    """Sets the memory fraction so that the pool can grow by the given bytes, and no more."""

    def allow(size):
        total = torch.cuda.get_device_properties().total_memory
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + size) / total)

    return allow


@pytest.fixture
def python():
    """Runs Python with the given arguments and variables, and checks its exit status."""

    def python(*arguments, status=0, cwd=None, **variables):
        result = subprocess.run(
            [sys.executable, *map(str, arguments)],
            env=os.environ | {name: str(value) for name, value in variables.items()},
            cwd=cwd,
            capture_output=True,
            text=True,
            timeout=180,
            check=False,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return python


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """Gives children stand-ins for PyTorch, CUDA's headers and the compiler, and an empty cache.

    Returns a function that counts the compiler's runs.
    """
    stand_in = Path(__file__).absolute().with_name("stand_in")
    for header in ("cuda_runtime_api.h", "crt/host_defines.h"):
        file = tmp_path / "cuda/include" / header
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    log = tmp_path / "compiler.log"
    log.touch()
    monkeypatch.setenv("PYTHONPATH", str(stand_in), prepend=os.pathsep)
    monkeypatch.setenv("CXX", shlex.quote(str(stand_in / "compiler")))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "cuda"))
    monkeypatch.setenv("TARN_CACHE", str(tmp_path / "the cache"))
    monkeypatch.setenv("FAKE_LOG", str(log))
    return lambda: len(log.read_text().splitlines())
