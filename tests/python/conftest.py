"""Where a case runs: the marker `gpu`, with the modules that it names, or the stand-in driver."""

import ctypes
import functools
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu(*modules): needs a GPU, and these modules")


@pytest.fixture
def on_stand_in(request):
    """Runs the test's own file with an argument, on the stand-in driver, and gives its stderr."""

    def run(argument):
        driver = Path("tests/preload/stand_in").absolute()
        variables = os.environ | {"LD_LIBRARY_PATH": str(driver)}
        command = [sys.executable, request.module.__file__, argument]
        result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, result.stderr
        return result.stderr

    return run


@functools.cache
def gpu_problem():
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        return f"No GPU: {error}"
    code = driver.cuInit(0)
    return f"No GPU: cuInit gave error {code}" if code else None


def is_installed(module):
    # The folders of tests beside this file are namespace packages, which have no origin.
    try:
        spec = importlib.util.find_spec(module)
    except ModuleNotFoundError:  # Of the package that holds it.
        return False
    return spec is not None and spec.origin is not None


def pytest_runtest_setup(item):
    for marker in item.iter_markers("gpu"):
        absent = [name for name in marker.args if not is_installed(name)]
        problem = gpu_problem() or (absent and f"Python has no module {absent[0]}.")
        if problem:
            stop = pytest.fail if os.environ.get("TARN_REQUIRE_GPU") == "1" else pytest.skip
            stop(problem)
