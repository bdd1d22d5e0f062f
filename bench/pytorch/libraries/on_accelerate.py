"""Accelerate's training loop, after its batch finder has run out of memory many times."""

import random

import accelerate
import torch
from torch.utils.data import DataLoader

from bench.pytorch.libraries import parts
from bench.pytorch.plan import Step


def accelerated() -> Step:
    accelerator = accelerate.Accelerator(mixed_precision="bf16")
    model = parts.Model()
    model, optimizer = accelerator.prepare(model, torch.optim.AdamW(model.parameters()))

    def attempt(batch: int) -> int:
        optimizer.zero_grad()
        accelerator.backward(model(parts.random_tokens(batch).cuda()))
        return batch

    search = accelerate.find_executable_batch_size(attempt, starting_batch_size=8 * parts.BATCH)
    with parts.room_for_one_batch(lambda: attempt(parts.BATCH)):
        parts.check_found(search())
    optimizer.zero_grad()
    torch.manual_seed(0)
    loader = accelerator.prepare(DataLoader(parts.random_tokens(4 * parts.BATCH), parts.BATCH))

    def step(shapes: random.Random) -> torch.Tensor:
        for tokens in loader:
            accelerator.backward(model(tokens[:, : shapes.randint(64, parts.LENGTH)]))
            accelerator.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
        return parts.checksums(model.parameters())

    return step
