"""What `cupy.get_default_memory_pool()` returns."""

import cupy

from tarn._library import check, library
from tarn._region_pools import find_pool
from tarn._regions import regions
from tarn._stats import Stats, stats, stats_of_regions
from tarn.cupy import _peers


def _tarns_stats() -> list[Stats]:
    """Returns each pool's on the current device, once Tarn has allocated there for CuPy."""
    device = cupy.cuda.runtime.getDevice()
    return [stats(), *stats_of_regions(device).values()] if device in _peers.devices else []


class DefaultPool(cupy.cuda.MemoryPool):  # type: ignore[misc]
    """CuPy's own pool and Tarn's, which are counted, limited and emptied together.

    Emptying it is how CuPy makes room when cuFFT runs out of memory, and how programs do for other
    libraries. Its `malloc` is still that of CuPy's own.
    """

    def __init__(self, cupys: cupy.cuda.MemoryPool) -> None:
        self.cupys = cupys
        self._tarns_limits: dict[int, int] = {}  # By device, from before CuPy's was applied.

    def malloc(self, size: int) -> cupy.cuda.MemoryPointer:
        try:
            return self.cupys.malloc(size)
        except cupy.cuda.memory.OutOfMemoryError:
            self.free_all_blocks()
        return self.cupys.malloc(size)

    def free_all_blocks(self, stream: cupy.cuda.Stream | None = None) -> None:
        self.cupys.free_all_blocks(stream)
        if _tarns_stats():
            check(library().tarnPoolTrimTo(None, 0))
            for each in regions():
                if pool := find_pool(each.name, cupy.cuda.runtime.getDevice()):
                    check(library().tarnPoolTrimTo(pool, 0))

    def n_free_blocks(self) -> int:
        return int(self.cupys.n_free_blocks())

    def used_bytes(self) -> int:
        used = sum(each.allocated_bytes for each in _tarns_stats() if not each.paused_bytes)
        return int(self.cupys.used_bytes()) + used

    def total_bytes(self) -> int:
        return int(self.cupys.total_bytes()) + sum(each.reserved_bytes for each in _tarns_stats())

    def free_bytes(self) -> int:
        return self.total_bytes() - self.used_bytes()

    def get_limit(self) -> int:
        return int(self.cupys.get_limit())

    def set_limit(self, size: int | None = None, fraction: float | None = None) -> None:
        self.cupys.set_limit(size, fraction)
        if _tarns_stats():
            self.apply_limit()

    def apply_limit(self) -> None:
        """Holds the current device's pool to CuPy's limit, or to its own if that is lower."""
        device, limit = cupy.cuda.runtime.getDevice(), self.get_limit()
        if limit or device in self._tarns_limits:
            own = self._tarns_limits.setdefault(device, stats().limit_bytes)
            check(library().tarnPoolSetLimit(None, min(limit or own, own)))
