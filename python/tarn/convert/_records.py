"""Encodes the records of a profile, as allocator/profile/format/records.h defines them."""

import struct
from collections.abc import Sequence
from enum import Enum

_STRING = 1
_LONGEST_TEXT = 1 << 16


class Kind(Enum):
    """A record's type, and the layout of as many of its fields as a snapshot can fill."""

    PROCESS = 2, "qq"
    POOL = 4, "3I"
    STREAM = 5, "Q2I"
    FRAME = 6, "3I"
    ALLOCATE = 7, "q3Q6I"
    FREE = 8, "q3Q6I"
    POOL_EVENT = 9, "2q3Q2I"
    STEP = 13, "qQ"
    OUT_OF_MEMORY = 17, "q2Q4IQ"
    END = 18, "q"

    def __init__(self, number: int, layout: str) -> None:
        self.number = number
        self.record = struct.Struct("<2I" + layout)


class Encoder:
    """`data` is a whole file: the header, and then what has been added."""

    def __init__(self) -> None:
        self.data = bytearray(b"TARNPROF" + struct.pack("<2I", 1, 0))
        self._strings = {"": 0}
        self._frames: dict[tuple[int, str], int] = {}

    def add(self, kind: Kind, *fields: int) -> None:
        self.data += kind.record.pack(kind.number, kind.record.size - 8, *fields)

    def string(self, text: str) -> int:
        if text not in self._strings:
            raw = text[:_LONGEST_TEXT].encode(errors="replace")
            self.data += struct.pack("<3I", _STRING, 4 + len(raw), len(self._strings)) + raw
            self._strings[text] = len(self._strings)
        return self._strings[text]

    def stack(self, frames: Sequence[str]) -> int:
        """Takes the innermost frame first."""
        caller = 0
        for text in reversed(frames):
            if (caller, text) not in self._frames:
                self._frames[caller, text] = len(self._frames) + 1
                self.add(Kind.FRAME, len(self._frames), caller, self.string(text))
            caller = self._frames[caller, text]
        return caller
