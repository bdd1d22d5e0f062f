"""What holds for each library. Usage: any_library.py PROGRAM LIBRARY [stand-ins]"""

import sys
import threading

import pytest
from adapters import ADAPTERS, Stream, start_driver

import tarn

# Numba frees an array of this size at once.
SIZE = 65 << 20
kept = []


def a_dropped_block_is_reused(library):
    stream = Stream()
    for _ in range(10):
        block, _ = library.allocate(SIZE, stream)
        assert tarn.stats().live_bytes == SIZE
        del block
        assert tarn.stats().live_bytes == 0
    assert tarn.stats().peak_reserved_bytes < 2 * SIZE


def no_other_stream_gets_a_block_that_is_still_being_written(library):
    writer, rival = Stream(), Stream()
    block, address = library.allocate(SIZE, writer)
    writer.fill(address, SIZE, 7)  # The first fill may load a kernel, which waits for the device.
    writer.stall()
    writer.fill(address, SIZE, 7)
    del block
    _kept, other = library.allocate(SIZE, rival)
    rival.fill(other, SIZE, 255)
    rival.finish()
    writer.finish()
    assert set(rival.read(other, SIZE)[::4096]) == {255}


def running_out_is_explained_and_can_be_survived(library):
    stream = Stream()
    first = library.allocate(2 * SIZE, stream)
    with pytest.raises(library.out_of_memory, match="the pool's limit is 256"):
        library.allocate(2 * SIZE, stream)
    del first
    assert library.allocate(2 * SIZE, stream)[1]


def an_empty_block_takes_nothing(library):
    library.allocate(0, Stream())
    assert tarn.stats().reserved_bytes == 0


def a_thread_with_no_context_can_drop_a_block(library):
    blocks = [library.allocate(SIZE, Stream())]
    thread = threading.Thread(target=blocks.clear)
    thread.start()
    thread.join()
    assert tarn.stats().live_bytes == 0


def blocks_may_be_live_at_exit(library):
    kept.append(library.allocate(SIZE, Stream()))
    kept.append(kept)  # This puts the free off until the last collection.
    assert tarn.stats().live_bytes == SIZE


PROGRAMS = [
    a_dropped_block_is_reused,
    no_other_stream_gets_a_block_that_is_still_being_written,
    running_out_is_explained_and_can_be_survived,
    an_empty_block_takes_nothing,
    a_thread_with_no_context_can_drop_a_block,
    blocks_may_be_live_at_exit,
]

if __name__ == "__main__":
    if sys.argv[3:]:
        import stand_ins  # noqa: F401
    tarn.configure("limit=256MiB")
    start_driver()
    globals()[sys.argv[1]](ADAPTERS[sys.argv[2]]())
