"""Offloading under real autograd. cpu_test.py and gpu_test.py each run these on their device."""

import contextlib
import ctypes
import gc
import sys
import threading
import weakref

import pytest

import tarn.torch
from tarn.torch._offload import stats
from tarn.torch._offload.offloader import Offloader

WIDTH, LAYERS = 16, 16


class Rig:
    """A fresh offloader. A subclass has `live`, `overflows`, `set_limit` and `take_peak`."""

    def __init__(self, device, tuning, place, rows, monkeypatch):
        global torch, PLACE, ROWS, TENSOR
        import torch

        from tarn.torch._offload import entry
        from tarn.torch._offload.saved import SavedTensors

        PLACE, ROWS, TENSOR = place, rows, rows * WIDTH * 4
        self.device = device
        self.saved = SavedTensors(Offloader(device, tuning))
        self.stats = self.saved.offloader.stats
        monkeypatch.setitem(entry.devices, 0, self.saved)
        monkeypatch.setitem(stats.readers, 0, self.stats)
        gc.collect()

    @contextlib.contextmanager
    def room(self, size):
        """Lets that many more bytes be live."""
        self.set_limit(self.live + int(size))
        try:
            yield
        finally:
            self.set_limit(None)

    def need(self, program):
        """Returns the bits that it gives with room, and the bytes that it adds."""
        assert all(each.isfinite().all() for each in program())
        self.take_peak()
        before = self.live
        return bits(program()), self.take_peak() - before

    def compare(self, program, share=0.6):
        """Runs it with room, and then twice with a share of what it needs, for the same bits."""
        expected, need = self.need(program)
        with self.room(need * share):
            for _ in range(2):
                assert bits(program()) == expected
        return self.stats()

    def check(self, program, share=0.6):
        """The same, where offloading alone makes it fit."""
        counts = self.compare(program, share)
        assert counts.copied_back_bytes > 0
        assert self.overflows == 0
        return counts

    def check_nothing_is_left(self):
        gc.collect()
        assert self.stats().host_bytes == len(self.saved.storages) == 0


def bits(tensors):
    copies = [each.cpu().contiguous() for each in tensors]
    return [ctypes.string_at(each.data_ptr(), each.nbytes) for each in copies]


def network(layers=LAYERS):
    torch.manual_seed(0)
    nn = torch.nn
    block = lambda: (nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.GELU())  # noqa: E731
    blocks = [nn.Sequential(*block(), nn.Dropout(0.1)) for _ in range(layers)]
    return nn.Sequential(*blocks).to(PLACE)


def batch(scale=1):
    torch.manual_seed(1)
    return torch.randn(int(ROWS * scale), WIDTH, device=PLACE)


def gradients(model, loss):
    loss.backward()
    found = [loss.detach(), *(each.grad for each in model.parameters() if each.requires_grad)]
    model.zero_grad()
    return found


def trainer(model, forward=None):
    return lambda: gradients(model, (forward or model)(batch()).square().mean())


def chain(x, length=40):
    for _ in range(length):
        x = x.sin()
    return x


def test_a_job_that_fits_is_never_looked_at(rig):
    program = trainer(network())
    _, need = rig.need(program)
    rig.saved.look = lambda *_: pytest.fail("the backend called")
    with rig.room(need * 1.05):
        program()
    assert rig.stats() == tarn.torch.OffloadStats()


def test_later_steps_copy_early_and_no_more_than_is_needed(rig, capsys):
    program = trainer(network())
    expected, need = rig.need(program)
    with rig.room(need / 1.5):
        capacity = rig.device.memory().limit
        for _ in range(3):
            before = rig.stats()
            assert bits(program()) == expected
    after = tarn.torch.offload_stats(0)
    assert after.shortages == before.shortages
    assert after.late_bytes == rig.overflows == 0
    assert after.copied_out_bytes - before.copied_out_bytes < need / 3 + capacity / 10
    assert capsys.readouterr().err.count("going to the host") == 1


def test_autocast(rig):
    model = network()

    def forward(x):
        with torch.autocast(PLACE, torch.bfloat16):
            return model(x).float()

    rig.check(trainer(model, forward))


def test_gradient_accumulation(rig):
    model = network()

    def program():
        for scale in (1, 0.5):
            model(batch(scale)).sum().backward()
        return gradients(model, model(batch()).sum())

    rig.check(program)


def test_two_graphs_that_go_backward_oldest_first(rig):
    model = network(8)

    def program():
        first, second = model(batch()).sum(), model(batch() * 2).sum()
        first.backward()
        return gradients(model, second)

    rig.check(program)


