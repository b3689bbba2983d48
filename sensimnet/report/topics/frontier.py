"""What energy buys, and what messages buy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from sensimnet.report.blocks import (
    Block,
    Chart,
    Topic,
)
from sensimnet.report.charts import (
    Keys,
    Lines,
    draw_series,
    error_label,
    laid_out,
    new_figure,
    scale_heights,
    set_axis,
    spans_decades,
    view_point,
)
from sensimnet.report.comparison import Comparison
from sensimnet.report.entries import Entry
from sensimnet.report.sentences import Sentences
from sensimnet.report.style import INK, RECOMMENDED, look_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

say = Sentences(__name__)


def _blocks(study: Comparison) -> Iterator[Block]:
    entries = [entry for contest in study.at_focus_point for entry in contest.feasible]
    every = [study.plan, *entries]
    # Sleep that all the plans share is left out where it would dwarf their differences.
    sleeps_mj = [entry.mean("sleep_mj") or 0.0 for entry in every]
    sleep_mj = min(sleeps_mj)
    if max(sleeps_mj) > 1.001 * sleep_mj or max(each.energy_mj for each in every) > sleep_mj / 0.75:
        sleep_mj = 0.0
    per_s = study.period_s(study.plan) if study.timed else 1.0
    label = "Power, {} (mW)" if study.timed else "Energy a round, {} (mJ)"
    label = label.format("above sleep" if sleep_mj else "all nodes")
    energy = partial(_figure, study, entries, lambda e: (e.energy_mj - sleep_mj) / per_s, label)
    messages = partial(_figure, study, entries, study.messages_a_day, "Messages a day, all sensors")
    caption = say("caption", study, best=study.best, sleep_mj=sleep_mj * study.has_battery)
    yield Chart("frontier", energy if study.has_battery else messages, caption)
    if study.timed and study.has_battery and not study.best.seeks_energy:
        yield Chart("frontier-frames", messages, say("frames", study))


def _figure(
    study: Comparison, entries: list[Entry], cost: Callable[[Entry], float], label: str
) -> Figure:
    """Draw a panel for each view of the error, over one axis of cost."""
    figure, panels = new_figure(1.1, *[1.5] * len(study.views))
    marked = [study.roles[role] for role in (RECOMMENDED, "baseline") if role in study.roles]
    keys: Keys = {}
    for axes, view in zip(panels, study.views, strict=True):
        series: Lines = defaultdict(list)
        for entry in entries:
            series[entry.name] += view_point(view, cost(entry), entry)
        keys |= draw_series(axes, series, study.looks)
        ends = series[RECOMMENDED] = [p for one in marked for p in view_point(view, cost(one), one)]
        if ends:
            x, y, _ = zip(*ends, strict=True)
            keys |= draw_star(axes, x[0], y[0])
            if len(set(x)) > 1:  # A line joins it to its baseline, where that is as accurate.
                form = "x-" if study.recommendation.saving else "x"
                (keys["its baseline"],) = axes.plot(x, y, form, c=INK, lw=0.6, markevery=[1])
        errors = {"noiseless readings": study.noiseless_mse}
        errors["answering the mean"] = study.plan.mean("mean_only_mse")
        levels = {
            name: view.measure.value(x) for name, x in errors.items() if x and view.has_interval
        }
        keys |= scale_heights(axes, series, error_label(view.measure, view.name), levels)
    costs = list(map(cost, entries + marked))
    set_axis(axes, "x", label, spans_decades(costs, ratio=8))
    if min(costs) > 0.95 * max(costs):
        axes.set_xlim(0, 1.15 * max(costs))  # Do not blow a sliver of a difference up.
    return laid_out(figure, keys)


def draw_star(axes: Axes, x: float, y: float) -> Keys:
    """Mark the recommendation."""
    colour, marker = look_of(RECOMMENDED)
    return {RECOMMENDED: axes.plot(x, y, marker, c=colour, ms=12, mec="w", mew=0.5, zorder=4)[0]}


FRONTIER = Topic(
    "Error against energy", _blocks, charts=["frontier", "frontier-frames"], needs="policies"
)
