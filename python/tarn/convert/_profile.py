"""Turns a snapshot into a profile for `tarn report`."""

import struct

from tarn.convert._annotations import Annotations
from tarn.convert._history import (
    RESERVING,
    Action,
    Event,
    History,
    Record,
    devices_with_history,
    history_of,
)
from tarn.convert._records import Encoder, Kind
from tarn.convert._snapshot import HOW_TO_RECORD, SnapshotError, number, records
from tarn.convert._stacks import choose_frames

_NOT_TIMED = 2**32 - 1
_PAGES_CREATED, _PAGES_RELEASED = 0, 2


def mib(size: int) -> str:
    return f"{size / 2**20:,.2f} MiB"


def _explanation(device: int, size: int, live: int, reserved: int, free: int) -> str:
    """In the form of Tarn's own, from which the report takes the reason and the remedies."""
    cached = max(reserved - live, 0)
    reason = f"{mib(free)} of the device was free, and PyTorch had {mib(cached)} cached"
    missing = size - free - cached
    if free >= size:
        remedy = "Raise the memory fraction, if one is set: the device had room."
    elif missing <= 0:
        remedy = "Join the cached pieces into one block, with Tarn or expandable_segments:True."
    elif missing <= live:
        remedy = f"Free at least {mib(missing)} of the live blocks first, or use a smaller batch."
    else:
        remedy = "Ask for less: it would not fit with every tensor freed."
    headline = f"out of memory on device {device} for {mib(size)}: {reason}"
    return f"{headline}\nWhat would help:\n  - {remedy}"


class _DeviceWriter:
    """PyTorch's allocator on each device becomes a pool with that device's number."""

    def __init__(
        self, history: History, annotations: Annotations, out: Encoder, start_us: int
    ) -> None:
        self._history, self._annotations, self._out, self._start_us = (
            history,
            annotations,
            out,
            start_us,
        )
        self.time = (
            0  # In nanoseconds since the start. Entries of one microsecond keep their order.
        )
        self._reserved = 0
        self._live_bytes = 0
        self._live: dict[int, tuple[int, int, int]] = {}  # Size, tag and stack, by address.
        self._streams: set[int] = set()
        self._stacks: dict[tuple[int, ...], int] = {}

    def write(self) -> None:
        history, out = self._history, self._out
        out.add(Kind.POOL, history.device, history.device, out.string("PyTorch's allocator"))
        self._reserve(history.earlier_reserved_bytes, 0)
        for block in history.earlier:
            stack = self._stack(block.source) or out.stack(["allocated before the history began"])
            self._block(block, 0, stack)
        events = iter(history.recorded)
        event = next(events, None)
        for entry in history.trace:
            time_us = number(entry, "time_us", 0)
            self.time = max(self.time + 1, (time_us - self._start_us) * 1000)
            if sign := RESERVING.get(entry["action"]):
                self._reserve(sign * number(entry, "size"), 1)
            elif event is not None and event.source is entry:
                self._event(event, entry)
                event = next(events, None)
        for stream in sorted(self._streams):
            name = f"stream {stream:#x}" if stream else "default stream"
            out.add(Kind.STREAM, stream, history.device, out.string(name))

    def _stack(self, source: Record | None) -> int:
        # A pickle holds each distinct frame once, so their identities tell stacks apart.
        frames = (source or {}).get("frames") or []
        key = tuple(map(id, frames)) if isinstance(frames, list) else (0,)
        if key not in self._stacks:
            self._stacks[key] = self._out.stack(choose_frames(frames))
        return self._stacks[key]

    def _reserve(self, change: int, segments: int) -> None:
        self._reserved += change
        kind = _PAGES_CREATED if change > 0 else _PAGES_RELEASED
        if change:
            fields = 0, segments, max(self._reserved, 0), self._history.device, kind
            self._out.add(Kind.POOL_EVENT, self.time, self.time, *fields)

    def _event(self, event: Event, entry: Record) -> None:
        if event.action is Action.FREE:
            self._block(event, *self._live.get(event.address, (0, 0, 0))[1:])
            return
        tag, stack = self._out.string(self._annotations.tag_at(event.time_us)), self._stack(entry)
        if event.action is Action.ALLOCATE:
            self._block(event, tag, stack)
            return
        device, free = self._history.device, number(entry, "device_free", 0)
        text = self._out.string(
            _explanation(device, event.size, self._live_bytes, self._reserved, free)
        )
        # With room on the device it was the memory fraction, which a snapshot does not hold.
        limit = max(self._reserved, 0) + free if free < event.size else 0
        self._streams.add(event.stream)
        self._out.add(
            Kind.OUT_OF_MEMORY, self.time, event.size, event.stream, device, text, tag, stack, limit
        )

    def _block(self, event: Event, tag: int, stack: int) -> None:
        self._live_bytes -= self._live.pop(event.address, (0,))[0]
        if event.action is Action.ALLOCATE:
            self._live[event.address] = event.size, tag, stack
            self._live_bytes += event.size
        self._streams.add(event.stream)
        kind = Kind.FREE if event.action is Action.FREE else Kind.ALLOCATE
        device = self._history.device
        self._out.add(
            kind,
            self.time,
            event.address,
            event.size,
            event.stream,
            device,
            0,
            tag,
            stack,
            _NOT_TIMED,
            device,
        )


def _histories(snapshot: Record, wanted: int | None) -> list[History]:
    traced = devices_with_history(snapshot)
    devices = {*traced, *(number(s, "device") for s in records(snapshot["segments"], "segments"))}
    if wanted is not None:
        devices &= {wanted}
    if not devices:
        where = "" if wanted is None else f" on device {wanted}"
        raise SnapshotError(f"it has no memory and no history{where}; {HOW_TO_RECORD}")
    traces = snapshot["device_traces"]
    return [history_of(snapshot, d, traces[d] if d in traced else []) for d in sorted(devices)]


def _encode(histories: list[History], annotations: Annotations) -> bytearray:
    out = Encoder()
    start_us = min((number(h.trace[0], "time_us", 0) for h in histories if h.trace), default=0)
    out.add(Kind.PROCESS, 0, start_us * 1000)
    end = 0
    for history in histories:
        writer = _DeviceWriter(history, annotations, out, start_us)
        writer.write()
        end = max(end, writer.time)
    # PyTorch keeps annotations from before the oldest entry that it has room for.
    marks = [(us - start_us) * 1000 for us in annotations.step_ends_us if 0 < start_us < us]
    for step, time in enumerate(marks):
        out.add(Kind.STEP, time, step)
    out.add(Kind.END, max([end, *marks]))
    return out.data


def profile_of(snapshot: Record, wanted_device: int | None) -> bytearray:
    """With no device, it has them all."""
    try:
        return _encode(_histories(snapshot, wanted_device), Annotations(snapshot))
    except struct.error as error:
        raise SnapshotError("a time, a device or a sum of sizes in it is out of range") from error
