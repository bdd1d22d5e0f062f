"""Servers that spread requests over several streams, with random weights and inputs."""

import random

import torch
import torchvision

from bench.pytorch.plan import BATCHES, Step


def server(model: torch.nn.Module, stream_count: int) -> Step:
    model.half().eval()
    streams = [torch.cuda.Stream() for _ in range(stream_count)]

    def request(stream: torch.cuda.Stream, batch: int) -> torch.Tensor:
        with torch.inference_mode(), torch.cuda.stream(stream):
            images = torch.randn(batch, 3, 224, 224, device="cuda", dtype=torch.half)
            return model(images).argmax(1)

    def step(shapes: random.Random) -> torch.Tensor:
        """Serves a request for each of the batches, with no wait between them."""
        batches = shapes.sample(BATCHES, len(BATCHES))
        torch.cuda.synchronize()
        replies = [request(shapes.choice(streams), batch) for batch in batches]
        torch.cuda.synchronize()
        return torch.cat(replies)

    return step


def serving_4_streams() -> Step:
    return server(torchvision.models.resnet50(), 4)


def serving_8_streams() -> Step:
    model = torchvision.models.vit_b_16()
    model.heads.head.reset_parameters()  # It starts as zeros, which makes all replies the same.
    return server(model, 8)
