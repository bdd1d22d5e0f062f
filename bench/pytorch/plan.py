"""What the benchmark runs."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Allocator:
    title: str
    settings: str = ""  # For PYTORCH_ALLOC_CONF.
    launcher: tuple[str, ...] = ()


ALLOCATORS = {
    "tarn": Allocator("Tarn", launcher=("-m", "tarn")),
    "native": Allocator("Native"),
    "expandable": Allocator("Expandable", "expandable_segments:True"),
    "async": Allocator("cudaMallocAsync", "backend:cudaMallocAsync"),
}
PEERS = [name for name in ALLOCATORS if name != "tarn"]
MODES = ["native", "expandable"]  # Of PyTorch's own caching allocator.

# Runs one step, drawing its shapes from the generator, and returns its result as a tensor.
Step = Callable[[random.Random], Any]

SERVING = "serving_4_streams"

# The functions of servers.py, and the batches of the requests in one of their steps.
SERVERS = {SERVING: "ResNet-50 on four streams", "serving_8_streams": "ViT-B/16 on eight streams"}
BATCHES = (1, 4, 16, 64, 128, 256) * 4
# As multiples of the peak live bytes. The first is no limit.
LIMITS = (math.inf, 1.5, 1.2)

# The functions of programs.py and a server, each with the number of different steps in a pass.
STEPS = {
    "resnet50_train": 4,
    "gpt2_varlen_train": 8,
    "llama_lora_checkpointed": 4,
    "llama_generate": 3,
    "gnn_minibatch": 10,
    SERVING: 2,
}


@dataclass(frozen=True)
class Call:
    function: str  # Of calls.py.
    bound: float = math.inf  # On Tarn's time over that of the faster mode.
    after_second_stream: bool = False


# In this order, since a process cannot forget a second stream.
CALLS = {
    "Empty tensor of 1 KiB": Call("small_tensor", 0.85),
    "Empty tensor of 4 MiB": Call("large_tensor", 0.85),
    "`x + x`": Call("addition"),
    "A step of generation": Call("token", 0.98),
    "Empty tensor of 1 KiB, after a second stream": Call("small_tensor", 0.85, True),
    "Empty tensor of 4 MiB, after a second stream": Call("large_tensor", 0.85, True),
    "`x + x`, after a second stream": Call("addition", after_second_stream=True),
}

# Of the search for the largest batch. Short sequences make one more of them a small difference.
LENGTHS = (96, 224, 160, 64, 240, 128, 256, 192, 248, 256)
