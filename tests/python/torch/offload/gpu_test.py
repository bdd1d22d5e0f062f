"""The cases on a GPU, and those that need streams, graphs or the backend."""

from pathlib import Path

import pytest

import tarn
from tarn.torch._offload.plan import Tuning

pytest.register_assert_rewrite("cases")
from cases import *  # noqa: E402, F403
from cases import Rig, batch, bits, chain, network, trainer  # noqa: E402

pytestmark = pytest.mark.gpu("torch")

TOO_LARGE = Path(__file__).absolute().with_name("too_large.py")


@pytest.fixture(scope="module")
def configured():
    tarn.configure("overflow=8GiB")


class GpuRig(Rig):
    live = property(lambda self: self.cuda.memory_allocated())
    overflows = property(lambda self: tarn.stats().overflow_allocations - self.earlier_overflows)

    def set_limit(self, size):
        total = self.cuda.get_device_properties().total_memory
        self.cuda.empty_cache()
        waste = self.cuda.memory_reserved() - self.live
        self.cuda.set_per_process_memory_fraction((size + waste) / total if size else 1.0)

    def take_peak(self):
        peak = self.cuda.max_memory_allocated()
        self.cuda.reset_peak_memory_stats()
        return peak


@pytest.fixture
def rig(configured, torch, monkeypatch):
    from tarn.torch._offload.entry import _TorchDevice

    made = GpuRig(_TorchDevice(0), Tuning(), "cuda", 1 << 18, monkeypatch)
    made.cuda, made.earlier_overflows = torch.cuda, tarn.stats().overflow_allocations
    yield made
    made.check_nothing_is_left()


def test_a_job_trains_with_the_option_alone_and_exits_with_a_graph_on_the_host(python):
    expected = python("-m", "tarn", TOO_LARGE, TARN_OPTIONS="overflow=4GiB")
    result = python("-m", "tarn", TOO_LARGE, TARN_OPTIONS="limit=1GiB,overflow=4GiB")
    assert expected.stdout.split()[1:] == ["not", "loaded"]
    assert result.stdout.split() == [expected.stdout.split()[0], "offloaded"]
    assert "Exception" not in result.stderr


def test_without_the_option_a_shortage_loads_nothing(python):
    result = python("-m", "tarn", TOO_LARGE, TARN_OPTIONS="limit=1GiB")
    assert result.stdout.split() == ["failed", "not", "loaded"]


def test_layers_compiled_by_inductor(rig, torch):
    model = network()
    compiled = torch.compile(lambda layer, x: layer(x))

    def forward(x):
        for layer in model:
            x = compiled(layer, x)
        return x

    rig.check(trainer(model, forward))


def test_a_slow_stream_that_reads_a_saved_tensor_undeclared(rig, torch):
    main, other = torch.cuda.current_stream(), torch.cuda.Stream()

    def program():
        x = batch().requires_grad_()
        shared = x * 2
        other.wait_stream(main)
        with torch.cuda.stream(other):
            torch.cuda._sleep(500_000_000)
            branch = shared.sin()
        y = shared.cos()
        del shared
        y = chain(y)
        main.wait_stream(other)
        return branch.detach(), *torch.autograd.grad((y + branch).sum(), x)

    assert rig.compare(program).copied_back_bytes > 0


def test_training_on_a_stream_of_its_own(rig, torch):
    model = network()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        rig.check(trainer(model))


def test_a_step_is_captured_while_another_graph_is_on_the_host_and_is_dropped(rig, torch):
    x = batch().requires_grad_()
    (expected,) = torch.autograd.grad(chain(x, 5).sum(), x)
    with rig.room(20 * x.nbytes):
        offloaded = chain(batch().requires_grad_())
    assert rig.stats().host_bytes > 0
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        (gradient,) = torch.autograd.grad(chain(x, 5).sum(), x)
        del offloaded
    graph.replay()
    assert bits([gradient]) == bits([expected])
