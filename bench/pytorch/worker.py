"""Runs programs on this process's allocator. Each line of input is a call, and gets one reply."""

import contextlib
import dataclasses
import functools
import gc
import hashlib
import importlib
import json
import os
import random
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import torch

import tarn
from bench.pytorch.plan import BATCHES, LENGTHS, SERVERS, Step


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    """A shared host's cores differ in speed, so every worker takes its turn on the same one."""
    cores = os.sched_getaffinity(0)
    rank = int(os.environ.get("RANK", "0"))  # Ranks work at the same time, so each has its own.
    os.sched_setaffinity(0, {sorted(cores, reverse=True)[rank % len(cores)]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


class Worker:
    def __init__(self) -> None:
        self._step: Step | None = None
        self._timer: Callable[[], float] | None = None
        # cuDNN's attention would build a plan for every new length.
        torch.backends.cuda.enable_cudnn_sdp(False)

    def describe(self) -> dict[str, str]:
        return {"device": torch.cuda.get_device_name(), "torch": torch.__version__}

    def _start_afresh(self) -> None:
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()

    def unload(self) -> None:
        self._step = self._timer = None
        self._start_afresh()

    def _build(self, module: str, function: str, device: str = "cuda") -> Any:  # noqa: ANN401
        """Drops what was built before. A module takes seconds to import, so that is put off."""
        self._step = self._timer = None
        torch.cuda.set_per_process_memory_fraction(1.0)
        torch._C._cuda_clearCublasWorkspaces()
        build = getattr(importlib.import_module(f"bench.pytorch.{module}"), function)
        self._start_afresh()
        gc.freeze()  # Or a collection inside a step would walk every module.
        torch.manual_seed(0)
        with torch.device(device):
            return build()

    def load_call(self, function: str, after_second_stream: bool) -> None:
        self._timer = timer = self._build("calls", function)
        if after_second_stream:
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.ones(1 << 20, device="cuda")
        timer()

    def time_call(self) -> float:
        assert self._timer is not None
        with one_core():
            return self._timer()

    def load(self, program: str) -> str:
        return self._warm_up(self._build("servers" if program in SERVERS else "programs", program))

    def load_library(self, module: str, function: str) -> str:
        """These programs leave it to their libraries to put tensors on the device."""
        return self._warm_up(self._build(f"libraries.{module}", function, "cpu"))

    def _warm_up(self, step: Step) -> str:
        """Returns a digest of steps by deterministic kernels."""
        self._step = step
        shapes = random.Random(-1)
        digest = hashlib.sha256()
        torch.use_deterministic_algorithms(True)
        try:
            for _ in range(2):
                result = step(shapes).double().cpu()
                if not result.isfinite().all():
                    raise ValueError("the program gave a result that is not finite")
                digest.update(result.numpy().tobytes())
        finally:
            torch.use_deterministic_algorithms(False)
        step(shapes)
        self._start_afresh()
        return digest.hexdigest()

    def run(self, seed: int) -> float:
        """Returns the seconds that one step takes, from an idle device to an idle device."""
        assert self._step is not None
        shapes = random.Random(seed)
        with one_core():
            torch.cuda.synchronize()
            start = time.perf_counter()
            self._step(shapes)
            torch.cuda.synchronize()
            return time.perf_counter() - start

    def serve(self, seed: int, limit: float) -> dict[str, float] | None:
        """Times two steps in `limit` bytes, after three from an empty cache. None if it fails."""
        torch.cuda.set_per_process_memory_fraction(min(1.0, limit / torch.cuda.mem_get_info()[1]))
        self._start_afresh()
        try:
            for warm_up in range(3):
                self.run(5 * seed + warm_up)
            before = self.counters()
            seconds = self.run(5 * seed + 3) + self.run(5 * seed + 4)
        except torch.OutOfMemoryError:
            return None
        counts = {name: (count - before[name]) / 2 for name, count in self.counters().items()}
        return {"rate": 2 * sum(BATCHES) / seconds, **self.peaks(), **counts}

    def counters(self) -> dict[str, int]:
        is_tarn = torch.cuda.get_allocator_backend() == "tarn"
        return dataclasses.asdict(tarn.stats()) if is_tarn else {}

    def peaks(self) -> dict[str, int]:
        return {
            "allocated": torch.cuda.max_memory_allocated(),
            "reserved": torch.cuda.max_memory_reserved(),
        }

    def largest_batch(self, fraction: float) -> dict[str, float]:
        step = self._build("programs", "gpt2_trainer")
        step(1, LENGTHS[0])
        torch.cuda.set_per_process_memory_fraction(fraction)
        allowed = fraction * torch.cuda.mem_get_info()[1]

        @functools.cache
        def reserved_by(batch: int) -> int | None:
            self._start_afresh()
            try:
                for length in LENGTHS:
                    step(batch, length)
            except torch.OutOfMemoryError:
                return None
            return int(torch.cuda.max_memory_reserved())

        # The logits alone, in two precisions, take more than 64 MiB for each sequence.
        fits, fails = 0, int(allowed) // (64 << 20) + 1
        while fails - fits > 1:
            batch = (fits + fails) // 2
            fits, fails = (fits, batch) if reserved_by(batch) is None else (batch, fails)
        reserved = (fits and reserved_by(fits)) or 0
        return {"batch": fits, "reserved": reserved, "allowed": allowed}


def main() -> None:
    # Libraries may print.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    worker = Worker()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        try:
            reply = {"value": getattr(worker, method)(*arguments)}
        except Exception:
            reply = {"error": traceback.format_exc()}
        print(json.dumps(reply), file=replies)


if __name__ == "__main__":
    main()
