"""The counters of pools, streams and ops. tarn/profile.h describes each field."""

from ctypes import c_void_p
from dataclasses import dataclass, fields, replace

from tarn import _regions
from tarn._library import library
from tarn._pools import default_pool
from tarn._records import CEnum, read_all, read_one
from tarn._region_pools import current_device, find_pool

NO_LIMIT = 2**64 - 1


@dataclass(frozen=True)
class Stats:
    """A pool's counters. In bytes, reserved + paused = allocated + pending + cached + graph."""

    live_bytes: int
    peak_live_bytes: int
    allocated_bytes: int
    pending_bytes: int
    cached_bytes: int
    reserved_bytes: int
    peak_reserved_bytes: int
    limit_bytes: int
    zeroed_bytes: int
    allocations: int
    frees: int
    cache_hits: int
    failed_allocations: int
    fences: int
    pages_created: int
    pages_moved: int
    pages_released: int
    driver_ns: int
    waits: int
    wait_ns: int
    graph_bytes: int
    paused_bytes: int
    host_copy_bytes: int
    host_buffer_bytes: int
    overflow_bytes: int
    peak_overflow_bytes: int
    overflow_reserved_bytes: int
    overflow_limit_bytes: int
    overflow_allocations: int
    overflow_ns: int


@dataclass(frozen=True)
class Timing:
    calls: int
    total_ns: int
    min_ns: int
    max_ns: int


@dataclass(frozen=True)
class Percentiles:
    p50_ns: int
    p90_ns: int
    p99_ns: int


@dataclass(frozen=True)
class StreamStats:
    """One stream, over all pools. Device times cover the work that has finished."""

    stream_id: int
    name: str
    device: int
    live_bytes: int
    peak_live_bytes: int
    zeroed_bytes: int
    allocations: int
    frees: int
    cache_hits: int
    fences: int
    alloc_time: Timing
    free_time: Timing
    zero_time: Timing
    op_time: Timing
    copy_time: Timing
    stream_wait_time: Timing
    host_wait_time: Timing
    alloc_percentiles: Percentiles
    free_percentiles: Percentiles
    copied_bytes: int
    pending_bytes: int
    cached_bytes: int
    pages_created: int
    pages_moved: int
    pages_released: int
    driver_ns: int
    waits: int
    wait_ns: int


@dataclass(frozen=True)
class OpStats:
    """The ops, copies or phases of one name on one stream."""

    stream_id: int
    name: str
    time: Timing
    activity: CEnum
    flops: int
    bytes: int


def _read(pool: c_void_p) -> Stats:
    return read_one(Stats, library().tarnPoolGetStatsSized, pool)


def stats_of_regions(device: int | None = None) -> dict[str, Stats]:
    """Has the regions that have allocated on the device."""
    found = {}
    for each in _regions.regions():
        if pool := find_pool(each.name, current_device() if device is None else device):
            found[each.name] = _read(c_void_p(pool))
    return found


def stats(device: int | None = None, region: str | None = None) -> Stats:
    """Returns the counters of the device's default pool, or of a region there.

    None is the current device. The default pool is never paused, so with no region the last three
    counters are the sums over all regions.
    """
    default = _read(default_pool(device))
    of_regions = stats_of_regions(device)
    if region is not None:
        unused = Stats(**{each.name: 0 for each in fields(Stats)} | {"limit_bytes": NO_LIMIT})
        return of_regions.get(_regions.find(region).name, unused)
    if not of_regions:
        return default
    summed = ("paused_bytes", "host_copy_bytes", "host_buffer_bytes")
    sums = {key: sum(getattr(each, key) for each in of_regions.values()) for key in summed}
    return replace(default, **sums)


def stream_stats() -> list[StreamStats]:
    """Returns a row for each stream."""
    return read_all(StreamStats, library().tarnGetStreamStatsSized)


def op_stats() -> list[OpStats]:
    """Returns a row for each name on each stream, for the work that has finished."""
    return read_all(OpStats, library().tarnGetOpStatsSized)
