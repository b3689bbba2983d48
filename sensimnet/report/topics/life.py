"""Error and live nodes over the run, where a fault or a death made them change."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from sensimnet.report.blocks import Block, Chart, Column, Finding, Group, Rank, Row, Table, Topic
from sensimnet.report.charts.axes import laid_out, new_figure, set_axis
from sensimnet.report.charts.series import Point, draw_series, scale_heights
from sensimnet.report.comparison import Comparison
from sensimnet.report.entries import Entry, asked_days
from sensimnet.report.sentences import Sentences
from sensimnet.report.style import MUTED
from sensimnet.report.words import NO_VALUE, duration, time_unit
from sensimnet.study.results import History

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure

say = Sentences(__name__)

_STEADY_ROUNDS = 400  # The MSE of so many rounds varies by about 7%.
_FEWEST_BLOCKS = 20


def steadied(history: History, rounds: int) -> History:
    """Merge blocks of few rounds, whose noise would hide a change.

    >>> noisy = History(day=list(range(1, 41)), mse=[1, 3] * 20, live_nodes=[5] * 39 + [4])
    >>> merged = steadied(noisy, rounds=40)
    >>> merged.day[-2:], merged.mse[-2:], merged.live_nodes[-2:]
    ([38.0, 40.0], [2.0, 2.0], [5.0, 4.0])
    """
    count = min(len(history.day), max(_FEWEST_BLOCKS, rounds // _STEADY_ROUNDS))
    groups = np.array_split(np.arange(len(history.day)), count)
    lengths, errors = np.diff(history.day, prepend=0), np.array(history.mse)
    return History(
        day=[history.day[group[-1]] for group in groups],
        mse=[float(np.average(errors[group], weights=lengths[group])) for group in groups],
        live_nodes=[min(history.live_nodes[block] for block in group) for group in groups],
    )


def _blocks(study: Comparison) -> Iterator[Block]:
    if not study.faults and not any(entry.deaths for entry in study.shown):
        return
    histories = {
        entry: steadied(history, entry.runs[0].rounds or 0)
        for entry in study.shown
        if entry.runs and (history := entry.runs[0].history) and history.day
    }
    if not histories:
        return
    yield Chart(
        "history", lambda: _figure(study, histories), say("caption", study, best=study.best)
    )
    columns = [
        Column("Policy", numeric=False),
        Column("First battery", "empty after"),
        Column("Live nodes", "at the end"),
        Column("Whole run", study.measure.heading),
        Column("New plans"),
    ]
    yield Table(columns, [Group([_row(study, *pair) for pair in histories.items()])])


def _row(study: Comparison, entry: Entry, history: History) -> Row:
    run = entry.runs[0]
    deaths = [node.death_day for node in (run.nodes or {}).values() if node.death_day is not None]
    cells = [entry.name, duration(min(deaths)) if deaths else NO_VALUE]
    cells += [f"{history.live_nodes[-1]:g}", study.measure.cell(run.mse), f"{run.replans or 0:,}"]
    return Row(cells, colour=study.looks[entry.name].colour)


def _figure(study: Comparison, histories: Mapping[Entry, History]) -> Figure:
    """Draw each plan's error above its live nodes, on one time axis."""
    unit, length = time_unit(max(history.day[-1] for history in histories.values()))
    errors, nodes = {}, {}
    for entry, history in histories.items():
        times = [day / length for day in history.day]
        errors[entry.name] = list(map(study.measure.point, times, history.mse))
        nodes[entry.name] = list(map(Point, times, history.live_nodes))
    figure = new_figure(3.4)
    upper, lower = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    keys: dict[str, Artist] = {**draw_series(upper, errors, study.looks)}
    scale_heights(upper, errors, study.measure.label())
    draw_series(lower, nodes, study.looks)
    most = max(1, *(max(history.live_nodes) for history in histories.values()))
    lower.set(ylim=(-0.1 * most, 1.15 * most), yticks=[0, most // 2, most], ylabel="Live nodes")
    lower.set_xlim(left=0)
    set_axis(lower, "x", f"Time ({unit})")
    if days := asked_days(study.plan.runs[0]):
        keys["life asked for"] = upper.axvline(days / length, color=MUTED, lw=0.8, ls=":")
    return laid_out(figure, keys)


def _findings(study: Comparison) -> Iterator[Finding]:
    plan = study.plan
    if plan.runs and (days := asked_days(plan.runs[0])):
        yield Rank.CAUTION, say("judged", study, plan=plan, days=days)
    elif plan.deaths:
        yield Rank.CAUTION, say("died", study, plan=plan)


TOPIC = Topic("Over time", _blocks, _findings, charts=("history",))