def test_retain_graph(rig):
    model = network()

    def program():
        loss = model(batch()).square().mean()
        loss.backward(retain_graph=True)
        return gradients(model, loss)

    rig.check(program)


def test_double_backward(rig):
    model = network(8)

    def program():
        x = batch().requires_grad_()
        (slope,) = torch.autograd.grad(model(x).square().sum(), x, create_graph=True)
        return gradients(model, slope.square().sum())

    assert rig.compare(program, 0.8).copied_back_bytes > 0


@pytest.mark.parametrize("use_reentrant", [True, False])
def test_the_inputs_of_checkpoints_leave(rig, use_reentrant):
    from torch.utils.checkpoint import checkpoint

    model = network(40)

    def forward(x):
        x.requires_grad_()
        for layer in model:
            x = checkpoint(layer, x, use_reentrant=use_reentrant)
        return x

    assert rig.check(trainer(model, forward)).late_bytes == 0


def test_compiled_layers_with_graph_breaks_between_them(rig):
    model = network()
    compiled = torch.compile(lambda layer, x: layer(x), backend="aot_eager")

    def forward(x):
        for layer in model:
            x = compiled(layer, x)
        return x

    rig.check(trainer(model, forward))


def test_a_shortage_inside_a_compiled_function_is_hidden_from_the_compiler(rig):
    compiler, read, seen = (
        torch._C._dynamo.eval_frame.get_eval_frame_callback,
        rig.device.memory,
        [],
    )
    rig.device.memory = lambda: seen.append(compiler()) or read()
    eager = torch.compiler.disable(chain, recursive=False)
    forward = torch.compile(lambda x: eager(x.cos()), backend="eager")

    def program():
        x = batch().requires_grad_()
        return torch.autograd.grad(forward(x).sum(), x)

    rig.check(program)
    assert set(seen) == {None}


def test_a_model_that_is_one_compiled_graph_overflows_and_is_right(rig):
    model = network(4)
    rig.compare(trainer(model, torch.compile(model, backend="aot_eager")))
    assert rig.overflows > 0


def test_ddp(rig, tmp_path):
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        rig.check(trainer(torch.nn.parallel.DistributedDataParallel(network())))
    finally:
        torch.distributed.destroy_process_group()


def test_torch_func_between_offloaded_layers(rig):
    model = network()

    def forward(x):
        x = model[:12](x)
        slope = torch.func.vmap(torch.func.grad(lambda row: chain(row, 2).sum()))(x)
        _, pull = torch.func.vjp(torch.sin, slope)
        return model[12:](pull(x)[0])

    assert rig.compare(trainer(model, forward), 0.5).copied_back_bytes > 0


def test_the_programs_own_hooks_keep_their_tensors(rig):
    model, calls = network(), []

    def forward(x):
        pack = lambda tensor: calls.append("pack") or [tensor.detach()]  # noqa: E731
        with torch.autograd.graph.saved_tensors_hooks(pack, lambda box: calls.pop() and box[0]):
            x = model[:2](x)
        assert calls
        return model[2:](x)

    rig.check(trainer(model, forward))
    assert not calls


def test_a_dispatch_mode_sees_nothing_of_the_moves(rig):
    from torch.utils._python_dispatch import TorchDispatchMode

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), options=None):
            if operator is not torch.ops.aten.detach.default:
                seen[-1].append(operator)
            return operator(*arguments, **options or {})

    train, seen = trainer(network()), []

    def program():
        seen.append([])
        with Recorder():
            return train()

    rig.check(program)
    assert seen[0] == seen[-1]


def test_a_thread_other_than_the_main_one(rig):
    train = trainer(network())

    def program():
        results = []
        thread = threading.Thread(target=lambda: results.extend(train()))
        thread.start()
        thread.join()
        return results

    rig.check(program)


def test_a_step_that_first_runs_short_in_backward(rig):
    def program():
        x = batch().requires_grad_()
        y = chain(x)
        y.register_hook(lambda gradient: gradient + gradient.new_zeros(30, ROWS, WIDTH)[0])
        return torch.autograd.grad(y.sum(), x)

    rig.check(program, 0.7)


def test_parameters_and_whatever_the_program_holds_stay(rig):
    frozen = torch.nn.Parameter(batch(), requires_grad=False)
    trained, constant = torch.nn.Parameter(batch()), batch()
    with rig.room(20 * TENSOR):
        held = (trained * frozen.t().t() * constant).exp()
        addresses = [each.data_ptr() for each in (frozen, trained, constant, held)]
        loss = chain(held).sum()
        copied = {each.block.data_ptr() for each in rig.saved.storages.values() if each.host}
        assert rig.stats().host_bytes > 0
        assert not copied & set(addresses)
        assert held.grad_fn._saved_result.data_ptr() == held.data_ptr() == addresses[-1]
        loss.backward()


