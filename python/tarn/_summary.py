"""A device's memory at a glance, for a notebook or a terminal."""

import html
from dataclasses import dataclass

from tarn._library import library
from tarn._memory_plot import MemorySample, plot, size_text
from tarn._pools import default_pool
from tarn._records import read_all, read_one
from tarn._region_pools import current_device
from tarn._stats import NO_LIMIT, Stats, stats_of_regions

# Each column's heading, its field of Stats, and the value for which it is left out.
_COLUMNS: tuple[tuple[str, str, int | None], ...] = (
    ("Live", "live_bytes", None),
    ("Cached", "cached_bytes", None),
    ("Pending", "pending_bytes", 0),
    ("Graphs", "graph_bytes", 0),
    ("Paused", "paused_bytes", 0),
    ("Overflow", "overflow_bytes", 0),
    ("Reserved", "reserved_bytes", None),
    ("Peak live", "peak_live_bytes", None),
    ("Peak reserved", "peak_reserved_bytes", None),
    ("Limit", "limit_bytes", NO_LIMIT),
    ("Allocations", "allocations", None),
    ("Failures", "failed_allocations", None),
)


def _cell(pool: Stats, field: str) -> str:
    value = getattr(pool, field)
    if value == NO_LIMIT:
        return "-"
    return size_text(value) if field.endswith("_bytes") else f"{value:,}"


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


@dataclass(frozen=True, repr=False)
class Summary:
    """A notebook shows it as a table and a plot, and `print` as a table."""

    device: int
    default: Stats
    regions: dict[str, Stats]
    samples: list[MemorySample]

    def _table(self) -> list[list[str]]:
        pools = [("(default)", self.default), *self.regions.items()]
        shown = [
            (heading, field)
            for heading, field, usual in _COLUMNS
            if any(getattr(pool, field) != usual for _, pool in pools)
        ]
        rows = [[_printable(name), *(_cell(pool, f) for _, f in shown)] for name, pool in pools]
        return [[f"Device {self.device}", *(heading for heading, _ in shown)], *rows]

    def __repr__(self) -> str:
        table = self._table()
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        return "\n".join(
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table
        )

    def _repr_html_(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        headings, *rows = self._table()
        body = "".join(row("td", cells) for cells in rows)
        # A notebook would otherwise typeset a name with dollar signs in it as a formula.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<table><thead>{row('th', headings)}</thead><tbody>{body}</tbody></table>"
            f"{plot(self.samples, self.default.limit_bytes)}</div>"
        )


def summary(device: int | None = None) -> Summary:
    """Returns the counters of the device's default pool and regions, and its memory over time.

    None is the current device. It needs no option and no profile.
    """
    default = read_one(Stats, library().tarnPoolGetStatsSized, default_pool(device))
    number = current_device() if device is None else device
    samples = read_all(MemorySample, library().tarnGetMemorySamplesSized)
    own = [each for each in samples if each.device == number]
    return Summary(number, default, stats_of_regions(number), own)
