"""A worker in a process of its own, since an allocator and its options are chosen once."""

import importlib
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from typing import Any

_worker: object = None


def _start(variables: dict[str, str]) -> None:
    global _worker
    os.environ.update(variables, CUBLAS_WORKSPACE_CONFIG=":4096:8", TRANSFORMERS_VERBOSITY="error")
    if "TARN_OPTIONS" in variables:
        importlib.import_module("tarn.torch").install()
    _worker = importlib.import_module("bench.overflow.worker").Worker()


def _call(method: str, *arguments: object) -> object:
    return getattr(_worker, method)(*arguments)


class Process:
    """It runs on Tarn if its variables include TARN_OPTIONS."""

    def __init__(self, **variables: str) -> None:
        context = multiprocessing.get_context("spawn")
        self._executor = ProcessPoolExecutor(1, context, _start, (variables,))
        self.started = self._executor.submit(_call, "describe")

    def __call__(self, method: str, *arguments: object) -> Any:  # noqa: ANN401
        return self._executor.submit(_call, method, *arguments).result()
