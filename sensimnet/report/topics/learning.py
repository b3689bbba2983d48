"""The learners: which ends with the least error, and what that costs."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sensimnet.report.blocks import Block, Chart, Column, Finding, Rank, Row, Topic, listing
from sensimnet.report.charts.axes import laid_out, new_figure, set_axis, spans_decades
from sensimnet.report.charts.series import draw_series, scale_heights
from sensimnet.report.comparison import Comparison
from sensimnet.report.entries import Entry
from sensimnet.report.sentences import Sentences
from sensimnet.report.words import number
from sensimnet.study.results import LearnRow

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure

say = Sentences(__name__)

_WAKE_ALL = ("full", "erm", "full-lasso", "erm-lasso")
_HEADROOM = 1.7  # Early models can be far worse than the mean; the axis does not follow them.


def learnt(entry: Entry) -> LearnRow:
    """Return a learner's row."""
    assert isinstance(entry.cell, LearnRow)
    return entry.cell


def cold_starts(study: Comparison) -> dict[int, LearnRow]:
    """Return the rows that were asked for a plan, by their places."""
    rows = enumerate(study.results.results)
    return {n: row for n, row in rows if isinstance(row, LearnRow) and row.budget is not None}


def _blocks(study: Comparison) -> Iterator[Block]:
    best = _order(study)[0]
    row = learnt(best)
    if row.curve:
        energy, readings = "Energy spent, all nodes (mJ)", "Readings taken"
        caption = say("energy_caption", study, best=best)
        yield Chart("learning-energy", lambda: _figure(study, "total_energy_mj", energy), caption)
        caption = say("readings_caption", study)
        yield Chart("learning-readings", lambda: _figure(study, "readings", readings), caption)
    if row.coefficients is not None:
        yield say("weights", study, best=best)
        weights = [("(intercept)", row.intercept), *zip(row.sensors, row.coefficients, strict=True)]
        rows = [Row([name, number(weight).replace("-", "−")]) for name, weight in weights]
        yield from listing([Column("Sensor", numeric=False), Column("Weight")], rows, "weights", 10)


def _order(study: Comparison) -> list[Entry]:
    return sorted(study.focus.feasible, key=lambda entry: entry.mse)


def _figure(study: Comparison, cost: str, label: str) -> Figure:
    """Draw each learner's curve, between answering the mean and least squares."""
    rows = list(map(learnt, _order(study)))
    series = {
        row.learner: [
            study.measure.point(getattr(one, cost), one.mse, one.mse_ci95) for one in row.curve
        ]
        for row in rows
    }
    figure = new_figure(2.7)
    axes = figure.subplots()
    keys: dict[str, Artist] = {**draw_series(axes, series, study.looks)}
    mean_only, floor = math.sqrt(rows[0].mean_only_mse), math.sqrt(rows[0].test_mse_floor)
    ceiling = _HEADROOM * max(mean_only, math.sqrt(rows[-1].mse or 0.0))
    axes.dataLim.y1 = min(axes.dataLim.y1, ceiling)
    levels = {"best possible fit": floor, "answering the mean": mean_only}
    keys |= scale_heights(axes, series, study.measure.label("test"), levels)
    spent = [point.x for points in series.values() for point in points]
    set_axis(axes, "x", label, spans_decades(spent, ratio=60))
    return laid_out(figure, keys)


def _findings(study: Comparison) -> Iterator[Finding]:
    order = _order(study)
    best, level = order[0], study.focus.leaders
    yield Rank.VERDICT, say("verdict", study, best=best, level=[e for e in level if e is not best])
    if warming := dict.fromkeys(e.name for e in study.feasible if learnt(e).warming_up):
        yield Rank.CAUTION, say("warming_up", study, learners=list(warming))
    if rival := next((entry for entry in order if entry not in level), None):
        curve = learnt(best).curve  # From where it stays under, not from a lucky early dip.
        above = max((n for n, point in enumerate(curve) if point.mse > rival.mse), default=-1)
        reached = next((point.total_energy_mj for point in curve[above + 1 :]), math.inf)
        yield Rank.CAUTION, say("saved", study, best=best, rival=rival, reached=reached)
    planned = {
        n: row for n, row in cold_starts(study).items() if row.plan_mse and row.clean_plan_mse
    }
    if planned:
        place = max(planned, key=lambda n: plan_excess(planned[n]))
        worst = Entry(planned[place].learner, {place: planned[place]})
        excess = plan_excess(planned[place])
        yield Rank.CAUTION, say("cold_start", study, worst=worst, excess=excess, cases=len(planned))
    few = [entry for entry in order if entry.name not in _WAKE_ALL]
    if few and best.name in _WAKE_ALL:
        yield Rank.DETAIL, say("waking_few", study, best=best, few=few[0])
    yield Rank.DETAIL, say("scale", study, best=best)
    for norm, family in (("ridge", "ddaerr"), ("lasso", "ddaelr")):
        if names := [entry.name for entry in order if entry.name.endswith(family)]:
            yield Rank.DETAIL, say("ratio", study, best=best, norm=norm, learners=names)
    if len(study.decided) > 1 and len(study.wins) > 1:
        yield Rank.DETAIL, say("settings", study)


def plan_excess(row: LearnRow) -> float:
    """Return the share by which a cold start's plans have more error than the clean one."""
    return row.plan_mse / row.clean_plan_mse - 1 if row.plan_mse and row.clean_plan_mse else 0.0


_CHARTS = ("learning-energy", "learning-readings")
TOPIC = Topic("What learning costs", _blocks, _findings, _CHARTS, needs="a learner")
