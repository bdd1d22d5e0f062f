"""The benchmark's verdicts."""

import math
from unittest.mock import Mock

import pytest

from bench.pytorch.__main__ import measure_server
from bench.pytorch.plan import ALLOCATORS, SERVING
from bench.pytorch.report import Results, Run, markdown, verdicts
from bench.pytorch.report_servers import COUNTS, Served


def run(seconds=1.0, reserved=100, digest="same"):
    """Tarn's figures beside peers that take 1 s and reserve 110 MiB for 100."""
    peaks = {name: {"allocated": 100 << 20, "reserved": 110 << 20} for name in ALLOCATORS}
    peaks["tarn"] = {"allocated": 100 << 20, "reserved": reserved << 20}
    return Run(
        digests=dict.fromkeys(ALLOCATORS, "same") | {"tarn": digest},
        passes=dict.fromkeys(ALLOCATORS, ((1, 2), (2, 1))) | {"tarn": [[9, seconds], [seconds, 9]]},
        peaks=peaks,
        counters=[],
    )


def batches(own):
    peer = {"batch": 40, "reserved": 9, "allowed": 10}
    return dict.fromkeys(ALLOCATORS, peer) | {"tarn": peer | {"batch": own}}


def calls(own):
    """The faster mode takes 1 s, and cudaMallocAsync is no mode."""
    times = {"tarn": [own] * 3, "native": [2] * 3, "expandable": [1] * 3, "async": [0.1] * 3}
    return {"Empty tensor of 1 KiB": times, "`x + x`": times}


def figures(rate):
    return {"rate": rate, "reserved": 120, "allocated": 100} | dict.fromkeys(COUNTS.values(), 0)


def servers(*rates):
    """Tarn serves 100 a second with no limit. With no rates, it runs out under the limit."""
    tight = Served("tarn", 1.2, [figures(rate) for rate in rates], ran_out=not rates)
    return {SERVING: [Served("tarn", math.inf, [figures(100)] * 3), tight]}


@pytest.mark.parametrize(
    ("results", "missed"),
    [
        (Results({"a": run(1.009, 104), SERVING: run(1, 109)}, batches(40)), []),
        (Results({"a": run(digest="other")}), ["a"]),
        (Results({"a": run(), "b": run(seconds=1.02)}), ["+2.0% at worst, on b"]),
        (Results({"a": run(reserved=100), "b": run(reserved=121)}), ["1.100"]),
        (Results({SERVING: run(reserved=110)}), ["110 against 110 MiB"]),
        (Results(batches=batches(39)), ["39 against 40"]),
        (Results(calls=calls(0.85), servers=servers(96, 50, 95)), []),
        (Results(calls=calls(0.86)), ["0.860"]),
        (Results(servers=servers(94, 94, 100)), ["94.0%"]),
        (Results(servers=servers()), ["0.0%"]),
    ],
)
def test_only_the_missed_targets_are_reported_as_missed(results, missed):
    assert [verdict.measured for verdict in verdicts(results) if not verdict.met] == missed
    assert markdown(results).count("Missed") == len(missed)


def test_one_lucky_step_of_a_peer_moves_the_best_time_but_not_the_paired_one():
    passes = {name: [[2], [4], [2]] for name in ALLOCATORS} | {"native": [[2], [4], [1]]}
    swinging = Run({}, passes | {"tarn": [[2.2], [4.4], [2.2]]}, {}, [])
    assert swinging.slowdown() == pytest.approx(2.2)
    assert swinging.paired_slowdown() == pytest.approx(1.1)


def test_servers_are_limited_by_their_live_bytes_until_they_run_out():
    asked = []

    def ask(name, _method, seed, limit):
        asked.append((name, seed, limit))
        return None if name == "native" and limit < 150 else figures(1)

    cases = measure_server(Mock(names=["tarn", "native", "async"], ask=ask), SERVING, 2)
    assert [limit for name, _, limit in asked if name == "tarn"] == [
        *(math.inf, 150, 120),
        *(120, 150, math.inf),
    ]
    assert [limit for name, _, limit in asked if name == "async"] == [math.inf] * 2
    assert [(case.allocator, case.limit) for case in cases if case.ran_out] == [("native", 1.2)]
    assert ("native", 1, 120) not in asked
