"""Checks the page's data, and opens it in headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from bench.report.writer import ALLOCATE, FREE, Writer, training
from tests.report.command import PRINTABLE, CommandTest, hostile

NO_CHROMIUM = "No chromium on PATH, so the report's page was not opened"


class PageTest(CommandTest):
    def page(self, writer: Writer) -> Path:
        self.tarn("report", self.save(writer), "--html", "page.html")
        return self.folder / "page.html"

    def test_merging_keeps_a_brief_peak_and_all_busy_time(self) -> None:
        writer = training(200_000)
        writer.block(ALLOCATE, 70_199_500, 1, 2**40)
        writer.block(FREE, 70_199_501, 1, 2**40)
        text = self.page(writer).read_text()
        data = json.loads(re.findall(r'type="application/json">(.*?)</script>', text)[0])
        self.assertIn([70_199_500, 2**40], data["curves"][0]["live"])
        spans = [span for lane in data["lanes"] for span in lane["spans"]]
        self.assertLess(len(spans), 20_000)
        self.assertEqual(sum(span[5] for span in spans), 50_000 * (1500 + 1900))

    def drawn(self, writer: Writer) -> str:
        """The document, once Chromium has run the page's scripts."""
        if not shutil.which("chromium"):
            # Bazel knows of a skip only from this file.
            case = f'<testcase name="chromium"><skipped message="&#10;{NO_CHROMIUM}"/></testcase>'
            Path(os.environ["XML_OUTPUT_FILE"]).write_text(f"<testsuite>{case}</testsuite>")
            self.skipTest(NO_CHROMIUM)
        flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
        command = ["chromium", *flags, f"--user-data-dir={self.folder}", self.page(writer).as_uri()]
        dom = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        self.assertRegex(dom, r'<body data-drawn-after-ms="\d+"')
        return dom

    def test_chromium_draws_it_and_names_stay_text(self) -> None:
        for writer, cell in (hostile(), PRINTABLE), (Writer(), "Made-up GPU"):
            dom = self.drawn(writer)
            self.assertIn(f">{html.escape(cell, quote=False)}</td>", dom)
            self.assertNotIn("<img", re.sub(r'title="[^"]*"', "", dom))

    def test_a_stream_for_each_request_leaves_the_timeline_drawable(self) -> None:
        writer = Writer()
        op = writer.op("request", "kernel")
        for stream in range(1, 2501):
            writer.span(op, stream * 1000, stream * 1000 + 500, stream)
        dom = self.drawn(writer)
        self.assertIn("the busiest 200 of 2500 lanes", dom)
        self.assertIn("height: 6464px", dom)
