"""The compiled `tarn` and `python -m tarn` are one command."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tarn
from tarn import _command

COMPILED = [tarn.prefix() / "bin/tarn"]
MODULE = [sys.executable, "-m", "tarn"]
SNAPSHOT = Path("tests/python/convert/snapshot.pickle").absolute()
SHOW_OPTIONS = "import os, sys; print(os.environ['TARN_OPTIONS'], sys.argv[1:])"


@pytest.fixture
def run(tmp_path):
    def run(*command, status=0, **variables):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = os.environ | {"PATH": path, "TARN_LIVE_DIR": str(tmp_path / "live")} | variables
        done = subprocess.run(
            command, env=env, cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture
def both(run):
    """Returns what the two forms print, which must be the same."""

    def both(*arguments, **keywords):
        printed = run(*COMPILED, *arguments, **keywords)
        assert run(*MODULE, *arguments, **keywords) == printed
        return printed

    return both


def test_one_help_lists_every_command_even_beside_folders_of_their_names(both, tmp_path):
    listing = both("--help").partition("SUBCOMMANDS:")[2].partition("Python programs")[0]
    names = re.findall(r"^  (\w+)  ", listing, re.MULTILINE)
    assert sorted(names) == sorted([*_command._COMPILED, "convert", "build"])
    for name in set(names) - {"demo", "train", "infer"}:
        (tmp_path / name).mkdir()
        assert "--help" in both(name, "--help")


def test_a_snapshot_is_converted_replayed_and_reported(both, run):
    both("convert", SNAPSHOT, "-o", "trace.csv")
    replayed = run(
        *MODULE, "replay", "trace.csv", "--limit", "50%", TARN_OPTIONS="profile=run.tarn"
    )
    assert re.search("Limit +40.00 GiB", replayed)
    assert "210.35 MiB" in both("report", "run.tarn")


def test_flags_before_a_program_become_options_and_those_after_are_its_own(both, tmp_path):
    (tmp_path / "app.py").write_text(SHOW_OPTIONS)
    expected = f"limit=50%,profile={tmp_path}/a b.tarn,kernels=on ['--profile', '--']\n"
    for words in (
        ["--profile", "a b.tarn", "--kernels", "app.py"],
        ["--profile=a b.tarn", "--kernels", "--", "app.py"],
        ["--profile", "a b.tarn", "--kernels", "-m", "app"],
        ["--profile", "a b.tarn", "--kernels", "-c", SHOW_OPTIONS],
    ):
        assert both(*words, "--profile", "--", TARN_OPTIONS="limit=50%") == expected
    assert both("-c", "raise SystemExit(7)", status=7) == ""


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ([], "a command is required"),
        (["-m"], "name a script"),
        (["absent.py"], "absent.py is neither a command nor a file"),
        (["--defer-free", "absent.py"], "absent.py is not a file"),
        (["-u", "app.py"], "not expected"),
        (["build", "now"], "build takes no arguments"),
        (["--profile"], "--profile needs a file"),
        (["--profile", "a,b", "-c", "1"], "has a comma"),
        (["--profile", "absent/a", "-c", "1"], "No such file"),
        (["--kernels", "-c", "1"], "needs --profile"),
    ],
)
def test_a_wrong_command_is_refused(both, arguments, problem):
    assert problem in both(*arguments, status=2)


def test_the_compiled_command_says_when_python_or_the_package_is_missing(run):
    assert "python3 cannot be started" in run(*COMPILED, "build", status=2, PATH="/absent")
    assert "does not have. Install it" in run(*COMPILED, "build", status=2, PYTHONPATH="")
