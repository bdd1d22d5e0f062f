"""The ways to give up a GPU's memory for a while, all with torch_memory_saver's methods."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch


class ToCpu:
    """What a program does with no such tool. Addresses change, so graphs do not survive it."""

    def __init__(self) -> None:
        self.tensors: dict[str, list[torch.Tensor]] = {}
        self._is_kept: dict[str, bool] = {}

    @contextlib.contextmanager
    def region(self, tag: str, enable_cpu_backup: bool) -> Iterator[None]:
        self._is_kept[tag] = enable_cpu_backup
        yield

    def pause(self, tag: str) -> None:
        for tensor in self.tensors[tag]:
            if self._is_kept[tag]:
                tensor.data = tensor.data.to("cpu")
            else:
                tensor.untyped_storage().resize_(0)
        torch.cuda.empty_cache()

    def resume(self, tag: str) -> None:
        for tensor in self.tensors[tag]:
            if self._is_kept[tag]:
                tensor.data = tensor.data.to("cuda")
            else:
                tensor.untyped_storage().resize_(tensor.nbytes)


def saver(kind: str) -> Any:  # noqa: ANN401
    if kind == "tarn":
        from tarn.memory_saver import torch_memory_saver as tarns

        return tarns
    if kind == "cpu":
        return ToCpu()
    from torch_memory_saver import torch_memory_saver

    # This mode needs no LD_PRELOAD. It too keeps its pinned memory for the next pause.
    torch_memory_saver.hook_mode = "torch"
    torch_memory_saver.retain_cpu_backup = True
    return torch_memory_saver
