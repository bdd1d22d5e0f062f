"""Runs the `tarn` command as a user would, with any GPU hidden from it."""

import bz2
import gzip
import json
import lzma
import resource
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

TARN = Path("tools/tarn").absolute()
SERVING = Path("bench/traces/serving_4_streams.csv.xz")
MIB = 2**20
HEADER = "Thread,Time,Action,Pointer,Size,Stream\n"


def log(*rows: tuple[str, int, int, int]) -> str:
    """Each row is an action, a pointer, a size and a stream."""
    return HEADER + "".join(f"1,12:00:00.5,{a},{p:#x},{n},{s:#x}\n" for a, p, n, s in rows)


ROWS = [
    ("allocate", 0xA00, 100 * MIB + 1, 0),
    ("allocate", 0xB00, 50 * MIB, 0x70),
    ("free", 0xA00, 100 * MIB + 1, 0x70),
    ("allocate", 0xC00, 10, 0),
    ("free", 0xB00, 50 * MIB, 0x70),
]
CLEAN = log(*ROWS)


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = {"CUDA_VISIBLE_DEVICES": ""}
        self.program = TARN

    def tarn(self, *arguments: str | Path, status: int = 0) -> subprocess.CompletedProcess[str]:
        command = [self.program, *arguments]
        done = subprocess.run(
            command, capture_output=True, text=True, env=self.environment, check=False
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def write(self, contents: str | bytes) -> Path:
        path = self.folder / "my log.csv"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def replay(self, contents: str | bytes, *flags: str, status: int = 0) -> dict[str, Any]:
        done = self.tarn("replay", self.write(contents), "--format", "json", *flags, status=status)
        return json.loads(done.stdout)

    def refusal(self, *arguments: str | Path) -> str:
        done = self.tarn(*arguments, status=2)
        self.assertEqual(done.stdout, "")
        return done.stderr


class ReplayTest(CommandTest):
    def test_json_has_the_totals_and_the_streams(self) -> None:
        result = self.replay(CLEAN)
        self.assertEqual(result["events"], 5)
        self.assertEqual(result["peak_live_bytes"], 150 * MIB + 1)
        self.assertEqual(result["live_bytes_at_end"], 10)
        self.assertEqual(result["failed_allocations"], 0)
        self.assertTrue(150 * MIB < result["peak_reserved_bytes"] < 200 * MIB)
        columns = ("stream", "allocations", "frees", "peak_live_bytes")
        self.assertEqual(
            [[stream[column] for column in columns] for stream in result["streams"]],
            [["default", 2, 0, 100 * MIB + 1], ["0x70", 1, 2, 50 * MIB]],
        )

    def test_text_is_the_default(self) -> None:
        text = self.tarn("replay", self.write(CLEAN)).stdout
        self.assertRegex(text, r"Events +5\nPeak live +150\.\d+ MiB\n")
        self.assertRegex(text, r"\n0x70 +1 +2 +50\.\d+ MiB")

    def test_a_log_with_no_rows_is_valid(self) -> None:
        result = self.replay(HEADER)
        self.assertEqual((result["events"], result["peak_reserved_bytes"]), (0, 0))

    def test_compression_and_windows_change_nothing(self) -> None:
        expected = self.replay(CLEAN)
        windows = CLEAN.replace("\n", "\r\n")
        for contents in [
            *(module.compress(CLEAN.encode()) for module in (lzma, gzip, bz2)),
            gzip.compress(CLEAN[:60].encode()) + gzip.compress(CLEAN[60:].encode()),
            *(windows.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be")),
        ]:
            self.assertEqual(self.replay(contents), expected, contents)

    def test_a_log_that_began_mid_run_has_the_same_report_and_a_note(self) -> None:
        expected = self.tarn("replay", self.write(CLEAN))
        actual = self.tarn("replay", self.write(log(("free", 0xB00, 64, 0x90), *ROWS)))
        self.assertEqual(actual.stdout, expected.stdout)
        self.assertEqual(expected.stderr, "")
        self.assertIn("the log lacks their allocation: 1", actual.stderr)

    def test_reads_standard_input(self) -> None:
        output = subprocess.check_output(
            [TARN, "replay", "-", "--format=JSON"], input=CLEAN.encode()
        )
        self.assertEqual(json.loads(output), self.replay(CLEAN))

    def test_relative_paths_start_where_bazel_was_run(self) -> None:
        self.environment["BUILD_WORKING_DIRECTORY"] = str(self.folder)
        self.assertRegex(self.tarn("replay", self.write(CLEAN).name).stdout, "Events +5")

    def test_the_replay_goes_on_after_a_failed_allocation(self) -> None:
        for flag in ("--limit", "--capacity"):
            result = self.replay(CLEAN, flag, "64MiB", status=1)
            self.assertEqual((result["events"], result["failed_allocations"]), (5, 1))
            self.assertEqual(result["peak_live_bytes"], 50 * MIB + 10)
            self.assertLessEqual(result["peak_reserved_bytes"], 64 * MIB)

    def test_the_overflow_that_it_predicts_lets_a_real_job_finish(self) -> None:
        def replay(*flags: str, status: int = 0) -> dict[str, Any]:
            done = self.tarn("replay", SERVING, "--format", "json", *flags, status=status)
            return json.loads(done.stdout)

        with_room = replay()
        self.assertEqual(with_room["overflow_needed_bytes"], 0)
        small = ("--capacity", str(with_room["peak_live_bytes"] * 5 // 6))
        needed = replay(*small, status=1)["overflow_needed_bytes"]
        self.assertIn(
            f"overflow={needed // MIB}MiB", self.tarn("replay", SERVING, *small, status=1).stdout
        )
        self.environment["TARN_OPTIONS"] = f"overflow={needed}"
        result = replay(*small)
        self.assertEqual(result["peak_live_bytes"], with_room["peak_live_bytes"])
        self.assertGreaterEqual(result["peak_overflow_bytes"], result["peak_live_bytes"] // 6)
        self.assertLessEqual(result["peak_overflow_bytes"], needed)

    def test_the_first_failure_is_located(self) -> None:
        path = self.write(log(*ROWS, ("allocate", 0xD00, 2**64 - 1, 0)))
        self.assertIn(f"{path}:7: ", self.tarn("replay", path, status=1).stderr)

    def test_tarn_options_apply_unless_a_flag_overrides_them(self) -> None:
        self.environment["TARN_OPTIONS"] = "limit=64MiB"
        self.assertEqual(self.replay(CLEAN, status=1)["limit_bytes"], 64 * MIB)
        self.assertEqual(self.replay(CLEAN, "--limit", "1GiB")["limit_bytes"], 1024 * MIB)

    def test_a_profile_does_not_replace_the_log(self) -> None:
        path = self.write(CLEAN)
        self.environment["TARN_OPTIONS"] = f"profile={path}"
        done = self.tarn("replay", path)
        self.assertRegex(done.stdout, "Events +5")
        self.assertIn("is not a profile", done.stderr)
        self.assertEqual([file.read_text() for file in self.folder.iterdir()], [CLEAN])

    def test_processes_in_turn_or_at_once_each_keep_their_profile(self) -> None:
        def peak_in(profile: Path) -> int:
            report = json.loads(self.tarn("report", profile, "--format", "json").stdout)
            return report["memory"][0]["peak_live_bytes"]

        self.environment["TARN_OPTIONS"] = f"profile={self.folder / 'run.tarn'}"
        for size in (1, 2, 3):
            self.tarn("replay", self.write(log(("allocate", 0xA00, size, 0))))
        names = ("run.tarn.1", "run.tarn.2", "run.tarn")
        self.assertEqual([peak_in(self.folder / name) for name in names], [1, 2, 3])

        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "env": self.environment}
        together = {size: subprocess.Popen([TARN, "replay", "-"], **pipes) for size in range(4, 12)}
        for size, process in together.items():
            process.communicate(log(("allocate", 0xA00, size, 0)).encode())
        self.assertEqual(sorted(map(peak_in, self.folder.glob("run*"))), list(range(1, 12)))

    def test_a_lag_keeps_freed_memory_from_other_streams(self) -> None:
        rows = [(a, 0xA00, 256 * MIB, s) for s in (16, 32, 48, 64) for a in ("allocate", "free")]
        self.assertLess(self.replay(log(*rows))["peak_reserved_bytes"], 1024 * MIB)
        late = self.replay(log(*rows), "--lag", "100")
        self.assertGreaterEqual(late["peak_reserved_bytes"], 1024 * MIB)

    def test_memory_does_not_grow_with_the_log(self) -> None:
        # Read while the command waits for more input: its rusage would include this process's.
        def peak_kib_after(first: int, last: int) -> int:
            for i in range(first, last):
                pointer, stream = (i + 1) << 8, 16 << (i % 3)
                rows = [(a, pointer, 1000 + i % 7 * MIB, stream) for a in ("allocate", "free")]
                process.stdin.write(log(*rows).removeprefix(HEADER if i else "").encode())
            process.stdin.flush()
            status = Path(f"/proc/{process.pid}/status").read_text()
            return int(status.partition("VmHWM:")[2].split()[0])

        command = [TARN, "replay", "-", "--lag", "50", "--format", "json"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            short = peak_kib_after(0, 20_000)
            long = peak_kib_after(20_000, 200_000)
            self.assertEqual(json.loads(process.communicate()[0])["events"], 400_000)
        self.assertLess(long - short, 1024)


class BadInputTest(CommandTest):
    def test_a_bad_row_names_the_file_the_line_and_the_value(self) -> None:
        path = self.write(CLEAN + "1,0,allocate,0xe00,1.23E+09,0\n")
        self.assertIn(f'{path}:7: Size "1.23E+09" has lost digits', self.refusal("replay", path))

    def test_a_file_that_cannot_be_read(self) -> None:
        self.assertIn("absent.csv: No such file", self.refusal("replay", "absent.csv"))
        self.assertIn(f"{self.folder}: Is a directory", self.refusal("replay", self.folder))

    def test_a_gzip_whose_checksum_is_wrong(self) -> None:
        stored = gzip.compress(CLEAN.encode(), compresslevel=0)
        damaged = self.write(stored.replace(b"free", b"FREE"))
        self.assertIn("truncated or damaged", self.refusal("replay", damaged))

    def test_a_truncated_archive(self) -> None:
        text = lzma.decompress(SERVING.read_bytes())[: 4 * 65536].rpartition(b"\n")[0]
        for module in (lzma, gzip, bz2):
            whole = module.compress(text)
            for length in (len(whole) // 2, len(whole) - 1):
                with self.subTest(module=module.__name__, length=length):
                    message = self.refusal("replay", self.write(whole[:length]))
                    self.assertIn("truncated or damaged", message)

    def test_an_endless_line_in_an_archive_is_refused_before_it_ends(self) -> None:
        member = gzip.compress(b"7" * MIB)
        command = [TARN, "replay", "-"]
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, bufsize=0, **pipes) as process:
            with self.assertRaises(BrokenPipeError):
                process.stdin.write(gzip.compress(HEADER.encode()))
                for _ in range(10_000):
                    process.stdin.write(member)
            self.assertIn(b"input:2: the line is longer than 64 KiB", process.stderr.read())
        self.assertEqual(process.returncode, 2)

    def test_bad_flags_are_named(self) -> None:
        path = self.write(CLEAN)
        for flags in (
            ["--limit", "lots"],
            ["--device", "tpu"],
            ["--format", "xml"],
            ["--lag", "-1"],
            ["--lag", "5", "--device", "gpu"],
            ["--colour"],
        ):
            self.assertIn(flags[0], self.refusal("replay", path, *flags))
        self.assertIn("FILE", self.refusal("replay"))
        self.assertIn("replay", self.refusal())

    def test_bad_options_are_named(self) -> None:
        self.environment["TARN_OPTIONS"] = "limt=1GiB"
        self.assertRegex(self.refusal("replay", self.write(CLEAN)), "TARN_OPTIONS.*limt")

    def test_a_lack_of_host_memory_is_explained(self) -> None:
        def limit_memory() -> None:
            resource.setrlimit(resource.RLIMIT_AS, (512 * MIB, 512 * MIB))

        done = subprocess.run(
            [TARN, "replay", self.write(CLEAN)],
            capture_output=True,
            text=True,
            env={"TARN_OPTIONS": "history=1GiB"},
            preexec_fn=limit_memory,
        )
        self.assertEqual(done.returncode, 2)
        self.assertRegex(done.stderr, "^tarn: out of host memory: ")

    def test_no_gpu_to_replay_on(self) -> None:
        self.assertIn("no GPU", self.refusal("replay", self.write(CLEAN), "--device", "gpu"))


class DemoTest(CommandTest):
    def bundle(self, *files: Path) -> None:
        for file in (Path("tools/tarn"), *files):
            (self.folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, self.folder / file)
        self.program = self.folder / "tools/tarn"

    def test_without_a_gpu_it_replays_the_four_stream_trace(self) -> None:
        text = self.tarn("demo").stdout
        self.assertRegex(text, r"^No GPU: \w")
        self.assertRegex(text, r"Device +simulated")
        self.assertRegex(text, r"Events +41096\n")
        self.assertRegex(text, r"\n0x216b0a40 +6714 +6712 ")

    def test_a_bundle_finds_its_trace(self) -> None:
        self.bundle(SERVING)
        self.assertRegex(self.tarn("demo").stdout, r"Events +41096\n")

    def test_flags_and_the_exit_status_pass_through_to_tarn_ops(self) -> None:
        self.bundle()
        ops = self.folder / "tools/demo/tarn-ops"
        ops.parent.mkdir()
        ops.write_text("#!/bin/sh\nprintf '[%s]' \"$@\"\nexit 7\n")
        ops.chmod(0o755)
        done = self.tarn("demo", "--name", "a b", "--help", status=7)
        self.assertEqual(done.stdout, "[demo][--name][a b][--help]")

    def test_says_why_tarn_ops_is_missing(self) -> None:
        self.bundle()
        self.assertIn("cuDNN", self.refusal("demo", "--help"))


class ProgramTest(CommandTest):
    def test_version(self) -> None:
        self.assertRegex(self.tarn("--version").stdout, r"^tarn \d+\.\d+\.\d+\n$")

    def test_links_no_cuda_library(self) -> None:
        listing = subprocess.check_output(["ldd", TARN], text=True)
        self.assertIn("libc.so", listing)
        self.assertNotRegex(listing, r"\blib(cu|nccl|nv)")
