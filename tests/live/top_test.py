"""`tarn top`, and what publishing does to the programs that it watches."""

import json
import os
import pty
import re
import resource
import signal
import subprocess
import time

import pytest

import tarn

MIB = 1 << 20
GPU = "GPU-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0"
HOSTILE = 'a"b\\c\n\x1b[2J} 1\u202e'


@pytest.fixture
def shown(start, top, eventually):
    """A program that holds 64 MiB, once it is listed."""
    program = start()
    program("malloc(64)")
    eventually(lambda: [row for row in top() if row["live_bytes"]])
    return program


def test_with_no_process_each_form_is_empty(command, top):
    assert top() == []
    assert "None of your processes" in command("top").stdout
    assert not re.search("^[^#]", command("top", "--format", "prometheus").stdout, re.MULTILINE)


def test_processes_are_listed_largest_first(start, command, top, eventually, folder):
    small, large = start("limit=25%", RANK="1", WORLD_SIZE="2"), start()
    assert small("malloc(10), peak(100), peak(300)")[1:] == (True, False)
    large("malloc(512)")
    rows = eventually(lambda: [r["allocations"] for r in top()] == [1, 2] and top())
    assert [row["pid"] for row in rows] == [large.pid, small.pid]
    stats = small("vars(tarn.stats())")
    for key in ("live_bytes", "cached_bytes", "reserved_bytes", "peak_reserved_bytes"):
        assert rows[1][key] == stats[key]
    assert [rows[1][key] for key in ("gpu", "rank", "limit_bytes")] == [GPU, 1, 256 * MIB]
    eventually(lambda: top()[1]["failures"] == 1)
    assert re.search(rf"{large.pid} +- +512.00 MiB", command("top").stdout)
    metrics = command("top", "--format", "prometheus").stdout
    assert f'tarn_live_bytes{{gpu="{GPU}",device="0",pid="{large.pid}"}} {512 * MIB}\n' in metrics
    assert "# TYPE tarn_failures_total counter\n" in metrics
    assert {path.stat().st_mode & 0o777 for path in folder.glob("*.counters")} == {0o600}
    assert folder.stat().st_mode & 0o777 == 0o700


def test_the_rate_rises_and_falls(shown, top, eventually):
    eventually(lambda: shown("peak(1)") and top()[0]["allocations_per_second"] > 0)
    eventually(lambda: top()[0]["allocations_per_second"] == 0)


def test_tags_and_names_stay_text(shown, command, top):
    shown(f"tagged({HOSTILE!a}, 100), free(tagged('gone', 5)), tarn.name_stream(0, {HOSTILE!a})")
    tags = [(row["tag"], row["live_bytes"], row["blocks"]) for row in top("tag")]
    assert tags == [(HOSTILE, 100 * MIB, 1), (None, 64 * MIB, 1)]
    assert top("stream")[0]["name"] == HOSTILE
    for view in ("tag", "stream"):
        text = command("top", "--by", view).stdout
        assert r'a"b\c\n\x1b[2J} 1\u202e' in text
        metrics = command("top", "--by", view, "--format", "prometheus").stdout
        assert r'"a\"b\\c\\n\\x1b[2J} 1\\u202e"}' in metrics
        for line in metrics.splitlines():
            assert re.fullmatch(r'# .*|\w+\{(\w+="([^"\\]|\\["\\])*",?)+\} \d+', line)


def test_a_terminal_is_redrawn_until_an_interrupt(shown):
    screen, terminal = pty.openpty()
    with subprocess.Popen([tarn.prefix() / "bin/tarn", "top"], stdout=terminal) as viewer:
        seen = b""
        while seen.count(b"Tarn holds 64.00 MiB") < 2:
            seen += os.read(screen, 4096)
        viewer.terminate()
    assert seen.count(b"\x1b[H") >= 2


def test_a_process_that_exits_leaves_nothing(shown, folder):
    assert shown.end() == (0, "")
    assert list(folder.iterdir()) == []


def test_a_killed_process_is_gone_though_unreaped_and_its_child_lives(
    shown, top, eventually, folder
):
    child = shown("fork(signal.pause)")
    try:
        shown.kill()
        eventually(lambda: top() == [])
        assert list(folder.iterdir()) == []
    finally:
        os.kill(child, signal.SIGKILL)


