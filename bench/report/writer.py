"""Writes made-up profiles from docs/profile-format.md, sharing no code with the recorder."""

import random
import struct
from enum import IntEnum
from pathlib import Path

Activity = IntEnum("Activity", "COMPUTE COMM ZERO TO_DEVICE TO_HOST ON_DEVICE WAIT PHASE", start=0)
NO_STREAM = 2**64 - 1
PROCESS, DEVICE, STREAM, FRAME, ALLOCATE, FREE, POOL_EVENT, OP, SPAN = 2, 3, 5, 6, 7, 8, 9, 10, 11
HOST_WAIT, STEP, SCOPE, COVERAGE, DROPPED, OUT_OF_MEMORY, END = range(12, 19)


class Writer:
    """One process. Its GPU moves 1,000 bytes and makes 10,000 fp32 FLOPs a nanosecond."""

    def __init__(self, rank: int = -1, start: int = 0, unix_time: int = 10**18) -> None:
        self.data = bytearray(b"TARNPROF" + struct.pack("<II", 1, 0))
        self.strings = {b"": 0}
        self.ops = 0
        self.frames: dict[tuple[int, int], int] = {}
        self.add(PROCESS, "qqIiII", start, unix_time, 42, rank, self.text("node"), 0)
        flops = [0, 0, 10**13, 0, 0, 0, 0, 0]
        self.add(DEVICE, "IIQQ8Q", 0, self.text("Made-up GPU"), 2**36, 10**12, *flops)

    def add(self, kind: int, layout: str, *fields: int | bytes) -> None:
        body = struct.pack("<" + layout, *fields)
        self.data += struct.pack("<II", kind, len(body)) + body

    def text(self, text: str | bytes) -> int:
        raw = text.encode() if isinstance(text, str) else text
        if raw not in self.strings:
            self.strings[raw] = len(self.strings)
            self.add(1, f"I{len(raw)}s", self.strings[raw], raw)
        return self.strings[raw]

    def stack(self, *frames: str | bytes) -> int:
        """Takes the innermost frame first."""
        caller = 0
        for text in map(self.text, reversed(frames)):
            if (caller, text) not in self.frames:
                self.frames[caller, text] = len(self.frames) + 1
                self.add(FRAME, "3I", len(self.frames), caller, text)
            caller = self.frames[caller, text]
        return caller

    def fail(
        self, time: int, size: int, text: str | bytes = "", stack: int = 0, limit: int = 0
    ) -> None:
        self.add(OUT_OF_MEMORY, "q2Q4IQ", time, size, 1, 0, self.text(text), 0, stack, limit)

    def op(self, name: str | bytes, kind: str | bytes, activity: int = 0, phase: str = "") -> int:
        self.ops += 1
        self.add(OP, "6IB7x", self.ops, *map(self.text, (name, kind, phase)), 0, 0, activity)
        return self.ops

    def span(self, op: int, start: int, end: int, stream: int = 1, **fields: int) -> None:
        rest = {"queued": start, "waited": 0, "stream": stream, "flops": 0, "size": 0}
        rest |= {"other": NO_STREAM, "op": op, "device": 0, "thread": 1, "source": 0, "depth": 0}
        rest |= {"collective": 0}
        self.add(SPAN, "4q4Q5I4xQ", start, end, *(rest | fields).values())

    def block(self, kind: int, time: int, address: int, size: int, **fields: int) -> None:
        rest = {"stream": 1, "pool": 0, "thread": 1, "tag": 0, "stack": 0, "ns": 100, "device": 0}
        self.add(kind, "q3Q6I", time, address, size, *(rest | fields).values())

    def reserve(self, time: int, reserved: int) -> None:
        self.add(POOL_EVENT, "qq3QII", time, time, 1, 1, reserved, 0, 0)

    def save(self, path: Path, end: int) -> Path:
        self.add(END, "q", end)
        path.write_bytes(self.data)
        return path


def training(events: int) -> Writer:
    """Steps of 100 layers on four streams. A layer allocates, runs two ops, and frees."""
    writer = Writer()
    ops = [writer.op(f"layer{i}", ["convolution", "gemm", "relu"][i % 3]) for i in range(100)]
    tag = writer.text("activations")
    writer.reserve(0, 2**30)
    for step in range(events // 400):
        begin = step * 300_000
        for i, op in enumerate(ops):
            time, stream, size = begin + i * 2000, i % 4, (i + 1) << 16
            work = {"flops": 10**5 * (i + 1), "size": 10**5 * (i % 7 + 1)}
            writer.block(ALLOCATE, time, (i + 1) << 24, size, stream=stream, tag=tag, ns=50 + i)
            writer.span(op, time, time + 1500, stream, **work)
            writer.span(op, time + 2000, time + 3900, stream, **work)
            writer.block(FREE, begin + 299_000 - i * 900, (i + 1) << 24, size, stream=stream)
        writer.add(STEP, "qQ", begin + 300_000, step)
    return writer


def server(blocks: int, streams: int, sites: int = 2000) -> Writer:
    """Requests on many streams, from many lines. Half of their blocks stay, until one fails."""
    writer = Writer()
    choose = random.Random(1).randrange
    op = writer.op("request", "kernel")
    stacks = [
        writer.stack(f"layers{i % 20}.py:{i} in forward", f"serve.py:{i % 7} in handle")
        for i in range(sites)
    ]
    for i in range(blocks):
        time, stream = i * 1000, choose(streams)
        stack = stacks[choose(1 + choose(1 + choose(sites)))]
        writer.block(ALLOCATE, time, i + 1, 1 + choose(1 << 17), stream=stream, stack=stack)
        if i % 2:
            writer.block(FREE, time + 1 + choose((blocks - i) * 1000), i + 1, 0, stream=stream)
        if i % 10 == 0:
            writer.span(op, time, time + 900, stream)
    writer.fail(blocks * 1000, 2**33, stack=stacks[0])
    return writer
