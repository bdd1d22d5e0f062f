"""Takes the measurements on this process's allocator."""

import contextlib
import dataclasses
import functools
import gc
import zlib
from collections.abc import Callable

import torch

import tarn
import tarn.torch
from bench.overflow import models
from bench.pause.worker import copy_rates, seconds_for

Batch = tuple[int, int]


class Worker:
    def __init__(self) -> None:
        self._saving: Callable[[], contextlib.AbstractContextManager[object]]
        self._program: models.Program

    def describe(self) -> str:
        return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"

    def copy_rates(self) -> tuple[float, float]:
        return copy_rates()

    def load(self, name: str, method: str = "plain") -> list[Batch]:
        """Starts that model afresh, with no limit, and returns its batches."""
        self.unload()
        self._program = models.build(name)
        self._saving = contextlib.nullcontext
        if method == "save_on_cpu":
            self._saving = functools.partial(torch.autograd.graph.save_on_cpu, pin_memory=True)
        elif method == "checkpointing":
            self._program.checkpoint_layers()
        return self._program.batches

    def unload(self) -> None:
        vars(self).pop("_program", None)
        gc.collect()
        torch.cuda.empty_cache()
        torch._C._host_emptyCache()
        torch.cuda.set_per_process_memory_fraction(1.0)

    def limit(self, size: float) -> None:
        """On Tarn, the memory fraction sets the pool's `limit`."""
        torch.cuda.empty_cache()
        total = torch.cuda.get_device_properties().total_memory
        torch.cuda.set_per_process_memory_fraction(size / total)

    def counters(self) -> dict[str, int]:
        first_layer = {"overflows": tarn.stats().overflow_allocations}
        return dataclasses.asdict(tarn.torch.offload_stats()) | first_layer

    def run(self, batches: list[Batch]) -> float:
        """Returns the seconds that it takes to train on them."""
        return seconds_for(lambda: [self._step(batch) for batch in batches])

    def trains(self, batch: Batch) -> float | None:
        """Returns the seconds of a second step, or None if memory runs out."""
        try:
            self.run([batch])
            return self.run([batch])
        except torch.OutOfMemoryError:
            return None

    def profile(self, batches: list[Batch]) -> list[tuple[int, float, float, float]]:
        """Each step's peak bytes, and the seconds of its forward, backward and optimiser."""
        rows = []
        for batch in batches:
            events = [torch.cuda.Event(enable_timing=True) for _ in range(4)]
            torch.cuda.reset_peak_memory_stats()
            self._step(batch, (each.record() for each in events).__next__)
            torch.cuda.synchronize()
            forward, backward, rest = (
                events[i].elapsed_time(events[i + 1]) / 1e3 for i in range(3)
            )
            rows.append((torch.cuda.max_memory_allocated(), forward, backward, rest))
        return rows

    def fingerprint(self, batches: list[Batch]) -> tuple[int, int]:
        """A checksum of the losses and last gradients on deterministic kernels, and the peak."""
        torch.use_deterministic_algorithms(True)
        torch.cuda.reset_peak_memory_stats()
        losses = torch.stack([self._step(batch) for batch in batches])
        torch.use_deterministic_algorithms(False)
        if not losses.isfinite().all():
            raise ArithmeticError(f"the losses are {losses.tolist()}")
        checksum = 0
        for tensor in (losses, *(each.grad for each in self._program.model.parameters())):
            checksum = zlib.crc32(tensor.cpu().flatten().view(torch.uint8).numpy(), checksum)
        return checksum, torch.cuda.max_memory_allocated()

    def _step(self, batch: Batch, mark: Callable[[], object] = lambda: None) -> torch.Tensor:
        self._program.optimizer.zero_grad()
        mark()
        with self._saving(), torch.autocast(models.DEVICE, torch.bfloat16):
            loss = self._program.loss(*batch)
        mark()
        loss.backward()
        mark()
        self._program.optimizer.step()
        mark()
        return loss.detach()
