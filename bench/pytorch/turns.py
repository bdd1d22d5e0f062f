"""Times a program's steps, one allocator at a time."""

from collections import deque

from bench.pytorch.report import Run
from bench.pytorch.team import Team


def take_turns(team: Team, digests: dict[str, str], steps: int, count: int) -> Run:
    """Makes `count` passes over the loaded program's steps. Workers take turns to go first."""
    order = deque(team.names)
    passes: dict[str, list[list[float]]] = {name: [[] for _ in range(count)] for name in order}
    counters = [team.ask("tarn", "counters")]
    for index in range(count):
        for seed in range(steps):
            for name in order:
                passes[name][index].append(team.ask(name, "run", seed))
            order.rotate()
        counters.append(team.ask("tarn", "counters"))
    return Run(digests, passes, team.call("peaks"), counters)
