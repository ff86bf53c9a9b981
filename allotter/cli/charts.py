"""Small SVG charts. Colours come from the page's classes `recorded` and `rerun`."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from allotter.cli.terminal import format_time, is_virtual
from allotter.cli.usage_tables import format_number, format_wait
from allotter.resources import SECOND
from allotter.wording import printable

_WIDTH, _HEIGHT = 520, 200
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 24, 10, 24
_TICK_SECONDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200)
_DAY = 86_400 * SECOND


class Line(NamedTuple):
    style: str
    times: Sequence[int]  # One more than the values.
    values: Sequence[float]


def text(words: str) -> str:
    return escape(printable(words))


def time_chart(title: str, lines: Sequence[Line]) -> str:
    lines = [line for line in lines if line.values]
    if not lines:
        return ""
    start, end = min(line.times[0] for line in lines), max(line.times[-1] for line in lines)
    most = max(max(line.values) for line in lines) or 1
    step = _round_step(most / 4)
    top = step * math.ceil(most / step - 1e-9)

    def x(at: int) -> float:
        return round(_LEFT + (at - start) / (end - start) * (_WIDTH - _LEFT - _RIGHT), 1)

    def y(value: float) -> float:
        return round(_HEIGHT - _BOTTOM - value / top * (_HEIGHT - _TOP - _BOTTOM), 1)

    parts = []
    for level in (step * number for number in range(round(top / step) + 1)):
        parts.append(f'<path class="grid" d="M{_LEFT} {y(level)}H{_WIDTH - _RIGHT}"/>')
        parts.append(_label(_LEFT - 6, y(level) + 4, format_number(level), "end"))
    tick = _time_step((end - start) / 6)
    for offset in range(0, end - start + 1, tick):
        label = f"{offset // _DAY}d" if tick >= _DAY else format_wait(offset)
        parts.append(_label(x(start + offset), _HEIGHT - 6, label, "middle"))
    for style, times, values in lines:
        steps = "".join(f"V{y(v)}H{x(at)}" for v, at in zip(values, times[1:], strict=True))
        parts.append(f'<path class="line {style}" d="M{x(times[0])} {y(values[0])}{steps}"/>')
    origin = "" if is_virtual(start) else f", from {format_time(start)[:16]} UTC"
    return _figure(title + origin, _HEIGHT, parts)


def wait_chart(title: str, waits: Sequence[tuple[str, int | None, int | None]]) -> str:
    """Two bars for each name."""
    longest = max((wait or 0 for _, *both in waits for wait in both), default=0) or 1
    left, parts = 170, []
    for number, (name, *both) in enumerate(waits):
        top = 4 + 38 * number
        parts.append(
            _label(left - 8, top + 18, name if len(name) < 26 else f"…{name[-24:]}", "end")
        )
        for style, wait, y in zip(("recorded", "rerun"), both, (top, top + 15), strict=True):
            width = round((wait or 0) / longest * (_WIDTH - left - 84), 1)
            parts.append(f'<rect class="{style}" x="{left}" y="{y}" width="{width}" height="13"/>')
            parts.append(_label(left + width + 5, y + 11, format_wait(wait), "start"))
    return _figure(title, 38 * len(waits), parts)


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def _time_step(least: float) -> int:
    steps = (seconds * SECOND for seconds in _TICK_SECONDS if seconds * SECOND >= least)
    return next(steps, None) or _DAY * max(1, round(_round_step(least / _DAY)))


def _label(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{text(words)}</text>'


def _figure(title: str, height: int, parts: list[str]) -> str:
    return (
        f"<figure><figcaption>{text(title)}</figcaption>"
        f'<svg role="img" aria-label="{text(title)}" viewBox="0 0 {_WIDTH} {height}">'
        f"{''.join(parts)}</svg></figure>\n"
    )
