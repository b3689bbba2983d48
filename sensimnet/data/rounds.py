"""Putting sensors' readings side by side, in rounds.

Readings that share a row or a moment make a round. Sensors that report at different moments are
matched by nearness. A log that was written on change is put on a grid, where each value is held.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from sensimnet.core.arrays import ArrayPair, FloatArray
from sensimnet.core.errors import InputError
from sensimnet.core.series import round_index
from sensimnet.data import limits
from sensimnet.data.frame import Column, Columns, Frame
from sensimnet.data.layout import Layout

_REACH = 0.6  # Of a sensor's interval: enough for any phase, too little to bridge a lost report.
_LONGEST_LOSS = 20  # After more lost reports in a row than this, the logger was off.
_LONGEST_BURST_GAP_S = 2.5
_SAMPLE = 20_000  # This many readings show how a sensor reports.
_USUAL_STEPS_S = np.outer([0.01, 1, 60, 3600], [1, 2, 5, 10, 15, 20, 30]).ravel()


def in_rounds(log: Frame, columns: Columns, layout: Layout, needed: int = 0) -> Frame:
    """Return a frame with a row for each round, in which a column has NaN for no reading.

    A long table gets the moments of the first `needed` columns, or else those of the rarest.
    """
    rounds = replace(log, columns=columns, warnings=[*log.warnings])
    if layout.hold or layout.step_s:
        table = _on_grid(log, columns, layout)
    elif columns[0].rows is None:
        table = rounds.table()
        if log.one_node is None:
            table = _without_bursts(table, rounds)
        complete = table.notna().all(axis=1).sum()
        # A wide table says which readings belong together, unless hardly any share a row.
        if log.basis and complete < 0.02 * table.count().min():
            series = [table[at].dropna().groupby(level=0).mean() for at in table]
            table = _nearest(rounds, series)
    else:
        table = _long_table(rounds, needed)
    if totals := [
        at for at, column in enumerate(columns) if column in map(log.column, layout.totals)
    ]:
        table = _with_increases(table.sort_index(kind="stable"), totals)
    rounds.times_s = table.index.to_numpy()
    rounds.warnings = list(dict.fromkeys(rounds.warnings))
    rounds.columns = [replace(c, values=table[at].to_numpy()) for at, c in enumerate(columns)]
    return rounds


def usual_step_s(times_s: FloatArray) -> float | None:
    """Return the time from one row to the next, even if rows are lost or share a coarse stamp.

    >>> usual_step_s(np.array([0.0, 120, 240, 300, 420, 600]))
    60.0
    """
    moments, rows = np.unique(times_s[:200_000], return_counts=True)
    if len(moments) > 1 and np.median(rows) > 2:  # The first and last stamps may be cut short.
        rows = rows[1:-1]
    if len(moments) < 2 or not len(rows):
        return None
    gaps = np.diff(moments)
    step = np.median(gaps)
    if (short := gaps[gaps < 0.75 * step]).size > 0.1 * len(gaps):
        least = np.median(short[short < 1.5 * np.quantile(short, 0.1)])
        step = least if least > step / 6 and _are_multiples(gaps, least) else step
    return float(step / np.median(rows))


def written_on_change(log: Frame, columns: Columns) -> bool:
    """Tell whether silence in these columns means "unchanged", and not that readings were lost.

    Reports at uneven intervals show it in one of four ways:

    - They keep to no step at all.
    - None that follows quickly on the last is a small change, so a threshold holds those back.
    - Each long silence begins at one resting value, and ends with a jump.
    - A sensor in a long table has only a few reports from the log's start on, each with a new
      value, as a set point has.
    """
    if not (log.basis and columns) or log.one_node is not None:
        return False
    stepless = []
    small_shares = []
    most = max(len(column.values) for column in columns)
    for column in columns:
        times_s, values = _reports(log, column)
        gaps = np.diff(times_s)
        changes = np.abs(np.diff(values))
        if 2 <= len(column.values) < most / 20 and len(gaps) and changes.all():
            is_uneven = len(gaps) < 5 or gaps.max() > 1.5 * gaps.min() + 1
            if is_uneven and times_s[0] - log.times_s.min() <= 1:
                return True
        if len(gaps) < 20:
            continue
        short, usual, long = np.quantile(gaps, [0.25, 0.5, 0.9])
        stepless.append(long > 3 * short and not _are_multiples(gaps, usual_step_s(times_s)))
        if long > 1.5 * short:
            small_shares.append(np.mean(changes[gaps <= 1.1 * usual] <= np.median(changes) / 4))
        is_silence = gaps > 5 * usual
        if is_silence.sum() > 2 and gaps[is_silence].sum() > gaps.sum() / 4:
            rests = np.std(values[:-1][is_silence]) < 0.05 * values.std()
            if rests and np.median(changes[is_silence]) > 0.5 * values.std():
                return True
    has_threshold = 3 * len(small_shares) > len(stepless) and np.median(small_shares) < 0.03
    return bool(has_threshold or 2 * sum(stepless) > len(stepless))


def grid_step_s(log: Frame, columns: Columns) -> float:
    """Return the step at which the sensors of a log written on change seem to be read.

    That is the longest step that their intervals are multiples of. If they keep to none, it is a
    round figure below most of them. It is long enough that the grid stays in proportion to the log.
    """
    each = [np.diff(_reports(log, column)[0]) for column in columns]
    each = [gaps for gaps in each if len(gaps)] or [np.ones(1)]
    gaps = np.concatenate([gaps[:1000] for gaps in each])
    least = np.ptp(log.times_s) / max(1e6, 10 * len(log.times_s))
    shortest, short = np.quantile(gaps, [0.05, 0.25], method="lower")
    steps = np.append(_USUAL_STEPS_S, float(f"{shortest:.2g}"))
    steps = steps[steps <= 1.1 * short]
    fitting = [step for step in steps if step > short / 8 and _are_multiples(gaps, step)]
    return float(max(max(fitting or steps[:-1], default=shortest), float(f"{least:.2g}")))


def threshold_of(log: Frame, column: Column) -> float:
    """Return the threshold of a column written on change, or 0 if too few changes show it.

    It lies just under the least change, since a sender reports changes of more than its threshold.
    Only the first half of the readings is looked at, since the last ones may be held out. A
    heartbeat may carry a smaller change, so only reports that follow quickly on the last count.
    """
    times_s, values = (half[: len(half) // 2 + 1] for half in _reports(log, column))
    gaps = np.diff(times_s)
    changes = np.abs(np.diff(values))
    if np.count_nonzero(changes) < 8:
        return 0.0
    quick = changes[(changes > 0) & (gaps <= np.quantile(gaps[changes > 0], 0.7))]
    return float(f"{0.999 * np.quantile(quick, 0.02, method='lower'):.4g}")


def step_warnings(log: Frame, column: Column, layout: Layout) -> list[str]:
    """Warn if a good part of a log keeps steadily to another step than the rest.

    In a log written on change, heartbeats keep a step too. There only the start counts, where Home
    Assistant puts hourly means in place of the readings that it has purged.
    """
    gaps = np.diff(np.unique(column.own(log.times_s)))
    if not log.basis or log.one_node is not None or len(gaps) < 32:
        return []
    blocks = gaps[: len(gaps) // 16 * 16].reshape(-1, 16)
    usual = np.median(gaps)
    steps = blocks.mean(axis=1)
    is_other = (np.ptp(blocks, axis=1) < 0.2 * steps) & (np.abs(np.log(steps / usual)) > 0.4)
    is_other &= np.maximum(steps, usual) > 1.5 * (layout.step_s or 0)  # A long grid fits both.
    share = max(is_other.mean(), is_other @ steps / steps.sum())  # Of the rows, or of the time.
    if share < 0.05 or (layout.hold and not is_other[0]):
        return []
    return [
        f"The step of {log.source} changes part-way: it is {steps[is_other][0]:.4g} s in one part "
        f"and {usual:.4g} s in the rest, so no one period fits. Keep only the part with the step "
        "that you will use, or set data.step_s to the longer step."
    ]


def _reports(log: Frame, column: Column) -> ArrayPair:
    """Return the times and values of a column's first readings, with a burst taken as one."""
    import pandas as pd

    known = np.flatnonzero(np.isfinite(column.values))[:_SAMPLE]
    series = pd.Series(column.values[known], column.own(log.times_s)[known])
    series = _without_bursts(series, replace(log, warnings=[])).groupby(level=0).last()
    return series.index.to_numpy(), series.to_numpy()


