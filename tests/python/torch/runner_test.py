"""`python -m tarn` runs a program as `python` does, with the backend installed."""

import py_compile
import zipapp

import pytest

SURROUNDINGS = """
import atexit, os, sys
print(__name__, os.path.realpath(__file__), __spec__ and __spec__.name, sys.argv, sys.path)
atexit.register(lambda: print(vars(sys.modules["__main__"]) is globals(), sys.argv))
"""
ARGUMENTS = ["--help", "--", "-m", "two words", ""]


@pytest.mark.parametrize(
    "command",
    [
        ["my app/__main__.py"],
        ["link"],
        ["my app"],
        ["app.pyz"],
        ["app.pyc"],
        ["-m", "package.tool"],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("flags", [[], ["-P"]], ids=" ".join)
def test_a_program_has_its_usual_surroundings(python, tmp_path, monkeypatch, command, flags):
    script = tmp_path / "my app/__main__.py"
    for file in (script, tmp_path / "package/tool.py"):
        file.parent.mkdir()
        file.write_text(SURROUNDINGS)
    (tmp_path / "link").symlink_to(script)
    zipapp.create_archive(script.parent, tmp_path / "app.pyz")
    py_compile.compile(script, tmp_path / "app.pyc")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    usual = python(*flags, *command, *ARGUMENTS, cwd=tmp_path)
    assert python(*flags, "-m", "tarn", *command, *ARGUMENTS, cwd=tmp_path).stdout == usual.stdout


@pytest.mark.parametrize(
    "source",
    [
        "\ufeffprint('é')\r\n".encode(),
        "# coding: latin-1\nprint('é')".encode("latin-1"),
    ],
)
def test_a_script_is_decoded_as_usual(python, tmp_path, source):
    (tmp_path / "app.py").write_bytes(source)
    assert python("-m", "tarn", tmp_path / "app.py", PYTHONUTF8=1).stdout == "é\n"


@pytest.mark.parametrize(
    ("source", "status"),
    [("raise SystemExit(7)", 7), ("1 / 0", 1), ("(", 1), ("raise KeyboardInterrupt", -2)],
)
def test_the_exit_status_passes_through(python, tmp_path, source, status):
    (tmp_path / "app.py").write_text(source)
    usual = python(tmp_path / "app.py", status=status).stderr.splitlines()
    ours = python("-m", "tarn", tmp_path / "app.py", status=status).stderr.splitlines()
    assert ours[-2:] == usual[-2:]


def test_pytorch_loads_only_when_the_program_imports_it(python, compiles, tmp_path):
    (tmp_path / "app.py").write_text("""
import importlib.util, os
assert importlib.util.find_spec("torch")
os.environ["SET_BY_PROGRAM"] = "seen"
import torch.optim.optimizer
print(torch.loaded_with, torch.cuda.get_allocator_backend(), len(torch.optim.optimizer.hooks))
""")
    assert python("-m", "tarn", tmp_path / "app.py").stdout == "seen tarn 1\n"


def test_a_program_may_also_install_the_backend_itself(python, compiles, tmp_path):
    (tmp_path / "app.py").write_text(
        "import tarn.torch; tarn.torch.install(); import torch\n"
        "print(len(torch.optim.optimizer.hooks))"
    )
    assert python("-m", "tarn", "-m", "app", cwd=tmp_path).stdout == "1\n"


def test_a_spawned_child_returns_the_scripts_own_classes(python, compiles, tmp_path):
    (tmp_path / "app.py").write_text("""
import multiprocessing, torch

class Reply:
    def __init__(self):
        self.allocator = torch.cuda.get_allocator_backend()

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply_async(Reply).get(30).allocator)
""")
    assert python("-m", "tarn", tmp_path / "app.py").stdout == "tarn\n"


def test_a_program_does_not_run_on_without_tarn(python, compiles, tmp_path):
    (tmp_path / "app.py").write_text("import torch; print('ran')")
    result = python("-m", "tarn", tmp_path / "app.py", status=1, CXX="absent")
    assert result.stdout == ""
    assert "needs a C++20 compiler" in result.stderr


def test_code_has_its_usual_surroundings_and_the_backend(python, compiles):
    code = "import sys; print(__name__, sys.argv, sys.path, 'main' in globals())"
    usual = python("-c", code, *ARGUMENTS).stdout
    assert python("-m", "tarn", "-c", code, *ARGUMENTS).stdout == usual
    code = "import torch; print(torch.cuda.get_allocator_backend())"
    assert python("-m", "tarn", "-c", code).stdout == "tarn\n"
