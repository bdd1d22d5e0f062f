"""Runs each program for RMM, Numba and cuda.core in a process of its own."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import any_library
import one_library
import pytest

ANY = [each.__name__ for each in any_library.PROGRAMS]


def run(module, *arguments, **variables):
    command = [sys.executable, module.__file__, *arguments]
    env = os.environ | variables
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr
    assert "deallocat" not in result.stderr


def needing(value, *modules):
    """Few GPU machines have RMM, so its cases skip even where a missing module is a failure."""
    lacks_rmm = "rmm" in modules and find_spec("rmm") is None
    skip = pytest.mark.skipif(lacks_rmm, reason="Python has no module rmm.")
    return pytest.param(value, marks=[skip, pytest.mark.gpu(*modules)])


@pytest.mark.parametrize("library", [needing(name, name) for name in any_library.ADAPTERS])
@pytest.mark.parametrize("name", ANY)
def test_any_library(name, library):
    run(any_library, name, library)


@pytest.mark.parametrize("library", ["rmm", "cuda.core"])
@pytest.mark.parametrize("name", ANY)
def test_on_stand_ins(name, library):
    driver = Path("tests/preload/stand_in").absolute()
    run(any_library, name, library, "stand-ins", LD_LIBRARY_PATH=str(driver))


@pytest.mark.parametrize(
    "name", [needing(name, *modules) for name, modules in one_library.PROGRAMS.items()]
)
def test_one_library(name):
    run(one_library, name)
