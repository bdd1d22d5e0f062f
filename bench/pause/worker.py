"""Takes the measurements on this process's allocator."""

import functools
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from bench.pause.savers import ToCpu, saver

GIB = 1 << 30


def seconds_for(work: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


@functools.cache
def _pinned() -> torch.Tensor:
    return torch.empty(2 * GIB, dtype=torch.uint8, pin_memory=True)


def copy_rates() -> tuple[float, float]:
    """Bytes a second for one pinned copy of 2 GiB, to the host and from it.

    A shared host's link varies, so take this beside what it is compared with.
    """
    pair = _pinned(), torch.empty_like(_pinned(), device="cuda")
    out, back = (
        statistics.median(seconds_for(functools.partial(to.copy_, source)) for _ in range(3))
        for to, source in (pair, pair[::-1])
    )
    return _pinned().nbytes / out, _pinned().nbytes / back


def memory_in_use() -> tuple[int, int]:
    """The process's resident bytes on the host, and all that are taken on the device."""
    free, total = torch.cuda.mem_get_info()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE"), total - free


class Worker:
    def __init__(self, kind: str) -> None:
        self._kind = kind
        if kind == "tarn":
            import tarn.torch

            tarn.torch.install()
        self._tensors: dict[str, list[torch.Tensor]] = {}
        self._small = torch.ones(1 << 24, device="cuda")[:256]

    @functools.cached_property
    def _saver(self) -> Any:  # noqa: ANN401
        made = saver(self._kind)
        if isinstance(made, ToCpu):
            made.tensors = self._tensors
        return made

    def describe(self) -> str:
        return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"

    def import_model(self) -> None:
        import bench.pause.model  # noqa: F401

    def time_tensor(self) -> float:
        """Seconds for a tensor of 1 KiB and its free, on the core that every worker uses for it."""
        count, cores = 5000, os.sched_getaffinity(0)
        os.sched_setaffinity(0, {max(cores)})
        start = time.perf_counter()
        for _ in range(count):
            self._small.new_empty(256)
        seconds = time.perf_counter() - start
        os.sched_setaffinity(0, cores)
        return seconds / count

    def copy_rates(self) -> tuple[float, float]:
        return copy_rates()

    def build(self, layers: int) -> int:
        """Returns the bytes of the weights and the cache."""
        from bench.pause.model import Decoder, filled_cache, llama

        with self._saver.region("weights", enable_cpu_backup=True):
            model = llama(layers)
        with self._saver.region("cache", enable_cpu_backup=True):
            cache = filled_cache(layers)
        self._tensors.update(weights=[*model.parameters(), *model.buffers()], cache=cache)
        self._decode = Decoder(model, cache)
        self._expected = self._decode().cpu()
        torch.cuda.empty_cache()
        return sum(tensor.nbytes for tensors in self._tensors.values() for tensor in tensors)

    def pause(self, tags: tuple[str, ...] = ("weights", "cache")) -> float:
        return seconds_for(lambda: [self._saver.pause(tag) for tag in tags])

    def resume(self, tags: tuple[str, ...] = ("weights", "cache")) -> float:
        return seconds_for(lambda: [self._saver.resume(tag) for tag in tags])

    def decodes_as_before(self) -> bool:
        return bool(self._expected.isfinite().all() and self._expected.equal(self._decode().cpu()))

    def cycle_graph(self, cycles: int, weights_every: int) -> tuple[int, int, int]:
        """Returns the cycles that gave the first output, and the growth on the host and device."""
        graph = torch.cuda.CUDAGraph()
        with self._saver.cuda_graph(graph, tag="graph"):
            logits = self._decode()
        graph.replay()
        expected = logits.clone()

        def cycle(with_weights: bool) -> bool:
            tags = ("graph", "cache", "weights") if with_weights else ("graph", "cache")
            logits.zero_()
            self.pause(tags)
            self.resume(tags)
            graph.replay()
            return bool(logits.view(torch.int16).equal(expected.view(torch.int16)))

        cycle(True)
        host, device = memory_in_use()
        same = sum(cycle((i + 1) % weights_every == 0) for i in range(cycles))
        host_after, device_after = memory_in_use()
        return same, host_after - host, device_after - device

    def cycle_dropped(self, gib: int, rests: list[float]) -> list[float]:
        """Returns the seconds for each pause with its resume, leaving out the rest between them."""
        with self._saver.region("scratch", enable_cpu_backup=False):
            blocks = [torch.zeros(GIB, dtype=torch.uint8, device="cuda") for _ in range(gib)]
        self._tensors["scratch"] = blocks

        def cycle(rest: float) -> float:
            seconds = self.pause(("scratch",))
            time.sleep(rest)
            return seconds + self.resume(("scratch",))

        return [cycle(rest) for rest in rests]
