import os
import sys
import unittest
from contextlib import closing

from bench.runner.plan import Step, server_steps, steps
from bench.runner.report import report
from bench.runner.results import Results
from bench.runner.targets import verdicts
from bench.runner.worker import Worker

GIB = 2**30


def results_of(runs: dict[str, dict[str, float]]) -> Results:
    return Results({}, [{"name": f"{name}/iterations:1"} | run for name, run in runs.items()])


def in_rounds(figure: str, runs: dict[str, list[float]]) -> Results:
    rounds = [{"name": name, figure: value} for name, values in runs.items() for value in values]
    return Results({}, rounds)


def judged(results: Results) -> list[tuple[str, bool]]:
    return [(verdict.measured, verdict.met) for verdict in verdicts(results)]


class TargetsTest(unittest.TestCase):
    def test_memory_is_judged_on_the_mean_and_the_worst(self) -> None:
        runs = {f"memory/tarn/{trace}": {"taken_1": 1.0, "taken_5": 1.0} for trace in "abc"}
        runs["memory/tarn/d"] = {"taken_1": 1.05, "taken_5": 1.06}
        self.assertEqual(
            judged(results_of(runs)), [("1.012, 1.050", True), ("1.015, 1.060", False)]
        )
        even = results_of({"memory/tarn/a": {"taken_1": 1.019, "taken_5": 1.021}})
        self.assertEqual([met for _, met in judged(even)], [True, False])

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
            [
                ("4.00 (4.00 to 4.00) times PyTorch", True),
                ("0.90 (0.90 to 0.90) times CUB on a", False),
            ],
        )

    def test_a_pair_is_judged_at_its_worst_size(self) -> None:
        times = {"tarn": (100, 100), "promised": (50, 50), "cub": (900, 450), "rmm": (500, 500)}
        results = results_of(
            {
                f"pair/{peer}/{size}": {"ns_per_pair": time}
                for peer, pair in times.items()
                for size, time in zip((4194304, 256), pair, strict=True)
            }
        )
        self.assertEqual(judged(results), [("9.00 (9.00 to 9.00) times CUB at 256 B", True)])
        self.assertIn("| 256 B | 100 | 50 | 500 | 450 |\n| 4 MiB | 100 |", report(results))

    def test_ratios_are_taken_within_each_round(self) -> None:
        # The host ran at a third of its speed in the second round.
        times = {"promised": [100, 300, 100], "rmm": [390, 1200, 380]}
        times |= {"cub": [900, 900, 900], "malloc": [1]}
        results = in_rounds("ns_per_event", {f"time/{peer}/a": of for peer, of in times.items()})
        self.assertEqual([met for _, met in judged(results)], [False, True])
        text = report(results)
        self.assertIn("| a | 100 / - | 390 / - | 900 / - | 1 / - |", text)
        self.assertIn("| a | RMM pool | 3.90 (3.80 to 4.00) |", text)

    def test_one_failed_round_fails_its_benchmark(self) -> None:
        results = in_rounds("ns_per_pair", {"pair/promised/256": [10], "pair/cub/256": [49, 49]})
        self.assertEqual([met for _, met in judged(results)], [False])
        for _ in range(2):
            results.add_error("pair/promised/256", "it broke")
        self.assertEqual(judged(results), [("a run failed", False)])
        self.assertEqual(results.errors(), {"it broke": ["pair/promised/256"]})

    def test_the_server_is_judged_at_its_end(self) -> None:
        rates = {"tarn/start": [9000, 9000], "tarn/end": [600, 800]}
        rates |= {"async/start": [6000, 6000], "async/end": [6000, 4000]}
        results = in_rounds("requests_per_s", {f"server/{of}": rate for of, rate in rates.items()})
        results.context["server_seconds"] = 60
        for index, run in enumerate(results.benchmarks):
            run["taken_bytes"] = index * 2**20
        self.assertEqual(judged(results), [("0.15 (0.10 to 0.20) times its rate", False)])
        self.assertIn("| After 60 s | 700 / 3 | 5,000 / 7 | 0.15 (0.10 to 0.20) |", report(results))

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


