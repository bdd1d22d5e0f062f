"""A bundle runs pytest's cases away from Bazel, and counts each of them."""

import os
import re
import subprocess
import sys
from pathlib import Path


def test_gpu_cases_fail_without_a_gpu_and_the_others_pass(tmp_path):
    folders = {"BUILD_WORKSPACE_DIRECTORY": tmp_path, "BUILD_WORKING_DIRECTORY": tmp_path}
    subprocess.run(["tests/package/python_bundle"], env=os.environ | folders, check=True)
    variables = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin", "CUDA_VISIBLE_DEVICES": ""}
    variables["PYTEST_ADDOPTS"] = "-k 'not on_stand_ins'"  # They are most of its time.
    command = [tmp_path / "dist/run_gpu_tests"]
    result = subprocess.run(command, env=variables, capture_output=True, text=True)

    totals = re.search(r"= (\d+) passed, \d+ deselected, (\d+) errors in", result.stdout)
    passed, failed = totals.groups()
    assert result.stdout.splitlines()[-1] == f"{passed} passed, {failed} failed, 0 skipped"
    assert "No GPU" in result.stdout
    assert result.returncode == 1
