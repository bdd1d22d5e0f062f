"""Allocates as training.py does, with the same faults, but needs neither PyTorch nor a GPU."""

import ctypes
import sys
import traceback
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_size_t, c_void_p

import tarn
from tarn._library import check, library

FAULT = sys.argv[1]
lib = library()


class Frame(ctypes.Structure):
    _fields_ = (("file", c_char_p), ("function", c_char_p), ("line", c_int))


texts = {}


@CFUNCTYPE(c_size_t, POINTER(Frame), c_size_t, c_void_p)
def give_frames(frames, capacity, _):
    stack = traceback.extract_stack()[-3::-1][:capacity]
    for i, frame in enumerate(stack):
        file, name = (
            texts.setdefault(text, text.encode()) for text in (frame.filename, frame.name)
        )
        frames[i] = Frame(file, name, frame.lineno)
    return len(stack)


# A tarnOperator, and the tarnOperatorHooks that give it for every block.
running = (c_char_p * 3)(b"aten::linear", b"Model.head", b"forward")
give_operator = CFUNCTYPE(c_void_p)(lambda: ctypes.addressof(running))
hooks = (c_void_p * 2)(ctypes.cast(give_operator, c_void_p), None)


class Tensor:
    """It keeps its inputs, as one with a graph does."""

    def __init__(self, floats, *inputs):
        self.inputs, self.address, self.free = inputs, c_void_p(), lib.tarnFreeAsync
        check(lib.tarnMallocAsync(byref(self.address), c_size_t(4 * floats), None))

    def __del__(self):
        self.free(self.address, None)


def forward(tokens):
    hidden = Tensor(tokens * 128)
    hidden = Tensor(tokens * 1024, hidden)
    hidden = Tensor(tokens * 1024, hidden)
    if FAULT == "cache":
        cache[len(cache)] = Tensor(tokens * 3072)  # cache
    return Tensor(tokens * 2000, hidden)  # logits


def loss_of(batch, length):
    logits = forward(batch * length)
    return Tensor(1, Tensor(batch * length * 500, logits))


check(lib.tarnSetFrameHook(give_frames, None))
check(lib.tarnSetOperatorHooks(hooks))
weights = [Tensor(250_000) for _ in range(4)]
cache, losses, moments = {}, [], []
for step in range(40):
    batch = 128 if FAULT == "logits" and step == 12 else 8
    loss = loss_of(batch, 128 - step * 7 % 32)
    moments = moments or [Tensor(250_000) for _ in weights * 2]
    tarn.step()
    if FAULT == "losses":
        losses.append(loss_of(4, 128))  # losses
