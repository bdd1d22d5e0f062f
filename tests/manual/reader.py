"""Runs a Python sample, given the names that it takes to be the reader's own, such as `model`."""

import ast
import builtins
import functools
import importlib
import runpy
import sys
from pathlib import Path


def _module(name):
    return lambda: importlib.import_module(name)


@functools.cache
def _training():
    return importlib.import_module("train").Training()


def _cupy():
    importlib.import_module("tarn.cupy").install()
    return importlib.import_module("cupy")


def _paused(player):
    made = getattr(importlib.import_module("take_turns"), player)()
    importlib.import_module("tarn").pause(player.lower())
    return made


GIVEN = {
    "cupy": _cupy,
    "tarn": _module("tarn"),
    "torch": _module("torch"),
    "array": lambda: _cupy().ones(1000),
    "side": lambda: _cupy().cuda.Stream(),
    "batches": lambda: _training().batches,
    "model": lambda: _training().model,
    "optimizer": lambda: _training().optimizer,
    "train": lambda: _training().run,
    "train_one_epoch": lambda: _training().run,
    "generator": lambda: _paused("Generator"),
    "trainer": lambda: _paused("Trainer"),
    "turns": lambda: 1,
}


def free_names(code):
    """The names that the code reads and never binds."""
    read, bound = set(), set(dir(builtins))
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Name(id=name, ctx=ast.Load() | ast.Del()):
                read.add(name)
            case ast.Name(id=name) | ast.arg(arg=name) | ast.ExceptHandler(name=name):
                bound.add(name)
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                bound.add(name)
            case ast.alias(name=name, asname=alias):
                bound.add(alias or name.partition(".")[0])
    return sorted(read - bound)


if __name__ == "__main__":
    sys.argv.pop(0)
    sys.path.insert(0, str(Path.cwd()))
    sample = Path(sys.argv[0]).read_text()
    needed = free_names(sample)
    # A whole program installs Tarn itself, and one that never names Tarn is meant to run without.
    if "tarn" in sample and (needed or "install(" not in sample):
        importlib.import_module("tarn.torch").install()
    runpy.run_path(sys.argv[0], {name: GIVEN[name]() for name in needed}, "__main__")
