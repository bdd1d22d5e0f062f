"""vLLM's sleep mode, on regions. It follows vLLM's source, and has not run under vLLM.

LLM(model, enable_sleep_mode=True, worker_cls="tarn.vllm.Worker")
"""

from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from vllm.device_allocator.sleep_mode_backend import SleepModeBackend, SleepModeBackendFactory
from vllm.v1.worker.gpu_worker import Worker as GpuWorker

import tarn
import tarn.torch

__all__ = ["SleepBackend", "Worker"]

_BACKEND = "tarn"
_WEIGHTS = "weights"
# A trainer in the same process may have regions of its own, which sleep leaves alone.
_PREFIX = "vllm/"


def _regions(tags: Collection[str] | None) -> list[tarn.Region]:
    ours = [each for each in tarn.regions() if each.name.startswith(_PREFIX)]
    return [each for each in ours if tags is None or each.name.removeprefix(_PREFIX) in tags]


class SleepBackend(SleepModeBackend):  # type: ignore[misc]
    """A wake that does not fit leaves what is asleep whole, and can be tried again."""

    def suspend(self, level: int = 1) -> None:
        """Level 1 keeps the weights on the host. Everything else is dropped."""
        try:
            for each in _regions(None):
                tarn.pause(each.name, keep=each.keep and level == 1)
        finally:
            self._note_state()

    def discard(self, tags: tuple[str, ...]) -> None:
        try:
            for each in _regions(tags):
                tarn.pause(each.name, keep=False)
        finally:
            self._note_state()

    def resume(self, tags: list[str] | None = None) -> None:
        self._state = "RESUMING"
        try:
            for each in _regions(tags):
                tarn.resume(each.name)
        finally:
            self._note_state()

    def _note_state(self) -> None:
        self._state = "SUSPENDED" if any(each.is_paused for each in _regions(None)) else "RUNNING"

    # Communicators, kernels and graphs all stay, since no address changes.

    @classmethod
    def preserves_communicators(cls) -> bool:
        return True

    @classmethod
    def preserves_compiled_artifacts(cls) -> bool:
        return True

    @classmethod
    def preserves_graphs_with_communicators(cls) -> bool:
        return True


class Worker(GpuWorker):  # type: ignore[misc]
    """vLLM's worker puts its memory in vLLM's own allocator, whichever backend is chosen."""

    def __init__(self, vllm_config: Any, *arguments: object, **options: object) -> None:  # noqa: ANN401
        tarn.torch.install()
        vllm_config.model_config.sleep_mode_backend = _BACKEND
        super().__init__(vllm_config, *arguments, **options)

    def _maybe_get_memory_pool_context(self, tag: str) -> AbstractContextManager[None]:
        if not self.vllm_config.model_config.enable_sleep_mode:
            return nullcontext()
        return tarn.region(_PREFIX + tag, keep=tag == _WEIGHTS)


SleepModeBackendFactory.register_backend(_BACKEND, __name__, SleepBackend.__name__)
