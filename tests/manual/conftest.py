"""Gives these tests the marker `gpu`."""

from tests.python.conftest import pytest_configure, pytest_runtest_setup

__all__ = ["pytest_configure", "pytest_runtest_setup"]
