"""A log's rows for a target and its sensors, with an account of the rest."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sensimnet.core.aliases import Names, Texts
from sensimnet.core.arrays import BoolArray, FloatArray
from sensimnet.core.errors import InputError, listed
from sensimnet.data.corrections import (
    Missing,
    unwrapped,
    value_warnings,
    without_missing,
    wraps_round,
)
from sensimnet.data.formats import Files
from sensimnet.data.frame import Columns, Frame, quoted
from sensimnet.data.layout import Layout
from sensimnet.data.log import read_log
from sensimnet.data.rounds import (
    in_rounds,
    step_warnings,
    threshold_of,
    usual_step_s,
    written_on_change,
)
from sensimnet.data.signals import counts_rows

_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Targets:
    """Columns to predict, each on its own, which may be sensors too."""

    names: Names = ()  # With none, every sensor is a target.


Target = str | Names | Targets  # One column, the mean of some, or several.


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows that can be used, in file order.

    Where gaps are kept, `x` has NaN for a missing reading. So has `y`, with several targets: a row
    then needs only one of them.
    """

    names: Names  # As the caller spelt them.
    targets: Names
    x: FloatArray  # (rows, sensors)
    y: FloatArray  # (rows,) for one target, and (rows, targets) for several.
    times_s: FloatArray | None  # None if the file has no times. They need not be in order.
    sha256: str
    rows_read: int  # Those kept, and those in `dropped`.
    layout: str  # What was found, in words.
    dropped: dict[str, int]  # Rows, by cause.
    warnings: Names
    step_s: float | None  # The log's own step, which dropped rows do not lengthen.
    units: Texts  # By name, where the log gives one.
    wrap_deg: float | None  # Angles lie in the 360° below this.
    resolution: FloatArray | None  # By sensor, the threshold of a log written on change.

    @property
    def target(self) -> str:
        """What is predicted, in words."""
        return listed(self.targets, 3)


@dataclass(frozen=True, eq=False)
class LogReadings:
    """Some columns of a log in time order, with NaN for each missing reading."""

    names: Names
    values: FloatArray  # (rows, names)
    times_s: FloatArray | None
    dated: bool  # The times count from 1970.
    step_s: float | None
    units: Texts
    warnings: Names
    in_seconds: bool  # The unit of the times is known.


def load_rows(
    files: Files,
    layout: Layout,
    *,
    target: Target,
    sensors: Names | None,
    missing: Missing,
    keep_gaps: bool = False,
) -> Rows:
    """Read a log's complete rows or, with `keep_gaps`, all that have a target.

    With `sensors` as None, they are the log's other columns of numbers, less times, record numbers
    and columns with no values.
    """
    log = without_missing(read_log(files, layout, [*_named(target), *(sensors or ())]), missing)
    return select_rows(log, layout, target, sensors, keep_gaps)


def read_readings(
    files: Files,
    layout: Layout,
    sensors: Sequence[str],
    optional: Sequence[str] = (),
    missing: Missing = (),
    round_s: float | None = None,
    wrap_deg: float | None = None,
    key: str = "the plan",
) -> LogReadings:
    """Read the `sensors`, and those of the `optional` columns that the log has.

    Give `round_s` for a log of what a plan's nodes sent. A row is then a round of that length from
    the first time on, and has each sensor's last reading in it, as it was sent.
    """
    log = read_log(files, layout, sensors)
    if isinstance(missing, dict):
        missing = {name: own for name, own in missing.items() if name == "default" or log.has(name)}
    log = unwrapped(without_missing(log, missing), [*filter(log.has, layout.angles)], wrap_deg)
    layout = replace(layout, totals=[*filter(log.has, layout.totals)])
    if round_s:
        layout = Layout(step_s=round_s if log.basis else None)
    names = tuple(dict.fromkeys([*sensors, *filter(log.has, optional)]))
    columns = [_chosen(log, [name], key)[0] for name in names]
    warnings = value_warnings(log, columns)
    rounds = in_rounds(log, columns, layout, len(columns))
    order = np.argsort(rounds.times_s, kind="stable")
    return LogReadings(
        names,
        np.column_stack([column.values for column in rounds.columns])[order],
        rounds.times_s[order] if log.basis else None,
        log.basis == "dates",
        _step_s(log, rounds),
        _units(names, columns),
        (*rounds.warnings, *warnings),
        log.basis not in ("", "an unknown unit"),
    )


