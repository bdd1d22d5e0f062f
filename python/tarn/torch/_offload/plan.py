"""How many bytes move, and whose. These are functions of plain facts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, TypeVar


@dataclass(frozen=True)
class Tuning:
    # Moving a storage costs the host about as long as the link takes for a MiB.
    smallest: int = 1 << 20
    # This share of the capacity is left for the pool's own waste.
    waste: float = 1 / 128
    # The share that is allocated between two looks, and that releases try to keep free. Looks are
    # closer only when less is free. They are further apart while there is nothing to do, though
    # not so far as to delay the next step's first copies much.
    interval: float = 1 / 32
    shortest_interval: float = 1 / 256
    longest_interval: float = 1 / 8
    # Copies run this share ahead of need in a step that was not foreseen.
    lead: float = 1 / 8
    # A shortage below the capacity shows that some of it cannot be used. Up to this share is
    # believed, and a part of that is forgotten with each step in case the cause has gone.
    most_unusable: float = 1 / 4
    forgetting: float = 1 / 16
    # The steps that a forecast may be based on. Those that peak under this share of the capacity
    # are looked at too seldom for that.
    least_remembered_peak: float = 3 / 4
    steps_remembered: int = 16
    # The looks whose largest request prefetching leaves room for.
    requests_remembered: int = 8
    # The watch ends after this many steps in a row that fit, since watching one can cost the host
    # as much as foreseeing a long one saves. In a program with no steps it ends after many looks.
    quiet_steps: int = 5
    quiet_looks: int = 512


@dataclass(frozen=True)
class Facts:
    """In bytes, just before a request is served."""

    capacity: int
    live: int  # On the device, with the request.
    offloaded: int  # Activations that have no block.
    on_host: int  # Those, and the ones that have both a block and a host copy.
    demand: int  # What would be live on a device with room.
    expected_peak: int  # Of the demand in this step, or 0 if it is not known.
    largest_request: int  # Of late.
    is_backward: bool
    is_shortage: bool  # The pool has already refused the request.


@dataclass(frozen=True)
class Plan:
    """Each amount is of the activations that come first in the order for it."""

    copy: int  # Should have both a block and a host copy.
    release: int  # Of those that have both.
    least_release: int  # With less the request cannot fit, and none is released for it.
    fetch: int


def plan(facts: Facts, tuning: Tuning) -> Plan:
    """Copies start early and blocks go late, so compute waits for the link only when it must."""
    top = int(facts.capacity * (1 - tuning.waste))
    margin = int(facts.capacity * tuning.interval)
    needed = max(facts.live - top, margin if facts.is_shortage else 0)
    release = max(facts.live + margin - top, needed)
    # The margin alone is not worth a copy, since the link may be what bounds the step.
    copy = release if needed > facts.on_host - facts.offloaded else 0
    fetch = 0
    if not facts.is_backward:
        peak = facts.expected_peak
        if facts.demand > max(top, peak + margin):
            peak = facts.demand + int(facts.capacity * tuning.lead)
        if peak - top > facts.on_host:
            copy = max(copy, peak - top - facts.offloaded)
    elif facts.offloaded and not release:
        # An operator's backward often makes two tensors of its largest size before it frees any.
        fetch = max(top - margin - facts.live - 2 * facts.largest_request, 0)
    return Plan(copy, release, max(facts.live - facts.capacity, 0), fetch)


def overshoots(size: int, copied: int, wanted: Plan) -> bool:
    """Whether an activation is far more than is lacking, while there is time for a smaller one."""
    return copied >= wanted.release and size > max(2 * (wanted.copy - copied), wanted.copy // 32)


def next_interval(facts: Facts, done: Plan, released: int, tuning: Tuning) -> int:
    """The bytes that may be allocated before the next look."""
    free = 1 - tuning.waste - (facts.live - released) / max(facts.capacity, 1)
    # If nothing could be released, looking sooner would not help.
    least = tuning.shortest_interval if free > 0 else tuning.interval
    most = tuning.interval if done.copy or done.fetch else tuning.longest_interval
    return max(int(facts.capacity * min(max(free, least), most)), tuning.smallest)


class Saved(Protocol):
    positions: list[int]  # Ascending.


AnySaved = TypeVar("AnySaved", bound=Saved)


def next_use(saved: Saved, now: int | None) -> int:
    """The position at which backward next needs it, or -1 if it has passed them all.

    `now` is the position of the node that backward is running, or None in a forward pass.
    """
    if now is None or saved.positions[-1] <= now:
        return saved.positions[-1]
    return max([each for each in saved.positions if each <= now], default=-1)


def leaving_order(candidates: Iterable[AnySaved], now: int | None) -> list[AnySaved]:
    """The one that is needed last comes first, which in a forward pass is the oldest."""
    return sorted(candidates, key=lambda each: next_use(each, now))


def returning_order(candidates: Iterable[AnySaved], now: int) -> list[AnySaved]:
    """Those that this backward pass may still need, soonest first."""
    needed = [each for each in candidates if each.positions[0] <= now]
    return leaving_order(needed, now)[::-1]
