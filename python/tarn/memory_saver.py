"""torch_memory_saver's interface, on regions. Importing this installs Tarn in PyTorch.

from tarn.memory_saver import torch_memory_saver
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from ctypes import byref, c_int
from typing import TYPE_CHECKING, NoReturn

import tarn
from tarn._library import check, library
from tarn.torch._startup import install_with_torch

if TYPE_CHECKING:
    import torch

__all__ = ["TorchMemorySaver", "configure_subprocess", "torch_memory_saver"]

_NO_DISK = "Tarn keeps paused memory on the host, never on disk. Use enable_cpu_backup."


def _region_name(tag: str, is_kept: bool) -> str:
    """One tag can have allocations with a backup and without, which a region cannot."""
    return f"{tag}+backup" if is_kept else tag


def _regions_of(tag: str | None) -> list[tarn.Region]:
    return [each for each in tarn.regions() if not tag or each.name == _region_name(tag, each.keep)]


class TorchMemorySaver:
    """Its tags are the process's regions, so all of these objects are alike."""

    enabled = True
    hook_mode = "preload"  # It has no effect.
    retain_cpu_backup = True  # If not, a resume frees the pinned memory.

    def region(
        self,
        tag: str = "default",
        enable_cpu_backup: bool = False,
        enable_disk_backup: bool = False,
        cpu_backup_backend: str | None = None,
    ) -> AbstractContextManager[None]:
        """A backup is pinned, whatever `cpu_backup_backend` says."""
        if enable_disk_backup:
            raise NotImplementedError(_NO_DISK)
        if cpu_backup_backend is not None and not enable_cpu_backup:
            raise ValueError("cpu_backup_backend means nothing without enable_cpu_backup")
        return tarn.region(_region_name(tag, enable_cpu_backup), keep=enable_cpu_backup)

    @contextmanager
    def cuda_graph(
        self,
        cuda_graph: object,
        pool: object = None,
        stream: object = None,
        capture_error_mode: str = "global",
        tag: str = "default",
        enable_cpu_backup: bool = False,
        cpu_backup_backend: str | None = None,
    ) -> Iterator[None]:
        """As `torch.cuda.graph`, with the graph's pool in the tag's region."""
        import torch

        with (
            self.region(tag, enable_cpu_backup, cpu_backup_backend=cpu_backup_backend),
            torch.cuda.graph(cuda_graph, pool, stream, capture_error_mode),
        ):
            yield

    def disable(self) -> AbstractContextManager[None]:
        return tarn.region(None)

    def pause(self, tag: str | None = None) -> None:
        """A tag that has never been used has nothing to pause."""
        for each in _regions_of(tag):
            tarn.pause(each.name)

    def resume(self, tag: str | None = None) -> None:
        for each in _regions_of(tag):
            tarn.resume(each.name)
            if not self.retain_cpu_backup:
                tarn.release_host_buffers(each.name)

    @property
    def memory_margin_bytes(self) -> NoReturn:
        raise NotImplementedError("memory_margin_bytes can only be set")

    @memory_margin_bytes.setter
    def memory_margin_bytes(self, margin: int) -> None:
        """It is the option `headroom`, and so comes before the program first uses CUDA."""
        tarn.configure(f"headroom={margin}")

    def get_cpu_backup(self, x: "torch.Tensor", zero_copy: bool = False) -> "torch.Tensor | None":
        """Returns a paused tensor's contents on the CPU, or None if `x` itself can be read.

        It is a copy whatever `zero_copy` says, since a backup need not be in one piece.
        """
        import torch

        copy = torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="cpu")
        if size := copy.untyped_storage().nbytes():
            is_paused = c_int()
            check(library().tarnReadPaused(copy.data_ptr(), x.data_ptr(), size, byref(is_paused)))
            if not is_paused.value:
                return None
        # These two are flags of a view, and not in its bytes.
        copy = copy.conj() if x.is_conj() else copy
        return copy.neg() if x.is_neg() else copy

    def set_disk_backup_dir(self, path: str) -> NoReturn:
        raise NotImplementedError(_NO_DISK)


def configure_subprocess() -> AbstractContextManager[None]:
    """There is nothing to preload: the children of `multiprocessing` get Tarn anyway."""
    return nullcontext()


torch_memory_saver = TorchMemorySaver()
install_with_torch()
