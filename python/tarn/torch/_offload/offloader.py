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
from tarn.torch._offload.plan import (
    Facts,
    Plan,
    Tuning,
    leaving_order,
    next_interval,
    overshoots,
    plan,
    returning_order,
)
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
        self._references: list[weakref.ref[Activation]] = []  # A WeakSet is slow to read.
        self._wanted: Activation | None = None  # `use` is allocating its block.
        self._stats = OffloadStats()
        self._forecast = Forecast(tuning.steps_remembered)
        self._requests: deque[int] = deque(maxlen=tuning.requests_remembered)
        self._was_backward = False
        self._device_capacity = device.capacity()
        self._unusable = 0
        self._capacity = 0  # Of that or the limit, what could be used at the last look.
        self._host_has_refused = False  # In this step.
        self._quiet_looks = self._quiet_steps = 0
        self._interval = 0

    def stats(self) -> OffloadStats:
        with self.lock:
            return replace(self._stats, host_bytes=_on_host(self._activations()))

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
            activations = self._follow_steps(now, find)
            memory = self.device.memory()
            facts = self._gather(activations, memory, request, is_shortage, now is not None)
            wanted = plan(facts, self.tuning)
            released = self._send(activations, wanted, facts, memory, now)
            if wanted.fetch and now is not None:
                self._prefetch(activations, wanted.fetch, now)
            interval = next_interval(facts, wanted, released, self.tuning)
            self._interval = interval if self._watches(facts, bool(activations)) else 0
            return Answer(released > 0, self._interval)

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

    def _activations(self) -> list[Activation]:
        return [each for reference in self._references if (each := reference()) is not None]

    def _follow_steps(
        self, now: int | None, find: Callable[[], list[Activation]]
    ) -> list[Activation]:
        """Returns all the activations, with those that it finds."""
        activations = self._activations()
        if len(self._references) > 2 * len(activations):
            self._references = list(map(weakref.ref, activations))
        has_ended = not activations or (self._was_backward and now is None)
        self._was_backward = now is not None
        least_peak = self._capacity * self.tuning.least_remembered_peak
        if has_ended and self._forecast.end_step(least_peak):
            self._device_capacity = self.device.capacity()
            self._unusable -= int(self._unusable * self.tuning.forgetting)
            self._host_has_refused = False
            self._quiet_steps += 1
        found = sorted(find(), key=lambda each: each.positions[0])
        self._references += map(weakref.ref, found)
        for each in found:
            self._forecast.note_saved(each.positions[0], each.size)
        return activations + found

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
        self._capacity = capacity - self._unusable
        offloaded = sum([each.size for each in activations if each.block is None])
        demand = live + offloaded + memory.overflowed
        self._forecast.note_demand(demand, sum([each.size for each in activations]))
        self._requests.append(request)
        return Facts(
            capacity=self._capacity,
            live=live,
            offloaded=offloaded,
            on_host=_on_host(activations),
            demand=demand,
            expected_peak=0 if is_backward else self._forecast.expected_peak(),
            largest_request=max(self._requests),
            is_backward=is_backward,
            is_shortage=is_shortage,
        )

    def _send(
        self,
        activations: list[Activation],
        wanted: Plan,
        facts: Facts,
        memory: Memory,
        now: int | None,
    ) -> int:
        """Copies and releases, and returns the bytes that it released."""
        if not (wanted.copy or wanted.release):
            return 0
        here = [each for each in activations if each.block is not None]
        copied = [each for each in here if each.host is not None]
        total, host_bytes = facts.on_host - facts.offloaded, facts.on_host
        for each in leaving_order(here, now) if total < wanted.copy else ():
            fits = each.host is None and host_bytes + each.size <= memory.host_budget
            if (
                fits
                and not overshoots(each.size, total, wanted)
                and each.is_idle()
                and self._copy_out(each)
            ):
                copied.append(each)
                total += each.size
                host_bytes += each.size
                if total >= wanted.copy:
                    break
        self._stats.peak_host_bytes = max(self._stats.peak_host_bytes, host_bytes)
        released = 0
        for each in leaving_order(copied, now) if total >= wanted.least_release else ():
            if released >= wanted.release:
                break
            each.release()
            released += each.size
        return released

    def _copy_out(self, activation: Activation) -> bool:
        host = None if self._host_has_refused else self.device.allocate_host(activation.size)
        self._host_has_refused = host is None
        if host is None or not activation.copy_out(host):
            return False
        if not self._stats.copied_out_bytes:
            print(_NOTICE, file=sys.stderr)
        self._stats.copied_out_bytes += activation.size
        return True

    def _prefetch(self, activations: list[Activation], room: int, now: int) -> None:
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

    def _watches(self, facts: Facts, has_activations: bool) -> bool:
        """Whether to go on looking. If not, it forgets what it has learnt."""
        is_pressed = has_activations and (facts.is_shortage or facts.demand > facts.capacity)
        self._quiet_looks += 1
        if is_pressed:
            self._quiet_looks = self._quiet_steps = 0
        is_recent = (
            self._interval > 0
            and self._quiet_steps <= self.tuning.quiet_steps
            and self._quiet_looks < self.tuning.quiet_looks
        )
        if is_pressed or is_recent or facts.offloaded:
            return True
        self._forecast = Forecast(self.tuning.steps_remembered)
        self._unusable = 0
        return False


def _on_host(activations: list[Activation]) -> int:
    return sum([each.size for each in activations if each.host is not None])
