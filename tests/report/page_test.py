"""Checks the page's data, and uses the page in headless Chromium."""

import json
import os
import re
from pathlib import Path
from typing import Any

from bench.report.writer import ALLOCATE, FREE, Writer, server, training
from tests.report import browser
from tests.report.command import PRINTABLE, CommandTest, hostile

CLICK = """const click = (time) => {
  const chart = Chart.getChart('memory');
  const clientX = chart.canvas.getBoundingClientRect().left + chart.scales.x.getPixelForValue(time);
  for (const type of ['pointerdown', 'pointerup']) {
    chart.canvas.dispatchEvent(new PointerEvent(type, {clientX, bubbles: true}));
  }
};
const press = (text) => [...document.querySelectorAll('button')]
    .find((button) => button.textContent.startsWith(text)).click();
"""


class PageTest(CommandTest):
    def page(self, writer: Writer, *flags: str) -> Path:
        self.tarn("report", self.save(writer), "--html", "page.html", *flags)
        return self.folder / "page.html"

    def data(self, writer: Writer, *flags: str) -> dict[str, Any]:
        text = self.page(writer, *flags).read_text()
        return json.loads(re.findall(r'type="application/json">(.*?)</script>', text)[0])

    def evaluate(self, writer: Writer, script: str) -> Any:
        if browser.PROBLEM:
            # Bazel knows of a skip only from this file.
            case = (
                f'<testcase name="chromium"><skipped message="&#10;{browser.PROBLEM}"/></testcase>'
            )
            Path(os.environ["XML_OUTPUT_FILE"]).write_text(f"<testsuite>{case}</testsuite>")
            self.skipTest(browser.PROBLEM)
        return browser.evaluate(self.page(writer), CLICK + script)

    def test_merging_keeps_a_brief_peak_and_all_busy_time(self) -> None:
        writer = training(200_000)
        writer.block(ALLOCATE, 70_199_500, 1, 2**40)
        writer.block(FREE, 70_199_501, 1, 2**40)
        data = self.data(writer)
        (memory,) = data["memory"]
        self.assertIn((70_199_500, 2**40), zip(memory["times"], memory["live"], strict=True))
        self.assertLess(len(memory["times"]), 40_000)
        spans = [span for lane in data["timeline"]["lanes"] for span in lane["spans"]]
        self.assertLess(len(spans), 20_000)
        self.assertEqual(sum(span[5] for span in spans), 50_000 * (1500 + 1900))

    def test_the_changes_add_up_to_what_is_live_at_each_moment(self) -> None:
        for writer, flags in (server(30_000, 100), []), (training(4000), ["--steps", "3-5"]):
            (memory,) = self.data(writer, *flags)["memory"]
            total = 0
            for changes, live in zip(memory["changes"], memory["live"], strict=True):
                total += sum(changes[1::3])
                self.assertEqual(total, live)
            self.assertEqual(
                max(memory["live"]), self.report("a.tarn", *flags)["memory"][0]["peak_live_bytes"]
            )

    def test_names_stay_text(self) -> None:
        cells, bars, images = self.evaluate(
            hostile(), "return [texts('td'), texts('#flame button'), texts('img')]"
        )
        self.assertIn(PRINTABLE, cells)
        self.assertIn(f"{PRINTABLE} · 64 B in 1 block", bars)
        self.assertEqual(images, [])

    def test_empty_panels_are_left_out(self) -> None:
        self.assertEqual(self.evaluate(Writer(), "return texts('h2')"), ["Processes"])

    def test_it_opens_on_the_failure_and_a_click_shows_another_moment(self) -> None:
        w = Writer()
        main = "main.py:1 in <module>"
        w.block(ALLOCATE, 100, 1, 300, stack=w.stack("a.py:2 in f", main), tag=w.text("model"))
        w.block(ALLOCATE, 200, 2, 500, stack=w.stack("a.py:3 in g", main))
        w.block(FREE, 400, 2, 500)
        w.block(ALLOCATE, 600, 3, 100, stack=w.stack("b.py:4 in h", main))
        w.fail(700, 900, limit=1000)
        script = """const view = () => [texts('#flame button'), texts('#largest td:first-child')];
            const seen = [texts('#moment'), view()];
            click(300);
            seen.push(view());
            press('model');
            seen.push(view()[0].length);
            press('File');
            return [...seen, texts('#legend > span').sort()];"""
        title, at_failure, clicked, focused, legend = self.evaluate(w, script)
        self.assertEqual(title, ["Live at the failure"])
        self.assertEqual(at_failure[1], ["300 B", "100 B"])
        self.assertIn("b.py:4 in h · 100 B in 1 block", at_failure[0])
        self.assertEqual(clicked[1], ["500 B", "300 B"])
        self.assertEqual(
            clicked[0][:3],
            [
                "Live · 800 B in 2 blocks",
                f"{main} · 500 B in 1 block",
                "a.py:3 in g · 500 B in 1 block",
            ],
        )
        self.assertEqual(focused, 4)
        self.assertEqual(legend, ["Reserved", "a.py", "b.py"])

    def test_ten_thousand_streams_leave_the_page_small(self) -> None:
        writer = server(20_000, 10_000)
        op = writer.op("request", "kernel")
        for stream in range(10_000):
            writer.span(op, stream * 1000, stream * 1000 + 500, stream)
        script = "return [texts('#lanes-note')[0], document.querySelectorAll('*').length]"
        note, nodes = self.evaluate(writer, script)
        self.assertIn("9,952 less busy streams", note)
        self.assertLess(nodes, 30_000)
