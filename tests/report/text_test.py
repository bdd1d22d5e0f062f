"""Checks that the text report fits a terminal, and explains its empty tables."""

import os
import subprocess
import termios
import unicodedata

from bench.report.writer import ALLOCATE, Writer
from tests.report.command import TARN, VERSION_1, CommandTest


def width(line: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in line)


def long_names() -> Writer:
    w = Writer()
    for i, name in enumerate(["void kernel<" + "float, " * 99 + "Last>()", "畳み込み" * 60]):
        w.span(w.op(name, name), 0, 100 + i, flops=10, size=10)
        w.block(ALLOCATE, i, i + 1, 64, tag=w.text(name), stack=w.stack(name, name))
        w.fail(9, 128, f"no: {name}\n  - {name}", w.stack(name))
    return w


class TextTest(CommandTest):
    def test_no_line_is_wider_than_the_screen_and_no_column_is_lost(self) -> None:
        for file in self.save(long_names()), VERSION_1:
            for columns in 40, 61, 80, 132:
                text = self.tarn("report", file, "--by", "name", columns=columns)
                self.assertLessEqual(max(map(width, text.splitlines())), columns)
                for heading in "Bandwidth", "Of peak", "p99", "Live at end":
                    self.assertIn(heading, text)

    def test_a_long_name_keeps_both_ends(self) -> None:
        text = self.tarn("report", self.save(long_names()), "--table", "ops", columns=100)
        self.assertRegex(text, r"void kernel<float.*\.\.\..*Last>\(\)")

    def test_the_width_is_the_terminals_or_else_100(self) -> None:
        command = [TARN, "report", self.folder / self.save(long_names()), "--table", "explanation"]
        screen, terminal = os.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        termios.tcsetwinsize(terminal, (24, 70))
        subprocess.run(command, stdout=terminal, env={}, check=True)
        shown = os.read(screen, 4096).decode(errors="ignore")
        self.assertIn(max(map(width, shown.splitlines())), (69, 70))
        piped = subprocess.check_output(command, env={}, text=True)
        self.assertIn(max(map(width, piped.splitlines())), (99, 100))

    def test_every_empty_table_says_why(self) -> None:
        file = self.save(Writer())
        reasons = self.tarn("report", file).partition("Empty tables\n")[2].splitlines()
        named = {key for line in reasons for key in line.partition(":")[0].strip().split(", ")}
        empty = {key for key, rows in self.report(file).items() if not rows}
        self.assertEqual(named, empty - {"warnings", "answers"})
        self.assertIn("kernels=on", self.tarn("report", file, "--table", "ops"))
