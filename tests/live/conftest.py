"""Fixtures for real processes that share one stand-in GPU of 1 GiB."""

import ast
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tarn

PROGRAM = Path(__file__).absolute().with_name("program.py")
STAND_IN = Path("tests/preload/stand_in").absolute()


class Program(subprocess.Popen):
    def __call__(self, expression):
        print(expression, file=self.stdin, flush=True)
        answer = self.stdout.readline()
        assert answer, self.stderr.read()
        return ast.literal_eval(answer)

    def end(self):
        """Returns its status, and what it wrote to standard error."""
        errors = self.communicate(timeout=60)[1]
        return self.returncode, errors


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TARN_LIVE_DIR", str(tmp_path / "live"))
    monkeypatch.setenv("STAND_IN_MACHINE", str(tmp_path / "machine"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(STAND_IN), prepend=":")
    return tmp_path / "live"


@pytest.fixture
def start():
    programs = []

    def start(options="", *arguments, **variables):
        # The stand-in cannot map a page twice.
        env = os.environ | {"TARN_OPTIONS": f"moves=off,{options}"} | variables
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        programs.append(Program([sys.executable, PROGRAM, *arguments], env=env, text=True, **pipes))
        return programs[-1]

    yield start
    for program in programs:
        program.kill()
        program.wait()


@pytest.fixture
def command():
    def command(*arguments, status=0):
        done = subprocess.run(
            [tarn.prefix() / "bin/tarn", *arguments], capture_output=True, text=True, check=False
        )
        assert done.returncode == status, done.stderr
        return done

    return command


@pytest.fixture
def top(command):
    """Gives the rows of a view."""

    def top(by="process"):
        document = json.loads(command("top", "--format", "json", "--by", by).stdout)
        assert document["warnings"] == []
        return document["processes" if by == "process" else f"{by}s"]

    return top


@pytest.fixture
def eventually():
    """Waits for a true value. The limit only keeps a broken test from hanging."""

    def eventually(find):
        deadline = time.monotonic() + 30
        while not (found := find()):
            assert time.monotonic() < deadline
            time.sleep(0.03)
        return found

    return eventually
