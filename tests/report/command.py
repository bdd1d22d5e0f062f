"""Runs the `tarn` command in a scratch folder."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from bench.report.writer import ALLOCATE, STREAM, Writer

TARN = Path("tools/tarn").absolute()
VERSION_1 = Path("tests/report/version1.tarn").absolute()
HOSTILE = b'=1+1,"</script><img src=x onerror=alert(1)>\x1b[2J\n\t\xff{}'
PRINTABLE = r'=1+1,"</script><img src=x onerror=alert(1)>\x1b[2J\n\t\xff{}'


def hostile() -> Writer:
    writer = Writer()
    writer.add(STREAM, "QII", 1, 0, writer.text(HOSTILE))
    writer.span(writer.op(HOSTILE, HOSTILE), 0, 100, flops=10, size=10)
    writer.block(ALLOCATE, 5, 256, 64, tag=writer.text(HOSTILE), stack=writer.stack(HOSTILE))
    writer.fail(9, 128, b"no: " + HOSTILE + b"\n  - " + HOSTILE, writer.stack(HOSTILE))
    return writer


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def tarn(self, *arguments: str | Path, status: int = 0, columns: int = 500) -> str:
        """Returns standard output, or standard error after a failure."""
        as_bazel_run = {"BUILD_WORKING_DIRECTORY": str(self.folder), "COLUMNS": str(columns)}
        done = subprocess.run([TARN, *arguments], capture_output=True, env=as_bazel_run)
        self.assertEqual(done.returncode, status, done.stderr)
        return (done.stderr if status else done.stdout).decode()

    def save(self, writer: Writer, name: str = "a.tarn") -> str:
        return writer.save(self.folder / name, 1000).name

    def report(self, *arguments: str | Path) -> dict[str, Any]:
        return json.loads(self.tarn("report", *arguments, "--format", "json"))

    def expect(self, rows: list[dict[str, Any]], keys: str, *expected: tuple[Any, ...]) -> None:
        self.assertEqual([tuple(row[key] for key in keys.split()) for row in rows], [*expected])
