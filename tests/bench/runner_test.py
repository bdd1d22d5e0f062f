import sys
import unittest

from bench.runner.launch import launch
from bench.runner.report import report
from bench.runner.results import Results
from bench.runner.targets import verdicts

GIB = 2**30


def results_of(runs: dict[str, dict[str, float]]) -> Results:
    return Results({}, [{"name": f"{name}/iterations:1"} | run for name, run in runs.items()])


def judged(results: Results) -> list[tuple[str, bool]]:
    return [(verdict.measured, verdict.met) for verdict in verdicts(results)]


class TargetsTest(unittest.TestCase):
    def test_memory_is_judged_on_the_mean_and_the_worst(self) -> None:
        runs = {f"memory/tarn/{trace}": {"taken_1": 1.0, "taken_5": 1.0} for trace in "abc"}
        runs["memory/tarn/d"] = {"taken_1": 1.12, "taken_5": 1.13}
        self.assertEqual(
            judged(results_of(runs)), [("1.029, 1.120", True), ("1.031, 1.130", False)]
        )

    def test_only_small_traces_get_more_room(self) -> None:
        runs = {
            "room/tarn/small": {"room": 1.06, "peak_live_bytes": GIB},
            "room/tarn/large": {"room": 1.06, "peak_live_bytes": 2 * GIB},
            "room/tarn/never": {"peak_live_bytes": GIB},
        }
        self.assertEqual(judged(results_of(runs)), [("more on large, never", False)])
        self.assertIn("| never | over 2 |", report(results_of(runs)))

    def test_speed_is_against_the_fastest_peer_and_every_trace_against_its_own(self) -> None:
        times = {"tarn": (100, 100), "torch": (200, 800), "cub": (90, 9000), "floor": (1, 1)}
        runs = {
            f"time/{peer}/{trace}": {"ns_per_event": time}
            for peer, pair in times.items()
            for trace, time in zip("ab", pair, strict=True)
        }
        self.assertEqual(
            judged(results_of(runs)),
            [("4.00 times PyTorch", True), ("at least 0.90 times (a, CUB)", False)],
        )

    def test_scaling_misses_if_memory_grows(self) -> None:
        runs = {
            "scaling/tarn/1": {"host_bytes": 100, "wall_ms": 10},
            "scaling/tarn/10": {"host_bytes": 150, "wall_ms": 100},
        }
        self.assertEqual(judged(results_of(runs)), [("1.50, 10.0", False)])

    def test_a_failed_run_meets_no_target_and_leaves_no_mean(self) -> None:
        results = results_of({"memory/tarn/a": {"taken_1": 1.0, "taken_5": 1.01}})
        results.add_error("memory/tarn/b", "it broke")
        self.assertEqual(judged(results), [("a run failed", False)] * 2)
        text = report(results)
        self.assertIn("| a | 1.000 / 1.010 |\n| b | failed |\n| Geometric mean | failed |", text)
        self.assertIn("- memory/tarn/b: it broke", text)


class LaunchTest(unittest.TestCase):
    def test_a_crash_loses_only_the_unfinished_benchmarks(self) -> None:
        program = """
import pathlib, sys
text = '{"context": {}, "benchmarks": [{"name": "room/cub/a/iterations:1", "room": 1.2}'
pathlib.Path(sys.argv[-1].partition("=")[2]).write_text(text)
sys.exit("gone")
"""
        results = Results()
        launch([sys.executable, "-c", program], ["room/cub/a", "room/cub/b"], 60, results)
        self.assertEqual(results.figures("room", "cub", "room"), {"a": 1.2})
        [(message, names)] = results.errors().items()
        self.assertEqual(names, ["room/cub/b"])
        self.assertIn("exit status 1: gone", message)

    def test_a_missing_program_is_an_error_of_each_benchmark(self) -> None:
        results = Results()
        launch(["./absent"], ["time/cub/a"], 60, results)
        self.assertEqual([*results.errors().values()], [["time/cub/a"]])
