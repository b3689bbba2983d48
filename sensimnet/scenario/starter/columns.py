"""Which of a log's columns to start with, which are running totals, and which values are codes."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.data.corrections import odd_values, without_codes
from sensimnet.data.frame import Column, Columns, Frame, without_nan
from sensimnet.data.layout import Layout
from sensimnet.data.names import about_link, last_parts, matches
from sensimnet.data.rounds import in_rounds
from sensimnet.data.signals import counts_rows

MOST_SENSORS = 60  # This is enough for a building. With more, a first run is no longer quick.
_AMPLE_ROWS = 2_000  # A column with this many readings may be mostly gaps, if others are too.
_SAMPLE_ROWS = 20_000
_TOTAL_NAME = re.compile(r"wh\b|total|energ|meter\b|count|rain|regen|m[3³]\b|cumul", re.IGNORECASE)

Codes = dict[str, list[float | str]]  # By column.
Reasons = dict[Column, str]  # Why each column is left out, or nothing for one that is not.


def find_codes(log: Frame) -> tuple[Frame, Codes]:
    """Return the log without its likely missing codes, and those codes."""
    # A word that recurs among numbers is the logger's own. Any other is left for a warning to show.
    counts = Counter(word for column in log.columns if not column.role for word in column.words)
    words = [word for word, count in counts.most_common(3) if count > 2 and word.isalpha()]
    codes = {
        column.name: [
            *(() if column.role else odd_values(column.values)[0]),
            *(word for word in words if word in column.words.to_numpy()),
        ]
        for column in log.columns
    }
    return replace(log, columns=[without_codes(one, codes[one.name]) for one in log.columns]), codes


def short_name(log: Frame, column: Column) -> str:
    """Return the last part of a nested name, where that is enough."""
    last = last_parts(column.name)
    return last if "JSON" in log.found and len(matches(last, log.names)) == 1 else column.name


def unfit_reasons(log: Frame) -> Reasons:
    """Say why each column is neither a sensor nor a target. The reason is empty for a reading."""
    link = about_link(log.names if "JSON" in log.found else [])

    def reason(column: Column) -> str:
        if column.is_empty:
            return "empty"
        if np.nanmin(column.values) == np.nanmax(column.values):
            return "constant"
        if counts_rows(column.values):
            return "a counter"
        return "about the link" if column.name in link else ""

    return {column: column.role or reason(column) for column in log.columns}


def usable(reasons: Reasons) -> Columns:
    """Return the columns that have no reason against them."""
    return [column for column in reasons if not reasons[column]]


def is_running_total(log: Frame, column: Column) -> bool:
    """Tell whether a column only rises, but for a meter's rare restarts from near 0.

    A warming room does so for a while too, so it takes a total's name, or many rises and times.
    """
    values = without_nan(column.values[np.argsort(column.own(log.times_s), kind="stable")])
    steps = np.diff(values)
    restarts = values[1:][steps < 0] < values[:-1][steps < 0] / 2
    least = (
        10 if _TOTAL_NAME.search(f"{column.name} {column.unit}") else 80 if log.basis else np.inf
    )
    return bool(restarts.all() and (steps > 0).sum() >= max(least, 8 * len(restarts)))


def fault_in(values: FloatArray, is_held: bool) -> str:
    """Say what is wrong with a column's readings, if they have wrapped round or have frozen."""
    values = without_nan(values)
    steps = np.abs(np.diff(values))
    if len(steps) < 5:
        return ""
    # A decoder that forgets the sign turns -0.4 into 6553.2: a count of 65,532 tenths.
    for span in np.outer([2**16, 2**32], [1, 1 / 10, 1 / 16, 1 / 100]).flat:
        is_jump = steps > span / 2
        if not (is_jump.any() and (~is_jump).any() and 0 <= values.min() <= values.max() < span):
            continue
        usual_step = min(np.quantile(steps[~is_jump], 0.95), span / 100)
        if np.median(span - steps[is_jump]) < 5 * usual_step:
            return f"its negative values wrapped round to near {span:g}"
    starts = np.flatnonzero(np.append(1, steps))
    runs = np.diff(starts, append=len(values))
    length = runs.max()
    value = values[starts[runs.argmax()]]
    # A quiet sensor has many long runs. Silence may be long where values are held.
    # And 0, or a level that recurs, is a state of rest.
    least = max(20, 5 * np.sort(runs)[-5:][0], len(values) * (0.1 if is_held else 0.02))
    if length >= least and value and (runs[values[starts] == value] > 4).sum() == 1:
        return f"frozen at {value:g} for {length:,} rows"
    return ""


