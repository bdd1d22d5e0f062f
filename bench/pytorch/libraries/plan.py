"""The programs, which are both this benchmark and tests/bench/pytorch/libraries_test.py."""

import os
from dataclasses import dataclass

# A causal language model on the Hugging Face hub, or a folder that holds one.
MODEL = os.environ.get("TARN_BENCH_MODEL", "EleutherAI/pythia-14m")


@dataclass(frozen=True)
class Program:
    title: str
    module: str  # Of this folder. Its function has the program's name, and returns a `Step`.
    needs: tuple[str, ...] = ()
    ranks: int = 1


PROGRAMS = {
    "trainer": Program("`Trainer`, four steps", "pretrained", ("transformers", "accelerate")),
    "generate": Program("`generate`, 16 tokens", "pretrained", ("transformers",)),
    "lora": Program("PEFT, a step of LoRA", "pretrained", ("transformers", "peft")),
    "accelerated": Program("Accelerate, four steps", "on_accelerate", ("accelerate",)),
    "fit": Program("Lightning, a `fit` of four steps", "on_lightning", ("lightning",)),
    "ddp": Program("DDP, a step on two ranks", "ranks", ranks=2),
    "fsdp": Program("FSDP2, a step on two ranks", "ranks", ranks=2),
    "kernels": Program("Triton, 32 kernels", "on_triton", ("triton",)),
    "epoch": Program("`DataLoader`, 16 pinned batches", "loader"),
}
