"""Ops, phases, steps and profiles."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_char_p, c_int, c_uint64, c_void_p
from typing import Literal

from tarn._library import c_count, c_text, check, library
from tarn._streams import StreamLike, stream_handle

# In the order of tarnTimingLevel and tarnPrecision.
_LEVELS = ("off", "ops", "phases", "communication")
_PRECISIONS = (None, "fp64", "fp32", "tf32", "fp16", "bf16", "fp8", "int8")
_ACTIVITY_PHASE = 7


class OpDesc(ctypes.Structure):
    """tarnOpDesc."""

    _fields_ = (
        ("name", c_char_p),
        ("kind", c_char_p),
        ("stream", c_void_p),
        ("phase", c_char_p),
        ("shapes", c_char_p),
        ("algorithm", c_char_p),
        ("activity", c_int),
        ("storage_precision", c_int),
        ("compute_precision", c_int),
        ("flops", c_uint64),
        ("bytes", c_uint64),
    )


def _index(what: str, value: str | None, choices: tuple[str | None, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{what} is one of {', '.join(filter(None, choices))}, not {value!r}")
    return choices.index(value)


def _timed(desc: OpDesc) -> Iterator[None]:
    handle = c_void_p()
    begin = library().tarnOpBeginDescSized
    check(begin(ctypes.byref(handle), ctypes.byref(desc), ctypes.sizeof(desc)))
    try:
        yield
    finally:
        ended = library().tarnOpEnd(handle)
    check(ended)  # Not in place of the block's own exception.


@contextmanager
def op(
    name: str,
    stream: StreamLike = None,
    *,
    kind: str | None = None,
    precision: Literal["fp64", "fp32", "tf32", "fp16", "bf16", "fp8", "int8"] | None = None,
    flops: int = 0,
    bytes: int = 0,
) -> Iterator[None]:
    """While timing is on, times the work that the block queues on `stream`, without synchronising.

    By default that is the current stream of PyTorch, or else of CuPy. `flops`, `bytes` (read and
    written) and `precision` place the op on a report's roofline.
    """
    c_precision = _index("precision", precision, _PRECISIONS)
    desc = OpDesc(
        name=c_text(name),
        kind=c_text(kind) if kind else None,
        stream=stream_handle(stream),
        storage_precision=c_precision,
        compute_precision=c_precision,
        flops=c_count("flops", flops),
        bytes=c_count("bytes", bytes),
    )
    yield from _timed(desc)


@contextmanager
def phase(name: str, stream: StreamLike = None) -> Iterator[None]:
    """As `op`, for a phase such as "forward". It gives its name to the ops inside it."""
    desc = OpDesc(name=c_text(name), stream=stream_handle(stream), activity=_ACTIVITY_PHASE)
    yield from _timed(desc)


def set_timing(level: Literal["off", "ops", "phases", "communication"]) -> None:
    """Changes the `timing` option, at any time."""
    check(library().tarnSetTiming(_index("the level", level, _LEVELS)))


def step() -> None:
    """Ends an iteration of the program."""
    check(library().tarnStep())


def start_profile(file: str | os.PathLike[str]) -> None:
    """Records a profile from now until `stop_profile` or exit. It begins with the live blocks."""
    check(library().tarnProfileStart(c_text(file)))


def stop_profile() -> None:
    """Completes the profile that is being written, with the work that has finished."""
    check(library().tarnProfileStop())


def flush_profile() -> None:
    """Brings the profile that is being written up to date with the work that has finished."""
    check(library().tarnProfileFlush())


def save_profile(file: str | os.PathLike[str]) -> None:
    """Writes the events that the option `history` keeps in memory, as a profile."""
    check(library().tarnProfileSave(c_text(file)))