def _are_multiples(gaps: FloatArray, step: Any) -> bool:
    return bool(step and (np.abs(gaps / step - np.round(gaps / step)) < 0.15).mean() > 0.9)


def _on_grid(log: Frame, columns: Columns, layout: Layout) -> Any:
    """Give each round the last report in it or, where values are held, the last until its end."""
    import pandas as pd

    if not log.basis or log.one_node is not None:
        raise InputError(
            f"data.hold and data.step_s need each sensor's own times, but {log.source} "
            f"{'pools several nodes' if log.basis else 'has none'} ({log.found}). "
            "Leave the keys out, or name the time, sensor and value columns in data.long."
        )
    step_s = layout.step_s or grid_step_s(log, columns)
    start_s = log.times_s.min()
    count = np.ptp(log.times_s) / step_s
    if count * (len(columns) + 1) > limits.MAX_CELLS:
        raise InputError(
            f"In rounds of {step_s:g} s, {log.source} has {count:,.0f} rows, which is over the "
            f"limit of {limits.MAX_CELLS:,} cells. Lengthen data.step_s, or save a shorter log."
        )
    held = {}
    rounds = np.arange(round_index(log.times_s, start_s, step_s).max() + 1)
    for at, column in enumerate(columns):
        is_report = ~np.isnan(column.values) | np.asarray(column.text.is_valid())
        reports = pd.Series(column.values, column.own(log.times_s))[is_report]
        reports = reports.sort_index(kind="stable")
        reports.index = round_index(reports.index.to_numpy(), start_s, step_s)
        last = reports[~reports.index.duplicated(keep="last")]
        # Filling by the index, and not by the values, holds an "unavailable" too.
        held[at] = last.reindex(rounds, method="ffill" if layout.hold else None).to_numpy()
    return pd.DataFrame(held, start_s + step_s * rounds, copy=False)


