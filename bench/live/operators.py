"""What timing every operator costs a training step. Two processes take turns, one profiled."""

import json
import multiprocessing
import os
import random
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import tarn
from bench.pytorch.plan import Step

BOUND = 0.03
# The cost is on the host, so GPT-2 also runs with a batch that keeps the GPU busy.
FULL_BATCH = "gpt2_16x1024"
PROGRAMS = ("resnet50_train", FULL_BATCH, "gpt2_varlen_train", "llama_lora_checkpointed")

_steps: dict[str, Step] = {}


def _start(options: str) -> None:
    import tarn.torch

    os.environ["TARN_OPTIONS"] = options
    tarn.torch.install()
    import torch

    from bench.pytorch import programs

    # cuDNN's attention would build a plan for every new length.
    torch.backends.cuda.enable_cudnn_sdp(False)
    with torch.device("cuda"):
        gpt2 = programs.gpt2_trainer()
        for name in PROGRAMS:
            _steps[name] = (
                (lambda _: gpt2(16, 1024)) if name == FULL_BATCH else getattr(programs, name)()
            )
    for name in PROGRAMS:
        _seconds(name, -1)


def _seconds(program: str, seed: int) -> float:
    """Of three steps, from an idle device to an idle device."""
    import torch

    shapes = random.Random(seed)
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(3):
        _steps[program](shapes)
    torch.cuda.synchronize()
    return time.perf_counter() - start


def _compare(
    on: ProcessPoolExecutor, off: ProcessPoolExecutor, program: str, seconds: float
) -> bool:
    ratios: list[float] = []
    plain: list[float] = []
    start = time.monotonic()
    while len(ratios) < 4 or time.monotonic() < start + seconds:
        turn = len(ratios)
        order = (on, off) if turn % 2 else (off, on)
        times = {each: each.submit(_seconds, program, turn).result() for each in order}
        ratios.append(times[on] / times[off])
        plain.append(times[off] / 3)
    low, middle, high = statistics.quantiles(ratios)
    print(
        f"  {program}: {middle:.3f} of the time without it (quartiles {low:.3f} and {high:.3f} of "
        f"{len(ratios)} rounds); a step takes {statistics.median(plain) * 1e3:.0f} ms",
        flush=True,
    )
    return middle < 1 + BOUND


def _named_share(profile: Path) -> float:
    """Of the device's time, so that a profile which recorded nothing cannot pass as cheap."""
    command = [str(tarn.prefix() / "bin/tarn"), "report", str(profile), "--format=json"]
    ops = json.loads(subprocess.check_output([*command, "--table=ops"]))["ops"]
    return float(sum(op["share"] for op in ops if op["kind"].startswith("aten::")))


def measure(seconds: float) -> bool:
    print(f"Training with every operator timed; the bound is {BOUND:.0%}", flush=True)
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder, "run.tarn")
        with ProcessPoolExecutor(1, spawn) as on, ProcessPoolExecutor(1, spawn) as off:
            for start in (
                on.submit(_start, f"profile={profile},kernels=on"),
                off.submit(_start, ""),
            ):
                start.result()
            met = [_compare(on, off, program, seconds) for program in PROGRAMS]
            on.submit(tarn.stop_profile).result()
        share = _named_share(profile)
    print(f"  {share:.1%} of the kernels' time has an operator's name", flush=True)
    return all(met) and share > 0.99
