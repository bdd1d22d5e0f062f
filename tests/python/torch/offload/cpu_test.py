"""The cases on the CPU, with a double for CUDA. They need PyTorch and a compiler, but no GPU."""

import pytest

from tarn.torch._offload.plan import Tuning

pytest.register_assert_rewrite("cases")
from cases import *  # noqa: E402, F403
from cases import Rig  # noqa: E402

pytestmark = pytest.mark.gpu("torch")


@pytest.fixture(scope="module")
def allocator(tmp_path_factory):
    import host_device
    import torch

    torch.set_num_threads(1)
    installed = host_device.install(tmp_path_factory.mktemp("allocator"))
    yield installed
    installed.Stop()


class CpuRig(Rig):
    live = property(lambda self: self.device.state.live)
    overflows = property(lambda self: self.device.state.overflows)

    def set_limit(self, size):
        self.device.state.capacity = size or 1 << 62

    def take_peak(self):
        state = self.device.state
        peak, state.peak = state.peak, state.live
        return peak


@pytest.fixture
def rig(allocator, monkeypatch):
    from host_device import HostDevice

    device = HostDevice(allocator)
    device.state.overflows = device.state.violations = 0
    made = CpuRig(device, Tuning(smallest=8 << 10), "cpu", 1024, monkeypatch)
    yield made
    made.check_nothing_is_left()
    assert device.state.violations == len(device.host_copies) == 0
