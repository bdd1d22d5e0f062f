"""`idle` and `share` between real processes."""

import os
import signal
import sys

import pytest


@pytest.fixture
def holder(start, folder, eventually):
    """A sharing program that has peaked at 70% of the device, and is now silent."""
    program = start("share=on")
    assert program("malloc(2) and peak(716)")
    eventually(lambda: list(folder.glob("*.offered")))
    return program


def test_two_that_share_peak_in_turn(holder, start, folder, eventually):
    other = start("share=on,publish=off")
    assert other("peak(716)")
    eventually(lambda: len(list(folder.glob("*.offered"))) == 2)
    for program in (holder, other) * 3:
        assert program("peak(716)")
    assert [holder.end(), other.end()] == [(0, "")] * 2
    assert list(folder.iterdir()) == []


def test_both_must_share(holder, start):
    assert not start()("peak(716)")
    holder.end()
    assert start()("peak(716)")
    assert not start("share=on")("peak(716)")


def test_live_memory_is_not_given(holder, start):
    block = holder("malloc(716)")
    holder(f"ctypes.memset({block}, 7, 4)")
    assert not start("share=on")("peak(716)")
    assert holder(f"ctypes.string_at({block}, 4)") == b"\7" * 4


def test_a_neighbour_gives_during_its_capture(holder, start):
    stream = holder("begin_capture()")
    assert start("share=on")("peak(716)")
    assert holder(f"end_capture({stream})") == 0


def test_a_stopped_neighbour_gives_only_once_it_runs(holder, start):
    holder.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, holder.pid, os.WSTOPPED)
    other = start("share=on")
    assert not other("peak(716)")
    holder.send_signal(signal.SIGCONT)
    assert other("peak(716)")


def test_killed_and_silent_neighbours_do_not_stand_in_the_way(start, folder, eventually, holder):
    killed = start("share=on")
    killed("malloc(2)")
    eventually(lambda: len(list(folder.glob("*.offered"))) == 2)
    killed.kill()
    killed.wait()
    # As from a frozen container.
    silent = folder / f"tarn-live-7-1-9-100.{next(folder.glob('*.offered')).name.partition('.')[2]}"
    silent.touch()
    other = start("share=on")
    assert other("peak(716)")
    assert not other("peak(1023)")
    assert not list(folder.glob(f"*-{killed.pid}-*"))


def test_a_folder_that_cannot_be_used_is_reported_once(start, folder):
    program = start("share=on", TARN_LIVE_DIR=str(folder / "absent/live"))
    assert program("peak(8)")
    assert program.stderr.readline().startswith("tarn: `share=on` cannot use")
    assert not program("malloc(900) and peak(900)")
    assert program.end() == (0, "")


def test_blocks_that_stay_with_their_stream_are_shared_too(start, folder, eventually):
    pair = [start("share=on"), start("share=on")]
    assert all(program("malloc(2)") for program in pair)
    eventually(lambda: len(list(folder.glob("*.offered"))) == 2)
    assert all(pair[turn % 2]("peak_as_cupy(716)") for turn in range(4))


def test_idle_pages_return_with_no_call_and_after_a_reset(start, eventually):
    program = start("idle=100ms")
    for _ in range(2):
        assert program("malloc(2) and peak(716)")
        stream = program("begin_capture()")
        eventually(lambda: program("device_free_mib()") == 1022)
        assert program(f"end_capture({stream})") == 0
        program("peak(100), cuda.cuDevicePrimaryCtxReset_v2(0)")
    assert program.end() == (0, "")


def test_overflow_is_listed_and_profiled_and_returns_with_no_call(
    start, top, command, eventually, tmp_path
):
    program = start(f"limit=10%,overflow=50%,profile={tmp_path}/run.tarn")
    block = program("malloc(100) and malloc(300)")
    [row] = eventually(lambda: [each for each in top() if each["overflow_bytes"]])
    assert (row["live_bytes"], row["overflow_bytes"]) == (100 << 20, 300 << 20)
    assert program(f"malloc(300) or free({block})") == 0
    eventually(lambda: program("tarn.stats().overflow_reserved_bytes") == 0)
    status, errors = program.end()
    assert (status, errors.count("tarn:"), "300.00 MiB has overflowed" in errors) == (0, 1, True)
    table = command("report", tmp_path / "run.tarn", "--table", "on_host", "--format", "csv")
    assert f"overflow of pool 0,,1,{300 << 20}," in table.stdout


def test_these_options_are_the_whole_processs(start):
    program = start()
    assert program("lib.tarnPoolCreate(byref(c_void_p()), 0, b'idle=1s')") == 1
    assert b"whole process" in program("lib.tarnGetLastErrorMessage()")


def test_an_unmodified_program_sees_a_percentage_as_its_free_memory(command, monkeypatch):
    monkeypatch.setenv("TARN_OPTIONS", "limit=25%")
    code = """
from ctypes import *
cuda, context, free = CDLL("libcuda.so.1"), c_void_p(), c_size_t()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(byref(context), 0), cuda.cuCtxSetCurrent(context)
codes = [cuda.cuMemAlloc_v2(byref(c_void_p()), c_size_t(mib << 20)) for mib in (200, 200)]
cuda.cuMemGetInfo_v2(byref(free), byref(c_size_t()))
print(codes, free.value >> 20)
"""
    assert command("run", "--", sys.executable, "-c", code).stdout == "[0, 2] 56\n"
