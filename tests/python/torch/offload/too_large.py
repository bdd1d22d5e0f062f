"""Trains on 1.5 GiB of activations, and says what it got and whether any left the device."""

import sys

import torch

import tarn.torch


def forward(x):
    for _ in range(96):
        x = x.sin()
    return x.sum()


torch.manual_seed(0)
weights = torch.randn(1 << 22, device="cuda", requires_grad=True)
try:
    for _ in range(3):
        forward(weights).backward()
    kept = forward(weights)
    print(weights.grad.view(torch.int32).sum().item())
except torch.OutOfMemoryError:
    print("failed")
if "tarn.torch._offload.entry" not in sys.modules:
    print("not loaded")
elif tarn.torch.offload_stats().host_bytes > 0:
    print("offloaded")
