"""A worker for each allocator, with a process for each of its ranks."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Any

from bench.pytorch.plan import ALLOCATORS, Allocator


class WorkerError(Exception):
    pass


def _start(allocator: Allocator, variables: dict[str, str]) -> "subprocess.Popen[str]":
    env = {key: value for key, value in os.environ.items() if "ALLOC_CONF" not in key}
    env["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # For deterministic results.
    env["PYTHONHASHSEED"] = "0"  # For the same speed of Python in each.
    env["PYTORCH_ALLOC_CONF"] = env["PYTORCH_CUDA_ALLOC_CONF"] = allocator.settings
    return subprocess.Popen(
        [sys.executable, *allocator.launcher, "-m", "bench.pytorch.worker"],
        env=env | variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _reply(process: "subprocess.Popen[str]") -> dict[str, Any]:
    line = process.stdout and process.stdout.readline()
    return json.loads(line) if line else {"error": "the worker has ended"}


class Team:
    """The workers end with `stack`. Several ranks meet at the file that `RENDEZVOUS` names."""

    def __init__(self, stack: ExitStack, names: Iterable[str], ranks: int = 1) -> None:
        self.names = list(names)
        self._workers: dict[str, list[subprocess.Popen[str]]] = {name: [] for name in self.names}
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        for name, worker in self._workers.items():
            group = {"WORLD_SIZE": str(ranks), "RENDEZVOUS": f"{folder}/{name}"}
            for rank in range(ranks):
                variables = group | {"RANK": str(rank)} if ranks > 1 else {}
                worker.append(stack.enter_context(_start(ALLOCATORS[name], variables)))
        stack.callback(self.dismiss)

    def dismiss(self) -> None:
        """Tells every process to end, without waiting. Ranks wait for each other as they do."""
        for worker in self._workers.values():
            for process in worker:
                with suppress(BrokenPipeError):
                    assert process.stdin is not None
                    process.stdin.close()

    def call(self, *call: object, on: Iterable[str] = ()) -> dict[str, Any]:
        """Makes the call on those workers, or all, at the same time. Returns rank 0's results."""
        workers = {name: self._workers[name] for name in on or self.names}
        for name, worker in workers.items():
            if any(process.poll() is not None for process in worker):
                raise WorkerError(f"{name}: the worker has ended")
        for worker in workers.values():
            for process in worker:
                print(json.dumps(call), file=process.stdin, flush=True)
        replies = {name: list(map(_reply, worker)) for name, worker in workers.items()}
        for name, ranks in replies.items():
            if errors := [reply["error"] for reply in ranks if "error" in reply]:
                raise WorkerError(f"{name}: " + "\n".join(errors))
        return {name: ranks[0]["value"] for name, ranks in replies.items()}

    def ask(self, name: str, *call: object) -> Any:  # noqa: ANN401
        """Makes the call on one worker."""
        return self.call(*call, on=[name])[name]
