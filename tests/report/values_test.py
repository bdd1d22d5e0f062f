"""Checks the report's figures on profiles that are small enough to work out by hand."""

import json

from bench.report.writer import ALLOCATE, COVERAGE, DROPPED, FREE, HOST_WAIT, STEP, Activity, Writer
from tests.report.command import VERSION_1, CommandTest

STATES = "busy_ns waiting_ns idle_ns unobserved_ns"


def steps(op_time: int = 10, leak: int = 8) -> Writer:
    """Four steps of 100 ns. The first is slow, and each op runs a step after it is queued."""
    w = Writer()
    op = w.op("fc", "gemm")
    for step in range(4):
        at = step * 100
        w.span(op, at + 100, at + 100 + (op_time if step else 90), queued=at + 1)
        w.block(FREE, at + 50, 1, 0)  # Ahead of its allocation in the file.
        w.block(ALLOCATE, at + 10, 1, 100 if step else 5000, tag=w.text("scratch"))
        w.block(ALLOCATE, at + 60, 10 + step, leak, tag=w.text("log"))
        w.add(STEP, "qQ", at + 100, step)
    return w


class ValuesTest(CommandTest):
    def test_ops_by_kind_and_in_order(self) -> None:
        w = Writer()
        late, early, relu = w.op("late", "gemm"), w.op("early", "gemm"), w.op("act", "relu")
        w.span(late, 40, 90, stream=2)
        w.span(early, 0, 10)
        w.span(relu, 10, 35)
        w.span(early, 50, 65)
        w.span(w.op("forward", "phase", Activity.PHASE), 0, 65)
        keys = "kind share calls mean_ns min_ns max_ns"
        report = self.report(self.save(w))
        self.expect(
            report["ops"], keys, ("gemm", 0.75, 3, 25, 10, 50), ("relu", 0.25, 1, 25, 25, 25)
        )
        self.expect(report["phases"], "phase total_ns", ("forward", 65))
        self.expect(
            self.report("a.tarn", "--by", "order")["ops"], "name", ("early",), ("act",), ("late",)
        )

    def test_a_module_sums_its_operators_and_blocks_over_layers(self) -> None:
        w = Writer()
        for i, (kind, module, phase) in enumerate(
            [
                ("aten::linear", "Net.layers.0.up", "forward"),
                ("aten::linear", "Net.layers.11.up", "forward"),
                ("aten::mm", "Net.layers.11.up", "backward"),
                ("aten::relu", "Net.2", "forward"),
            ]
        ):
            name = f"{kind} in {module}"
            w.span(w.op(name, kind, phase=phase), 100 * i, 100 * i + 10 * (i + 1), source=1)
            stack = w.stack(f"operator: {name}", "net.py:7 in forward")
            w.block(ALLOCATE, i, i + 1, 100 << i, stack=stack)
        w.span(w.op("aten::randn", "aten::randn"), 500, 600, source=1)
        report = self.report(self.save(w))
        self.expect(
            report["modules"],
            "module share total_ns backward_share bytes_at_peak",
            ("no module", 0.5, 100, 0, 0),
            ("Net.layers.*.up", 0.3, 60, 0.5, 700),
            ("Net.2", 0.2, 40, 0, 800),
        )
        self.expect(
            report["peak"][:2],
            "operator module stack",
            ("aten::relu", "Net.2", "net.py:7 in forward"),
            ("aten::mm", "Net.layers.11.up", "net.py:7 in forward"),
        )
        (holder,) = report["answers"][1]["details"]
        self.assertEqual(holder["text"], "net.py:7 in forward (4 blocks)")

    def test_an_operator_does_not_take_the_bandwidth_of_a_fill_inside_it(self) -> None:
        w = Writer()
        w.span(w.op("aten::mm", "aten::mm", Activity.ZERO), 0, 10, size=4, source=1)
        w.span(w.op("aten::mm", "aten::mm"), 10, 100, source=1)
        w.span(w.op("aten::to", "aten::to", Activity.TO_DEVICE), 100, 110, size=50, source=1)
        ops = self.report(self.save(w))["ops"]
        self.expect(ops, "kind bytes_per_second", ("aten::mm", None), ("aten::to", 5e9))

    def test_nested_ops_and_kernels_are_not_counted_twice(self) -> None:
        w = Writer()
        w.span(w.op("block", "outer"), 0, 100)
        w.span(w.op("fc", "inner"), 10, 60, depth=1)
        w.span(w.op("sgemm", "kernel"), 20, 50, source=1)
        report = self.report(self.save(w))
        self.expect(report["ops"], "kind share", ("outer", 1), ("inner", 0.5), ("kernel", 1))
        self.expect(report["streams"], STATES, (100, 0, 0, 0))

    def test_pauses_and_resumes_by_pool(self) -> None:
        pool_record, pause_record = 4, 19
        w = Writer()
        w.add(pool_record, "3I", 1, 0, w.text("weights"))
        w.add(pause_record, "qq3Q2I", 0, 30, 4096, 1000, 2048, 1, 0)
        w.add(pause_record, "qq3Q2I", 40, 45, 4096, 600, 2048, 1, 1)
        w.add(pause_record, "qq3Q2I", 50, 60, 2048, 600, 2048, 1, 0)
        w.add(pause_record, "qq3Q2I", 70, 71, 8192, 0, 0, 2, 0)
        self.expect(
            self.report(self.save(w))["pauses"],
            "pool call calls max_bytes max_copied_bytes max_host_buffer_bytes total_ns max_ns",
            ("weights", "pause", 2, 4096, 1000, 2048, 40, 30),
            ("weights", "resume", 1, 4096, 600, 2048, 5, 5),
            ("pool 2", "pause", 1, 8192, 0, 0, 1, 1),
        )

    def test_waiting_is_not_work(self) -> None:
        w = Writer()
        w.span(w.op("first", "gemm"), 0, 100, waited=30)
        w.span(w.op("", "wait", Activity.WAIT), 20, 50, other=2)
        w.span(w.op("second", "gemm"), 300, 310)
        w.add(HOST_WAIT, "qqQ4I", 5, 305, 1, 0, 1, 0, 0)
        report = self.report(self.save(w))
        self.expect(report["ops"], "kind total_ns", ("gemm", 80))
        self.expect(report["streams"], STATES, (80, 30, 0, 200))
        gaps = ("first", "second", 200, 0), ("first", "first", 30, 30)
        self.expect(report["gaps"], "previous_op next_op length_ns waiting_ns", *gaps)
        self.expect(report["stream_waits"], "waits_for total_ns", ("stream 2", 30))
        self.expect(report["host_waits"], "waits_for total_ns", ("stream", 300))

    def test_only_what_cupti_saw_is_idle(self) -> None:
        w = Writer()
        kernel = w.op("k", "kernel")
        w.span(kernel, 0, 10, source=1)
        w.span(kernel, 90, 100, source=1)
        w.add(COVERAGE, "qq", 0, 60)
        self.expect(self.report(self.save(w))["streams"], STATES, (20, 0, 50, 30))
        w.add(DROPPED, "qQQ", 40, 7, 3)
        report = self.report(self.save(w))
        self.expect(report["streams"], STATES, (20, 0, 20, 60))
        self.assertIn("dropped 7 allocations and frees, and 3 spans", report["warnings"][0])

    def test_bounds_and_bandwidth(self) -> None:
        w = Writer()
        w.span(w.op("", "gemm"), 0, 400, flops=2_000_000, size=1000)
        w.span(w.op("", "add"), 400, 600, flops=1000, size=50_000)
        w.span(w.op("", "copy", Activity.TO_DEVICE), 600, 700, size=2500)
        report = self.report(self.save(w))
        self.expect(
            report["ops"], "bound share_of_peak", ("compute", 0.5), ("memory", 0.25), (None, None)
        )
        self.expect(report["copies"], "direction bytes_per_second", ("host to device", 25e9))

    def test_percentiles_leave_out_untimed_calls(self) -> None:
        w = Writer()
        for i in range(200):
            w.block(ALLOCATE, i, i + 1, 10, ns=100 - i if i < 100 else 2**32 - 1)
        rows = self.report(self.save(w))["allocations"]
        self.expect(rows, "calls bytes mean_ns p50_ns p90_ns p99_ns", (200, 2000, 50.5, 50, 90, 99))

    def test_warm_up_leaves_the_sums_and_the_divisor(self) -> None:
        self.expect(self.report(self.save(steps()))["ops"], "per_step_ns", (30,))
        report = self.report("a.tarn", "--warmup", "1")
        self.expect(report["ops"], "calls per_step_ns", (3, 10))
        self.expect(report["step_summary"], "steps mean_ns growth_per_step_bytes", (3, 100, 8))
        self.expect(report["peak"], "tag blocks bytes", ("scratch", 1, 100), ("log", 3, 24))
        report = self.report("a.tarn", "--steps", "1-2")
        self.expect(report["steps"], "step peak_live_bytes growth_bytes", (1, 108, 8), (2, 116, 8))
        self.assertIn("steps 0 to 3", self.tarn("report", "a.tarn", "--warmup", "4", status=2))
        self.assertIn("--steps takes", self.tarn("report", "a.tarn", "--steps", "1:2", status=2))

    def test_unmatched_events_keep_live_bytes_sane(self) -> None:
        w = Writer()
        w.block(FREE, 1, 9, 500)
        w.block(ALLOCATE, 2, 1, 70)
        w.block(ALLOCATE, 3, 1, 20)
        report = self.report(self.save(w))
        self.expect(report["memory"], "peak_live_bytes live_at_end_bytes", (70, 20))
        self.assertIn("2 allocations and frees lack", report["warnings"][0])

    def test_ranks_share_a_clock(self) -> None:
        late, early = Writer(1, start=500, unix_time=10**18 + 40), Writer(0)
        late.span(late.op("b", "gemm"), 505, 515)
        early.span(early.op("a", "gemm"), 50, 60)
        files = self.save(late, "1.tarn"), self.save(early, "0.tarn")
        self.expect(
            self.report(*files, "--by", "order")["ops"], "rank first_start_ns", (1, 45), (0, 50)
        )
        self.tarn("report", *files, "--perfetto", "t.json")
        events = json.loads((self.folder / "t.json").read_text())["traceEvents"]
        slices = [event for event in events if event["ph"] == "X"]
        self.expect(slices, "name pid ts dur", ("a", 1, 0.05, 0.01), ("b", 2, 0.045, 0.01))

    def test_spans_that_overlap_get_tracks_of_their_own(self) -> None:
        w = Writer()
        for name, start, end in ("inner", 0, 10), ("outer", 0, 50), ("across", 40, 60):
            w.span(w.op(name, "op"), start, end)
        for name, start, end in ("a", 0, 30), ("b", 20, 50), ("c", 22, 28), ("d", 30, 60):
            w.span(w.op(name, "kernel"), start, end, source=1)
        self.tarn("report", self.save(w), "--perfetto", "t.json")
        events = json.loads((self.folder / "t.json").read_text())["traceEvents"]
        tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
        ops, kernels = "gpu0 stream 1", "gpu0 stream 1 (CUPTI)"
        self.assertEqual(
            {e["name"]: tracks[e["tid"]] for e in events if e["ph"] == "X"},
            {"outer": ops, "inner": ops, "across": ops + " #2"}
            | {"a": kernels, "b": kernels + " #2", "c": kernels + " #3", "d": kernels},
        )

    def test_times_of_eight_busy_streams_are_marked_in_every_form(self) -> None:
        def profile(streams: int, **fields: int) -> str:
            w = Writer()
            op = w.op("fc", "gemm")
            for stream in range(streams):
                for start in 20 * stream, 20 * stream + 5:
                    w.span(op, start, start + 5, stream, **fields)
            return self.save(w)

        for streams, fields in (7, {"queued": 0}), (20, {}), (8, {"queued": 0, "source": 1}):
            self.assertEqual(self.report(profile(streams, **fields))["warnings"], [])
        file = profile(8, queued=0)
        self.tarn("report", file, "--html", "a.html")
        for text in (
            self.tarn("report", file),
            self.tarn("diff", file, file),
            self.report(file)["warnings"][0],
            (self.folder / "a.html").read_text(),
        ):
            self.assertIn("queued on 8 streams at once", text)

    def test_diff(self) -> None:
        files = self.save(steps()), self.save(steps(op_time=25, leak=40), "b.tarn")
        diff = json.loads(self.tarn("diff", *files, "--warmup", "1", "--format", "json"))
        self.expect(diff["ops"], "name before after ratio", ("gemm", 10, 25, 2.5))
        changes = {row["name"]: row["change"] for row in diff["memory"]}
        self.assertEqual((changes["gpu0 at peak: log"], changes["growth per step"]), (96, 32))

    def test_what_follows_the_last_mark_is_in_no_time_per_step(self) -> None:
        w = steps()
        w.block(FREE, 500, 10, 8, ns=8000)
        w.span(w.op("", "wait", Activity.WAIT), 600, 900)
        files = self.save(steps()), self.save(w, "b.tarn")
        diff = json.loads(self.tarn("diff", *files, "--format", "json"))
        times = {row["name"]: row["after"] for row in diff["times"]}
        self.assertEqual(
            times, {"step": 100, "allocating": 200, "freeing": 100, "waiting on stream 1": 0}
        )

    def test_the_rmm_log_replays_to_the_same_peak(self) -> None:
        self.tarn("report", VERSION_1, "--rmm", "log.csv")
        replay = json.loads(self.tarn("replay", "log.csv", "--format", "json"))
        self.expect([replay], "events peak_live_bytes live_bytes_at_end", (12, 5000, 32))

    def test_a_stored_version_1_profile_opens(self) -> None:
        report = self.report(VERSION_1)
        self.assertEqual(report["warnings"], [])
        self.expect(report["ops"], "kind total_ns", ("gemm", 120), ("copy", 30), ("kernel", 5))
        self.expect(report["memory"], "peak_live_bytes peak_reserved_bytes", (5000, 8192))
        self.expect(report["scopes"], "tag peak_bytes", ("scratch", 5000))
        self.expect(
            report["out_of_memory"], "bytes explanation", (2**40, "Too much.\nAsk for less.")
        )
