"""The reader's own PyTorch program."""

import torch


class Training:
    def __init__(self):
        layers = torch.nn.Linear(256, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 256)
        self.model = torch.nn.Sequential(*layers).cuda()
        self.optimizer = torch.optim.AdamW(self.model.parameters())
        self.batches = torch.randn(24, 512, 256, device="cuda").unbind()

    def run(self):
        for batch in self.batches:
            self.optimizer.zero_grad()
            self.model(batch).square().mean().backward()
            self.optimizer.step()


if __name__ == "__main__":
    Training().run()
