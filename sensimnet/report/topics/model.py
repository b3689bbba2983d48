"""Another model than the line: the linear answer beside it, and an alarm's two kinds of error."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sensimnet.report.blocks import Block, Chart, Column, Finding, Group, Rank, Row, Table, Topic
from sensimnet.report.charts.axes import laid_out, new_figure, set_axis
from sensimnet.report.comparison import Comparison
from sensimnet.report.entries import Entry
from sensimnet.report.sentences import Sentences
from sensimnet.report.words import NO_VALUE, number, percent

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure

say = Sentences(__name__)


def fact(study: Comparison) -> str:
    """Return the plan's model, with its error beside the line's; for a line, nothing."""
    plan = study.plan
    return say("beside", study, plan=plan, **_rivals(plan)) if _has_model(plan) else ""


def _has_model(entry: Entry) -> bool:
    return entry.first.model_name not in (None, "linear")


def _rivals(plan: Entry) -> dict[str, float | None]:
    """Return the model's error and the line's: simulated, or else as expected."""
    if plan.runs:
        return {"ours": plan.mean("mse"), "line": plan.mean("linear_mse")}
    return {"ours": plan.expected_mse, "line": plan.mean("expected_linear_mse")}


def _blocks(study: Comparison) -> Iterator[Block]:
    entries = list(filter(_has_model, study.shown))
    if not entries:
        return
    yield say("method", study, entry=entries[0])
    if curved := [entry for entry in entries if entry.runs and entry.runs[0].alarm_curve]:
        yield Chart("alarm", partial(_curves, study, curved), say("caption", study))
    yield from tables(study)


def tables(study: Comparison) -> Iterator[Table]:
    """Yield the table of the plans that have a model, if there are any."""
    entries = list(filter(_has_model, study.shown)) if study.decided and not study.learning else []
    run = "held out" if study.held_out else "simulated"
    columns = {
        "cut": Column("Raise from", "probability"),
        "miss_rate": Column("Missed", run),
        "false_alarm_rate": Column("False alarms", run),
        "expected_mse": Column("Model", "expected"),
        "expected_linear_mse": Column("Line", "expected"),
        "mse": Column("Model", run),
        "linear_mse": Column("Line", run),
    }
    known = [key for key in columns if any(entry.mean(key) is not None for entry in entries)]
    if not known:
        return

    def row(entry: Entry) -> Row:
        cells = [_cell(key, entry.mean(key)) for key in known]
        return Row([entry.name, *cells], colour=study.looks[entry.name].colour)

    yield Table(
        [Column("Policy", numeric=False), *map(columns.__getitem__, known)],
        [Group(list(map(row, entries)))],
        [say("table", study)] * any("linear" in key for key in known),
    )


def _cell(key: str, value: float | None) -> str:
    if value is None:
        return NO_VALUE
    return percent(value) if key.endswith("_rate") else number(value, 3)


def _curves(study: Comparison, entries: list[Entry]) -> Figure:
    figure = new_figure(2.8)
    axes = figure.subplots()
    keys: dict[str, Artist] = {}
    for entry in entries:
        row, (colour, marker) = entry.runs[0], study.looks[entry.name]
        assert row.alarm_curve is not None
        rates = [[1, *row.alarm_curve.false_alarm_rate, 0], [0, *row.alarm_curve.miss_rate, 1]]
        axes.plot(*100 * np.array(rates), color=colour, lw=1)
        own = 100 * np.array([row.false_alarm_rate, row.miss_rate])
        (keys[entry.name],) = axes.plot(*own, marker, color=colour, zorder=3, clip_on=False)
    worst = max(max(e.runs[0].miss_rate or 0, e.runs[0].false_alarm_rate or 0) for e in entries)
    reach = np.clip(250 * worst, 5, 100)
    set_axis(axes, "x", "False alarms (% of quiet rounds)")
    set_axis(axes, "y", "Missed (% of true alarms)")
    axes.set(xlim=(0, reach), ylim=(0, reach))
    return laid_out(figure, keys)


def _findings(study: Comparison) -> Iterator[Finding]:
    plan = study.plan
    if not _has_model(plan):
        return
    if not study.recommendation:
        yield Rank.CAUTION, say("rates", study, plan=plan)
        yield Rank.CAUTION, say("both", study, plan=plan, **_rivals(plan))
    if not study.measure.alarm:
        yield Rank.CAUTION, say("line_wins", study, plan=plan)
    elif plan.runs:
        yield Rank.CAUTION, say("untested", study, plan=plan)


TOPIC = Topic("The model", _blocks, _findings, ("alarm",))
