"""Work whose time is the host's. Each function builds a timer, which gives seconds a call."""

import time
from collections.abc import Callable

import torch

from bench.pytorch.programs import llama, tokens

Timer = Callable[[], float]


def seconds_each(work: Callable[[], object], count: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        work()
    seconds = time.perf_counter() - start
    torch.cuda.synchronize()
    return seconds / count


def weights() -> torch.Tensor:
    """1 KiB of a live GiB, which stands for a model."""
    return torch.ones(1 << 28)[:256]


def small_tensor() -> Timer:
    x = weights()
    return lambda: seconds_each(lambda: x.new_empty(256), 5000)


def large_tensor() -> Timer:
    x = weights()
    return lambda: seconds_each(lambda: x.new_empty(1 << 20), 5000)


def addition() -> Timer:
    x = weights()
    return lambda: seconds_each(lambda: x + x, 2000)


def token() -> Timer:
    """One more token for each of 16 sequences, after prompts of 256."""
    model = llama().eval()
    prompt = tokens(model, 16, 256)

    def timer() -> float:
        text, cache = prompt, None

        def step() -> None:
            nonlocal text, cache
            output = model(text, past_key_values=cache, use_cache=True, logits_to_keep=1)
            text, cache = output.logits.argmax(2), output.past_key_values

        with torch.inference_mode():
            step()
            step()
            return seconds_each(step, 12)

    return timer