def test_a_child_that_exits_leaves_its_parents_counters(shown, top):
    assert shown("os.waitpid(fork(lambda: ctypes.CDLL(None).exit(0)), 0)[1]") == 0
    assert [row["pid"] for row in top()] == [shown.pid]


def test_a_process_that_became_another_program_is_gone(shown, top, eventually):
    print("os.execvp('cat', ['cat'])", file=shown.stdin, flush=True)
    eventually(lambda: top() == [])
    assert shown.poll() is None


def test_a_stopped_process_is_marked_and_damage_is_reported(
    shown, command, top, eventually, folder
):
    shown.send_signal(signal.SIGSTOP)
    eventually(lambda: top()[0]["state"] == "stopped")
    assert f"process {shown.pid} is stopped" in command("top", "--by", "tag").stdout
    [file] = folder.glob("*.counters")
    whole = file.read_bytes()
    for damaged, why in [
        (b"", "it is damaged"),
        (whole[:-9] + b"\xff" * 9, "it is damaged"),
        (whole.replace(b"TOP1", b"TOP2"), "another version of Tarn wrote it"),
        (whole * 9000, "it is too large"),
    ]:
        file.write_bytes(damaged)
        document = json.loads(command("top", "--format", "json").stdout)
        assert (document["warnings"], document["processes"]) == ([f"skipped {file}: {why}"], [])
    file.unlink()
    os.mkfifo(file)
    assert "not a plain file" in command("top", "--format", "prometheus").stderr
    shown.send_signal(signal.SIGCONT)
    eventually(file.is_file)
    assert top()[0]["live_bytes"] == 64 * MIB


def test_another_containers_process_is_shown_while_it_writes(shown, top, eventually, folder):
    whole = next(folder.glob("*.counters")).read_bytes()
    shown.end()
    other, notes = folder / "tarn-live-7-1-9-100.counters", folder / "2026-12-31-14.log"
    other.write_bytes(whole)
    notes.write_text("the user's own")
    assert [(row["pid"], bool(row["pid_namespace"])) for row in top()] == [(1, True)]
    for file in (other, notes):
        os.utime(file, (time.time() - 60,) * 2)
    assert top() == []
    assert list(folder.iterdir()) == [notes]


def test_counters_outlast_a_capture_a_reset_and_a_dlclose(shown, top, eventually):
    stream = shown("begin_capture()")
    assert top("tag")[0]["blocks"] == 1
    assert shown(f"end_capture({stream})") == 0
    shown("__import__('_ctypes').dlclose(lib._handle), cuda.cuDevicePrimaryCtxReset_v2(0)")
    shown("malloc(8)")
    eventually(lambda: [row["live_bytes"] for row in top()] == [8 * MIB])
    assert shown.end() == (0, "")


@pytest.mark.parametrize("trouble", ["missing", "open to all", "link", "full"])
def test_a_program_that_cannot_publish_runs_as_usual(start, command, eventually, folder, trouble):
    path = folder / "absent/live" if trouble == "missing" else folder
    if trouble == "open to all":
        folder.mkdir()
        folder.chmod(0o777)
    if trouble == "link":
        folder.with_name("target").mkdir(0o700)
        folder.symlink_to("target")
    del os.environ["STAND_IN_MACHINE"]  # The fixture restores it.
    program = start(TARN_LIVE_DIR=str(path))
    if trouble == "full":
        program("signal.signal(signal.SIGXFSZ, signal.SIG_DFL).name")
        resource.prlimit(program.pid, resource.RLIMIT_FSIZE, (0, 0))
    program("malloc(8)")
    eventually(lambda: program("len(tarn.summary().samples)") >= 2)
    assert list(folder.glob("*.counters")) == []
    assert program.end() == (0, "")
    if trouble in ("open to all", "link"):
        assert f"cannot use {folder}" in command("top", status=2).stderr


def test_publishing_can_be_turned_off(start):
    count = "len(os.listdir('/proc/self/task'))"
    assert start("publish=off")(f"malloc(1), {count}")[1] == 1
    assert start()(f"malloc(1), {count}")[1] == 2
