"""Tells the backend of regions."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

from tarn import _regions
from tarn._errors import Error
from tarn._library import c_text


class BackendRegions:
    def __init__(self, backend: ctypes.CDLL) -> None:
        self._backend = backend
        self._has_adapted_graphs = False

    def enter(self, name: str | None) -> None:
        if not self._has_adapted_graphs:
            self._has_adapted_graphs = True
            self._adapt_graphs()
        if name is not None and _regions.find(name).place == "host":
            self._call("tarnTorchPlaceOnHost", name)
        self._call("tarnTorchEnterRegions", name, name)

    def prepare_resume(self, name: str) -> None:
        self._call("tarnTorchPrepareResume", name)

    def note_paused(self, name: str, is_paused: bool) -> None:
        self._call("tarnTorchNotePaused", name, is_paused)

    def _call(self, name: str, *arguments: str | bool | None) -> None:
        function = getattr(self._backend, name)
        function.restype = ctypes.c_char_p
        if message := function(*(c_text(a) if isinstance(a, str) else a for a in arguments)):
            raise Error(message.decode(errors="replace"))

    def _adapt_graphs(self) -> None:
        """Keeps out of regions the random generator's tensors, which the first graph allocates.

        Every later capture writes to them, whatever its region.
        """
        import torch

        def outside_regions(method: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(method)
            def call(*arguments: object, **options: object) -> object:
                name = _regions.current()
                try:
                    self._call("tarnTorchEnterRegions", None, name)
                    return method(*arguments, **options)
                finally:
                    self.enter(name)

            return call

        graph = torch.cuda.CUDAGraph
        for method in {"capture_begin", "register_generator_state"} & set(dir(graph)):
            setattr(graph, method, outside_regions(getattr(graph, method)))
