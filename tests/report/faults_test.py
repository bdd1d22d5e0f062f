"""Records programs with planted faults, and checks that the report names the guilty line first."""

import json
import os
import subprocess
import sys

import pytest

from tests.report import browser
from tests.report.recording import PROGRAMS, STAND_IN, line_of, report

FAULTS = ["losses", "logits", "cache"]
FIRST_SCREEN = """return [...document.querySelectorAll('.answer > *')]
    .filter((node) => node.getBoundingClientRect().bottom < innerHeight)
    .map((node) => node.textContent).join(' ')"""


@pytest.fixture(
    params=["imitation.py", pytest.param("training.py", marks=pytest.mark.gpu("torch"))]
)
def program(request):
    return request.param


def record(program, fault, folder, limit="limit=256MiB"):
    profile = folder / "run.tarn"
    variables = os.environ | {"TARN_OPTIONS": f"profile={profile},timing=off,{limit}"}
    runner = ["-m", "tarn"]
    if program == "imitation.py":
        runner, variables = [], variables | STAND_IN
        variables["TARN_OPTIONS"] += ",moves=off"  # The stand-in driver cannot move a page.
    command = [sys.executable, *runner, PROGRAMS / program, fault]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert ("out of memory" in done.stderr) == (done.returncode != 0), done.stderr
    return profile


@pytest.mark.parametrize("fault", FAULTS)
def test_the_first_screen_of_text_names_the_guilty_line(program, fault, tmp_path):
    profile = record(program, fault, tmp_path)
    lines = report(profile).splitlines()
    assert lines[0].startswith("Out of memory on gpu0")
    assert line_of(program, fault) in " ".join(lines[:24])
    assert max(map(len, lines)) <= 80
    failure, leak = json.loads(report(profile, "--format=json"))["answers"]
    assert {"Why", "Held by", "Would help"} <= {line["label"] for line in failure["details"]}
    assert leak["fault"] == (fault != "logits")
    assert not leak["fault"] or line_of(program, fault) in leak["headline"]


@pytest.mark.parametrize("fault", FAULTS)
def test_the_first_screen_of_the_page_names_the_guilty_line(program, fault, tmp_path):
    if browser.PROBLEM:
        pytest.skip(browser.PROBLEM)
    report(record(program, fault, tmp_path), "--html", tmp_path / "run.html")
    assert line_of(program, fault) in browser.evaluate(tmp_path / "run.html", FIRST_SCREEN)


def test_a_leak_is_named_before_it_is_fatal(program, tmp_path):
    text = report(record(program, "cache", tmp_path, "limit=900MiB"))
    assert text.startswith("Leak:")
    assert line_of(program, "cache") in " ".join(text.splitlines()[:2])


def test_a_healthy_run_has_no_leak(program, tmp_path):
    profile = record(program, "none", tmp_path)
    assert report(profile).startswith("No leak: nothing keeps growing over 40 steps.")
    tables = json.loads(report(profile, "--format=json"))
    assert (tables["growth"], tables["step_summary"][0]["growth_per_step_bytes"]) == ([], 0)
    report(profile, "--html", tmp_path / "run.html")
    assert f'"limit":{256 << 20}' in (tmp_path / "run.html").read_text()


def test_a_failure_has_the_line_that_asked_and_the_limit(tmp_path):
    profile = record("imitation.py", "logits", tmp_path)
    (failure,) = json.loads(report(profile, "--format=json"))["out_of_memory"]
    assert failure["site"] == f"{PROGRAMS / line_of('imitation.py', 'logits')} in forward"
    assert (failure["bytes"], failure["limit_bytes"]) == (128 * 108 * 8000, 256 << 20)
    assert f"on {failure['stream']}: " in failure["explanation"]
    assert (failure["operator"], failure["module"]) == ("aten::linear", "Model.head")
    assert "Live, by call site" in failure["explanation"]
    assert "aten::linear" not in failure["explanation"]