def select_rows(
    log: Frame, layout: Layout, target: Target, sensors: Names | None, keep_gaps: bool
) -> Rows:
    """Choose from a log whose missing codes have been taken out; see `load_rows`."""
    log = unwrapped(log, layout.angles)
    warnings = list[str]()
    key = "data.targets" if isinstance(target, Targets) else "data.target"
    targets = _chosen(log, _named(target), key)
    if sensors is None:
        inputs = _default_sensors(log, [] if isinstance(target, tuple) else targets, warnings)
    else:
        inputs = _chosen(log, sensors, "sensors.names")
    if not inputs:
        raise InputError(
            f"{log.source} has no column of numbers to predict the target from ({log.found}). "
            "Use a file with the sensors' readings in it."
        )
    if isinstance(target, str) and targets[0] in inputs:
        raise InputError(
            f'"{target}" is the target and a sensor. Take it out of sensors.names or, to rebuild '
            "a sensor's own value, name it in data.targets."
        )
    names = sensors or tuple(column.name for column in inputs)
    targets = targets or inputs
    typed = _named(target) or names
    columns = list(dict.fromkeys(targets + inputs))
    warnings += value_warnings(log, columns) + _unset_keys(log, columns, layout)
    rounds = in_rounds(log, columns, layout, len(targets) * keep_gaps)
    values = {one: own.values for one, own in zip(columns, rounds.columns, strict=True)}
    outputs = [values[column] for column in targets]
    labels = typed
    if isinstance(target, tuple):
        outputs = [np.mean(outputs, axis=0)]
        labels = (f"mean of {listed(target, 3)}",)
    kept = np.asarray(~np.isnan(outputs).all(axis=0)) if keep_gaps else rounds.complete
    count = int(kept.sum())
    dropped = _dropped(log, rounds, rounds.columns[: len(targets) if keep_gaps else None], kept)
    if count < 3:
        causes = "; ".join(f"{rows:,} with {cause}" for cause, rows in dropped.items())
        hint = 'Leave the emptiest columns out of sensors.names, or set data.gaps = "keep".'
        raise InputError(
            f"{log.source} has {count} complete row{'s' * (count != 1)}, and 3 "
            f"are needed{f' (dropped: {causes}). {hint}' if dropped else '. Log more rows.'}"
        )
    return Rows(
        names=names,
        targets=labels,
        x=_side_by_side([values[column] for column in inputs], kept),
        y=_side_by_side(outputs, kept) if len(outputs) > 1 else outputs[0][kept],
        times_s=rounds.times_s[kept] if log.basis else None,
        sha256=log.sha256,
        rows_read=count + sum(dropped.values()),
        layout=log.found,
        dropped=dropped,
        warnings=(*rounds.warnings, *warnings),
        step_s=layout.step_s or _step_s(log, rounds),
        units=_units(names + typed, inputs + targets),
        wrap_deg=log.wrap_deg,
        resolution=np.array([threshold_of(log, one) for one in inputs]) if layout.hold else None,
    )


def _unset_keys(log: Frame, columns: Columns, layout: Layout) -> list[str]:
    """Warn where the columns need a key that `init` would have set, or fit no one period."""
    warnings = step_warnings(log, columns[0], layout)
    if not layout.angles and (angles := quoted(one.name for one in columns if wraps_round(one))):
        warnings.append(f"{angles} jumps where it crosses north. Name it in data.angles.")
    if not (layout.hold or layout.step_s) and written_on_change(log, columns):
        warnings.append(
            f"{log.source} seems to be written on change, so its rows are no fair sample of time. "
            "If each value stands until the next, set data.hold = true."
        )
    return warnings


def _named(target: Target) -> Names:
    if isinstance(target, Targets):
        return target.names
    return (target,) if isinstance(target, str) else target


def _units(names: Sequence[str], columns: Columns) -> Texts:
    return {name: one.unit for name, one in zip(names, columns, strict=True) if one.unit}


def _step_s(log: Frame, rounds: Frame) -> float | None:
    times_s = rounds.times_s if log.one_node is None else log.times_s[log.one_node]
    return usual_step_s(times_s) if log.basis else None


def _side_by_side(columns: list[FloatArray], kept: BoolArray) -> FloatArray:
    """Copy the kept rows into one array, a few at a time, which keeps the work in the cache."""
    rows = np.flatnonzero(kept)
    table = np.empty((len(rows), len(columns)))
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        table[block] = np.transpose([column[rows[block]] for column in columns])
    return table


def _chosen(log: Frame, names: Sequence[str], key: str) -> Columns:
    columns = list(map(log.column, names))
    for column, count in Counter(columns).items():
        if count > 1:
            raise InputError(f'{key} names the column "{column.name}" twice. Take one out.')
        if column.role in ("text", "a time") and column.is_empty:
            raise InputError(
                f'The column "{column.name}" of {log.source} holds '
                f"{column.role.replace('a time', 'times')}, not readings. "
                f"Name a column of numbers in {key}."
            )
    return columns


def _default_sensors(log: Frame, taken: Columns, warnings: list[str]) -> Columns:
    """Return the other columns of readings, and warn of each choice that a user may not expect."""
    chosen = []
    for column in log.columns:
        if column in taken or column.role in ("a time", "true or false") or column.is_empty:
            continue
        start = f'The column "{column.name}" of {log.source}'
        if what := column.role.replace("text", "mostly text"):
            warnings.append(f"{start} is {what}, and was left out. To use it, give sensors.names.")
            continue
        chosen.append(column)
        if counts_rows(column.values):
            warnings.append(f"{start} looks like a counter. To leave it out, give sensors.names.")
    return chosen


def _dropped(log: Frame, rounds: Frame, needed: Columns, kept: BoolArray) -> dict[str, int]:
    """Count the lines and rows that are not used, each row under the emptiest column it lacks."""
    gaps = {column.name: np.isnan(column.values[~kept]) for column in needed}
    uncounted = ~kept[~kept]
    causes = Counter[str]()
    for name in sorted(gaps, key=lambda name: -gaps[name].sum()):
        if count := int((gaps[name] & uncounted).sum()):
            causes[f'no value for "{name}"' if len(causes) < 3 else "other gaps"] += count
            uncounted &= ~gaps[name]
    if rounds.skips_moments:
        moments = np.concatenate(
            [one.own(log.times_s) for one in log.columns if not one.role] or [[]]
        )
        causes["a moment at which only some sensors report"] = len(np.unique(moments)) - len(kept)
    return {cause: len(lines) for cause, lines in log.left_out.items()} | +causes
