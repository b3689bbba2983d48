"""Axes, labels and legends that the figures share."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from rich.cells import cell_len

from sensimnet.core.text import printable

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

NARROW_IN = 3.7  # A column of a paper, or a phone with the text at 11 px.
WIDE_IN = 6.2  # For what is too dense for that. On a phone it scrolls.

_LETTER_IN = 0.068  # The width of a usual letter in a legend.
_HANDLE_IN = 0.42
_LINE_IN = 0.175


def new_figure(height_in: float, width_in: float = NARROW_IN) -> Figure:
    """Return an empty figure. Draw on it in `figure_style()`, and end with `laid_out`."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width_in, height_in), layout="tight")


def laid_out(figure: Figure, keys: Mapping[str, Artist] | None = None) -> Figure:
    """Put a legend under the axes, where it hides nothing, and fit the axes above it."""
    legend_in = 0.0
    if keys:
        labels = [wrapped(label, 22 if len(keys) > 2 else 40) for label in keys]
        longest = max(cell_len(line) for label in labels for line in label.split("\n"))
        columns = max(1, int(figure.get_figwidth() / (_HANDLE_IN + _LETTER_IN * longest)))
        rows = -(-len(labels) // columns)
        legend = figure.legend(
            list(keys.values()),
            ["label"] * len(labels),  # Matplotlib would drop a name that starts with an underscore.
            loc="lower center",
            ncols=-(-len(labels) // rows),
            columnspacing=1.0,
            handletextpad=0.5,
            handlelength=1.8,
            borderaxespad=0,
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
        lines = [label.count("\n") + 1 for label in labels]
        legend_in = 0.1 + _LINE_IN * max(sum(lines[n : n + rows]) for n in range(len(lines)))
    height_in = figure.get_figheight() + legend_in
    figure.set_figheight(height_in)
    # One pass, where a constrained layout takes two.
    figure.set_layout_engine("tight", pad=0.5, h_pad=0.9, rect=(0, legend_in / height_in, 1, 1))
    return figure


def wrapped(text: str, width: int, lines: int = 2) -> str:
    """Fit a user's text to a label: on further lines first, and only then by an ellipsis.

    >>> wrapped("uniform-refit", 9), wrapped("north_wall_probe_17", 9, lines=1)
    ('uniform-\\nrefit', 'nort…e_17')
    """
    text = printable(text)
    if cell_len(text) <= width:
        return text
    width = max(4, width * len(text) // cell_len(text))  # Some scripts take two places a letter.
    parts = textwrap.wrap(text, width)
    if len(parts) > lines:  # Names often differ only at the end, so the middle goes.
        rest = text[text.index(parts[lines - 1]) :]
        half = (width - 1) // 2
        parts = [*parts[: lines - 1], f"{rest[:half]}…{rest[-half:]}"]
    return "\n".join(parts)


def with_unit(label: str, unit: str) -> str:
    """Add the target's unit to a label, if it has one."""
    return f"{label} ({wrapped(unit, 10, lines=1)})" if unit else label


def spans_decades(values: Sequence[float], ratio: float) -> bool:
    """Return whether the values read better on a logarithmic axis."""
    return bool(values) and min(values) > 0 and max(values) > ratio * min(values)


def set_axis(axes: Axes, which: Literal["x", "y"], label: str = "", log: bool = False) -> None:
    """Give an axis its label and a few ticks, in plain numbers. Call it after drawing the data."""
    from matplotlib import ticker

    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = sorted(axis.get_data_interval())
    if log:
        axes.set(**{f"{which}scale": "log"})
        steps = (1, 2, 3, 5) if high < 8 * low else (1, 2, 5) if high < 60 * low else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=5))
        axis.set_minor_locator(ticker.NullLocator())
    else:
        long = which == "x" and (high >= 1e4 or high - low < 0.03)
        axis.set_major_locator(ticker.MaxNLocator(3 if long else 6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: _tick(value))
    note = ("\n" if which == "y" else ", ") + "log scale"
    axis.set_label_text(label + note * (log and bool(label)))


def _tick(value: float) -> str:
    value = float(f"{value:.9g}") + 0.0
    return (f"{value:,.9g}" if abs(value) < 1e7 else f"{value:.4g}").replace("-", "−")
