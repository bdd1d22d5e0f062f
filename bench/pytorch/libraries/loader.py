"""Training on batches that workers make, a thread pins, and a second stream copies."""

import random

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

from bench.pytorch.libraries import parts
from bench.pytorch.plan import Step


class Batches(Dataset):  # type: ignore[misc]
    """Each has its own number of images."""

    def __len__(self) -> int:
        return 16

    def __getitem__(self, index: int) -> torch.Tensor:
        shape = random.Random(index).randint(16, 96), 3, 128, 128
        generator = torch.Generator().manual_seed(index)
        return torch.randint(256, shape, dtype=torch.uint8, generator=generator)


def epoch() -> Step:
    loader = DataLoader(Batches(), None, num_workers=4, pin_memory=True, persistent_workers=True)
    layers = nn.Conv2d(3, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 3, 3, padding=1)
    model = nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    copier = torch.cuda.Stream()

    def step(_: random.Random) -> torch.Tensor:
        losses = []
        for pinned in loader:
            with torch.cuda.stream(copier):
                images = pinned.cuda(non_blocking=True)
            torch.cuda.current_stream().wait_stream(copier)
            images.record_stream(torch.cuda.current_stream())
            images = images / 255
            losses.append(parts.train(optimizer, nn.functional.mse_loss(model(images), images)))
        return torch.stack(losses)

    return step
