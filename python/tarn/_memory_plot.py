"""Memory over time, as SVG that needs no script and suits a light or a dark page."""

from dataclasses import dataclass

_WIDTH, _HEIGHT = 720, 240
_LEFT, _RIGHT, _TOP, _BOTTOM = 80, 700, 30, 215
_SERIES = (("reserved", "reserved_bytes", "#9ecae1"), ("live", "live_bytes", "#2171b5"))
_LIMIT_COLOUR = "#d62728"


@dataclass(frozen=True)
class MemorySample:
    """tarnMemorySample."""

    time_ns: int
    device: int
    live_bytes: int
    reserved_bytes: int


def size_text(size: int) -> str:
    """As the `tarn` command writes sizes."""
    power = max(size.bit_length() - 1, 0) // 10
    return f"{size / 1024**power:.2f} {'KMGTPE'[power - 1]}iB" if power else f"{size} B"


def _time_text(nanoseconds: float) -> str:
    seconds = nanoseconds / 1e9
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _label(x: float, y: float, anchor: str, text: str, colour: str = "currentColor") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{text}</text>'


def _level(y: float, style: str) -> str:
    return f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{y:.1f}" y2="{y:.1f}" {style}/>'


def plot(samples: list[MemorySample], limit: int) -> str:
    """The limit is drawn if it is near enough to matter."""
    highest = max((each.reserved_bytes for each in samples), default=0)
    if len(samples) < 2 or highest == 0:
        return "<p>The plot begins a second after the first allocation, unless publish=off.</p>"
    shows_limit = limit <= 4 * highest
    top = max(highest, limit) if shows_limit else highest
    start, span = samples[0].time_ns, samples[-1].time_ns - samples[0].time_ns

    def x(time: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * (time - start) / span

    def y(size: int) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * size / top

    parts = []
    for index, (name, field, colour) in enumerate(_SERIES):
        points = " ".join(f"{x(s.time_ns):.1f},{y(getattr(s, field)):.1f}" for s in samples)
        outline = f"{_LEFT},{_BOTTOM} {points} {_RIGHT},{_BOTTOM}"
        parts.append(f'<polygon points="{outline}" fill="{colour}"/>')
        key = _LEFT + 100 * index
        parts.append(f'<rect x="{key}" y="6" width="12" height="12" fill="{colour}"/>')
        parts.append(_label(key + 16, 16, "start", name))
    for half, anchor in enumerate(("start", "middle", "end")):
        size, time = top * half // 2, start + span * half / 2
        parts.append(_level(y(size), 'stroke="currentColor" opacity="0.25"'))
        parts.append(_label(_LEFT - 6, y(size) + 4, "end", size_text(size)))
        parts.append(_label(x(time), _BOTTOM + 18, anchor, _time_text(time)))
    if shows_limit:
        parts.append(_level(y(limit), f'stroke="{_LIMIT_COLOUR}" stroke-dasharray="6 4"'))
        parts.append(_label(_RIGHT, y(limit) - 5, "end", "limit", _LIMIT_COLOUR))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        f'width="{_WIDTH}" font-size="12" font-family="sans-serif" role="img" '
        f'aria-label="Live and reserved memory over time">{"".join(parts)}</svg>'
    )
