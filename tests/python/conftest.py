"""The marker `gpu`, for cases that need a GPU and the modules that it names."""

import ctypes
import functools
import importlib.util
import os

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu(*modules): needs a GPU, and these modules")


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
