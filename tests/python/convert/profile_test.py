"""`tarn report` on PyTorch's memory snapshots."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import tarn
from tarn.convert import main

SAMPLE = Path(__file__).with_name("snapshot.pickle").absolute()
MIB = 2**20
PACKAGES = "/env/lib/python3.12/site-packages"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frames(*places):
    return [{"filename": file, "line": line, "name": name} for file, line, name in places]


def entry(action, addr, size, time_us=0, **more):
    return {"action": action, "addr": addr, "size": size, "stream": 0, "time_us": time_us} | more


def segment(size, *blocks, device=0):
    return {"device": device, "address": 0, "total_size": size, "stream": 0, "blocks": [*blocks]}


def snapshot(*traces, segments=(), **more):
    return {"segments": list(segments), "device_traces": list(traces)} | more


def run_report(*arguments):
    command = [tarn.prefix() / "bin/tarn", "report", *arguments]
    variables = os.environ | {"PATH": str(Path(sys.executable).parent)}
    return subprocess.run(command, capture_output=True, text=True, env=variables)


def report(data):
    Path("in").write_bytes(pickle.dumps(data))
    assert main(["in", "-o", "out.tarn"]) == 0
    tables = json.loads(run_report("out.tarn", "--format=json").stdout)
    assert tables["warnings"] == []
    return tables


def test_the_sample_has_pytorchs_figures_with_steps_and_tags():
    tables = report(pickle.loads(SAMPLE.read_bytes()))
    (memory,) = tables["memory"]
    assert round(memory["peak_live_bytes"] / MIB, 2) == 210.35
    assert memory["peak_reserved_bytes"] == 260 * MIB
    assert len(tables["steps"]) == 3
    assert "Optimizer.step#AdamW.step" in {row["tag"] for row in tables["peak"]}
    assert {row["stream"] for row in tables["peak"]} == {"default stream"}


def test_the_call_site_is_the_innermost_line_outside_pytorch():
    forward = frames(
        ("??", 0, "torch::unwind::unwind()"),
        ("CUDACachingAllocator.cpp", 0, "malloc"),
        (f"{PACKAGES}/torch/nn/modules/linear.py", 134, "forward"),
        (f"{PACKAGES}/transformers/llama.py", 80, "forward"),
        ("/usr/src/python/Objects/call.c", 214, "_PyObject_MakeTpCall"),
        (f"{PACKAGES}/transformers/trainer.py", 9, "train"),
        ("<ipython-input-3>", 2, "<module>"),
    )
    backward = frames(("??", 0, "torch::autograd::generated::AddmmBackward0::apply(std::vector&&)"))
    trace = [entry("alloc", 512, 9, frames=forward), entry("alloc", 1024, 8, frames=backward)]
    assert [row["stack"] for row in report(snapshot(trace))["peak"]] == [
        "transformers/llama.py:80 in forward\n<ipython-input-3>:2 in <module>",
        "AddmmBackward0\nthe backward pass",
    ]


@pytest.mark.parametrize(
    ("size", "remedy"),
    [(1, "memory fraction"), (30, "Join the cached"), (50, "at least 8.00 MiB"), (200, "for less")],
)
def test_a_failure_is_explained(size, remedy):
    asker = frames(("train.py", 5, "step"))
    trace = [entry("alloc", 512, 60 * MIB), entry("oom", None, size * MIB, frames=asker)]
    trace[1]["device_free"] = 2 * MIB
    answer = report(snapshot(trace, segments=[segment(100 * MIB)]))["answers"][0]
    details = {line["label"]: line["text"] for line in answer["details"]}
    assert details["Why"] == "2.00 MiB of the device was free, and PyTorch had 40.00 MiB cached"
    assert details["Asked by"] == "train.py:5 in step"
    assert remedy in details["Would help"]


def test_a_leak_shows_between_optimiser_steps_in_a_history_that_began_late():
    keeper = frames(("train.py", 7, "keep"))
    trace = [entry("alloc", 512 * n, MIB, 100 * n, frames=keeper) for n in range(5, 10)]
    ranges = [
        {"stage": stage, "name": f"Optimizer.step#{name}.step", "time_us": 100 * n + 10 + offset}
        for n in range(10)
        for offset, (stage, name) in enumerate(
            [("START", "Wrap"), ("START", "SGD"), ("END", "SGD"), ("END", "Wrap")]
        )
    ]
    tables = report(snapshot(trace, external_annotations=ranges))
    assert len(tables["steps"]) == 5
    assert tables["answers"][0]["headline"].endswith(
        "1.00 MiB a step, allocated at train.py:7 in keep."
    )


def test_with_no_history_each_devices_live_blocks_are_shown():
    block = {"size": 512, "requested_size": 100, "state": "active_allocated"}
    named = block | {"frames": frames(("\udcff.py", 1, "load"))}
    tables = report(snapshot([], [], segments=[segment(512, named), segment(512, block, device=1)]))
    assert [(row["device"], row["bytes"], row["site"]) for row in tables["live_at_end"]] == [
        ("gpu0", 100, "?.py:1 in load"),
        ("gpu1", 100, "allocated before the history began"),
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (snapshot([]), "no memory and no history"),
        (snapshot([entry("alloc", 512, 8, frames=7)] * 2), "`frames` is not a list"),
        (snapshot([entry("alloc", 512, 8, 2**63)] * 2), "out of range"),
        (snapshot([entry("alloc", 512, 8)] * 2, external_annotations=[{}]), "`name` is missing"),
    ],
)
def test_a_bad_snapshot_is_refused(data, message, capsys):
    Path("in").write_bytes(pickle.dumps(data))
    assert main(["in", "-o", "out.tarn"]) == 2
    assert message in capsys.readouterr().err
    assert not Path("out.tarn").exists()


class Call:
    def __reduce__(self):
        return os.mkdir, ("called",)


def test_report_opens_a_snapshot_directly_and_never_overwrites_one():
    Path("-my snapshot").write_bytes(SAMPLE.read_bytes())
    assert "The peak on gpu0 was 210.35 MiB" in run_report("--", "-my snapshot").stdout
    assert "not overwritten" in run_report(SAMPLE, "--html=./-my snapshot").stderr


def test_report_calls_nothing_that_a_pickle_names():
    Path("in").write_bytes(pickle.dumps(Call()))
    Path("pickle.py").write_text("open('called', 'w')")
    done = run_report("in")
    assert (done.returncode, done.stdout) == (2, "")
    assert "posix.mkdir" in done.stderr
    assert not Path("called").exists()
