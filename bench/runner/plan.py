"""Which benchmarks each peer runs."""

KIB = 2**10
MIB = 2**20
GIB = 2**30

PEERS = ["tarn", "async", "torch", "expandable", "rmm", "arena", "cub", "malloc"]
# In the order in which they run, so that a peer that is cut short has lost the slowest.
MEASURES = [
    "pair",
    "time",
    "latency",
    "memory",
    "queued",
    "pipeline",
    "zeroed",
    "threads",
    "pinned",
    "room",
    "random",
    "scaling",
]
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
}


def entrants(peer: str, measure: str) -> list[str]:
    """Returns the columns that the peer's process fills in for a measure."""
    if measure == "pinned":
        return {"tarn": ["tarnhost", "tarnhostasync"], "malloc": ["host"]}.get(peer, [])
    # The arena takes all its memory at the start, and cudaMalloc needs no room beyond what is live.
    if (peer, measure) in (("arena", "memory"), ("malloc", "room")):
        return []
    return [peer, "stream", *QUERIES] if (peer, measure) == ("tarn", "pair") else [peer]


def cases(entrant: str, measure: str, traces: list[str]) -> list[str]:
    if (entrant, measure) == ("malloc", "random"):
        return [str(NUMBERS[measure][0])]
    if measure in NUMBERS:
        return [str(number) for number in NUMBERS[measure]]
    only = {"queued": QUEUED_TRACE, "latency": LATENCY_TRACE}.get(measure)
    return [] if measure == "scaling" else [trace for trace in traces if only in (None, trace)]


def benchmark_names(peer: str, measures: list[str], traces: list[str], *, floor: bool) -> list[str]:
    """With `floor`, the measures of time also run with no allocator."""
    timed = ("time", "latency", "queued", "pipeline", "zeroed")
    return [
        f"{measure}/{entrant}/{case}"
        for measure in measures
        for entrant in entrants(peer, measure) + (["floor"] if floor and measure in timed else [])
        for case in cases(entrant, measure, traces)
    ]
