"""A worker process for each allocator."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from bench.pytorch.plan import ALLOCATORS


class WorkerError(Exception):
    pass


class Team:
    """The workers end with `stack`."""

    def __init__(self, stack: ExitStack, names: Iterable[str]) -> None:
        self.names = list(names)
        inherited = {key: value for key, value in os.environ.items() if "ALLOC_CONF" not in key}
        inherited["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # For deterministic results.
        inherited["PYTHONHASHSEED"] = "0"  # For the same speed of Python in each.
        self._workers = {
            name: stack.enter_context(
                subprocess.Popen(
                    [sys.executable, *allocator.launcher, "-m", "bench.pytorch.worker"],
                    env=inherited
                    | dict.fromkeys(
                        ("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"), allocator.settings
                    ),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
            for name, allocator in ALLOCATORS.items()
            if name in self.names
        }

    def call(self, *call: object, on: Iterable[str] = ()) -> dict[str, Any]:
        """Makes the call on those workers, or all, at the same time, and returns their results."""
        workers = {name: self._workers[name] for name in on or self.names}
        for name, worker in workers.items():
            if worker.poll() is not None:
                raise WorkerError(f"{name}: the worker has ended")
        for worker in workers.values():
            print(json.dumps(call), file=worker.stdin, flush=True)
        replies = {}
        for name, worker in workers.items():
            line = worker.stdout and worker.stdout.readline()
            replies[name] = json.loads(line) if line else {"error": "the worker has ended"}
        for name, reply in replies.items():
            if "error" in reply:
                raise WorkerError(f"{name}: {reply['error']}")
        return {name: reply["value"] for name, reply in replies.items()}

    def ask(self, name: str, *call: object) -> Any:  # noqa: ANN401
        """Makes the call on one worker."""
        return self.call(*call, on=[name])[name]
