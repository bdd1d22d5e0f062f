"""Puts the backend in the place of PyTorch's native allocator."""

import atexit
import ctypes
import gc
import os
import site
import sysconfig
import threading
from collections.abc import Iterable
from pathlib import Path

from tarn._errors import Error
from tarn._library import library
from tarn._paths import prefix
from tarn._regions import attach
from tarn._timing import step
from tarn.torch._compile import build
from tarn.torch._regions import BackendRegions
from tarn.torch._startup import install_in_children
from tarn.torch._target import installed_target

_lock = threading.Lock()


def _c_list(texts: Iterable[str]) -> "ctypes.Array[ctypes.c_char_p]":
    encoded = [*map(os.fsencode, texts), None]
    return (ctypes.c_char_p * len(encoded))(*encoded)


def _load(torch_root: Path) -> None:
    library()
    file = build()
    try:
        backend = ctypes.CDLL(str(file))
    except OSError as error:
        raise Error(
            f"Tarn's PyTorch backend did not load: {error}. Delete {file} to compile it again."
        ) from None
    hidden = [f"{torch_root}/", f"{prefix()}/", "<frozen "]
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    # NCCL registers a captured collective's buffers if they are in mapped pages, and not the
    # native allocator's. It skips one that crosses a page, so ranks would disagree, and it
    # remembers an address whose page has gone. If the user insists, the backend maps no pages.
    os.environ.setdefault("NCCL_GRAPH_REGISTER", "0")
    backend.tarnTorchInstall.restype = ctypes.c_char_p
    folders = _c_list(hidden), _c_list(f"{folder}/" for folder in libraries)
    if message := backend.tarnTorchInstall(*folders):
        raise Error(message.decode(errors="replace"))
    atexit.register(backend.tarnTorchBeforeExit)
    attach(BackendRegions(backend))


def _mark_steps() -> None:
    import torch
    from torch.optim.optimizer import register_optimizer_step_post_hook

    def after_step(*_: object) -> None:
        # A call to C would break a compiled graph, and would start CUDA in a program without it.
        if not torch.compiler.is_compiling() and torch.cuda.is_initialized():
            step()

    register_optimizer_step_post_hook(after_step)


def _native_state() -> str | None:
    """Describes what the native allocator has that the backend cannot take over, if anything."""
    import torch

    if not torch.cuda.is_initialized():
        return None
    for device in range(torch.cuda.device_count()):
        stats = torch.cuda.memory_stats(device)
        if stats["reserved_bytes.all.allocated"] or stats["reserved_bytes.all.current"]:
            return f"PyTorch has already put a tensor on cuda:{device}"
    # PyTorch has no list of them.
    if any(issubclass(type(each), torch.cuda.MemPool) for each in gc.get_objects()):
        return "the program has already made a MemPool"
    return None


def install() -> None:
    """Makes Tarn PyTorch's CUDA allocator, here and in the processes that `multiprocessing` starts.

    Call it before the first tensor is on a GPU. It does not start CUDA itself, and a second call
    does nothing. The first call with a given PyTorch compiles the backend.
    """
    target = installed_target()
    import torch

    with _lock:
        allocator = torch.cuda.get_allocator_backend()
        if allocator == "tarn":
            return
        if allocator != "native":
            raise Error(
                f"Tarn cannot take the place of PyTorch's {allocator} allocator. Remove `backend` "
                "from PYTORCH_ALLOC_CONF and PYTORCH_CUDA_ALLOC_CONF, and any call to "
                "change_current_allocator."
            )
        if state := _native_state():
            raise Error(
                f"It is too late to install Tarn: {state}. Call tarn.torch.install() before that, "
                "or start the program with `python -m tarn`. In a notebook, restart the kernel."
            )
        _load(target.root)
        _mark_steps()
        install_in_children()
