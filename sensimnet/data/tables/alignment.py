"""Putting several signals side by side, also where they are reported at different moments."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.data import limits
from sensimnet.data.tables.sensor_log import SensorLog, Signal

# Readings are matched across moments only where sharing a moment is the exception. A wide table
# says which readings belong together, so there it must be rarer still.
_SHARED_IN_LONG = 0.25
_SHARED_IN_WIDE = 0.02
_REACH = 0.6  # of a sensor's interval: enough for any phase, too little to bridge a lost report
_LONGEST_LOSS = 20  # reports in a row, beyond which the logger is taken to have been off


@dataclass(frozen=True, eq=False)
class Alignment:
    """Each signal's value at each of some moments."""

    times_s: FloatArray | None
    columns: list[FloatArray]  # NaN where a signal has no value
    warnings: list[str]
    unmatched: int = 0  # moments of the log that are not among them

    @cached_property
    def complete(self) -> BoolArray:
        """Marks the rows at which every signal has a value."""
        complete = np.ones(len(self.columns[0]), dtype=bool)
        for column in self.columns:
            complete &= column == column
        return complete


def align(log: SensorLog, signals: Sequence[Signal], needed: int = 0) -> Alignment:
    """Match readings that share a row or, where hardly any do, those nearest in time.

    A long table gets the moments of the first `needed` signals, or else those of the rarest.
    """
    is_long = signals[0].rows is not None
    exact = Alignment(log.times_s, [signal.values for signal in signals], [])
    series = [_series(signal) for signal in signals] if is_long else []
    if is_long:
        repeated = sum(one[2] for one in series)
        warnings = [
            f"{log.source} has {repeated:,} further readings for a moment and sensor that already "
            "had one, and they were averaged. If another column tells them apart, name it in "
            "data.long; if the clock was put back, log in UTC."
        ] * bool(repeated)
        rows = min((one[0] for one in series), key=len)
        rows = np.unique(np.concatenate([one[0] for one in series[:needed]])) if needed else rows
        limits.check_shape(log.source, len(rows), len(signals))
        columns = [_at_rows(rows, own, values) for own, values, _ in series]
        times_s = None if log.times_s is None else log.times_s[rows]
        exact = Alignment(times_s, columns, warnings, log.size - len(rows))
    shared, share = int(exact.complete.sum()), _SHARED_IN_LONG if is_long else _SHARED_IN_WIDE
    if log.times_s is None or shared >= share * len(exact.complete):
        return exact
    series = series or [_series(signal) for signal in signals]
    rarest = min((one[0] for one in series), key=len)
    if shared >= share * len(rarest):
        return exact
    nearest = _nearest(log, signals, [(log.times_s[rows], values) for rows, values, _ in series])
    is_apart = min(np.isin(rarest, one[0]).mean() for one in series) < share
    if nearest.complete.sum() > 2 * shared or (is_apart and needed):
        return Alignment(nearest.times_s, nearest.columns, exact.warnings + nearest.warnings)
    return exact


def usual_step_s(times_s: FloatArray) -> float | None:
    """Return the time from one row to the next, though rows be lost or share a coarse stamp.

    >>> usual_step_s(np.array([0.0, 120, 240, 300, 420, 600]))
    60.0
    """
    moments, rows = np.unique(times_s[:200_000], return_counts=True)
    if np.median(rows) > 2 and len(moments) > 1:  # The first and last stamps may be cut short.
        rows = rows[1:-1]
    if len(moments) < 2 or not len(rows):
        return None
    steps = np.diff(moments)
    step = float(np.median(steps))
    if (short := steps[steps < 0.75 * step]).size > 0.1 * len(steps):
        least = float(np.median(short[short < 1.5 * np.quantile(short, 0.1)]))
        step = least if least > step / 6 and _is_regular(steps, least) else step
    return step / float(np.median(rows))


def _is_regular(steps: FloatArray, step: float) -> bool:
    return bool(step and (np.abs(steps / step - np.round(steps / step)) < 0.15).mean() > 0.9)


def _series(signal: Signal) -> tuple[IntArray, FloatArray, int]:
    """Return a signal's rows, its mean value at each, and how many differing repeats went in."""
    known = np.flatnonzero(~np.isnan(signal.values))
    values = signal.values[known]
    if signal.rows is None:
        return known, values, 0
    rows, firsts, places = np.unique(signal.rows[known], return_index=True, return_inverse=True)
    means = np.bincount(places, values, len(rows)) / np.bincount(places, minlength=len(rows))
    return rows, means, int(np.count_nonzero(values != values[firsts][places]))


def _at_rows(wanted: IntArray, rows: IntArray, values: FloatArray) -> FloatArray:
    places = np.searchsorted(rows, wanted)
    return np.where(np.append(rows, -1)[places] == wanted, np.append(values, 0)[places], np.nan)


def _nearest(
    log: SensorLog, signals: Sequence[Signal], series: list[tuple[FloatArray, FloatArray]]
) -> Alignment:
    """Give each report of the slowest sensor the others' nearest, so that few are used twice."""
    usual = [usual_step_s(np.unique(times)) or 0.0 for times, _ in series]
    # Of sensors that take turns, the middle one has the others' readings of its own round nearest.
    slowest = [at for at, step in enumerate(usual) if step >= 0.9 * max(usual)]
    anchor = sorted(slowest, key=lambda at: series[at][0].min())[len(slowest) // 2]
    moments, step = np.unique(series[anchor][0]), usual[anchor]
    if _is_regular(np.diff(moments), step):  # The reports that it lost are moments too.
        rounds = np.round(np.diff(moments, prepend=moments[0]) / step)
        rounds = np.cumsum(np.where(rounds > _LONGEST_LOSS, 1, rounds))
        moments = np.interp(np.arange(rounds[-1] + 1), rounds, moments)
    limits.check_shape(log.source, len(moments), len(signals))
    columns = []
    for (times, values), own_step in zip(series, usual, strict=True):
        order = np.argsort(times, kind="stable")
        times, gaps = times[order], np.diff(times[order], prepend=times.min())
        places = np.searchsorted((times[:-1] + times[1:]) / 2, moments)
        longer = 0 if _is_regular(gaps, own_step) else float(np.quantile(gaps, 0.9))
        near = np.abs(times[places] - moments) <= _REACH * max(step, longer)
        columns.append(np.where(near, values[order][places], np.nan))
    warning = (
        f"The sensors in {log.source} report at different moments, so each report of "
        f'"{signals[anchor].name}" was matched with the nearest of each other sensor.'
    )
    return Alignment(moments, columns, [warning])
