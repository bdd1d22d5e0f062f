"""How many bytes move, and whose. These are functions of plain facts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, TypeVar


@dataclass(frozen=True)
class Tuning:
    # Moving a storage costs the host about as long as the link takes for a MiB.
    smallest: int = 1 << 20
    # This share of the capacity is allocated between two looks.
    interval: float = 1 / 32
    # This share is kept free, for what is allocated between two looks and for the pool's waste.
    slack: float = 1 / 20
    # Copies run this share ahead of need in a step that was not foreseen.
    lead: float = 1 / 8
    # A shortage below the capacity shows that some of it cannot be used. Up to this share is
    # believed, and a part of that is forgotten with each step in case the cause has gone.
    most_unusable: float = 1 / 4
    forgetting: float = 1 / 16
    # The steps that a forecast may be based on.
    steps_remembered: int = 16
    # The looks whose largest request prefetching leaves room for.
    requests_remembered: int = 8
    # The watch ends after this many looks in a row at a job that fits: some tens of steps.
    quiet_looks: int = 2048


@dataclass(frozen=True)
class Facts:
    """In bytes, just before a request is served."""

    capacity: int
    live: int  # On the device, with the request.
    offloaded: int  # Activations that have no block.
    demand: int  # What would be live on a device with room.
    expected_peak: int  # Of the demand in this step, or 0 if it is not known.
    largest_request: int  # Of late.
    is_backward: bool
    is_shortage: bool  # The pool has already refused the request.


@dataclass(frozen=True)
class Plan:
    """Each amount is of the activations that come first in the order for it."""

    copy: int = 0  # Should have both a block and a host copy. It includes the next.
    release: int = 0
    least_release: int = 0  # With less the request cannot fit, and none is released for it.
    fetch: int = 0


def plan(facts: Facts, tuning: Tuning) -> Plan:
    """Copies start early and blocks go late, so compute waits for the link only when it must."""
    slack = int(facts.capacity * tuning.slack)
    target = facts.capacity - slack
    release = max(facts.live - target, slack if facts.is_shortage else 0)
    least = max(facts.live - facts.capacity, 0)
    if facts.is_backward:
        # An operator's backward often makes two tensors of its largest size before it frees any.
        room = target - facts.live - 2 * facts.largest_request
        return Plan(release, release, least, fetch=0 if release else max(room, 0))
    peak = facts.expected_peak
    if facts.demand > max(target, peak + slack):
        peak = facts.demand + int(facts.capacity * tuning.lead)
    return Plan(max(release, peak - target - facts.offloaded), release, least)


class Saved(Protocol):
    positions: list[int]


AnySaved = TypeVar("AnySaved", bound=Saved)


def next_use(saved: Saved, now: int | None) -> int:
    """The position at which backward next needs it, or -1 if it has passed them all.

    `now` is the position of the node that backward is running, or None in a forward pass.
    """
    if now is None:
        return max(saved.positions)
    return max([each for each in saved.positions if each <= now], default=-1)


def leaving_order(candidates: Iterable[AnySaved], now: int | None) -> list[AnySaved]:
    """The one that is needed last comes first, which in a forward pass is the oldest."""
    return sorted(candidates, key=lambda each: next_use(each, now))


def returning_order(candidates: Iterable[AnySaved], now: int | None) -> list[AnySaved]:
    """Those that this backward pass may still need, soonest first."""
    return [each for each in reversed(leaving_order(candidates, now)) if next_use(each, now) >= 0]
