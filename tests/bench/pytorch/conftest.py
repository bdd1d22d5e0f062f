"""Takes the marker `gpu` from the Python package's tests."""

from tests.python.conftest import pytest_configure, pytest_runtest_setup

__all__ = ["pytest_configure", "pytest_runtest_setup"]
