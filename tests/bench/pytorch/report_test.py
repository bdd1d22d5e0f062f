"""The benchmark's verdicts."""

import pytest

from bench.pytorch.plan import ALLOCATORS, DISPATCH, SERVING
from bench.pytorch.report import Results, Run, markdown, verdicts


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


@pytest.mark.parametrize(
    ("results", "missed"),
    [
        (Results({"a": run(1.009, 104), SERVING: run(1, 109), DISPATCH: run(2)}, batches(40)), []),
        (Results({"a": run(digest="other")}), ["a"]),
        (Results({"a": run(), "b": run(seconds=1.02)}), ["+2.0% at worst, on b"]),
        (Results({"a": run(reserved=100), "b": run(reserved=121)}), ["1.100"]),
        (Results({SERVING: run(reserved=110)}), ["110 against 110 MiB"]),
        (Results(batches=batches(39)), ["39 against 40"]),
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
