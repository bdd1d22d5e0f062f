"""One device's offloading: it gathers facts, asks for a plan, and carries that out."""

import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tarn.torch._offload.activation import Activation
from tarn.torch._offload.device import Device, Memory
from tarn.torch._offload.forecast import Forecast
from tarn.torch._offload.plan import Facts, Plan, Tuning, leaving_order, plan, returning_order
from tarn.torch._offload.stats import OffloadStats

_NOTICE = (
    "tarn: the device is full, so activations saved for backward are going to the host. "
    "tarn.torch.offload_stats() counts them, and a smaller batch would avoid it"
)


class Answer(NamedTuple):
    has_freed: bool
    interval: int  # Look again once this many bytes have been allocated. 0 ends the watch.


class Offloader:
    def __init__(self, device: Device, tuning: Tuning) -> None:
        self.device = device
        self.tuning = tuning
        # It guards everything here and in the activations. A fetch allocates, which may look.
        self.lock = threading.RLock()
        self._activations: weakref.WeakSet[Activation] = weakref.WeakSet()
        self._wanted: Activation | None = None  # `use` is allocating its block.
        self._stats = OffloadStats()
        self._forecast = Forecast(tuning.steps_remembered)
        self._requests: deque[int] = deque(maxlen=tuning.requests_remembered)
        self._was_backward = False
        self._device_capacity = 0
        self._unusable = 0
        self._host_has_refused = False  # In this step.
        self._quiet_looks = 0
        self._interval = 0

    def stats(self) -> OffloadStats:
        with self.lock:
            return replace(self._stats, host_bytes=self._host_bytes())

    def look(
        self, request: int, is_shortage: bool, now: int | None, find: Callable[[], list[Activation]]
    ) -> Answer:
        """Moves activations before a request is served, or after the pool has refused it.

        `now` is the position of the node that backward is running, if it is. `find` returns the
        activations that have been saved since it was last called.
        """
        with self.lock:
            if self.device.is_capturing():
                return Answer(False, self._interval)
            self._follow_steps(now, find)
            activations = list(self._activations)
            memory = self.device.memory()
            facts = self._gather(activations, memory, request, is_shortage, now is not None)
            wanted = plan(facts, self.tuning)
            has_freed = wanted.copy > 0 and self._send(activations, wanted, memory, now)
            if wanted.fetch and facts.offloaded:
                self._prefetch(activations, wanted.fetch, now)
            self._keep_watch(facts, bool(activations))
            return Answer(has_freed, self._interval)

    def use(self, activation: Activation) -> None:
        """Readies it for the current stream. Hold the lock until it is no longer idle."""
        if activation.block is None:
            self._wanted = activation
            try:
                activation.fetch(self.device.allocate(activation.size))
            finally:
                self._wanted = None
            self._stats.copied_back_bytes += activation.size
            self._stats.late_bytes += activation.size
        activation.use()

    def _follow_steps(self, now: int | None, find: Callable[[], list[Activation]]) -> None:
        has_ended = not self._activations or (self._was_backward and now is None)
        if has_ended and self._forecast.end_step():
            self._device_capacity = self.device.capacity()
            self._unusable -= int(self._unusable * self.tuning.forgetting)
            self._host_has_refused = False
        self._was_backward = now is not None
        for activation in sorted(find(), key=lambda each: min(each.positions)):
            self._activations.add(activation)
            self._forecast.note_saved(min(activation.positions), activation.size)

    def _gather(
        self,
        activations: list[Activation],
        memory: Memory,
        request: int,
        is_shortage: bool,
        is_backward: bool,
    ) -> Facts:
        live = memory.live + request
        if is_shortage:
            self._stats.shortages += 1
            self._device_capacity = self.device.capacity()
        capacity = min(self._device_capacity, memory.limit)
        if is_shortage:
            self._unusable = max(self._unusable, capacity - live)
        self._unusable = min(self._unusable, int(capacity * self.tuning.most_unusable))
        offloaded = sum([each.size for each in activations if each.block is None])
        demand = live + offloaded + memory.overflowed
        self._forecast.note_demand(demand, sum([each.size for each in activations]))
        self._requests.append(request)
        return Facts(
            capacity=capacity - self._unusable,
            live=live,
            offloaded=offloaded,
            demand=demand,
            expected_peak=0 if is_backward else self._forecast.expected_peak(),
            largest_request=max(self._requests),
            is_backward=is_backward,
            is_shortage=is_shortage,
        )

    def _send(
        self, activations: list[Activation], wanted: Plan, memory: Memory, now: int | None
    ) -> bool:
        """Copies and releases, and returns whether it released any."""
        host_bytes = self._host_bytes()
        copied: list[Activation] = []
        total = 0
        for each in leaving_order([each for each in activations if each.block is not None], now):
            if total >= wanted.copy:
                break
            if each.host is None:
                fits = host_bytes + each.size <= memory.host_budget
                if not (fits and each.is_idle() and self._copy_out(each)):
                    continue
                host_bytes += each.size
                self._stats.peak_host_bytes = max(self._stats.peak_host_bytes, host_bytes)
            copied.append(each)
            total += each.size
        if total < wanted.least_release:
            return False
        released = 0
        for each in copied:
            if released >= wanted.release:
                break
            each.release()
            released += each.size
        return released > 0

    def _copy_out(self, activation: Activation) -> bool:
        host = None if self._host_has_refused else self.device.allocate_host(activation.size)
        self._host_has_refused = host is None
        if host is None or not activation.copy_out(host):
            return False
        if not self._stats.copied_out_bytes:
            print(_NOTICE, file=sys.stderr)
        self._stats.copied_out_bytes += activation.size
        return True

    def _prefetch(self, activations: list[Activation], room: int, now: int | None) -> None:
        away = [each for each in activations if each.block is None and each is not self._wanted]
        for each in returning_order(away, now):
            room -= each.size
            if room < 0:
                return
            try:
                block = self.device.allocate(each.size)
            except self.device.out_of_memory:
                return
            each.fetch(block)
            self._stats.copied_back_bytes += each.size

    def _keep_watch(self, facts: Facts, has_activations: bool) -> None:
        if has_activations and (facts.is_shortage or facts.demand > facts.capacity):
            self._quiet_looks = 0
        elif not self._interval or (
            self._quiet_looks >= self.tuning.quiet_looks and not facts.offloaded
        ):
            self._forecast = Forecast(self.tuning.steps_remembered)
            self._interval = self._unusable = 0
            return
        self._quiet_looks += 1
        self._interval = max(int(facts.capacity * self.tuning.interval), self.tuning.smallest)

    def _host_bytes(self) -> int:
        return sum([each.size for each in self._activations if each.host is not None])
