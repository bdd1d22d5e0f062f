"""Picks the frames of a snapshot's call stacks that say whose tensor it is."""

import re

from tarn.convert._history import Record
from tarn.convert._snapshot import field, records

_MOST_FRAMES = 64
_NATIVE = re.compile(r"^(\?\?)?$|\.(c|cc|cpp|cu|cuh|h|hpp|S|so[.\d]*)$")
_PYTORCH = re.compile(r"(^|[/\\])torch[/\\]|^<frozen ")
_INSTALLED = re.compile(r".*[/\\](site|dist)-packages[/\\]|.*/lib/python[\d.]+/")
_AUTOGRAD_NODE = re.compile(r"\b(\w+Backward\w*|AccumulateGrad)::apply\b")


def _text(frame: Record) -> str:
    file = _INSTALLED.sub("", frame["filename"], count=1)
    return f"{file}:{field(frame, 'line', int, 0) % 2**32} in {field(frame, 'name', str, '?')}"


def choose_frames(frames: object) -> list[str]:
    """Returns the innermost Python line outside PyTorch, and then the program's own callers.

    Tarn's PyTorch backend chooses alike. The backward pass has no Python line, so the name of its
    autograd node stands in, where the snapshot has C++ frames.
    """
    every = list(records(frames, "frames"))
    python = [f for f in every if not _NATIVE.search(field(f, "filename", str, ""))]
    if not python:
        nodes = (_AUTOGRAD_NODE.search(field(f, "name", str, "")) for f in every)
        return next(([node[1], "the backward pass"] for node in nodes if node), [])
    outside = [f for f in python if not _PYTORCH.search(f["filename"])] or python
    callers = [f for f in outside[1:] if not _INSTALLED.match(f["filename"])]
    return [_text(frame) for frame in [outside[0], *callers][:_MOST_FRAMES]]
