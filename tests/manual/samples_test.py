"""Runs the manual's shell and Python samples. docs/contributing.md says how to write one."""

import lzma
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from pages import PAGES, samples_of
from reader import GIVEN, free_names

ROOT = Path.cwd()
HERE = ROOT / "tests/manual"
SNAPSHOT = ROOT / "tests/python/convert/snapshot.pickle"

OUTPUT = ("", "text", "json")
COMPILED = ("c", "cpp", "c++")  # By samples.awk and the build.
SHELL = ("sh", "console")

# What builds, installs or benchmarks Tarn cannot run inside one of its tests.
BUILD_PAGES = ("building.md", "contributing.md", "installing.md")
BUILD_COMMAND = re.compile(r"\./bazelw|\bpip install|\bdist\b|-m bench\.|python3? bench/")
GPU_COMMAND = re.compile(r"\.py\b|\btarn (train|infer|demo)\b|\bkernels\b|compute-sanitizer")

SAMPLES = [
    sample
    for page in PAGES
    if page.name not in BUILD_PAGES
    for sample in samples_of(page)
    if not sample.is_marked
    and sample.language not in OUTPUT + COMPILED
    and not (sample.language in SHELL and BUILD_COMMAND.search(sample.text))
]
PYTHON_SAMPLES = [sample for sample in SAMPLES if sample.language == "python"]
SHELL_SAMPLES = [
    pytest.param(
        sample, marks=[pytest.mark.gpu("torch")] if GPU_COMMAND.search(sample.text) else []
    )
    for sample in SAMPLES
    if sample.language in SHELL
]


def run(*command):
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=240
    )
    return done.returncode, done.stdout


def copy_of(source):
    return lambda file: shutil.copy(source, file)


def link_to(source):
    return lambda file: file.symlink_to(source)


def converted(file):
    status, output = run("tarn", "convert", SNAPSHOT, "-o", file)
    assert status == 0, output


def plain_log(file):
    file.write_bytes(lzma.decompress((ROOT / "bench/traces/cupy_kmeans.csv.xz").read_bytes()))


# How to make the files that a sample takes to be the reader's own.
FILES = {
    r"\w+\.py": copy_of(HERE / "train.py"),
    r"\w+\.pickle": copy_of(SNAPSHOT),
    r"\w+\.tarn": converted,
    r"\w+\.csv\.[gx]z": converted,
    r"\w+\.csv": plain_log,
    r"\./\w+": link_to(ROOT / "examples/installed/allocate"),
    r"bench(?=/)": link_to(ROOT / "bench"),
}


def provide_inputs(text):
    """A file that the sample writes is not provided, so that reading it proves the write."""
    for pattern, make in FILES.items():
        for name in set(re.findall(rf"(?<!\S){pattern}(?![\w.])", text)):
            if not re.search(rf"(profile[= ]|-o |--rmm |> ){re.escape(name)}", text):
                make(Path(name))


@pytest.fixture(autouse=True)
def readers_machine(request, tmp_path, monkeypatch):
    """An empty folder, and the commands on the path. A case for no GPU gets the stand-in driver."""
    commands = tmp_path / "bin"
    commands.mkdir()
    python = sys.executable
    for name, program in {"tarn": ROOT / "tools/tarn", "python": python, "python3": python}.items():
        (commands / name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(program))} "$@"\n')
        (commands / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(commands), prepend=":")
    monkeypatch.setenv("TARN_LIVE_DIR", str(tmp_path / "live"))
    if request.node.get_closest_marker("gpu") is None:
        monkeypatch.setenv("LD_LIBRARY_PATH", str(ROOT / "tests/preload/stand_in"), prepend=":")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def test_every_sample_is_run_or_marked():
    assert PYTHON_SAMPLES
    assert SHELL_SAMPLES
    assert [str(each) for each in SAMPLES if each.language not in (*SHELL, "python")] == []


@pytest.mark.parametrize("sample", SHELL_SAMPLES, ids=str)
def test_shell(sample):
    lines = sample.text.splitlines()
    if sample.language == "sh":
        script, shown = sample.text, []
    else:
        script = "\n".join(line[2:] for line in lines if line.startswith("$ "))
        shown = [line for line in lines if not line.startswith("$ ") and line.strip() != "..."]
    provide_inputs(script)
    status, output = run("bash", "-euxo", "pipefail", "-c", script)
    # A transcript may show a command that fails, as a replay does on too small a device.
    assert status == 0 or (status == 1 and shown), output
    assert [line for line in shown if line not in output.splitlines()] == [], output


@pytest.mark.parametrize("sample", PYTHON_SAMPLES, ids=str)
def test_python_names_only_what_the_reader_has(sample):
    assert set(free_names(sample.text)) <= set(GIVEN)


@pytest.mark.gpu("torch")
@pytest.mark.parametrize("sample", PYTHON_SAMPLES, ids=str)
def test_python(sample, monkeypatch):
    for library in re.findall(r"(?m)^(?:import|from) (?!tarn\b)(\w+)", sample.text):
        if find_spec(library) is None:
            pytest.skip(f"Python has no module {library}.")
    monkeypatch.setenv("PYTHONPATH", f"{HERE}{os.pathsep}{ROOT / 'examples'}", prepend=os.pathsep)
    # A traceback then has the page's line numbers.
    Path("sample.py").write_text("\n" * (sample.line - 1) + sample.text)
    status, output = run("python", HERE / "reader.py", "sample.py")
    assert status == 0, output
