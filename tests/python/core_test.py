"""The parts of the package that need no GPU, on the real library."""

import ctypes
import dataclasses
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import pytest

import tarn
from tarn import _library, _records, _streams, _timing
from tarn._memory_plot import MemorySample

HEADERS = "".join((tarn.include_dir() / "tarn" / h).read_text() for h in ("tarn.h", "profile.h"))
HEADERS = re.sub(r"/\*.*?\*/", "", HEADERS, flags=re.DOTALL)


def python(script, **variables):
    """Runs a script in a process of its own, since Tarn can be configured only once."""
    command = [sys.executable, "-c", textwrap.dedent(script)]
    env = os.environ | {"CUDA_VISIBLE_DEVICES": ""} | variables
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def c_fields(name):
    body = re.search(rf"typedef struct {name} \{{(.*?)\}}", HEADERS, flags=re.DOTALL)[1]
    return [tuple(line.strip().rsplit(" ", 1)) for line in body.split(";")[:-1]]


@pytest.mark.parametrize(
    "record",
    [
        tarn.Stats,
        tarn.StreamStats,
        tarn.OpStats,
        tarn.ScopeStats,
        tarn.Timing,
        tarn.Percentiles,
        MemorySample,
    ],
)
def test_a_record_mirrors_its_c_structure(record):
    scalars = {"uint64_t": int, "int64_t": int, "const char*": str, "tarnActivity": _records.CEnum}
    expected = [
        (name, scalars.get(kind) or getattr(tarn, kind.removeprefix("tarn")))
        for kind, name in c_fields("tarn" + record.__name__)
    ]
    assert [(field.name, field.type) for field in dataclasses.fields(record)] == expected


def test_the_op_descriptor_is_a_prefix_of_the_c_structure():
    sizes = {"tarnActivity": 4, "tarnPrecision": 4}
    ours = [(name, ctypes.sizeof(kind)) for name, kind in _timing.OpDesc._fields_]
    theirs = [(name, sizes.get(kind, 8)) for kind, name in c_fields("tarnOpDesc")]
    assert ours == theirs[: len(ours)]


def test_each_function_has_as_many_parameters_as_in_c():
    for name, parameters in _library._PARAMETERS.items():
        declared = re.search(rf"TARN_API cudaError_t {name}\((.*?)\);", HEADERS, flags=re.DOTALL)[1]
        assert len(parameters) == (0 if declared == "void" else declared.count(",") + 1), name


def test_importing_loads_nothing():
    script = "import sys, tarn; print('libtarn' in open('/proc/self/maps').read(), *sys.modules)"
    loaded, *modules = python(script).stdout.split()
    assert loaded == "False"
    assert not {"torch", "cupy", "numpy"} & set(modules)


def test_a_library_that_is_loaded_already_is_the_one_used(tmp_path):
    copy = shutil.copy(tarn.library_dir() / "libtarn.so", tmp_path)
    script = """
        import tarn
        tarn.step()
        print(*{line.split()[-1] for line in open("/proc/self/maps") if "libtarn" in line})
    """
    assert python(script, LD_PRELOAD=copy).stdout.split() == [copy]


def test_the_unbuilt_source_says_how_to_install(tmp_path):
    shutil.copytree(tarn.prefix(), tmp_path / "tarn", ignore=shutil.ignore_patterns("lib", "bin"))
    assert "pip install ." in python("import tarn; tarn.step()", PYTHONPATH=tmp_path).stderr


def test_a_bad_option_is_named():
    assert (
        "unknown option 'colour'"
        in python("import tarn; tarn.configure('colour=red'); tarn.step()").stderr
    )


def test_configuring_too_late_is_an_error_with_cudas_code():
    tarn.step()
    with pytest.raises(tarn.Error) as caught:
        tarn.configure("limit=1GiB")
    assert caught.value.code == 800
    assert pickle.loads(pickle.dumps(caught.value)).code == 800


def test_statistics_without_a_device_are_an_error():
    assert "Error: tarnPoolGetStats" in python("import tarn; tarn.stats()").stderr


def test_steps_reach_a_saved_profile(tmp_path):
    file = tmp_path / "a b.tarn"
    script = f"""
        import pathlib, tarn
        tarn.configure("history=1MiB")
        tarn.step()
        tarn.save_profile(pathlib.Path({str(file)!r}))
    """
    assert python(script).stderr == ""
    report = [tarn.prefix() / "bin/tarn", "report", file, "--format=json"]
    assert len(json.loads(subprocess.check_output(report))["steps"]) == 1


def test_a_scope_can_be_read_after_its_end_and_passes_exceptions_on():
    with pytest.raises(KeyError), tarn.scope("größe") as scope:
        raise KeyError
    assert scope.stats() == tarn.ScopeStats(0, 0, 0, 0)


def test_annotations_work_as_decorators_while_timing_is_off():
    @tarn.scope("outer")
    @tarn.phase("forward")
    @tarn.op("depth", flops=1)
    def depth(n):
        return n and 1 + depth(n - 1)

    assert (depth(3), tarn.op_stats()) == (3, [])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tarn.trim(-1), "bytes_to_keep"),
        (lambda: tarn.configure("limit=1G\0"), "NUL"),
        (lambda: tarn.set_timing("all"), "off, ops, phases, communication"),
        (lambda: tarn.op("x", precision="half").__enter__(), "fp16"),
        (lambda: tarn.op("x", flops=2**64).__enter__(), "flops"),
        (lambda: tarn.op("x", "main").__enter__(), "__cuda_stream__"),
        (lambda: tarn.stats(2**32), "no device 4294967296"),
    ],
)
def test_bad_arguments_never_reach_the_library(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize(
    ("started", "of_torch", "of_cupy", "expected"),
    [(True, 16, 32, 16), (True, 0, 32, 32), (False, 16, 0, 0)],
)
def test_the_default_stream_is_the_current_one(monkeypatch, started, of_torch, of_cupy, expected):
    torch = SimpleNamespace(
        is_initialized=lambda: started, current_stream=lambda: SimpleNamespace(cuda_stream=of_torch)
    )
    cupy = SimpleNamespace(get_current_stream=lambda: SimpleNamespace(ptr=of_cupy))
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=torch))
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cupy))
    assert _streams.stream_handle(None) == expected
