"""Native frames get their lines. A bundle leaves this out, since its programs are stripped."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import tarn
from tests.report.recording import STAND_IN, line_of, report

NATIVE = Path("tests/report/native").absolute()


def test_native_frames_get_their_lines_while_the_program_is_unchanged(tmp_path):
    app, profile = Path(shutil.copy(NATIVE, tmp_path / "an app")), tmp_path / "run.tarn"
    libraries = f"{STAND_IN['LD_LIBRARY_PATH']}:{tarn.library_dir()}"
    variables = {
        "TARN_OPTIONS": f"profile={profile},timing=off,stacks=16",
        "LD_LIBRARY_PATH": libraries,
    }
    subprocess.run([app], env=variables, check=True)

    weights, scratch = json.loads(report(profile, "--format=json"))["peak"]
    site, caller, *_ = weights["stack"].splitlines()
    assert f"{line_of('native.cc', 'weights')} in " in site
    assert "LoadWeights" in site
    assert caller.endswith(f"{line_of('native.cc', 'caller')} in main")
    assert scratch["site"].endswith(f"{line_of('native.cc', 'scratch')} in main")

    assert "addr2line" in json.loads(report(profile, "--format=json", PATH=""))["warnings"][0]
    os.utime(app, (0, 0))
    stale = json.loads(report(profile, "--format=json"))
    assert "an app+0x" in stale["peak"][0]["site"]
    assert stale["warnings"][0].endswith(f"have changed: {app}")
