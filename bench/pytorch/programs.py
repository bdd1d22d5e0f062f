"""Programs like those of bench/traces, with random weights and inputs."""

import random
from collections.abc import Callable

import peft
import torch
import torch_geometric
import torchvision
import transformers
from torch.nn.functional import cross_entropy

from bench.pytorch.libraries.parts import train
from bench.pytorch.plan import Step


def tokens(model: transformers.PreTrainedModel, batch: int, length: int) -> torch.Tensor:
    return torch.randint(model.config.vocab_size, (batch, length), device="cuda")


def resnet50_train() -> Step:
    model = torchvision.models.resnet50().to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def step(_: random.Random) -> torch.Tensor:
        images = torch.randn(128, 224, 224, 3, device="cuda").permute(0, 3, 1, 2)
        with torch.autocast("cuda", torch.bfloat16):
            loss = cross_entropy(model(images), torch.randint(1000, (128,), device="cuda"))
        return train(optimizer, loss)

    return step


def gpt2_trainer() -> Callable[[int, int], torch.Tensor]:
    """Returns a step that takes the batch's size and length."""
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(use_cache=False))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def step(batch: int, length: int) -> torch.Tensor:
        text = tokens(model, batch, length)
        optimizer.zero_grad()  # The last step may have run out of memory half way.
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(text, labels=text).loss
        return train(optimizer, loss)

    return step


def gpt2_varlen_train() -> Step:
    step = gpt2_trainer()
    return lambda shapes: step(8, shapes.randint(128, 1024))


def llama() -> transformers.PreTrainedModel:
    config = transformers.LlamaConfig(
        hidden_size=2048,
        intermediate_size=5632,
        num_hidden_layers=8,
        num_attention_heads=32,
        num_key_value_heads=8,
        max_position_embeddings=4096,
    )
    return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


def llama_lora_checkpointed() -> Step:
    base = llama()
    base.gradient_checkpointing_enable({"use_reentrant": False})
    model = peft.get_peft_model(base, peft.LoraConfig(r=16, target_modules=["q_proj", "v_proj"]))
    optimizer = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad])
    model.train()

    def step(shapes: random.Random) -> torch.Tensor:
        text = tokens(base, 4, shapes.randint(512, 2048))
        return train(optimizer, model(text, labels=text, use_cache=False).loss)

    return step


def llama_generate() -> Step:
    model = llama().eval()

    def step(shapes: random.Random) -> torch.Tensor:
        prompt = tokens(model, 16, shapes.randint(64, 768))
        return model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            min_new_tokens=16,
            max_new_tokens=16,
            do_sample=False,
            pad_token_id=0,
        )

    return step


def gnn_minibatch() -> Step:
    model = torch_geometric.nn.GAT(128, 256, num_layers=3, out_channels=40, heads=8)
    optimizer = torch.optim.Adam(model.parameters())

    def step(shapes: random.Random) -> torch.Tensor:
        nodes = shapes.randint(10_000, 80_000)
        edges = torch.randint(nodes, (2, nodes * shapes.randint(5, 15)), device="cuda")
        scores = model(torch.randn(nodes, 128, device="cuda"), edges)
        return train(optimizer, cross_entropy(scores, torch.randint(40, (nodes,), device="cuda")))

    return step
