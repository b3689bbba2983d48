"""Lines with intervals, drawn so that those which coincide can all be seen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from sensimnet.report.charts.axes import set_axis, spans_decades
from sensimnet.report.style import MUTED, RECOMMENDED, Look
from sensimnet.study.results import Interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_MOST_MARKERS = 6
_MOST_BARS = 10  # A longer line has a band for its intervals, and only a few markers.
_DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.5, 1, 1.5))


class Point(NamedTuple):
    x: float
    y: float
    interval: Interval | None = None


Lines = Mapping[str, Sequence[Point]]


def draw_series(
    axes: Axes, series: Lines, looks: Mapping[str, Look], joined: bool = True
) -> dict[str, Line2D]:
    """Draw each series, and return its line.

    Markers are open and shrink in the order of `looks`, so that coinciding ones nest; and lines
    differ in their dashes, so that one shows through another.
    """
    order = [name for name in looks if name != RECOMMENDED or name in series]
    lines = {}
    for name in (name for name in order if series.get(name)):
        look, behind = looks[name], len(order) - 1 - order.index(name)
        depth = behind / max(len(order) - 1, 2)
        points = sorted(series[name], key=lambda point: point.x)
        (lines[name],) = axes.plot(
            [point.x for point in points],
            [point.y for point in points],
            color=look.colour,
            linestyle=(0, _DASHES[behind % len(_DASHES)]) if joined and len(points) > 1 else "none",
            linewidth=0.9 + 0.3 * depth,
            marker=look.marker,
            markersize=(3.5 + 5.5 * depth) * (0.85 if look.marker in "sD" else 1),
            markerfacecolor="none" if behind else look.colour,
            markeredgewidth=0.9,
            markevery=_marked(len(points), behind / len(order)),
        )
        _draw_intervals(axes, points, look.colour, banded=joined and len(points) > _MOST_BARS)
    return lines


def scale_heights(
    axes: Axes, series: Lines, label: str, levels: Mapping[str, float | None] | None = None
) -> dict[str, Line2D]:
    """Scale the vertical axis, and rule the `levels` that would not squash the series."""
    values = [point.y for points in series.values() for point in points]
    log = spans_decades(values, ratio=8) and not spans_decades(values, ratio=1e5)  # Rounded 0.
    ruled = {}
    for dashes, (name, level) in zip(((6, 3), (1, 2)), (levels or {}).items(), strict=False):
        if level is not None and (min(values) / 10 if log else 0) <= level <= 1.5 * max(values):
            ruled[name] = axes.axhline(level, color=MUTED, lw=0.8, ls=(0, dashes), zorder=1)
            values.append(level)
    if log:  # An interval that reaches 0 would stretch the axis without end.
        axes.dataLim.y0 = max(axes.dataLim.y0, min(values) / 2)
    elif values:  # Do not blow a sliver of a difference up.
        axes.dataLim.y0 = min(axes.dataLim.y0, 0.9 * max(values))
    set_axis(axes, "y", label, log)
    axes.margins(y=0.08)
    axes.grid(axis="y")
    return ruled


def _marked(count: int, shift: float) -> list[int]:
    """Mark every point of a short line. On long ones, the series take turns."""
    stride = 1 if count <= _MOST_BARS else -(-count // _MOST_MARKERS)
    return list(range(count - 1 - int(shift * stride), -1, -stride))


def _draw_intervals(axes: Axes, points: Sequence[Point], colour: str, banded: bool) -> None:
    known = [(point.x, *point.interval) for point in points if point.interval]
    if not known:
        return
    x, low, high = zip(*known, strict=True)
    if banded:
        axes.fill_between(x, low, high, color=colour, alpha=0.14, linewidth=0)
    else:
        axes.vlines(x, low, high, color=colour, linewidth=0.7, alpha=0.6, zorder=1.5)
