"""Whole programs, which do not mention Tarn, under `python -m tarn`."""

import json
import re
import subprocess
from pathlib import Path

import pytest

import tarn

pytestmark = pytest.mark.gpu("torch")

PROGRAMS = Path(__file__).with_name("programs")


def line_of(program, text):
    lines = program.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def test_compiled_models_match_eager_ones(python):
    report = json.loads(python("-m", "tarn", PROGRAMS / "compiled.py").stdout)
    assert report["allocator"] == "tarn"
    assert report["graphs"] >= 3
    assert report["restores"] >= 1
    assert report["leaked"] == 0


def test_libraries_and_graphs_give_the_same_results_on_the_hosts_memory(python):
    result = python("-m", "tarn", PROGRAMS / "on_host.py", TARN_OPTIONS="overflow=2GiB")
    assert result.stderr.count("has overflowed to host memory") == 1


def test_an_uncaught_error_names_the_line_that_leaks(python):
    program = PROGRAMS / "leak.py"
    error = python("-m", "tarn", program, status=1).stderr
    assert "torch.OutOfMemoryError: CUDA out of memory." in error
    assert "stacks=" not in error
    sites = error.split("by Python line:\n")[1].splitlines()
    assert re.search(rf"leak\.py:{line_of(program, 'self.head(')} in forward$", sites[0]), error
    assert re.search(rf"leak\.py:{line_of(program, '= model(')} in <module>$", sites[1]), error


def test_a_profile_has_the_optimisers_steps_and_python_lines(python, tmp_path):
    profile = tmp_path / "run.tarn"
    result = python("-m", "tarn", PROGRAMS / "leak.py", status=1, TARN_OPTIONS=f"profile={profile}")
    steps = len(result.stdout.splitlines())
    assert steps > 3
    report = [tarn.prefix() / "bin/tarn", "report", profile, "--format=json"]
    assert len(json.loads(subprocess.check_output(report))["steps"]) == steps
    assert re.search(rb"leak\.py:\d+ in forward", profile.read_bytes())


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_tensors_are_shared_between_processes(python, method):
    assert python("-m", "tarn", PROGRAMS / "sharing.py", method).stdout == "tarn tarn\n"


def test_data_loader_workers_run_beside_cuda(python):
    assert python("-m", "tarn", PROGRAMS / "loader.py").stdout == "tarn\n"


def test_ddp_on_two_ranks_under_torchrun(python):
    launcher = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"
    result = python(*launcher, "--nproc-per-node=2", "-m", "tarn", PROGRAMS / "ddp.py")
    assert sorted(re.findall(r"rank \d agrees on \w+\.", result.stdout)) == [
        "rank 0 agrees on tarn.",
        "rank 1 agrees on tarn.",
    ]


def test_installing_works_until_the_first_tensor(python):
    assert python(PROGRAMS / "late_install.py").stdout == "tarn\n"


@pytest.mark.parametrize(
    ("first", "cause"),
    [
        ("torch.ones(1).cuda()", "PyTorch has already put a tensor on cuda:0"),
        ("pool = torch.cuda.MemPool()", "the program has already made a"),
        ("torch.cuda.memory._record_memory_history()", "PyTorch is already recording"),
    ],
)
def test_installing_too_late_is_refused(python, first, cause):
    code = f"import torch, tarn.torch; {first}; tarn.torch.install()"
    assert f"It is too late to install Tarn: {cause}" in python("-c", code, status=1).stderr


def test_a_lone_streams_frees_reach_tarn_at_once_unless_a_use_is_recorded(python):
    code = """
import tarn.torch, torch
tarn.torch.install()
torch.ones(1 << 20, device="cuda")
print(tarn.stats().live_bytes)
tensor, reader = torch.ones(1 << 20, device="cuda"), torch.cuda.Stream()
with torch.cuda.stream(reader):
    torch.cuda._sleep(1_000_000_000)
tensor.record_stream(reader)
del tensor
print(tarn.stats().live_bytes, tarn.stats().pending_bytes >> 20)
"""
    assert python("-c", code).stdout == "0\n0 4\n"


def test_a_lone_streams_block_does_not_go_to_the_next_stream_under_an_unrecorded_use(python):
    code = """
import tarn.torch, torch
tarn.torch.install()
tensor = torch.full((1 << 24,), 1.0, device="cuda")
result, reader = tensor.clone().zero_(), torch.cuda.Stream()
torch.cuda._sleep(1)
torch.cuda.synchronize()
with torch.cuda.stream(reader):
    torch.cuda._sleep(2_000_000_000)
    result.copy_(tensor)
del tensor
for _ in range(4):
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.default_stream().synchronize()
        others = [torch.full((1 << 24,), -1.0, device="cuda") for _ in range(4)]
torch.cuda.synchronize()
print(result.min().item())
"""
    assert python("-c", code).stdout == "1.0\n"


def test_installing_does_not_start_cuda(python):
    code = (
        "import os, tarn.torch, torch; tarn.torch.install();"
        "torch.optim.SGD([torch.ones(1)]).step();"
        "os.environ['CUDA_VISIBLE_DEVICES'] = ''; print(torch.cuda.is_available())"
    )
    assert python("-c", code).stdout == "False\n"


def test_pytorchs_own_settings_still_apply(python):
    code = """
import tarn.torch, torch
tarn.torch.install()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    result = torch.ones(1 << 24, device="cuda")
graph.replay()
print(result[-1].item(), torch.cuda.memory_reserved() >= 1 << 26)
print(round(tarn.stats().limit_bytes / torch.cuda.mem_get_info()[1], 2))
"""
    settings = "expandable_segments:True,per_process_memory_fraction:0.25"
    assert python("-c", code, PYTORCH_CUDA_ALLOC_CONF=settings).stdout == "1.0 True\n0.25\n"
