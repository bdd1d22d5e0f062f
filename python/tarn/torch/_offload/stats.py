"""What offloading has done on each device."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

from tarn._region_pools import current_device


@dataclass
class OffloadStats:
    """One device's counters, since the process began. docs/offload.md describes each."""

    host_bytes: int = 0
    peak_host_bytes: int = 0
    copied_out_bytes: int = 0
    copied_back_bytes: int = 0
    late_bytes: int = 0
    shortages: int = 0


# It has the devices that have been short of memory.
readers: dict[int, Callable[[], OffloadStats]] = {}


def offload_stats(device: int | None = None) -> OffloadStats:
    """Returns a copy of the counters of offloaded activations. None is the current device."""
    if device is None:
        device = current_device() if readers else 0
    return readers.get(operator.index(device), OffloadStats)()
