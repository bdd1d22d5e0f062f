"""A pretrained language model, on the text of Python's own help."""

import random
import tempfile
from pydoc_data.topics import topics

import torch
import transformers

from bench.pytorch.libraries.parts import checksums, train
from bench.pytorch.libraries.plan import MODEL
from bench.pytorch.plan import Step


class Text:
    def __init__(self) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL, padding_side="left")
        self.tokenizer.pad_token = self.tokenizer.eos_token
        lines = (
            " ".join(each.split()) for topic in topics.values() for each in topic.split("\n\n")
        )
        self.paragraphs = [line for line in lines if len(line) > 100]

    def batch(self, paragraphs: list[str]) -> transformers.BatchEncoding:
        """It is as long as its longest paragraph, up to 192 tokens."""
        return self.tokenizer(
            paragraphs, padding=True, truncation=True, max_length=192, return_tensors="pt"
        )

    def labelled(self, paragraphs: list[str]) -> transformers.BatchEncoding:
        batch = self.batch(paragraphs)
        batch["labels"] = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
        return batch


def pretrained() -> transformers.PreTrainedModel:
    return transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)


def trainer() -> Step:
    text, model = Text(), pretrained()
    arguments = transformers.TrainingArguments(
        tempfile.gettempdir(),  # Nothing is saved.
        per_device_train_batch_size=8,
        num_train_epochs=1,
        lr_scheduler_type="constant",
        bf16=True,
        remove_unused_columns=False,
        save_strategy="no",
        disable_tqdm=True,
    )
    loop = transformers.Trainer(model, arguments, data_collator=text.labelled, train_dataset=[])
    loop.remove_callback(transformers.PrinterCallback)

    def step(shapes: random.Random) -> torch.Tensor:
        loop.train_dataset = shapes.sample(text.paragraphs, 32)
        loop.train()
        return checksums(model.parameters())

    return step


def generate() -> Step:
    text, model = Text(), pretrained().cuda()

    def step(shapes: random.Random) -> torch.Tensor:
        prompts = text.batch(shapes.sample(text.paragraphs, shapes.randint(32, 128)))
        return model.generate(
            **prompts.to("cuda"),
            min_new_tokens=16,
            max_new_tokens=16,
            do_sample=True,
            pad_token_id=text.tokenizer.pad_token_id,
        )

    return step


def lora() -> Step:
    import peft

    text, base = Text(), pretrained().cuda()
    base.gradient_checkpointing_enable({"use_reentrant": False})
    model = peft.get_peft_model(base, peft.LoraConfig(r=8, target_modules="all-linear")).train()
    optimizer = torch.optim.AdamW(each for each in model.parameters() if each.requires_grad)

    def step(shapes: random.Random) -> torch.Tensor:
        batch = text.labelled(shapes.sample(text.paragraphs, 8)).to("cuda")
        train(optimizer, model(**batch, use_cache=False).loss)
        return checksums(model.parameters())

    return step
