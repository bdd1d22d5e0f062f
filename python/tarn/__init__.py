"""Tarn, a caching GPU memory allocator with a profiler.

`tarn.torch`, `tarn.cupy`, `tarn.rmm`, `tarn.numba` and `tarn.cuda_core` put those libraries' memory
in Tarn's pool. The functions here set its options, pause and resume regions, read its counters and
annotate its profiles. Importing this package starts nothing.
"""

from tarn._errors import Error, OutOfMemoryError
from tarn._paths import include_dir, library_dir, prefix
from tarn._pools import configure, reset_peaks, trim
from tarn._regions import Region, pause, region, regions, release_host_buffers, resume
from tarn._scope import Scope, ScopeStats, scope
from tarn._stats import (
    OpStats,
    Percentiles,
    Stats,
    StreamStats,
    Timing,
    op_stats,
    stats,
    stream_stats,
)
from tarn._streams import name_stream
from tarn._summary import Summary, summary
from tarn._timing import (
    flush_profile,
    op,
    phase,
    save_profile,
    set_timing,
    start_profile,
    step,
    stop_profile,
)

__version__ = "0.1.0"

__all__ = [
    "Error",
    "OpStats",
    "OutOfMemoryError",
    "Percentiles",
    "Region",
    "Scope",
    "ScopeStats",
    "Stats",
    "StreamStats",
    "Summary",
    "Timing",
    "configure",
    "flush_profile",
    "include_dir",
    "library_dir",
    "name_stream",
    "op",
    "op_stats",
    "pause",
    "phase",
    "prefix",
    "region",
    "regions",
    "release_host_buffers",
    "reset_peaks",
    "resume",
    "save_profile",
    "scope",
    "set_timing",
    "start_profile",
    "stats",
    "step",
    "stop_profile",
    "stream_stats",
    "summary",
    "trim",
]
