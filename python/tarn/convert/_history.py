"""Works out one device's allocations and frees from a snapshot."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

from tarn.convert._snapshot import HOW_TO_RECORD, SnapshotError, field, number, records

Record = dict[str, Any]

_USING = ("alloc", "free_requested", "free_completed")
RESERVING = {"segment_alloc": 1, "segment_map": 1, "segment_free": -1, "segment_unmap": -1}


class Action(Enum):
    """The values are as in RMM's logs."""

    ALLOCATE = "allocate"
    FREE = "free"
    FAILURE = "allocate failure"


@dataclass(frozen=True, slots=True)
class Event:
    action: Action
    address: int
    size: int
    stream: int
    time_us: int
    source: Record | None = None  # The entry or block that has an allocation's frames.


@dataclass(frozen=True)
class History:
    device: int
    earlier: list[Event]  # An allocation for each block that was live before the recording began.
    recorded: list[Event]
    peak_live_bytes: int
    peak_reserved_bytes: int  # By PyTorch.
    earlier_reserved_bytes: int  # By PyTorch, when the recording began.
    private_pool_bytes: int  # At the end, for CUDA graphs and MemPools.
    trace: list[Record]  # Every entry, with those that `recorded` comes from.


def _is_history(trace: object) -> bool:
    """While it is not asked to record, PyTorch can still keep its latest entry, or a marker."""
    actions = [field(entry, "action", str) for entry in records(trace or [], "device_traces")]
    return len(actions) > 1 and any(action in _USING for action in actions)


def devices_with_history(snapshot: Record) -> list[int]:
    traces = field(snapshot, "device_traces", list)
    return [device for device, trace in enumerate(traces) if _is_history(trace)]


def _choose_device(used: list[int], wanted: int | None) -> int:
    if not used:
        raise SnapshotError(f"no history was recorded; {HOW_TO_RECORD}")
    if wanted is None and len(used) == 1:
        return used[0]
    if wanted in used:
        return wanted
    listing = f"device{'s' if len(used) > 1 else ''} {', '.join(map(str, used))}"
    raise SnapshotError(f"it has the history of {listing}; choose one with --device")


def _recorded_events(trace: list[Record]) -> Iterator[Event]:
    kinds = Counter(field(entry, "action", str) for entry in trace)
    # A free completes once other streams have finished with the block. A trace cannot name those,
    # so the earlier request would credit Tarn with memory that is still in use.
    free = "free_completed" if kinds["free_completed"] else "free_requested"
    actions = {"alloc": Action.ALLOCATE, free: Action.FREE, "oom": Action.FAILURE}
    for entry in trace:
        if action := actions.get(entry["action"]):
            address = 0 if action is Action.FAILURE else number(entry, "addr")
            size, stream = number(entry, "size"), number(entry, "stream")
            yield Event(action, address, size, stream, number(entry, "time_us", 0), entry)


def _blocks_at_end(segments: list[Record], time_us: int) -> Iterator[Event]:
    for segment in segments:
        address = number(segment, "address")
        for block in records(segment.get("blocks"), "blocks"):
            address = number(block, "address", address)
            size = number(block, "size")
            if field(block, "state", str) != "inactive":
                requested = number(block, "requested_size", size)
                stream = number(segment, "stream")
                yield Event(Action.ALLOCATE, address, requested, stream, time_us, block)
            address += size


def _earlier_blocks(recorded: list[Event], segments: list[Record]) -> list[Event]:
    """Returns the blocks that the recording frees without allocating, or never mentions."""
    start_us = recorded[0].time_us if recorded else 0
    first: dict[int, Event] = {}
    for event in recorded:
        first.setdefault(event.address, event)
    freed = [
        Event(Action.ALLOCATE, event.address, event.size, event.stream, start_us)
        for event in first.values()
        if event.action is Action.FREE
    ]
    kept = [block for block in _blocks_at_end(segments, start_us) if block.address not in first]
    return kept + freed


def _peak_live_bytes(events: list[Event]) -> int:
    """Counts as `tarn replay` does: allocating at a live address frees the older block."""
    live: dict[int, int] = {}
    total = peak = 0
    for event in events:
        total -= live.pop(event.address, 0)
        if event.action is Action.ALLOCATE:
            live[event.address] = event.size
            total += event.size
            peak = max(peak, total)
    return peak


def _reserved_bytes(trace: list[Record], segments: list[Record]) -> list[int]:
    """Returns each total in turn. Only the last is known, so this works backwards from it."""
    totals = [sum(number(segment, "total_size") for segment in segments)]
    for entry in reversed(trace):
        if sign := RESERVING.get(entry["action"]):
            totals.append(totals[-1] - sign * number(entry, "size"))
    return totals[::-1]


def read_history(snapshot: Record, wanted_device: int | None) -> History:
    """With no device, there must be only one that has a history."""
    device = _choose_device(devices_with_history(snapshot), wanted_device)
    return history_of(
        snapshot, device, list(records(snapshot["device_traces"][device], "device_traces"))
    )


def history_of(snapshot: Record, device: int, trace: list[Record]) -> History:
    """With no trace, it has only the blocks that were live when the snapshot was taken."""
    segments = [
        s for s in records(snapshot["segments"], "segments") if number(s, "device") == device
    ]
    recorded = list(_recorded_events(trace))
    earlier = _earlier_blocks(recorded, segments)
    reserved = _reserved_bytes(trace, segments)
    private = [s for s in segments if s.get("segment_pool_id") not in (None, (0, 0), [0, 0])]
    return History(
        device=device,
        earlier=earlier,
        recorded=recorded,
        peak_live_bytes=_peak_live_bytes(earlier + recorded),
        peak_reserved_bytes=max(reserved),
        earlier_reserved_bytes=reserved[0],
        private_pool_bytes=sum(number(segment, "total_size") for segment in private),
        trace=trace,
    )
