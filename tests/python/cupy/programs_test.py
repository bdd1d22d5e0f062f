"""Runs each program, on a GPU or on the stand-ins, in a process of its own."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

import programs
import pytest
import stand_in_programs
import stand_in_regions


def run(module, name, variables):
    command = [sys.executable, module.__file__]
    env = os.environ | variables | {"PROGRAM": name}
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stderr
    assert "Exception ignored" not in result.stderr


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.gpu("cupy", *modules))
        for name, (_, modules, _, _) in programs.PROGRAMS.items()
    ],
)
def test_program(name):
    _, _, fills_device, variables = programs.PROGRAMS[name]
    # pytest's workers share the GPU.
    with Path(os.environ["TEST_TMPDIR"], "device.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if fills_device else fcntl.LOCK_SH)
        run(programs, name, variables)


def run_on_stand_ins(name, module=stand_in_programs, **variables):
    driver = Path("tests/preload/stand_in").absolute()
    run(
        module,
        name,
        {"LD_LIBRARY_PATH": str(driver), "STAND_IN_DEVICES": "2"} | variables,
    )


@pytest.mark.parametrize("name", stand_in_programs.PROGRAMS)
def test_program_on_stand_ins(name):
    run_on_stand_ins(name)


@pytest.mark.parametrize("name", stand_in_regions.PROGRAMS)
def test_regions_on_stand_ins(name):
    run_on_stand_ins(name, stand_in_regions)


def test_a_profiled_program_gets_no_more_fences(tmp_path):
    run_on_stand_ins(
        "new_objects_for_one_stream_leave_an_unannounced_capture_alone",
        TARN_OPTIONS=f"profile={tmp_path}/run.tarn",
    )


def test_a_rank_of_an_mpi_job_gets_memory_that_ucx_can_send(tmp_path):
    (tmp_path / "mpi4py.py").touch()
    run_on_stand_ins(
        "an_array_is_one_allocation_of_the_drivers_only_under_mpi",
        PMIX_RANK="0",
        PYTHONPATH=f"{tmp_path}:{os.environ['PYTHONPATH']}",
    )