def left_out_reasons(log: Frame, layout: Layout, targets: Columns) -> Reasons:
    """Say why each column but the targets is no sensor. The reason is empty for one that is."""
    reasons = {one: why for one, why in unfit_reasons(log).items() if one not in targets}
    firsts = {_cells(log, one): one for one in targets}
    counts = {}
    correlations = {}
    for column in usable(reasons):
        rounds = in_rounds(log, [*targets[:1], column], layout)
        table = rounds.table()
        pair = table.dropna().head(_SAMPLE_ROWS).to_numpy().T
        counts[column] = rounds.complete.sum()
        correlations[column] = -table.corr().abs().fillna(0).iat[0, -1]
        if (first := firsts.setdefault(_cells(log, column), column)) is not column:
            reasons[column] = f'a copy of "{first.name}"'
        elif targets and _rise_together(*pair):
            reasons[column] = "computed from the target"
        else:
            reasons[column] = fault_in(rounds.columns[-1].values, layout.hold)
    most, usual = np.quantile([*counts.values()] or 0, [1, 0.5])
    least = max(min(most / 2, max(usual / 2, _AMPLE_ROWS)), 3)
    reasons |= {column: "mostly empty" for column in counts if counts[column] < least}
    ranked = sorted(usable(reasons), key=correlations.__getitem__)
    room = int(min(MOST_SENSORS, max(most // 3, 4), max(most - 2, 1)))
    why = "for so few rows" if room < MOST_SENSORS else "to keep the first run quick"
    reasons |= dict.fromkeys(ranked[room:], "least related to the target, " * bool(targets) + why)
    sensors = usable(reasons)
    if targets and sensors:
        for later, earlier in _computed_pairs(in_rounds(log, [*sensors, targets[0]], layout)):
            reasons[sensors[later]] = f'computed from "{sensors[earlier].name}"'
    return reasons


def _cells(log: Frame, column: Column) -> int:
    """Return a number that is the same for columns with the same values at the same times."""
    return hash(column.values.tobytes() + column.own(log.times_s).tobytes())


def _computed_pairs(rounds: Frame) -> IntArray:
    """Return each sensor that is computed from an earlier one, and that one. The target comes last.

    Such a sensor's changes follow the other's exactly, or the target explains nearly all that the
    other does not, as for a pressure that is corrected for the temperature. Two real sensors may
    agree closely too, but what sets them apart is their own noise.
    """
    changes = rounds.table().head(_SAMPLE_ROWS).diff()
    is_jump = (changes.abs() > 10 * changes.abs().quantile(0.95)).any(axis=1)
    together = changes[~is_jump].corr(min_periods=20).to_numpy()
    beyond_target = together - np.outer(together[-1], together[-1])
    variance = beyond_target.diagonal() + 1e-12
    unexplained = np.abs(variance[:, None] - beyond_target**2 / variance)
    is_computed = (np.abs(together) > 0.9) & (unexplained < 1e-7 + 0.003 * (1 - together**2))
    return np.argwhere(np.tril(is_computed, -1)[:-1])[::-1]


def _rise_together(y: FloatArray, x: FloatArray) -> bool:
    """Tell whether x only rises, or only falls, as y rises, which any noise would prevent."""
    if len(y) < 20 or min(len(set(x)), len(set(y))) < 10:
        return False
    return any((np.diff(one[np.lexsort((one, y))]) >= 0).all() for one in (x, -x))
