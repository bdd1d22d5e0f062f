"""Profiles name the operator, the module and the line of each block and kernel."""

import json
import subprocess
from pathlib import Path

import pytest

import tarn

pytestmark = pytest.mark.gpu("torch")

PROGRAM = Path(__file__).absolute().with_name("programs") / "named.py"
UP = 1 + [line.endswith("# up") for line in PROGRAM.read_text().splitlines()].index(True)


def report(profile, *flags):
    command = [tarn.prefix() / "bin/tarn", "report", profile, "--format=json", *flags]
    return json.loads(subprocess.check_output(command))


@pytest.fixture
def record(python, tmp_path):
    def record(way):
        profile = tmp_path / "run.tarn"
        python("-m", "tarn", "--profile", profile, "--kernels", PROGRAM, way, tmp_path / "next")
        return report(profile, "--by=name")

    return record


def calls(tables, name, phase):
    return [op["calls"] for op in tables["ops"] if (op["name"], op["phase"]) == (name, phase)]


def check_gradients(tables):
    """A weight's gradient is made on autograd's thread, and is live at the end."""
    (gradient,) = [
        row
        for row in tables["live_at_end"]
        if (row["module"], row["operator"], row["bytes"])
        == ("Net.layers.1.up", "aten::mm", 1 << 20)
    ]
    assert gradient["site"].endswith(f"named.py:{UP} in forward (backward)")


@pytest.mark.parametrize("way", ["plain", "checkpoint", "reentrant_checkpoint"])
def test_blocks_and_kernels_have_their_names_in_both_passes(record, way):
    tables = record(way)
    check_gradients(tables)
    assert all(row["site"] for row in tables["peak"])
    assert calls(tables, "aten::tanh in Net.layers.0", "forward") == [5]
    assert calls(tables, "aten::tanh in Net.layers.0", "backward") == [5] * (way != "plain")
    assert calls(tables, "aten::tanh_backward in Net.layers.0", "backward") == [5]
    modules = {row["module"]: row for row in tables["modules"]}
    assert 0 < modules["Net.layers.*.down"]["backward_share"] < 1
    assert modules["SGD.step"]["total_ns"] > 0
    assert modules["MSELoss"]["total_ns"] > 0


def test_a_profile_that_starts_late_names_its_blocks(python, tmp_path):
    python("-m", "tarn", PROGRAM, "late", tmp_path / "run.tarn")
    check_gradients(report(tmp_path / "run.tarn"))


@pytest.mark.parametrize("way", ["compile", "graph"])
def test_a_profile_changes_no_result(python, tmp_path, way):
    profile = tmp_path / "run.tarn"
    recorded = python("-m", "tarn", "--profile", profile, "--kernels", PROGRAM, way)
    assert recorded.stdout == python("-m", "tarn", PROGRAM, way).stdout
    modules = {row["module"]: row for row in report(profile)["modules"]}
    assert 0 < modules["Net"]["backward_share"] < 1


def test_stopping_under_running_work_keeps_the_kernels_that_have_finished(record, tmp_path):
    name = "aten::tanh_backward in Net.layers.0"
    assert calls(record("running"), name, "backward") == [6]
    assert calls(report(tmp_path / "next", "--by=name"), name, "backward") == [1]
