"""Checks what the command does with odd text, odd files and dangerous outputs."""

import csv
import io
import json
import resource
import signal
import subprocess

from bench.report.writer import FREE, Writer
from tests.report.command import HOSTILE, PRINTABLE, TARN, VERSION_1, CommandTest, hostile


class FilesTest(CommandTest):
    def test_names_stay_text(self) -> None:
        file = self.save(hostile())
        decoded = HOSTILE.decode(errors="replace")
        self.expect(self.report(file)["ops"], "kind", (decoded,))
        for form, separator in ("csv", ","), ("tsv", "\t"):
            text = io.StringIO(self.tarn("report", file, "--format", form))
            self.expect(
                [*csv.DictReader(text, delimiter=separator)], "kind calls", ("'" + PRINTABLE, "1")
            )
        text = self.tarn("report", file)
        self.assertIn(PRINTABLE, text)
        self.assertNotIn("\x1b", text)
        self.tarn("report", file, "--perfetto", "t.json")
        events = json.loads((self.folder / "t.json").read_text())["traceEvents"]
        self.expect([e for e in events if e["ph"] == "X"], "name", (decoded,))
        self.expect([e for e in events if e["ph"] == "C"], "args", ({"live": 64, "reserved": 0},))

    def test_foreign_and_newer_files_are_refused(self) -> None:
        newer = b"TARNPROF\2" + VERSION_1.read_bytes()[9:]
        for data, cause in (
            (b"Thread,Time,Action,Pointer\n", "not a Tarn"),
            (b"", "empty"),
            (newer, "version 2"),
        ):
            (self.folder / "odd").write_bytes(data)
            self.assertIn(cause, self.tarn("report", "odd", status=2))
            self.assertIn(cause, self.tarn("diff", VERSION_1, "odd", status=2))
        self.assertIn("No such file", self.tarn("report", "absent", status=2))

    def test_a_cut_or_damaged_file_reads_up_to_its_last_whole_record(self) -> None:
        w = Writer()
        w.add(999, "Q", 0)  # A later release's record.
        op = w.op("fc", "gemm")
        w.span(op, 0, 10)
        w.span(op, 10, 30)
        (self.folder / "cut").write_bytes(w.data[:-1])
        self.expect(self.report("cut")["ops"], "total_ns", (10,))
        self.assertIn("cut short", self.tarn("report", "cut"))
        offset = len(w.data)
        w.block(FREE, -(2**63), 1, 1)
        report = self.report(self.save(w))
        self.expect(report["ops"], "total_ns", (30,))
        self.assertIn(f"byte {offset} is damaged", report["warnings"][0])

    def test_no_output_overwrites_a_profile(self) -> None:
        file = self.save(hostile())
        before = (self.folder / file).read_bytes()
        (self.folder / "link").symlink_to(file)
        for flag in "-o", "--html", "--perfetto", "--rmm":
            self.assertIn("not overwritten", self.tarn("report", file, flag, "link", status=2))
        self.assertEqual((self.folder / file).read_bytes(), before)
        self.assertIn(
            "two outputs", self.tarn("report", file, "-o", "x", "--html", "./x", status=2)
        )
        self.assertIn("cannot write", self.tarn("report", file, "-o", "no/folder", status=2))

    def test_a_write_that_fails_leaves_the_old_file(self) -> None:
        def fill_the_disk() -> None:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        out = self.folder / "out"
        out.write_text("earlier")
        for flag in "-o", "--html", "--perfetto", "--rmm":
            command = [TARN, "report", VERSION_1, flag, out]
            done = subprocess.run(command, capture_output=True, preexec_fn=fill_the_disk)
            self.assertEqual(done.returncode, 2)
            self.assertIn(b"out: File too large", done.stderr)
            self.assertEqual([file.read_text() for file in self.folder.iterdir()], ["earlier"])

    def test_a_replaced_file_keeps_its_link_and_its_permissions(self) -> None:
        real = self.folder / "real"
        (self.folder / "link").symlink_to("real")
        self.tarn("report", VERSION_1, "--html", "link")
        real.chmod(0o640)
        self.tarn("report", VERSION_1, "-o", "link")
        self.assertEqual(real.read_text(), self.tarn("report", VERSION_1))
        self.assertEqual(real.stat().st_mode & 0o777, 0o640)

    def test_a_pipe_or_a_descriptor_is_written_where_it_is(self) -> None:
        text = self.tarn("report", VERSION_1)
        self.assertEqual(self.tarn("report", VERSION_1, "-o", "/dev/stdout"), text)
        (self.folder / "log").write_text("earlier\n")
        with (self.folder / "log").open("a") as log:
            command = [TARN, "report", VERSION_1, "-o", "/dev/stdout"]
            subprocess.run(command, stdout=log, env={"COLUMNS": "500"}, check=True)
        self.assertEqual((self.folder / "log").read_text(), "earlier\n" + text)

    def test_one_table_goes_to_a_file(self) -> None:
        self.tarn("report", VERSION_1, "--format", "csv", "--table", "scopes", "-o", "out.csv")
        self.assertEqual(
            (self.folder / "out.csv").read_text(), "rank,tag,calls,peak_bytes\n0,scratch,1,5000\n"
        )
        for more in ([], ["--html", "page.html"]):
            refusal = self.tarn("report", VERSION_1, "--table", "nope", *more, status=2)
            self.assertIn("streams", refusal)