def planned(measure: str, peers: list[str], rounds: int = 1) -> list[str]:
    return [step.name for step in steps(measure, peers, ["a", "serving_4_streams"], rounds)]


class PlanTest(unittest.TestCase):
    def test_each_process_runs_only_what_suits_its_peer(self) -> None:
        self.assertEqual(
            [name for of in ("memory", "queued", "pinned") for name in planned(of, ["arena"])],
            ["queued/arena/serving_4_streams", "queued/floor/serving_4_streams"],
        )
        self.assertEqual(
            planned("random", ["malloc"]) + planned("room", ["malloc"]), ["random/malloc/1000"]
        )

    def test_peers_take_turns_at_each_case_and_the_next_round_reverses_them(self) -> None:
        plan = [*steps("time", ["tarn", "cub", "malloc"], ["a", "b"], 2)]
        turns = {0: "tarn promised cub malloc floor", 1: "floor cub promised tarn"}
        self.assertEqual(
            [(step.name, step.round) for step in plan],
            [(f"time/{p}/{t}", i) for i in turns for t in "ab" for p in turns[i].split()],
        )
        self.assertEqual([step.worker for step in plan[:3]], ["tarn", "tarn", "cub"])
        self.assertEqual(len(planned("memory", ["tarn"], rounds=5)), 2)

    def test_tarn_serves_alone_between_the_turns(self) -> None:
        names = ["tarn/start", "async/start"] * 2 + ["tarn/alone"] * 4
        names += ["tarn/end", "async/end"] * 2
        self.assertEqual(
            [step.name for step in server_steps(["tarn", "async", "cub"], 2, 1)],
            [f"server/{name}" for name in names],
        )


PROGRAM = """
import json, os, signal, sys
print("{}", flush=True)
for name in map(str.strip, sys.stdin):
    if name.endswith("crash"):
        print('{"context', end="")
        sys.exit("gone")
    if name.endswith("hang"):
        signal.pause()
    run = {"name": name + "/iterations:1", "room": 1.2, "cores": len(os.sched_getaffinity(0))}
    print("A library speaks")
    print(json.dumps({"context": {}, "benchmarks": [run]}), flush=True)
"""


def ask(command: list[str], plan: list[Step], timeout: float = 60) -> Results:
    results = Results()
    with closing(Worker(command, {}, timeout)) as worker:
        worker.wait_until_ready()
        for step in plan:
            worker.run(step, results)
    return results


class WorkerTest(unittest.TestCase):
    def test_a_crash_loses_only_the_unfinished_benchmarks(self) -> None:
        plan = [Step("cub", f"room/cub/{case}") for case in ("a", "crash", "b")]
        results = ask([sys.executable, "-c", PROGRAM], plan)
        self.assertEqual(results.figures("room", "cub", "room"), {"a": 1.2})
        [(message, names)] = results.errors().items()
        self.assertEqual(names, ["room/cub/crash", "room/cub/b"])
        self.assertIn("exit status 1: gone", message)

    def test_a_program_that_hangs_is_killed(self) -> None:
        results = ask([sys.executable, "-c", PROGRAM], [Step("cub", "room/cub/hang")], 0.2)
        [message] = results.errors()
        self.assertIn("after 0.2 s", message)

    def test_only_a_turn_in_a_round_is_held_to_one_core(self) -> None:
        plan = [Step("cub", "time/cub/a", 1000), Step("cub", "time/cub/b")]
        cores = ask([sys.executable, "-c", PROGRAM], plan).figures("time", "cub", "cores")
        self.assertEqual(cores, {"a": 1, "b": len(os.sched_getaffinity(0))})

    def test_a_missing_program_is_an_error_of_each_benchmark(self) -> None:
        results = ask(["./absent"], [Step("cub", "time/cub/a")])
        self.assertEqual([*results.errors().values()], [["time/cub/a"]])
