"""The C calls of tarn/tensors.h, on the stand-in driver. Each case is a process."""

import ctypes
import sys
import time
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_void_p

import pytest

from tarn._library import check, library

MIB = 1 << 20
INVALID, OUT_OF_MEMORY = 1, 2
NONE, FREED, FOREIGN = range(3)
ALLOCATED, DROPPED, RETRIED, FAILED = 1, 2, 4, 8
Release = CFUNCTYPE(None, c_void_p)


class Tensor(ctypes.Structure):
    _fields_ = [
        ("ptr", c_void_p),
        ("size", c_size_t),
        ("requested", c_size_t),
        ("stream", c_void_p),
        ("device", c_int),
        ("is_foreign", c_int),
        ("is_paused", c_int),
        ("site", c_uint32),
        ("note", c_void_p),
    ]


class Event(ctypes.Structure):
    _fields_ = [("kind", c_int), ("unix_ns", c_int64), ("tensor", Tensor)]


class Note(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("release", Release)]


class KnownStream(ctypes.Structure):
    _fields_ = [("handle", c_void_p), ("id", ctypes.c_uint64)]


released = []
release = Release(released.append)


def default_pool():
    check(library().tarnGetDefaultPool(byref(pool := c_void_p()), 0))
    return pool


def new(size, note=None, code=0):
    start, pool = c_void_p(), default_pool()
    given = Note(note, release)
    assert library().tarnTensorMalloc(byref(start), c_size_t(size), pool, None, given) == code
    return start


def hit(size):
    library().tarnTensorTryMalloc.restype = c_void_p
    return library().tarnTensorTryMalloc(c_size_t(size), default_pool(), KnownStream())


def drop(start, note=None):
    return library().tarnTensorDrop(start, Note(note, release))


def listed(function, kind):
    found = []
    visit = CFUNCTYPE(None, POINTER(kind), c_void_p)(
        lambda each, _: found.append(kind.from_buffer_copy(each.contents))
    )
    check(function(visit, None))
    return found


def stats(device=0):
    """In rows of four, as the header's structures are."""
    check(library().tarnTensorGetStats(figures := (c_int64 * 62)(), device))
    return [tuple(figures[start : start + 4]) for start in range(0, 62, 4)]


def the_figures_are_where_the_header_says():
    assert set(stats()) == {(0, 0, 0, 0), (0, 0)}
    check(library().tarnTensorAddPool(default_pool()))
    new(100)
    assert drop(new(4 * MIB - 1)) == FREED
    check(library().tarnTensorAddSegment(c_void_p(4096), c_size_t(7), 0))
    for kind in (RETRIED, RETRIED, FAILED):
        check(library().tarnTensorRecord(kind, byref(Tensor()), Note()))
    rows = stats()
    assert rows[:2] == [(1, 2, 2, 1), (512, 4 * MIB + 512, 4 * MIB + 512, 4 * MIB)]
    assert rows[3:6] == [(1, 1, 1, 0), (512, 512, 512, 0), (100, 100, 100, 0)]
    assert rows[8] == (0, 4 * MIB - 1, 4 * MIB - 1, 4 * MIB - 1)
    assert rows[9] == (6 * MIB + 7,) * 3 + (0,)
    assert (rows[10][0], rows[11][0]) == (512, 6 * MIB + 7 - 512)
    assert rows[12][0] == rows[13][0] > 0
    assert rows[14:] == [(0, 0, 0, 0), (2, 1)]
    size, device = c_size_t(), c_int(-1)
    assert library().tarnTensorRemoveSegment(c_void_p(4096), byref(size), byref(device)) == 1
    assert (size.value, device.value) == (7, 0)
    check(library().tarnTensorResetPeaks(0))
    check(library().tarnTensorResetSums(0))
    assert stats()[9] == (6 * MIB, 6 * MIB, 0, 0)


