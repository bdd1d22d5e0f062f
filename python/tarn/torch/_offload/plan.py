"""How many bytes move, and whose. These are functions of plain facts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, TypeVar


@dataclass(frozen=True)
class Tuning:
    # Moving a storage costs the host about as long as the link takes for a MiB.
    smallest: int = 1 << 20
    # The share of the capacity that is allocated between two looks: the first while there is work
    # or little room, and up to the second otherwise, which delays the next step's first copies.
    interval: float = 1 / 32
    longest_interval: float = 1 / 8
    # This share is kept free, for what is allocated between two looks and for the pool's waste.
    slack: float = 1 / 20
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
    # The watch ends after this many looks in a row at a job that fits: some tens of steps.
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

    copy: int  # Should have both a block and a host copy. It includes the next.
    release: int
    least_release: int  # With less the request cannot fit, and none is released for it.
    fetch: int
    interval: int  # Bytes until the next look.


def plan(facts: Facts, tuning: Tuning) -> Plan:
    """Copies start early and blocks go late, so compute waits for the link only when it must."""
    slack = int(facts.capacity * tuning.slack)
    target = facts.capacity - slack
    room = target - facts.live
    copy = release = max(-room, slack if facts.is_shortage else 0)
    fetch = 0
    if not facts.is_backward:
        peak = facts.expected_peak
        if facts.demand > max(target, peak + slack):
            peak = facts.demand + int(facts.capacity * tuning.lead)
        if peak - target > facts.on_host:
            copy = max(copy, peak - target - facts.offloaded)
    elif facts.offloaded and not release:
        # An operator's backward often makes two tensors of its largest size before it frees any.
        fetch = max(room - 2 * facts.largest_request, 0)
    unwatched = 0 if copy or fetch else min(room, facts.capacity * tuning.longest_interval)
    interval = int(max(unwatched, facts.capacity * tuning.interval, tuning.smallest))
    return Plan(copy, release, max(facts.live - facts.capacity, 0), fetch, interval)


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
