"""The PyTorch that the backend is compiled against."""

import importlib.util
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from tarn._errors import Error

# The allocator's interface changes with each minor version. tools/lint/plugins.py checks both.
_OLDEST = (2, 9)
_NEWEST = (2, 16)


@dataclass(frozen=True)
class Target:
    root: Path
    version: str
    commit: str
    cuda_major: str

    def cuda_headers(self) -> list[Path]:
        """Returns folders to search in order, so that the headers of PyTorch's own CUDA win.

        NVIDIA's wheel of the runtime lacks the folder `crt`, which a toolkit or Triton has.
        """
        nvcc = shutil.which("nvcc")
        toolkit = Path(
            os.environ.get("CUDA_HOME")
            or (Path(nvcc).resolve().parents[1] if nvcc else "/usr/local/cuda")
        )
        candidates = [
            *_inside("nvidia", f"cu{self.cuda_major}/include"),
            *_inside("nvidia", "cuda_runtime/include"),
            toolkit / "include",
            toolkit / "targets/x86_64-linux/include",
            *_inside("triton", "backends/nvidia/include"),
        ]
        folders = [folder for folder in candidates if folder.is_dir()]
        for header in ("cuda_runtime_api.h", "crt/host_defines.h"):
            if not any((folder / header).exists() for folder in folders):
                raise Error(
                    f"Tarn's PyTorch backend needs CUDA's header {header}. "
                    f"Set CUDA_HOME to a toolkit of CUDA {self.cuda_major}."
                )
        return folders


def _inside(package: str, path: str) -> list[Path]:
    spec = importlib.util.find_spec(package)
    return [Path(root, path) for root in (spec and spec.submodule_search_locations) or []]


def installed_target() -> Target:
    """Imports PyTorch, and raises unless the backend supports it."""
    try:
        import torch
    except ModuleNotFoundError as error:
        raise Error(f"tarn.torch needs PyTorch: {error}") from None
    version = str(torch.__version__)
    if torch.version.cuda is None:
        raise Error(f"tarn.torch needs a CUDA build of PyTorch, which {version} is not")
    if not _OLDEST <= tuple(map(int, version.split(".")[:2])) <= _NEWEST:
        supported = "{}.{} to {}.{}".format(*_OLDEST, *_NEWEST)
        raise Error(f"tarn.torch supports PyTorch {supported}, and this is {version}")
    return Target(
        root=Path(torch.__file__).parent,
        version=version,
        commit=torch.version.git_version,
        cuda_major=torch.version.cuda.split(".")[0],
    )