def _without_bursts(table: Any, log: Frame) -> Any:
    """Make one row of the messages in a burst, with the last value that each column had in it.

    A burst is up to ten messages that are far closer to each other than to the next burst. Rows
    that share a stamp because it gives only the second, minute, hour or day are no burst.
    """
    gaps = np.abs(np.diff(table.index))
    apart_s = np.quantile(gaps, 0.9, method="lower") if len(gaps) > 10 else 0
    is_inside = gaps < min(apart_s / 50, _LONGEST_BURST_GAP_S)
    is_coarse = apart_s in (1, 60, 3600, 86_400) and not gaps[is_inside].any()
    if is_coarse or is_inside.sum() <= 0.2 * len(gaps):
        return table
    log.warnings.append(
        f"The messages in {log.source} come in bursts, and the last value in each burst was taken "
        "as the reading. If each message is a round of its own, set data.step_s."
    )
    if table.index[0] > table.index[-1]:  # The newest row comes first.
        table = table.iloc[::-1]
        is_inside = is_inside[::-1]
    is_first = np.append(True, ~is_inside)
    return table.groupby(is_first.cumsum()).last().set_axis(table.index[is_first])


def _long_table(log: Frame, needed: int) -> Any:
    """Match the readings that share a moment or, if that gives more rounds, the nearest ones."""
    import pandas as pd

    series = []
    for column in log.columns:
        readings = pd.Series(column.values, column.own(log.times_s)).dropna()
        by_moment = _without_bursts(readings, log).groupby(level=0)
        series.append(by_moment.mean())
        if by_moment.max().gt(by_moment.min()).any():
            log.warnings.append(
                f"{log.source} has several readings for one moment and sensor, and they were "
                "averaged. If another column tells them apart, name it in data.long; if the clock "
                "was put back, log in UTC."
            )
    rarest = min(series, key=len).index
    moments = np.unique(np.concatenate([one.index for one in series[:needed]] or [rarest]))
    limits.check_shape(log.source, len(moments), len(series))
    table = pd.DataFrame(dict(enumerate(series)), moments)
    complete = len(table.dropna())
    if log.basis and complete < 0.95 * len(rarest):
        trial = replace(log, warnings=[])
        nearest = _nearest(trial, series)
        is_apart = min(rarest.isin(one.index).mean() for one in series) < 0.25
        if len(nearest.dropna()) > 1.05 * complete or (is_apart and needed):
            log.warnings += trial.warnings
            return nearest
    log.skips_moments = True
    return table


def _nearest(log: Frame, series: list[Any]) -> Any:
    """Give each report of the slowest sensor the others' nearest, so that few are used twice."""
    import pandas as pd

    steps = [usual_step_s(one.index) or 0.0 for one in series]
    # Of sensors that take turns, the middle one has the others' readings of its own round nearest.
    slowest = [at for at, step in enumerate(steps) if step >= 0.9 * max(steps)]
    anchor = sorted(slowest, key=lambda at: series[at].index[0])[len(slowest) // 2]
    moments = series[anchor].index
    step = steps[anchor]
    if _are_multiples(np.diff(moments), step):  # The reports that it lost are rounds too.
        rounds = np.round(np.diff(moments, prepend=moments[0]) / step)
        rounds = np.cumsum(np.where(rounds > _LONGEST_LOSS, 1, rounds))
        moments = np.interp(np.arange(rounds[-1] + 1), rounds, moments)
    limits.check_shape(log.source, len(moments), len(series))
    matched = {}
    for at, one in enumerate(series):
        gaps = np.diff(one.index, prepend=one.index[0])
        longer = 0 if _are_multiples(gaps, steps[at]) else np.quantile(gaps, 0.9)
        matched[at] = one.reindex(moments, method="nearest", tolerance=_REACH * max(step, longer))
    log.warnings.append(
        f"The sensors in {log.source} report at different moments, so each report of "
        f'"{log.names[anchor]}" was matched with the nearest of each other sensor.'
    )
    return pd.DataFrame(matched)


def _with_increases(table: Any, totals: list[int]) -> Any:
    """Replace running totals by their increase in each round.

    A total that falls has started again from 0, so its new value is the increase. The increase is
    unknown if that is too large to be one, if the total returns to its old level, or if rounds are
    missing in between. If all columns are totals, the first row only marks the start.
    """
    is_next = np.diff(table.index, prepend=np.inf) < 1.5 * (usual_step_s(table.index) or np.inf)
    for at in totals:
        total = table[at]
        rise = total.diff()
        rise = rise.mask((rise.shift() < 0) & (total >= total.shift(2)))
        restarted = total.where((total <= rise.max()) & (total < total.shift() / 2))
        table[at] = rise.mask(rise < 0, restarted).where(is_next)
    return table.iloc[1:] if len(totals) == table.shape[1] else table
