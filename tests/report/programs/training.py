"""Trains a small language model in PyTorch, with the fault that its argument names, if any."""

import sys

import torch
from torch import nn

FAULT = sys.argv[1]
DEVICE = torch.accelerator.current_accelerator(check_available=True)
WIDTH, VOCABULARY = 128, 2000


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, WIDTH)
        self.attend = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, 0.0, batch_first=True)
        self.mix = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )
        self.head = nn.Linear(WIDTH, VOCABULARY)
        self.cache = {}

    def forward(self, tokens):
        hidden = self.embed(tokens)
        hidden = self.attend(hidden)
        hidden = hidden + self.mix(hidden)
        if FAULT == "cache":
            self.cache[len(self.cache)] = hidden.detach().repeat(1, 1, 24)  # cache
        return self.head(hidden)  # logits


def loss_of(model, batch, length):
    tokens = torch.randint(VOCABULARY, (batch, length), device=DEVICE)
    logits = model(tokens)
    return nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten())


torch.manual_seed(0)
model = Model().to(DEVICE)
optimizer = torch.optim.AdamW(model.parameters())
losses = []
for step in range(40):
    batch = 96 if FAULT == "logits" and step == 12 else 8
    loss_of(model, batch, 128 - step * 7 % 32).backward()
    optimizer.step()
    optimizer.zero_grad()
    if FAULT == "losses":
        losses.append(loss_of(model, 4, 128))  # losses
