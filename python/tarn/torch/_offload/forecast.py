"""Foresees a step's peak from how much it has saved so far, by comparison with earlier steps."""

import bisect
import math
from collections import deque


class _Step:
    def __init__(self, first_position: int) -> None:
        self._first_position = first_position
        self.offsets = [0]  # From that position, ascending.
        self.saved = [0]  # Bytes, up to each offset.
        self.base = math.inf  # The least demand apart from activations: weights and the like.
        self.peak = 0

    def add(self, position: int, size: int) -> None:
        self.offsets.append(max(position - self._first_position, self.offsets[-1]))
        self.saved.append(self.saved[-1] + size)

    def saved_at(self, offset: int) -> int:
        return self.saved[bisect.bisect_right(self.offsets, offset) - 1]


class Forecast:
    """A step that has saved twice as much as another by the same node should grow twice as far."""

    def __init__(self, steps_remembered: int) -> None:
        self._earlier: deque[_Step] = deque(maxlen=steps_remembered)
        self._step: _Step | None = None

    def note_saved(self, position: int, size: int) -> None:
        """The first after the end of a step begins the next."""
        if self._step is None:
            self._step = _Step(position)
        self._step.add(position, size)

    def note_demand(self, demand: int, in_activations: int) -> None:
        if self._step is not None:
            self._step.base = min(self._step.base, demand - in_activations)
            self._step.peak = max(self._step.peak, demand)

    def end_step(self, least_peak: float) -> bool:
        """Remembers the step if it rose above `least_peak`, and returns whether there was one."""
        step, self._step = self._step, None
        if step is not None and step.peak > least_peak:
            self._earlier.appendleft(step)
        return step is not None

    def expected_peak(self) -> int:
        """It scales the earlier step that is nearest in size, and is 0 if there is none."""
        step = self._step
        if step is None or not step.peak or not self._earlier:
            return 0
        scaled = [(step.saved[-1] / old.saved_at(step.offsets[-1]), old) for old in self._earlier]
        scale, nearest = min(scaled, key=lambda pair: abs(math.log(pair[0])))
        return int(step.base + scale * (nearest.peak - nearest.base))
