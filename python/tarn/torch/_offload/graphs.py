"""Finds the tensors that autograd has saved, starting from those that this thread is working on.

Hooks that saw each tensor as it was saved would tax a job that fits, would cover one thread, and
are refused by torch.func. So the graph is searched afterwards, and only under pressure.
"""

import functools
import inspect
import itertools
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction

Node = Any
Slot = Any  # A node's place for one saved tensor, on which hooks can be registered.

_ITEMS_READ = 16  # Of a list or the like among a frame's variables.


def running_node(frame: FrameType | None) -> Node | None:
    """The node that backward is running on this thread, or the outermost if passes are nested."""
    node = torch._C._current_autograd_node()
    if node is not None:
        for each in _outwards(frame):
            if each.f_code is BackwardCFunction.apply.__code__:
                node = _variables(each)[0]
    return node


def nodes_after(node: Node) -> list[Node]:
    """While `node` runs, no thread has begun these or any behind them, so they may be changed.

    Another device's thread may begin one of its nodes before this thread has left `node`.
    """
    devices = _devices(node)
    return [each for each, _ in node.next_functions if each and _devices(each) & devices]


def nodes_in_use(frame: FrameType | None, *, in_all_frames: bool) -> list[Node]:
    """The nodes that made the tensors in the innermost frame that has any, or in all of them."""
    nodes = []
    for each in _outwards(frame):
        for tensor in _tensors_among(_variables(each)):
            # Asking a view may make it a new node, and so change the order of the backward pass.
            base = tensor._base
            if (node := (tensor if base is None else base).grad_fn) is not None:
                nodes.append(node)
        if nodes and not in_all_frames:
            break
    return nodes


def unseen_tensors(roots: list[Node], mark: str) -> Iterator[tuple[Node, Slot, torch.Tensor]]:
    """Yields the saved tensors without hooks, in the nodes that no call with `mark` has reached.

    The mark goes in their metadata, since a set of nodes would keep their graphs alive.
    """
    waiting = list(roots)
    while waiting:
        node = waiting.pop()
        if node is None or type(node) is torch._C._functions.AccumulateGrad:
            continue
        metadata = node.metadata
        if mark in metadata:
            continue
        metadata[mark] = True
        waiting += [each for each, _ in node.next_functions]
        for slots_name, tensors_name in _attributes(node.__class__):
            try:
                slots = _as_tuple(getattr(node, slots_name))
                if hooks := [slot.unpack_hook for slot in slots if slot.unpack_hook is not None]:
                    waiting += _checkpoint_inputs(hooks[0])
                    continue
                if all(slot.data is None for slot in slots):
                    continue
                tensors = _as_tuple(getattr(node, tensors_name))
            except RuntimeError:
                continue  # It was freed, or modified in place, which backward will report.
            for slot, tensor in zip(slots, tensors, strict=True):
                if tensor is not None:
                    yield node, slot, tensor


def _devices(node: Node) -> set[torch.device]:
    return {each.device for each in node._input_metadata}


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _variables(frame: FrameType) -> list[Any]:
    """The values of a frame's variables, with the first parameter's first."""
    code, variables = frame.f_code, frame.f_locals
    if not code.co_flags & inspect.CO_OPTIMIZED:
        return list(variables.values())
    names = code.co_varnames + code.co_cellvars + code.co_freevars
    # Before Python 3.13 the frame keeps this dict, which would keep tensors alive. Its references
    # are the frame's, ours and the call's, unless the program or a debugger has it too.
    is_ours = type(variables) is dict and sys.getrefcount(variables) == 3
    read = variables.pop if is_ours else variables.get
    return [read(name, None) for name in names]


def _tensors_among(values: list[Any]) -> Iterator[torch.Tensor]:
    """It goes by exact types, since `isinstance` would run the code of lazy proxies."""
    for value in values:
        kind = type(value)
        if kind is tuple or kind is list or kind is dict:
            items = list(itertools.islice(value.values() if kind is dict else value, _ITEMS_READ))
            yield from (item for item in items if issubclass(type(item), torch.Tensor))
        elif issubclass(kind, torch.Tensor):
            yield value


@functools.lru_cache(maxsize=1024)
def _attributes(kind: type) -> list[tuple[str, str]]:
    """The names under which such a node has its slots, and the tensors in them."""
    if issubclass(kind, BackwardCFunction):
        return [("_raw_saved_tensors", "saved_tensors")]
    slots = [name for name in dir(kind) if name.startswith("_raw_saved_")]
    return [(name, name.removeprefix("_raw")) for name in slots]


def _as_tuple(value: object) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _checkpoint_inputs(hook: object) -> list[Node]:
    """A checkpoint without reentry saves its inputs in a node that only its hook leads to."""
    if getattr(hook, "__module__", None) != "torch.utils.checkpoint":
        return []
    for cell in getattr(hook, "__closure__", None) or ():
        if (saver := getattr(cell.cell_contents, "input_saver", None)) is not None:
            return [saver.grad_fn]
    return []
