"""Checks what the report says first: the failure, and whether memory leaks."""

import random
from collections.abc import Callable

from bench.report.writer import ALLOCATE, FREE, STEP, Writer
from tests.report.command import VERSION_1, CommandTest

MIB = 2**20
POOL, HOST = 4, 63


def run(
    steps: int, sizes_at: Callable[[int], list[int]], tag: Callable[[int], str] | None = None
) -> Writer:
    """`sizes_at` gives the blocks that one line holds at the end of each step."""
    w = Writer()
    w.block(ALLOCATE, 1, 10**6, 900 * MIB, stack=w.stack("optim.py:3 in setup"))
    held: list[int] = []
    for step in range(steps):
        sizes, at = sizes_at(step), step * 100
        origin = {"tag": w.text(tag(step))} if tag else {"stack": w.stack("a.py:7 in keep")}
        for i in range(max(len(held), len(sizes))):
            if held[i : i + 1] == sizes[i : i + 1]:
                continue
            if i < len(held):
                w.block(FREE, at + 10, i + 1, held[i])
            if i < len(sizes):
                w.block(ALLOCATE, at + 20, i + 1, sizes[i], **origin)
        held = sizes
        w.add(STEP, "qQ", at + 100, step)
    return w


class AnswersTest(CommandTest):
    def verdict(self, writer: Writer) -> str:
        return self.report(self.save(writer))["answers"][0]["headline"]

    def test_growth_is_found_whatever_its_shape(self) -> None:
        for shape, writer, rate in (
            ("a list", run(4, lambda step: [MIB] * step), "1.00 MiB"),
            ("a concatenation", run(8, lambda step: [MIB * (step + 1)]), "1.00 MiB"),
            ("now and then", run(30, lambda step: [MIB] * (step // 4)), "256.00 KiB"),
            ("late", run(50, lambda step: [MIB] * (step - 44)), "1.00 MiB"),
            (
                "two optimisers",
                run(20, lambda step: [MIB] * (step // 2 + step % 2 * 2)),
                "512.00 KiB",
            ),
        ):
            with self.subTest(shape):
                self.assertEqual(
                    self.verdict(writer),
                    f"Leak: live memory on gpu0 grows by {rate} a step, "
                    "allocated at a.py:7 in keep.",
                )

    def test_blocks_on_the_host_are_summed_with_their_time_there(self) -> None:
        w = Writer()
        w.add(POOL, "3I", 1, HOST, w.text("overflow of pool 0"))
        logits, loss = w.stack("a.py:7 in logits"), w.stack("a.py:9 in loss")
        w.block(ALLOCATE, 10, 1, 900 * MIB)
        for begin in (100, 400):
            w.block(ALLOCATE, begin, 2, 30 * MIB, pool=1, stack=logits)
            w.block(ALLOCATE, begin + 20, 3, 2 * MIB, pool=1, stack=loss)
            w.block(FREE, begin + 50, 2, 30 * MIB, pool=1)
            w.block(FREE, begin + 60, 3, 2 * MIB, pool=1)
        report = self.report(self.save(w))
        self.expect(
            report["on_host"],
            "pool blocks peak_bytes on_host_ns site",
            ("overflow of pool 0", 2, 30 * MIB, 100, "a.py:7 in logits"),
            ("overflow of pool 0", 2, 2 * MIB, 80, "a.py:9 in loss"),
        )
        self.assertEqual(
            report["answers"][-1]["headline"],
            "Up to 32.00 MiB of the job's blocks was in the host's memory, for 120 ns in all.",
        )

    def test_healthy_shapes_are_no_leak(self) -> None:
        choose = random.Random(5).randrange
        for shape, writer in (
            ("a first step", run(10, lambda _: [MIB])),
            ("a slow start", run(10, lambda step: [MIB] * min(step, 2))),
            ("a cache that fills", run(20, lambda step: [MIB] * min(step, 10))),
            ("a list for each epoch", run(28, lambda step: [MIB] * (step % 10))),
            ("longer batches", run(5, lambda step: [MIB * (step + 1)])),
            *(("varied batches", run(n, lambda _: [choose(MIB)])) for n in range(4, 40)),
        ):
            with self.subTest(shape):
                self.assertRegex(self.verdict(writer), "^No leak: ")
                self.expect(self.report("a.tarn")["step_summary"], "growth_per_step_bytes", (0,))

    def test_growth_under_a_new_tag_in_each_step_is_found(self) -> None:
        writer = run(6, lambda step: [MIB] * step, lambda step: f"step {step}")
        self.assertEqual(
            self.verdict(writer), "Leak: live memory on gpu0 grows by 1.00 MiB a step."
        )

    def test_kept_scalars_are_named_without_alarm(self) -> None:
        answer = self.report(self.save(run(9, lambda step: [4] * step)))["answers"][0]
        self.assertFalse(answer["fault"])
        self.assertRegex(answer["headline"], "^No leak that matters: .* 4 B a step.* a.py:7")

    def test_too_few_steps_give_no_verdict(self) -> None:
        report = self.report(self.save(run(3, lambda step: [MIB] * step)))
        self.assertIn("takes 4 marked steps, and this has 3", report["answers"][0]["headline"])
        self.expect(report["step_summary"], "growth_per_step_bytes", (None,))
        self.expect(
            report["live_at_end"], "site blocks", ("optim.py:3 in setup", 1), ("a.py:7 in keep", 2)
        )

    def test_a_failure_has_what_was_live_then_whatever_steps_are_chosen(self) -> None:
        w = run(5, lambda _: [MIB])
        text = "out of memory for 2 GiB: the limit is 1 GiB\nWhat would help:\n  - Less.\n  - More."
        w.fail(450, 5, "an earlier one")
        w.fail(600, 2**31, text, w.stack("/home/me/lm/head.py:9 in f", "main.py:2 in <module>"))
        w.block(FREE, 601, 10**6, 900 * MIB)
        for flags in [], ["--warmup", "2"]:
            answer = self.report(self.save(w), *flags)["answers"][0]
            self.assertEqual(
                answer["headline"],
                "Out of memory on gpu0 after step 4: asked for 2.00 GiB, with 901.00 MiB live.",
            )
            self.expect(
                answer["details"],
                "label figure text",
                ("Why", "", "the limit is 1 GiB"),
                ("Asked by", "", "lm/head.py:9 in f, from main.py:2"),
                ("Held by", "900.00 MiB", "optim.py:3 in setup (1 block)"),
                ("", "1.00 MiB", "a.py:7 in keep (1 block)"),
                ("Would help", "", "Less."),
                ("", "", "More."),
                ("Also", "", "1 other request failed"),
            )

    def test_a_line_on_many_streams_has_one_row(self) -> None:
        w = Writer()
        for stream in range(100):
            w.block(ALLOCATE, stream, stream + 1, 10, stream=stream, stack=w.stack("a.py:1 in f"))
        self.expect(
            self.report(self.save(w))["peak"], "stream blocks bytes", ("100 streams", 100, 1000)
        )

    def test_the_rank_that_failed_first_is_the_answer(self) -> None:
        ranks = [Writer(rank) for rank in range(3)]
        ranks[0].fail(90, 1)
        ranks[2].fail(40, 2)
        files = [self.save(writer, f"{i}.tarn") for i, writer in enumerate(ranks)]
        self.assertIn("on gpu0 of rank 2: asked for 2 B", self.tarn("report", *files))

    def test_a_stored_version_1_profile_has_its_answer(self) -> None:
        self.assertRegex(self.tarn("report", VERSION_1), "^Out of memory .* asked for 1.00 TiB")
