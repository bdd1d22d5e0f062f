"""Loads libtarn.so and declares the C functions that the package calls."""

import ctypes
import functools
import os
from ctypes import c_char_p, c_int, c_size_t, c_uint, c_void_p
from importlib.util import find_spec

from tarn._errors import Error, OutOfMemoryError
from tarn._paths import library_dir

_NAME = "libtarn.so"
_CUDA_ERROR_MEMORY_ALLOCATION = 2

# Handles and pointers of every kind are c_void_p, which also takes the result of `byref`.
_PARAMETERS: dict[str, tuple[type, ...]] = {
    "tarnConfigure": (c_char_p,),
    "tarnFree": (c_void_p,),
    "tarnFreeAsync": (c_void_p, c_void_p),
    "tarnGetDefaultPool": (c_void_p, c_int),
    "tarnGetMemorySamplesSized": (c_void_p, c_size_t, c_void_p, c_size_t),
    "tarnGetOpStatsSized": (c_void_p, c_size_t, c_void_p, c_size_t),
    "tarnGetStreamStatsSized": (c_void_p, c_size_t, c_void_p, c_size_t),
    "tarnMalloc": (c_void_p, c_size_t),
    "tarnMallocFromPoolAsync": (c_void_p, c_size_t, c_void_p, c_void_p),
    "tarnOpBeginDescSized": (c_void_p, c_void_p, c_size_t),
    "tarnOpEnd": (c_void_p,),
    "tarnPoolCreateNamed": (c_void_p, c_char_p, c_int, c_char_p),
    "tarnPoolEnableAccess": (c_void_p, c_int),
    "tarnPoolFind": (c_void_p, c_char_p),
    "tarnPoolGetStatsSized": (c_void_p, c_void_p, c_size_t),
    "tarnPoolPause": (c_void_p, c_int),
    "tarnPoolReleaseHostBuffers": (c_void_p,),
    "tarnPoolResetPeaks": (c_void_p,),
    "tarnPoolResume": (c_void_p,),
    "tarnPoolSetLimit": (c_void_p, c_size_t),
    "tarnPoolTrimTo": (c_void_p, c_size_t),
    "tarnProfileFlush": (),
    "tarnProfileSave": (c_char_p,),
    "tarnProfileStart": (c_char_p,),
    "tarnProfileStop": (),
    "tarnReadPaused": (c_void_p, c_void_p, c_size_t, c_void_p),
    "tarnRecordStream": (c_void_p, c_void_p),
    "tarnScopeBegin": (c_void_p, c_char_p),
    "tarnScopeEnd": (c_void_p,),
    "tarnScopeGetStatsSized": (c_void_p, c_void_p, c_size_t),
    "tarnSetTiming": (c_uint,),
    "tarnStep": (),
    "tarnStreamSetName": (c_void_p, c_char_p),
    "tarnTrimTo": (c_size_t,),
}


def _open() -> ctypes.CDLL:
    # A second copy would be a second pool, so one that `tarn run` or an extension loaded comes
    # first. Whatever is loaded later and needs this soname gets the same copy from the loader.
    try:
        return ctypes.CDLL(_NAME, mode=os.RTLD_NOLOAD)
    except OSError:
        path = library_dir() / _NAME
    if not path.exists():
        raise Error(
            f"{path} is missing, so this is Tarn's source and not its built package. "
            "Install the package with `pip install .` in the checkout."
        )
    return ctypes.CDLL(str(path))


@functools.cache
def library() -> ctypes.CDLL:
    """Returns the process's libtarn.so. Loading it starts neither Tarn nor CUDA.

    Its functions release the GIL, and return a code for `check`.
    """
    loaded = _open()
    for name, parameters in _PARAMETERS.items():
        getattr(loaded, name).argtypes = parameters
    loaded.tarnGetLastErrorMessage.restype = c_char_p
    # UCX, on which MPI sends device memory, takes one mapped page for the whole buffer. The user's
    # own options come later and win. This fails if Tarn has started, whose memory is then chosen.
    if {"PMIX_RANK", "PMI_RANK"} & os.environ.keys() and find_spec("mpi4py"):
        loaded.tarnConfigure(b"backing=plain")
    return loaded


def failure(code: int) -> Error:
    """Returns the exception for `code`, with which this thread's latest call has failed."""
    kind = OutOfMemoryError if code == _CUDA_ERROR_MEMORY_ALLOCATION else Error
    return kind(library().tarnGetLastErrorMessage().decode(errors="replace"), code)


def check(code: int) -> None:
    """Raises if `code`, the result of this thread's latest call to the library, is a failure."""
    if code != 0:
        raise failure(code)


def c_text(text: str | os.PathLike[str]) -> bytes:
    """Encodes `text` for the library, which would silently cut it at a NUL."""
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{text!r} holds a NUL character")
    return encoded


def c_count(name: str, value: int) -> int:
    """Checks a count for the library, because ctypes would silently wrap it."""
    if not 0 <= value < 2**64:
        raise ValueError(f"{name} must be from 0 to 2**64 - 1, not {value}")
    return value
