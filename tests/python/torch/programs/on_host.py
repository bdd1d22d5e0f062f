"""Runs cuDNN, cuBLAS, a graph and an optimiser with room, and then on the host's memory."""

import torch

import tarn

torch.backends.cudnn.deterministic = True
MIB = 1 << 20


def predictions():
    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(3, 16, 3), torch.nn.Flatten(), torch.nn.Linear(16 * 62 * 62, 10)]
    model = torch.nn.Sequential(*layers).cuda()
    images = torch.randn(64, 3, 64, 64, device="cuda")
    with torch.no_grad():
        eager = model(images)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            captured = model(images)
        graph.replay()
    return eager.cpu(), captured.cpu()


def trained(place):
    torch.manual_seed(0)
    weights = torch.nn.Parameter(torch.randn(4 * MIB, device="cuda"))
    optimizer = torch.optim.Adam([weights], fused=True)
    for _ in range(3):
        weights.grad = weights.detach() * 2
        with tarn.region(f"state on the {place}", place=place):
            optimizer.step()
    return weights.detach().cpu()


expected = predictions()
assert tarn.stats().overflow_allocations == 0
torch.cuda.empty_cache()
torch.cuda.set_per_process_memory_fraction(1e-6)
assert all(map(torch.equal, predictions(), expected))
assert tarn.stats().overflow_allocations > 0
torch.cuda.set_per_process_memory_fraction(1.0)
torch.cuda.empty_cache()

reserved = torch.cuda.memory_reserved()
with tarn.region("table", place="host"):
    table = torch.ones(256 * MIB, dtype=torch.uint8, device="cuda")
assert torch.cuda.memory_reserved() == reserved
assert table.all()
assert torch.equal(trained("host"), trained("device"))
