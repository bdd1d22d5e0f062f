"""Compiling, caching and installing the backend, against stand-ins."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

INSTALL = "import tarn.torch, torch; tarn.torch.install(); "
REPORT = INSTALL + "print(torch.cuda.get_allocator_backend())"


def test_importing_the_module_does_not_import_pytorch(python, compiles):
    assert python("-c", "import sys, tarn.torch; print('torch' in sys.modules)").stdout == "False\n"


def test_the_first_use_compiles_and_later_ones_are_silent(python, compiles):
    first, second = python("-c", REPORT), python("-c", REPORT)
    assert first.stdout == second.stdout == "tarn\n"
    assert first.stderr == "tarn: compiling the backend for PyTorch 2.11.0+cu130, once\n"
    assert second.stderr == ""
    assert compiles() == 1


def test_it_is_not_too_late_when_cuda_has_only_started(python, compiles):
    assert python("-c", REPORT, FAKE_STARTED=1).stdout == "tarn\n"


def test_a_mem_pool_makes_it_too_late(python, compiles):
    code = "import torch; pool = torch.cuda.MemPool(); " + INSTALL
    assert "has already made a MemPool" in python("-c", code, status=1, FAKE_STARTED=1).stderr


def test_the_backends_own_refusal_is_raised(python, compiles):
    error = python("-c", REPORT, status=1, FAKE_REFUSAL="no such option").stderr
    assert error.endswith("Error: no such option\n")


def test_a_second_call_does_nothing_even_after_the_first_tensor(python, compiles):
    again = "import os; os.environ.update(FAKE_STARTED='', FAKE_TENSOR_ON='0'); " + INSTALL
    assert python("-c", INSTALL + again + "print(len(torch.optim.optimizer.hooks))").stdout == "1\n"


def test_nccl_registers_no_buffers_of_graphs_unless_the_user_asks(python, compiles, monkeypatch):
    code = INSTALL + "import os; print(os.environ['NCCL_GRAPH_REGISTER'])"
    monkeypatch.delenv("NCCL_GRAPH_REGISTER", raising=False)
    assert python("-c", code).stdout == "0\n"
    assert python("-c", code, NCCL_GRAPH_REGISTER=1).stdout == "1\n"


def test_ranks_that_start_together_compile_once(python, compiles):
    with ThreadPoolExecutor(4) as ranks:
        results = ranks.map(lambda _: python("-c", REPORT, FAKE_SECONDS=1), range(4))
    assert [result.stdout for result in results] == ["tarn\n"] * 4
    assert compiles() == 1


def test_each_pytorch_has_its_own_backend(python, compiles):
    versions = ["2.11.0+cu130", "2.11.0+cu128", "2.16.0a0+git12", "2.11.0+cu130"]
    files = {python("-m", "tarn", "build", FAKE_VERSION=each).stdout for each in versions}
    assert len(files) == compiles() == 3


def test_a_copy_of_the_cache_serves_where_there_is_no_compiler(python, compiles, tmp_path):
    built = Path(python("-m", "tarn", "build").stdout.removesuffix("\n"))
    (tmp_path / "image/torch").mkdir(parents=True)
    copy = Path(shutil.copy(built, tmp_path / "image/torch"))
    result = python("-c", REPORT, TARN_CACHE=tmp_path / "image", CXX="absent", CUDA_HOME="absent")
    assert result.stdout == "tarn\n"
    assert list(copy.parent.iterdir()) == [copy]


def test_a_failed_compile_is_shown_and_not_cached(python, compiles):
    error = python("-m", "tarn", "build", status=1, FAKE_ERROR="block.h:3: no such type").stderr
    assert "did not compile" in error
    assert "block.h:3: no such type" in error
    assert "Traceback" not in error
    assert python("-c", REPORT).stdout == "tarn\n"


def test_a_damaged_backend_is_named(python, compiles):
    built = Path(python("-m", "tarn", "build").stdout.removesuffix("\n"))
    built.write_bytes(b"")
    assert f"Delete {built} to compile it again" in python("-c", REPORT, status=1).stderr


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"CXX": "absent++"}, "needs a C++20 compiler, and 'absent++' was not found"),
        ({"CXX": "", "PATH": os.devnull}, "run `python -m tarn build` where there is one"),
        ({"TARN_CACHE": os.devnull}, "Set TARN_CACHE to a folder that you can write to"),
        ({"FAKE_STARTED": 1, "FAKE_TENSOR_ON": 1}, "has already put a tensor on cuda:1"),
        ({"FAKE_BACKEND": "cudaMallocAsync"}, "place of PyTorch's cudaMallocAsync allocator"),
        ({"FAKE_VERSION": "2.8.0"}, "supports PyTorch 2.9 to 2.16, and this is 2.8.0"),
        ({"FAKE_VERSION": "3.0.0"}, "supports PyTorch 2.9 to 2.16, and this is 3.0.0"),
        ({"FAKE_VERSION": "2.11.0+cpu"}, "needs a CUDA build of PyTorch"),
    ],
)
def test_a_refusal_names_its_cause(python, compiles, variables, message):
    last_line = python("-c", REPORT, status=1, **variables).stderr.splitlines()[-1]
    assert last_line.startswith("tarn.")
    assert message in last_line
    assert compiles() == 0


def test_missing_pytorch_is_named(python, compiles):
    code = "import sys, tarn.torch; sys.modules['torch'] = None; tarn.torch.install()"
    assert "tarn.torch needs PyTorch" in python("-c", code, status=1).stderr


def test_missing_cuda_headers_are_named(python, compiles):
    code = "import sys; sys.modules.update(nvidia=None, triton=None); " + INSTALL
    assert "Set CUDA_HOME" in python("-c", code, status=1, CUDA_HOME="absent").stderr


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_children_get_the_backend_when_they_import_pytorch(python, compiles, tmp_path, method):
    script = tmp_path / "parent.py"
    script.write_text(f"""
import multiprocessing, sys

def allocator():
    had_torch = "torch" in sys.modules
    import torch
    return had_torch, torch.cuda.get_allocator_backend()

if __name__ == "__main__":
    {INSTALL}
    with multiprocessing.get_context("{method}").Pool(1) as pool:
        print(*pool.apply(allocator))
""")
    assert python(script).stdout == "False tarn\n"
