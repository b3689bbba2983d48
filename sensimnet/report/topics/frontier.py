"""What energy buys, and what frames buy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from sensimnet.report.blocks import Block, Chart, Topic
from sensimnet.report.charts.axes import laid_out, new_figure, set_axis, spans_decades
from sensimnet.report.charts.series import Point, draw_series, scale_heights
from sensimnet.report.comparison import Comparison
from sensimnet.report.entries import Entry
from sensimnet.report.sentences import Sentences
from sensimnet.report.style import INK, RECOMMENDED, look_of

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

say = Sentences(__name__)

Cost = Callable[[Entry], float]


def _blocks(study: Comparison) -> Iterator[Block]:
    entries = [entry for contest in study.at_focus_point for entry in contest.feasible]
    expected = all(entry.expected_mse is not None for entry in [study.plan, *entries])
    views = ["expected"] * expected + ["simulated"] * study.simulated or ["predicted"]
    cost, label, sleep_mj = _energy_axis(study, [study.plan, *entries])
    caption = say(
        "caption", study, plan=study.plan, best=study.best, views=views, sleep_mj=sleep_mj
    )
    yield Chart("frontier", lambda: _figure(study, entries, views, cost, label), caption)
    if study.timed:
        frames = (lambda entry: entry.frames), "Frames a round, all sensors"
        caption = say("frames", study)
        yield Chart("frontier-frames", lambda: _figure(study, entries, views, *frames), caption)


def _energy_axis(study: Comparison, entries: list[Entry]) -> tuple[Cost, str, float]:
    """Return what to plot across, its label, and the sleep that is left out if it dwarfs all."""
    asleep = {entry.mean("sleep_mj") or 0.0 for entry in entries}
    base_mj = min(asleep)
    if len(asleep) > 1 or not all(
        0.75 * one.energy_mj < base_mj <= one.energy_mj for one in entries
    ):
        base_mj = 0.0
    per = study.period_s(study.plan) if study.timed else 1.0
    label = "Power, {} (mW)" if study.timed else "Energy a round, {} (mJ)"
    label = label.format("above sleep" if base_mj else "all nodes")
    return (lambda entry: (entry.energy_mj - base_mj) / per), label, base_mj


def _figure(
    study: Comparison, entries: list[Entry], views: list[str], cost: Cost, label: str
) -> Figure:
    """Draw a panel for each view of the error, over one axis of cost."""
    figure = new_figure(2.7 if len(views) == 1 else 3.9)
    panels = figure.subplots(len(views), squeeze=False, sharex=True)[:, 0]
    keys: dict[str, Artist] = {}
    marked = list(filter(None, [study.plan, study.saved_against])) if study.recommendation else []
    for axes, view in zip(panels, views, strict=True):
        series = defaultdict(list)
        for entry in entries:
            series[entry.name].append(_point(study, entry, view, cost))
        keys |= draw_series(axes, series, study.looks)
        series[RECOMMENDED] = [_point(study, entry, view, cost) for entry in marked]
        keys |= _draw_recommendation(axes, study, series[RECOMMENDED])
        levels = {"noiseless readings": study.noiseless_mse}
        levels["answering the mean"] = study.plan.mean("mean_only_mse")
        roots = {
            name: study.measure.value(mse) if mse and view != "expected" else None
            for name, mse in levels.items()
        }
        heading = "held-out" if view == "simulated" and study.held_out else view
        keys |= scale_heights(axes, series, study.measure.label(heading), roots)
    costs = list(map(cost, [*entries, *marked]))
    set_axis(panels[-1], "x", label, spans_decades(costs, ratio=8))
    if min(costs) > 0.95 * max(costs):
        panels[-1].set_xlim(0, 1.15 * max(costs))  # Do not blow a sliver of a difference up.
    return laid_out(figure, keys)


def _point(study: Comparison, entry: Entry, view: str, cost: Cost) -> Point:
    if view == "expected":
        return study.measure.point(cost(entry), entry.forecast_mse)
    return study.measure.point(cost(entry), entry.mse, entry.mse_ci95)


def _draw_recommendation(axes: Axes, study: Comparison, points: list[Point]) -> dict[str, Artist]:
    """Mark the recommendation, and join it to the baseline plan that its saving is against."""
    keys: dict[str, Artist] = {}
    if points:
        colour, marker = look_of(RECOMMENDED)
        x, y, _ = zip(*points, strict=True)
        (keys[RECOMMENDED],) = axes.plot(x[0], y[0], marker, c=colour, ms=11, mec="w", mew=0.5)
        if study.saved_against and study.recommendation and study.recommendation.saving != 0:
            label, form = (
                ("its saving", "x-") if study.recommendation.saving else ("best baseline", "x")
            )
            style = {"c": INK, "lw": 0.6, "ms": 5, "markevery": [1], "zorder": 1.9}
            (keys[label],) = axes.plot(x, y, form, **style)  # type: ignore[arg-type]
    return keys


TOPIC = Topic("Error against energy", _blocks, charts=("frontier", "frontier-frames"))