def a_hit_has_its_site_and_is_in_any_history():
    frames, site, texts = (c_char_p * 2)(b"a.py:1 in f", b"b.py:2 in g"), c_uint32(), []
    check(library().tarnSiteCreate(byref(site), frames, c_size_t(2)))
    visit = CFUNCTYPE(None, c_char_p, c_void_p)(lambda text, _: texts.append(text))
    check(library().tarnSiteForEachFrame(site, visit, None))
    assert texts == list(frames)
    hook = CFUNCTYPE(c_uint32)(lambda: site.value)
    check(library().tarnSetSiteHook(hook))
    drop(start := new(2 * MIB))
    assert hit(2 * MIB - 5) == start.value
    (tensor,) = listed(lambda *visit: library().tarnTensorAt(start, *visit) - 1, Tensor)
    assert (tensor.size, tensor.requested, tensor.site) == (2 * MIB, 2 * MIB - 5, site.value)
    check(library().tarnTensorExplain(byref(text := c_char_p()), 0))
    assert b"2.00 MiB in 1 block: a.py:1 in f" in text.value

    check(library().tarnTensorKeepHistory(ALLOCATED + DROPPED, c_size_t(9), 0))
    assert drop(start) == FREED
    assert hit(2 * MIB) is None
    (event,) = listed(library().tarnTensorForEachEvent, Event)
    assert (event.kind, event.tensor.ptr) == (DROPPED, start.value)
    assert event.unix_ns // 10**12 == pytest.approx(time.time_ns() // 10**12, abs=1)


def a_note_is_released_once_however_its_call_ends():
    check(library().tarnTensorKeepHistory(ALLOCATED + DROPPED, c_size_t(9), 0))
    new(1 << 50, note=1, code=OUT_OF_MEMORY)
    new(0, note=2)
    assert drop(c_void_p(4096), note=3) == NONE
    assert library().tarnTensorRecord(ALLOCATED, byref(Tensor()), Note(4, release)) == INVALID
    kept = new(8, note=5)
    drop(new(8, note=6), note=7)
    assert released == [1, 2, 3, 4]
    events = listed(library().tarnTensorForEachEvent, Event)
    assert [each.tensor.note for each in events] == [5, 6, 7]
    check(library().tarnTensorKeepHistory(0, c_size_t(0), 1))
    assert sorted(released[4:]) == [6, 7]
    assert drop(kept) == FREED
    assert released[6:] == [5]


def a_foreign_tensor_does_not_free_the_block_that_it_starts():
    check(library().tarnMalloc(byref(segment := c_void_p()), c_size_t(2 * MIB)))
    check(library().tarnTensorAddForeign(byref(Tensor(segment, requested=1000))))
    (tensor,) = listed(library().tarnTensorForEach, Tensor)
    assert (tensor.ptr, tensor.size, tensor.is_foreign) == (segment.value, 1024, 1)
    assert [drop(segment), drop(segment)] == [FOREIGN, NONE]
    check(library().tarnFree(segment))


def other_adapters_cannot_make_or_unmake_tensors():
    start, top, one = c_void_p(), ctypes.c_uint64(1 << 63), ctypes.c_uint64(1)
    assert library().tarnBlockMalloc(byref(start), c_size_t(8), None, top) == INVALID
    check(library().tarnBlockMalloc(byref(start), c_size_t(8), None, one))
    assert library().tarnBlockSwapWord(start, one, top) == 0
    assert drop(start) == NONE
    assert library().tarnBlockSwapWord(new(512), top, one) == 0


def bad_arguments_are_refused():
    tarn, figures = library(), (c_int64 * 62)()
    codes = [
        tarn.tarnTensorMalloc(byref(c_void_p()), c_size_t(1), None, None, Note()),
        tarn.tarnTensorAddForeign(None),
        tarn.tarnTensorAddPool(None),
        tarn.tarnTensorGetStats(None, 0),
        tarn.tarnTensorForEach(None, None),
        tarn.tarnTensorExplain(None, 0),
        tarn.tarnSiteCreate(byref(c_uint32()), (c_char_p * 1)(), c_size_t(1)),
    ]
    assert set(codes) == {INVALID}
    assert {tarn.tarnTensorGetStats(figures, device) for device in (-2, 63, 1000)} == {101}
    assert tarn.tarnTensorAddForeign(byref(Tensor(device=64))) == 101


PROGRAMS = [
    the_figures_are_where_the_header_says,
    a_hit_has_its_site_and_is_in_any_history,
    a_note_is_released_once_however_its_call_ends,
    a_foreign_tensor_does_not_free_the_block_that_it_starts,
    other_adapters_cannot_make_or_unmake_tensors,
    bad_arguments_are_refused,
]


@pytest.mark.parametrize("name", [each.__name__ for each in PROGRAMS])
def test_on_the_stand_in(on_stand_in, name):
    assert on_stand_in(name) == ""


if __name__ == "__main__":
    globals()[sys.argv[1]]()
