"""Regions: named memory that can leave the device, and come back at the same addresses."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal, Protocol, get_args

from tarn._errors import Error
from tarn._library import c_text, check, failure, library
from tarn._region_pools import all_pools

_PAUSE_KEEP, _PAUSE_DROP = 0, 1

Place = Literal["device", "host"]


@dataclass(frozen=True)
class Region:
    """A region's state when it was asked for."""

    name: str
    keep: bool
    is_paused: bool = False
    place: Place = "device"


class Adapter(Protocol):
    """A library whose allocations go to regions."""

    def enter(self, name: str | None) -> None:
        """The calling thread's region has changed."""

    def prepare_resume(self, name: str) -> None: ...

    def note_paused(self, name: str, is_paused: bool) -> None: ...


class _Thread(threading.local):
    def __init__(self) -> None:
        self.region: str | None = None
        self.entries: dict[object, str | None] = {}  # Its open `with` blocks, oldest first.


_adapters: list[Adapter] = []
_known: dict[str, Region] = {}
_was_kept: dict[str, bool] = {}  # Whether undoing a region's resume must keep its contents.
_thread = _Thread()
_moving = threading.RLock()  # One pause or resume at a time.


def attach(adapter: Adapter) -> None:
    _adapters.append(adapter)
    for each in regions():
        adapter.note_paused(each.name, each.is_paused)
    if _thread.region is not None:
        adapter.enter(_thread.region)


def current() -> str | None:
    return _thread.region


def find(name: str) -> Region:
    if name not in _known:
        names = ", ".join(repr(each.name) for each in regions())
        others = f"There are {names}" if names else "No `with tarn.region(...)` has begun"
        raise ValueError(f"there is no region named {name!r}. {others}.")
    return _known[name]


def regions() -> list[Region]:
    """Returns every region, in the order in which they were first entered."""
    return list(_known.values())


def _names(name: str | None) -> list[str]:
    """A region on the host has nothing to pause."""
    return [
        each.name for each in (regions() if name is None else [find(name)]) if each.place != "host"
    ]


def _declare(name: str, keep: bool, place: Place) -> None:
    if not isinstance(name, str):
        raise TypeError(f"a region's name is a string, not {name!r}")
    if not c_text(name):
        raise ValueError("a region's name cannot be empty")
    if place not in get_args(Place):
        raise ValueError(f"a region's place is 'device' or 'host', not {place!r}")
    if not _adapters:
        raise Error(
            "Nothing would be allocated in the region. Call tarn.torch.install() or "
            "tarn.cupy.install() first."
        )
    first = _known.setdefault(name, Region(name, keep, place=place))
    if first.keep != keep:
        raise ValueError(f"the region {name!r} was first entered with keep={first.keep}")
    if first.place != place:
        raise ValueError(f"the region {name!r} was first entered with place={first.place!r}")


def _enter(name: str | None) -> None:
    _thread.region = name
    for adapter in _adapters:
        adapter.enter(name)


@contextmanager
def region(name: str | None, keep: bool = True, *, place: Place = "device") -> Iterator[None]:
    """Puts the tensors and arrays that this thread allocates in the region, on every device.

    `keep` says whether a pause copies its contents to the host. With `place="host"` its memory is
    the host's from the start, and it is never paused. Both are the same at each entry. The
    innermost region counts, and None steps outside them all.
    """
    if name is not None:
        _declare(name, bool(keep), place)
    entries, entry = _thread.entries, object()
    try:
        entries[entry] = name
        _enter(name)
        yield
    finally:
        # Generators and coroutines can leave in any order.
        entries.pop(entry, None)
        _enter(next(reversed(_thread.entries.values()), None))


def _change(name: str, to_paused: bool, keep: bool) -> None:
    """Changes all of the region's pools, or puts back those that it can.

    `keep` is for the pause, or for the one that undoes a resume.
    """
    before = _known[name]
    mode = _PAUSE_KEEP if keep else _PAUSE_DROP
    steps: dict[bool, Callable[[int], int]] = {
        True: lambda pool: library().tarnPoolPause(pool, mode),
        False: library().tarnPoolResume,
    }
    pools = all_pools(name)
    is_paused = True  # Unless every pool is known to be on the device.
    try:
        for done, pool in enumerate(pools):
            if code := steps[to_paused](pool):
                try:
                    raise failure(code)
                finally:
                    has_dropped = to_paused and not keep and done > 0
                    if not has_dropped:
                        codes = [steps[before.is_paused](each) for each in pools[:done]]
                        is_paused = before.is_paused or any(codes)
        is_paused = to_paused
    finally:
        _known[name] = replace(before, is_paused=is_paused)
        for adapter in _adapters:
            adapter.note_paused(name, is_paused)


def pause(name: str | None = None, *, keep: bool | None = None) -> None:
    """Waits for the device, and gives the driver the region's memory, or every region's.

    Nothing may use that memory until `resume`. `keep` overrides the region's own for this pause.
    After a failure earlier regions stay paused. The one that failed is as it was, unless it has
    dropped its contents on some device, in which case it is paused.
    """
    with _moving:
        for each in _names(name):
            keeps = _known[each].keep if keep is None else keep
            # A second pause drops nothing that the first kept.
            _was_kept[each] = keeps or (_known[each].is_paused and _was_kept.get(each, True))
            _change(each, True, keeps)


def resume(name: str | None = None) -> None:
    """Brings back the region, or every region, at the same addresses.

    One that does not fit raises `OutOfMemoryError` and stays paused, and can be resumed later.
    """
    with _moving:
        for each in _names(name):
            for adapter in _adapters:
                adapter.prepare_resume(each)
            _change(each, False, _was_kept.get(each, True))


def release_host_buffers(name: str | None = None) -> None:
    """Frees the pinned memory that the region, or every region, has kept for its next pause."""
    for each in _names(name):
        for pool in all_pools(each):
            check(library().tarnPoolReleaseHostBuffers(pool))
