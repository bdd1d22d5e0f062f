"""What the programs share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import nn

VOCABULARY = 8192
# A batch finder is given room for this many sequences of this length.
BATCH, LENGTH = 16, 256


class Model(nn.Module):  # type: ignore[misc]
    """A small transformer with random weights. It returns its loss on a batch of tokens."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, 256)
        self.layers = nn.Sequential(
            *(nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True) for _ in range(4))
        )
        self.head = nn.Linear(256, VOCABULARY)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        scores = self.head(self.layers(self.embedding(tokens)))
        return nn.functional.cross_entropy(scores.flatten(0, 1), tokens.roll(1, 1).flatten())


def random_tokens(count: int, length: int = LENGTH) -> torch.Tensor:
    return torch.randint(VOCABULARY, (count, length))


def train(optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> torch.Tensor:
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss.detach()


def checksums(parameters: Iterable[torch.Tensor]) -> torch.Tensor:
    return torch.stack([each.detach().sum() for each in parameters if each.requires_grad])


@contextmanager
def room_for_one_batch(step: Callable[[], object]) -> Iterator[None]:
    """Limits the process so that `step` fits, and one of twice the batch fails."""
    torch.cuda.reset_peak_memory_stats()
    step()
    allowed = 1.4 * torch.cuda.max_memory_allocated()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def check_found(batch: int) -> None:
    """The native allocator's split blocks can keep it below `BATCH`, but not far below."""
    if not BATCH // 2 <= batch < 2 * BATCH:
        raise ValueError(f"the search found a batch of {batch}, where about {BATCH} fits")