def test_views_of_one_storage_move_once_and_come_back_together(rig):
    x = batch(4).requires_grad_()
    with rig.room(20 * TENSOR):
        whole = x * 2
        left, right = whole[1::4], whole.view(ROWS, 4, WIDTH)[:, 2]
        expected = bits([left.clone(), right.clone()])
        product = left * right
        del whole, left, right
        node, loss = product.grad_fn, chain(product, 20).sum()
        assert rig.stats().copied_back_bytes == 0
    left, right = node._saved_self, node._saved_other
    assert rig.stats().copied_back_bytes == 4 * TENSOR
    assert right.data_ptr() - left.data_ptr() == WIDTH * 4
    assert bits([left.clone(), right.clone()]) == expected
    loss.backward()


@pytest.mark.parametrize("is_taken_over_first", [True, False])
def test_a_tensor_that_was_modified_in_place_is_refused(rig, is_taken_over_first):
    with rig.room(20 * TENSOR):
        saved = batch().requires_grad_().exp()
        y = chain(saved * 2, 30 if is_taken_over_first else 0)
        saved.detach().add_(1)
        del saved
        loss = chain(y).sum()
        assert rig.stats().host_bytes > 0
        with pytest.raises(RuntimeError, match=r"an inplace operation.*version 1; expected.* 0"):
            loss.backward()


def test_a_write_that_autograd_cannot_see_has_its_usual_effect(rig):
    def program():
        x = batch().requires_grad_()
        saved = x.exp()
        y = chain(saved * 2)
        saved.data.mul_(3)
        del saved
        return torch.autograd.grad(chain(y).sum(), x)

    rig.check(program, 0.4)


def test_a_second_backward_is_refused_as_usual(rig):
    with rig.room(20 * TENSOR):
        loss = chain(batch().requires_grad_()).sum()
        loss.backward()
        with pytest.raises(RuntimeError, match="backward through the graph a second time"):
            loss.backward()


def test_a_dropped_graph_frees_everything_without_the_collector(rig):
    model = network()
    model(batch())  # It may leave a workspace.
    before = rig.live
    gc.disable()
    try:
        with rig.room(30 * TENSOR):
            loss = model(batch()).sum()
            assert any(each.host for each in rig.saved.storages.values())
            del loss
        assert rig.live == before
        assert rig.stats().host_bytes == 0
    finally:
        gc.enable()


def test_reading_a_frame_does_not_keep_its_tensors(rig):
    with rig.room(20 * TENSOR):
        temporary = batch().requires_grad_() * 2
        watch = weakref.ref(temporary)
        chain(temporary)
        assert rig.stats().shortages
        del temporary
        assert watch() is None


def test_reading_a_frame_does_not_empty_the_locals_that_it_has_asked_for(rig):
    def keeps_locals(x):
        names = locals()
        chain(x)
        return names["x"] is x

    with rig.room(20 * TENSOR):
        assert keeps_locals(batch().requires_grad_())
        assert rig.stats().shortages


def test_a_traced_program_keeps_its_variables(rig):
    train, earlier = trainer(network()), sys.gettrace()

    def trace(*_):
        return trace

    sys.settrace(trace)
    try:
        rig.check(train)
    finally:
        sys.settrace(earlier)


def test_compiled_autograd(rig):
    model = network(4)

    def program():
        loss = model(batch()).square().mean()
        with torch._dynamo.compiled_autograd._enable(torch.compile(backend="eager")):
            return gradients(model, loss)

    assert rig.compare(program).copied_out_bytes > 0


def test_what_the_host_budget_cannot_take_overflows(rig):
    read = rig.device.memory
    rig.device.memory = lambda: read()._replace(host_budget=5 * TENSOR)
    assert 0 < rig.compare(trainer(network())).peak_host_bytes <= 5 * TENSOR
    assert rig.overflows > 0


def test_an_interrupt_during_a_move_reaches_the_program_which_can_go_on(rig, monkeypatch):
    program = trainer(network())
    expected, need = rig.need(program)

    def interrupt():
        monkeypatch.delattr(rig.device, "mark")
        raise KeyboardInterrupt

    monkeypatch.setitem(vars(rig.device), "mark", interrupt)
    with rig.room(need / 2):
        with contextlib.suppress(KeyboardInterrupt):
            program()
            pytest.fail("the interrupt was lost")
        assert bits(program()) == expected
