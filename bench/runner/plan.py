"""Which benchmarks the peers run, and in what order."""

from collections.abc import Iterator
from dataclasses import dataclass

KIB = 2**10
MIB = 2**20
GIB = 2**30

PEERS = ["tarn", "async", "torch", "expandable", "rmm", "arena", "cub", "malloc"]
# In the order in which they run. The server is last, since it keeps its memory.
MEASURES = [
    "pair",
    "time",
    "memory",
    "latency",
    "queued",
    "pipeline",
    "zeroed",
    "threads",
    "pinned",
    "random",
    "scaling",
    "room",
    "server",
]
# Measured in several rounds, and the figure that is compared round by round.
IN_ROUNDS = {"pair": "ns_per_pair", "time": "ns_per_event"}
# Also measured with no allocator.
WITH_FLOOR = ["time", "latency", "queued", "pipeline", "zeroed"]
TARN_FORMS = ["tarn", "stream", "promised"]
# As kServerSlice in compare.cc.
SERVER_SLICE_SECONDS = 0.25
# What the driver takes to describe the stream, for a plain handle and for a tarn::Stream.
QUERIES = ["identity", "capture"]
QUEUED_TRACE = "serving_4_streams"
LATENCY_TRACE = "gpt2_varlen_train"

NUMBERS = {
    "pair": [256, 64 * KIB, 4 * MIB, 256 * MIB],
    "pipeline": [32 * MIB],
    "zeroed": [64 * MIB, GIB],
    "threads": [1, 2, 4, 8, 16],
    "pinned": [MIB, 16 * MIB, 64 * MIB],
    "random": [1000, 30_000, 1_000_000],
    "scaling": [1, 10],
}
# With more live blocks than this, each of these would take longer than all the others together.
MOST_BLOCKS = {"rmm": 30_000, "arena": 30_000, "cub": 30_000, "malloc": 1000}


@dataclass(frozen=True)
class Step:
    """A benchmark, and the worker that runs it: a peer's, or that of "scaling"."""

    worker: str
    name: str
    round: int | None = None


def entrants(peer: str, measure: str) -> list[str]:
    """Returns the columns that the peer's process fills in for a measure."""
    if measure in ("pinned", "scaling"):
        return {
            ("tarn", "pinned"): ["tarnhost", "tarnhostasync"],
            ("malloc", "pinned"): ["host"],
            ("tarn", "scaling"): ["tarn"],
        }.get((peer, measure), [])
    return {
        ("tarn", "pair"): [*TARN_FORMS, *QUERIES],
        ("tarn", "time"): ["tarn", "promised"],
        ("arena", "memory"): [],  # It takes all its memory at the start.
        ("malloc", "room"): [],  # It needs no room beyond what is live.
    }.get((peer, measure), [peer])


def cases(measure: str, traces: list[str]) -> list[str]:
    if measure in NUMBERS:
        return [str(number) for number in NUMBERS[measure]]
    only = {"queued": QUEUED_TRACE, "latency": LATENCY_TRACE}.get(measure)
    return [trace for trace in traces if only in (None, trace)]


def steps(measure: str, peers: list[str], traces: list[str], rounds: int) -> Iterator[Step]:
    """All the peers take their turns at one case, so that the host's swings fall on them alike."""
    turns = [(peer, entrant) for peer in peers for entrant in entrants(peer, measure)]
    if measure in WITH_FLOOR:
        turns.append((peers[0], "floor"))
    for index in range(rounds) if measure in IN_ROUNDS else [None]:
        for case in cases(measure, traces):
            for peer, entrant in turns:
                too_many = measure == "random" and int(case) > MOST_BLOCKS.get(peer, int(case))
                # cudaMalloc is slow, and no ratio is taken to it.
                if not too_many and not (index and peer == "malloc"):
                    worker = "scaling" if measure == "scaling" else peer
                    yield Step(worker, f"{measure}/{entrant}/{case}", index)
        turns.reverse()


def server_steps(peers: list[str], rounds: int, seconds: float) -> list[Step]:
    """Tarn and cudaMallocAsync take turns, Tarn serves alone, and they take turns again."""

    def turns(stage: str) -> list[Step]:
        return [
            Step(peer, f"server/{peer}/{stage}", index)
            for index in range(rounds)
            for peer in peers
            if peer in ("tarn", "async")
        ]

    slices = round(seconds / SERVER_SLICE_SECONDS) if "tarn" in peers else 0
    return [*turns("start"), *[Step("tarn", "server/tarn/alone")] * slices, *turns("end")]
