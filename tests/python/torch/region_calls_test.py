"""What the package tells the backend of regions, with mocks for it and for PyTorch."""

import sys
from types import SimpleNamespace
from unittest import mock

import pytest

import tarn
from tarn import _regions
from tarn.torch._regions import BackendRegions


@pytest.fixture
def backend(monkeypatch):
    backend = mock.Mock(**{"tarnTorchEnterRegions.return_value": None})

    class Graph:
        def capture_begin(self, pool):
            return pool, backend.tarnTorchEnterRegions.call_args.args

    monkeypatch.setitem(sys.modules, "torch", mock.Mock(cuda=SimpleNamespace(CUDAGraph=Graph)))
    monkeypatch.setattr(_regions, "_adapters", [BackendRegions(backend)])
    monkeypatch.setattr(_regions, "_known", {})
    return backend


def test_a_capture_begins_with_only_its_pool_in_the_region(backend):
    graph = sys.modules["torch"].cuda.CUDAGraph()
    with tarn.region("graphs"):
        assert graph.capture_begin(pool=7) == (7, (None, b"graphs"))
        backend.tarnTorchEnterRegions.assert_called_with(b"graphs", b"graphs")
    backend.tarnTorchEnterRegions.assert_called_with(None, None)
    assert graph.capture_begin(8) == (8, (None, None))


def test_a_failure_to_enter_is_raised_and_leaves_the_thread_outside(backend):
    backend.tarnTorchEnterRegions.side_effect = [b"no memory", None]
    with pytest.raises(tarn.Error, match="no memory"), tarn.region("weights"):
        pytest.fail("the block ran")
    assert _regions.current() is None
