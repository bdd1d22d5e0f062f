"""A benchmark program that stays idle until it is asked to measure, as bench/worker.h describes."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from signal import SIGKILL

from bench.runner.plan import Step
from bench.runner.results import Results


class Worker:
    """Once its process has ended or overrun, every benchmark asked of it becomes an error."""

    def __init__(
        self, command: Sequence[str | Path], environment: dict[str, str], timeout: float
    ) -> None:
        self._program = Path(command[0]).name
        self._timeout = timeout
        self._failure: str | None = None
        self._stderr = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                env=os.environ | environment,
            )
        except OSError as error:
            self._failure = str(error)

    def wait_until_ready(self) -> None:
        self._read_answer()

    def run(self, step: Step, results: Results) -> None:
        if self._failure is None:
            assert self._process.stdin is not None
            # A virtual machine's cores differ in speed, so the turns of a round share one.
            cores = sorted(os.sched_getaffinity(0))
            chosen = cores if step.round is None else [cores[-1 - step.round % len(cores)]]
            with suppress(BrokenPipeError, ProcessLookupError):
                os.sched_setaffinity(self._process.pid, chosen)
                os.write(self._process.stdin.fileno(), f"{step.name}\n".encode())
        if answer := self._read_answer():
            results.add_json(answer)
        else:
            results.add_error(step.name, str(self._failure))

    def stop(self, reason: str) -> None:
        if self._failure is None:
            self._failure = reason
            with self._process:
                self._process.kill()

    def close(self) -> None:
        self.stop("the run is over")
        self._stderr.close()

    def _read_answer(self) -> str | None:
        if self._failure is not None:
            return None
        assert self._process.stdout is not None
        timer = threading.Timer(self._timeout, self._process.kill)
        timer.start()
        try:
            for line in self._process.stdout:
                # A library may print lines of its own.
                if line.startswith(b"{") and line.endswith(b"\n"):
                    return str(line, errors="replace")
            status = self._process.wait()
        finally:
            timer.cancel()
        self._stderr.seek(0)
        # PyTorch follows an error with a long backtrace.
        said = " ".join(line.strip() for line in self._stderr if not line.startswith("frame #"))
        killed = f" (killed, as it is after {self._timeout:g} s)" if status == -SIGKILL else ""
        self.stop(f"{self._program} gave no result; exit status {status}{killed}: {said[-300:]}")
        return None
