"""Three models with random weights and inputs, each with the sizes of a pass's batches."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch
import transformers
from torch.utils.checkpoint import checkpoint

DEVICE = "cuda"


@dataclass
class Program:
    model: torch.nn.Module
    optimizer: torch.optim.Optimizer
    loss: Callable[[int, int], torch.Tensor]  # Of a batch's size and its length or width.
    batches: list[tuple[int, int]]  # The first needs the most memory.
    layer: str  # The class of the modules that checkpointing wraps.

    def checkpoint_layers(self) -> None:
        for module in self.model.modules():
            if type(module).__name__ == self.layer:
                module.forward = functools.partial(checkpoint, module.forward, use_reentrant=False)


def _language(model: torch.nn.Module, batches: list[tuple[int, int]], layer: str) -> Program:
    def loss(size: int, length: int) -> torch.Tensor:
        text = torch.randint(model.config.vocab_size, (size, length), device=DEVICE)
        return model(text, labels=text).loss

    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    return Program(model.train(), optimizer, loss, batches, layer)


def gpt2() -> Program:
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(use_cache=False))
    return _language(model, [(16, length) for length in (1024, 307, 931, 566)], "GPT2Block")


def llama() -> Program:
    config = transformers.LlamaConfig(
        hidden_size=2048, intermediate_size=5632, num_hidden_layers=8, use_cache=False
    )
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    return _language(model, [(8, 2048)] * 2, "LlamaDecoderLayer")


def resnet50() -> Program:
    model = transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=1000))
    model.to(memory_format=torch.channels_last).train()

    def loss(size: int, width: int) -> torch.Tensor:
        images = torch.randn(size, width, width, 3, device=DEVICE).permute(0, 3, 1, 2)
        return model(images, labels=torch.randint(1000, (size,), device=DEVICE)).loss

    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    return Program(model, optimizer, loss, [(256, 224)] * 3, "ResNetBottleNeckLayer")


def build(name: str) -> Program:
    torch.manual_seed(0)
    with torch.device(DEVICE):
        return {"GPT-2": gpt2, "Llama": llama, "ResNet-50": resnet50}[name]()
