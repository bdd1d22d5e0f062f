import sys
import unittest

from bench.runner.launch import launch
from bench.runner.plan import benchmark_names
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
        runs["memory/tarn/d"] = {"taken_1": 1.10, "taken_5": 1.11}
        self.assertEqual(
            judged(results_of(runs)), [("1.024, 1.100", True), ("1.026, 1.110", False)]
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
        times = {"tarn": (100, 100), "torch": (200, 801), "cub": (90, 9000), "floor": (1, 1)}
        runs = {
            f"time/{peer}/{trace}": {"ns_per_event": time}
            for peer, pair in times.items()
            for trace, time in zip("ab", pair, strict=True)
        }
        self.assertEqual(
            judged(results_of(runs)),
            [("4.00 times PyTorch", True), ("at least 0.90 times (a, CUB)", False)],
        )

    def test_a_pair_is_judged_at_its_worst_size(self) -> None:
        times = {"tarn": (100, 100), "stream": (50, 50), "cub": (900, 450), "rmm": (500, 500)}
        results = results_of(
            {
                f"pair/{peer}/{size}": {"ns_per_pair": time}
                for peer, pair in times.items()
                for size, time in zip((4194304, 256), pair, strict=True)
            }
        )
        self.assertEqual(judged(results), [("4.50 times CUB", True), ("9.00 times CUB", True)])
        self.assertIn("| 256 B | 100 | 50 | 500 | 450 |\n| 4 MiB | 100 |", report(results))

    def test_tarn_is_compared_with_itself_and_with_no_allocator(self) -> None:
        results = results_of(
            {
                "threads/tarn/1": {"events_per_us": 10},
                "threads/tarn/8": {"events_per_us": 59},
                "random/tarn/1000": {"ns_per_event": 100},
                "random/tarn/1000000": {"ns_per_event": 300},
                "random/rmm/1000000": {},
                "zeroed/tarn/1024": {"us_per_block": 104},
                "zeroed/floor/1024": {"us_per_block": 100},
            }
        )
        expected = [("5.90 times", False), ("3.00 times", True), ("+4.0%", False)]
        self.assertEqual(judged(results), expected)
        self.assertIn("| 1,000 | 100 | - |\n| 1,000,000 | 300 | too slow |", report(results))

    def test_room_is_compared_with_every_peer(self) -> None:
        runs = {
            "room/tarn/a": {"room": 1.03, "peak_live_bytes": GIB},
            "room/cub/a": {},
            "room/rmm/a": {"room": 1.01},
        }
        self.assertEqual(judged(results_of(runs))[1], ("more on a than RMM pool", False))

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


class PlanTest(unittest.TestCase):
    def test_each_process_runs_only_what_suits_its_peer(self) -> None:
        measures = ["memory", "queued", "pinned"]
        traces = ["a", "serving_4_streams"]
        self.assertEqual(
            benchmark_names("arena", measures, traces, floor=True),
            ["queued/arena/serving_4_streams", "queued/floor/serving_4_streams"],
        )
        self.assertEqual(
            benchmark_names("malloc", ["random", "room"], traces, floor=False),
            ["random/malloc/1000"],
        )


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
