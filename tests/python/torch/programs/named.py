"""Trains a small model in the way that its argument names."""

import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import tarn

WAY = sys.argv[1]
DEVICE = torch.accelerator.current_accelerator(check_available=True)


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(256, 1024)
        self.down = nn.Linear(1024, 256)

    def forward(self, x):
        wide = self.up(x)  # up
        return x + self.down(wide.tanh())


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([Layer(), Layer()])

    def forward(self, x):
        for layer in self.layers:
            if WAY.endswith("checkpoint"):
                x = checkpoint(layer, x, use_reentrant=WAY == "reentrant_checkpoint")
            else:
                x = layer(x)
        return x


def train(model):
    optimizer.zero_grad()
    nn.MSELoss()(model(batch), batch.detach()).backward()
    optimizer.step()


torch.manual_seed(0)
net = Net().to(DEVICE)
optimizer = torch.optim.SGD(net.parameters(), lr=0.01, momentum=0.9)
batch = torch.randn(512, 256, device=DEVICE, requires_grad=True)
if WAY == "late":
    train(net)
    tarn.start_profile(sys.argv[2] + ".first")
    tarn.stop_profile()
    train(net)
    tarn.start_profile(sys.argv[2])
if WAY == "graph":
    net = torch.cuda.make_graphed_callables(net, (batch.detach().clone().requires_grad_(),))
if WAY == "compile":
    net = torch.compile(net, backend="aot_eager", fullgraph=True)
    torch._dynamo.config.error_on_recompile = True
for _ in range(5):
    train(net)
print(float(sum(each.detach().sum() for each in net.parameters())))
if WAY == "running":
    torch.cuda.synchronize()
    train(net)
    torch.cuda.synchronize()
    torch.cuda._sleep(2 << 30)
    tarn.stop_profile()
    torch.cuda.synchronize()
    tarn.start_profile(sys.argv[2])
    train(net)
    torch.cuda.synchronize()
