"""Lightning's `fit`, after its tuner has doubled the batch until memory ran out."""

import logging
import random
import tempfile

import lightning
import torch
from lightning.pytorch.tuner import Tuner
from torch.utils.data import DataLoader

from bench.pytorch.libraries import parts
from bench.pytorch.plan import Step


class Module(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.model = parts.Model()
        self.tokens = parts.random_tokens(16 * parts.BATCH)
        self.batch_size = parts.BATCH

    def train_dataloader(self) -> DataLoader:
        return DataLoader(self.tokens, self.batch_size)

    def training_step(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.model(tokens)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters())


def trainer(folder: str | None = None) -> lightning.Trainer:
    return lightning.Trainer(
        accelerator="cuda",
        devices=1,
        precision="bf16-mixed",
        max_steps=4,
        barebones=True,
        default_root_dir=folder,
    )


def fit() -> Step:
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    with (
        tempfile.TemporaryDirectory() as folder,
        parts.room_for_one_batch(lambda: trainer().fit(Module())),
    ):
        tuner = Tuner(trainer(folder))
        parts.check_found(tuner.scale_batch_size(Module(), init_val=parts.BATCH // 2))
    torch.manual_seed(0)
    module = Module()

    def step(shapes: random.Random) -> torch.Tensor:
        module.tokens = parts.random_tokens(4 * parts.BATCH, shapes.randint(64, parts.LENGTH))
        trainer().fit(module)
        return parts.checksums(module.parameters())

    return step
