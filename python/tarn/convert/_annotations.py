"""Finds tags and steps in a snapshot's `record_function` ranges."""

from bisect import bisect_right

from tarn.convert._history import Record
from tarn.convert._snapshot import field, number, records

_OPTIMISER_STEP = "Optimizer.step#"
_PROFILER_STEP = "ProfilerStep#"  # It has a counter, so it would make a tag for each step.
_DEEPEST = 8


class Annotations:
    def __init__(self, snapshot: Record) -> None:
        self.step_ends_us: list[int] = []
        self._times_us = [-1]
        self._tags = [""]
        entries = records(snapshot.get("external_annotations", []), "external_annotations")
        opened: list[str] = []
        for entry in sorted(entries, key=lambda entry: number(entry, "time_us", 0)):
            name, time_us = field(entry, "name", str), number(entry, "time_us", 0)
            if field(entry, "stage", str) == "START":
                if len(opened) < _DEEPEST and not name.startswith(_PROFILER_STEP):
                    opened.append(name)
            else:
                if name in opened:
                    del opened[~opened[::-1].index(name)]
                # One optimiser may wrap another.
                if name.startswith(_OPTIMISER_STEP) and not any(
                    outer.startswith(_OPTIMISER_STEP) for outer in opened
                ):
                    self.step_ends_us.append(time_us)
            self._times_us.append(time_us)
            self._tags.append("/".join(opened))

    def tag_at(self, time_us: int) -> str:
        """The ranges that were open, on any thread: a snapshot does not say which."""
        return self._tags[bisect_right(self._times_us, time_us) - 1]
