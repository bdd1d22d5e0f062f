"""A trainer and a generator take turns on a GPU that cannot hold both.

The generator samples tokens with a CUDA graph, and the trainer rewards the even ones.
"""

import itertools

import torch

import tarn
import tarn.torch

GIB = 1 << 30
TOKENS, WIDTH, LAYERS, BATCH, LENGTH = 64, 2048, 16, 256, 96


class Policy(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        where = {"device": "cuda", "dtype": dtype}
        self.embed = torch.nn.Embedding(TOKENS, WIDTH, **where)
        self.layers = torch.nn.ModuleList(
            torch.nn.Linear(WIDTH, WIDTH, **where) for _ in range(LAYERS)
        )
        self.head = torch.nn.Linear(WIDTH, TOKENS, **where)

    def forward(self, tokens: torch.Tensor) -> tuple[torch.Tensor, list[torch.Tensor]]:
        """Returns the next tokens' logits, and each layer's state."""
        states = [self.embed(tokens)]
        for layer in self.layers:
            states.append(states[-1] + layer(states[-1]).tanh() / LAYERS)
        return self.head(states[-1]), states[1:]


class Trainer:
    def __init__(self) -> None:
        with tarn.region("trainer"):
            self.policy = Policy(torch.float32)
        self.optimizer = torch.optim.Adam(self.policy.parameters(), lr=1e-4, fused=True)

    def learn(self, text: torch.Tensor) -> None:
        for before, after in itertools.pairwise(text[:9]):
            reward = (after % 2 == 0).float()
            logits, _ = self.policy(before)
            surprise = torch.nn.functional.cross_entropy(logits, after, reduction="none")
            (surprise * (reward - reward.mean())).mean().backward()
            with tarn.region("trainer"):  # Adam allocates its state in its first step.
                self.optimizer.step()
            self.optimizer.zero_grad()


class Generator:
    def __init__(self) -> None:
        # These stay on the device, so that the trainer can write the new weights into them.
        self.policy = Policy(torch.bfloat16).requires_grad_(False)
        self.tokens = torch.zeros(BATCH, dtype=torch.long, device="cuda")
        self.place = torch.zeros(1, dtype=torch.long, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        # Each turn writes the cache and the graph's temporaries anew, so a pause can drop them.
        with tarn.region("generator", keep=False):
            shape = (LENGTH, LAYERS, BATCH, WIDTH)  # It stands for a cache of keys and values.
            self.cache = torch.empty(shape, dtype=torch.bfloat16, device="cuda")
            self.step()
            with torch.cuda.graph(self.graph):
                self.step()

    def step(self) -> None:
        logits, states = self.policy(self.tokens)
        self.cache.index_copy_(0, self.place, torch.stack(states).unsqueeze(0))
        chances = logits.float().softmax(1)
        self.tokens.copy_((chances / torch.empty_like(chances).exponential_()).argmax(1))
        self.place += 1

    def generate(self) -> torch.Tensor:
        self.place.zero_()
        text = []
        for _ in range(LENGTH):
            self.graph.replay()
            text.append(self.tokens.clone())
        return torch.stack(text)


def main() -> None:
    tarn.torch.install()
    torch.manual_seed(0)
    # So that any GPU is too small. The trainer's region takes 0.75 GiB, and the generator's 1.5.
    total = torch.cuda.get_device_properties().total_memory
    torch.cuda.set_per_process_memory_fraction(2.3 * GIB / total)

    trainer = Trainer()
    tarn.pause("trainer")
    generator = Generator()
    tarn.pause("generator")
    tarn.resume("trainer")

    for turn in range(4):
        generator.policy.load_state_dict(trainer.policy.state_dict())
        tarn.pause("trainer")
        tarn.resume("generator")
        text = generator.generate()
        tarn.pause("generator")
        tarn.resume("trainer")
        trainer.learn(text)
        print(f"turn {turn}: {(text % 2 == 0).float().mean():.0%} of the tokens are even")

    try:
        tarn.resume("generator")
    except tarn.OutOfMemoryError:
        print("both at once do not fit")


if __name__ == "__main__":
    main()
