"""Chooses the pool for an array that is allocated in a region."""

import functools
import threading

from tarn import _regions
from tarn._errors import Error
from tarn._region_pools import open_pool
from tarn.cupy import _peers
from tarn.cupy._compiled import compiled

_CUDA_ERROR_NOT_PERMITTED = 800


class _Inside(threading.local):
    count = 0  # 1 while the thread is in a region.


class AllocatorRegions:
    def __init__(self) -> None:
        self._inside = _Inside()

    def enter(self, name: str | None) -> None:
        count = int(name is not None)
        compiled.add_threads_in_regions(count - self._inside.count)
        self._inside.count = count

    def prepare_resume(self, name: str) -> None:
        """CuPy keeps no limit or counter over regions."""

    def note_paused(self, name: str, is_paused: bool) -> None:
        """Nor any state of them."""


@functools.cache
def _open(name: str, device: int) -> int:
    pool = open_pool(name, device, _regions.find(name).place)
    _peers.share(pool, device)
    return pool


def pool_for(device: int) -> int:
    """Returns the handle of this thread's region's pool, or 0 for the default pool."""
    name = _regions.current()
    if name is None:
        return 0
    if _regions.find(name).is_paused:
        raise Error(
            f"Tarn cannot allocate from the region {name!r}, which is paused. Resume it, or "
            "allocate outside it.",
            _CUDA_ERROR_NOT_PERMITTED,
        )
    return _open(name, device)
