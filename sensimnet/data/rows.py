"""The complete rows of a target and its sensors, with an account of the rest."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray
from sensimnet.core.errors import InputError, listed
from sensimnet.data.alignment import Alignment, align
from sensimnet.data.codes import LARGEST_READING, Missing, has_impossible, oddities, without_missing
from sensimnet.data.layout import Layout
from sensimnet.data.log import Log, read_log
from sensimnet.data.signals import Signal, counts_rows

_LEAST_ROWS = 3
_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Targets:
    """Columns to predict, each on its own, which may be sensors too. None is every sensor."""

    names: tuple[str, ...] | None = None


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows that can be used, in file order.

    Where gaps are kept, `x` has NaN for a missing reading. So has `y`, with several targets: a row
    then needs only one of them.
    """

    names: tuple[str, ...]  # as the caller spelt them
    targets: tuple[str, ...]
    x: FloatArray  # (rows, sensors)
    y: FloatArray  # (rows,) for one target, and (rows, targets) for several
    times_s: FloatArray | None  # where the file has times; they need not be in order
    sha256: str
    rows_read: int  # those kept, and those in `dropped`
    layout: str  # what was found, in words
    dropped: dict[str, int]  # rows, by cause
    warnings: tuple[str, ...]

    @property
    def target(self) -> str:
        """What is predicted, in words."""
        return listed(self.targets, 3)


def load_rows(
    path: Path,
    layout: Layout,
    *,
    target: str | tuple[str, ...] | Targets,
    sensors: tuple[str, ...] | None,
    missing: Missing,
    keep_gaps: bool = False,
) -> Rows:
    """Read a file's complete rows or, with `keep_gaps`, all that have a target.

    A tuple for `target` means the mean of those columns. With `sensors` as None, they are the
    file's other columns of numbers, less times, record numbers and columns with no values.
    """
    log = without_missing(read_log(path, layout, [*_named(target), *(sensors or ())]), missing)
    return complete_rows(log, target, sensors, keep_gaps)


def _named(target: str | tuple[str, ...] | Targets) -> tuple[str, ...]:
    if isinstance(target, Targets):
        return target.names or ()
    return (target,) if isinstance(target, str) else target


def complete_rows(
    log: Log,
    target: str | tuple[str, ...] | Targets,
    sensors: tuple[str, ...] | None,
    keep_gaps: bool = False,
) -> Rows:
    """Choose from a log whose missing codes have been taken out; see `load_rows`."""
    key = "data.targets" if isinstance(target, Targets) else "data.target"
    targets = [] if target == Targets() else _chosen(log, _named(target), key)
    taken = [] if isinstance(target, tuple) else targets
    inputs, warnings = (
        _others(log, taken) if sensors is None else (_chosen(log, sensors, "sensors.names"), [])
    )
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
    names = sensors or tuple(signal.name for signal in inputs)
    targets = targets or inputs
    signals = list(dict.fromkeys(targets + inputs))
    for signal in signals:
        _check_finite(log.source, signal)
    aligned = align(log, signals)
    columns = dict(zip(signals, aligned.columns, strict=True))
    outputs, labels = [columns[signal] for signal in targets], _named(target) or names
    if isinstance(target, tuple):
        outputs, labels = [np.mean(outputs, axis=0)], (f"mean of {listed(target, 3)}",)
    kept = ~np.isnan(outputs).all(axis=0) if keep_gaps else aligned.complete
    count = int(kept.sum())
    dropped = _dropped(log, signals[: len(targets) if keep_gaps else None], aligned, kept)
    if count < _LEAST_ROWS:
        raise _too_few(log, count, dropped)
    with ThreadPoolExecutor(1) as pool:
        x = pool.submit(_stacked, [columns[signal] for signal in inputs], kept)
        warnings += [*aligned.warnings, *_value_warnings(log, signals)]
    return Rows(
        names=names,
        targets=labels,
        x=x.result(),
        y=_stacked(outputs, kept) if len(outputs) > 1 else outputs[0][kept],
        times_s=None if log.times_s is None else log.times_s[aligned.rows[kept]],
        sha256=log.sha256,
        rows_read=count + sum(dropped.values()),
        layout=log.found,
        dropped=dropped,
        warnings=(*log.warnings, *warnings),
    )


def _stacked(columns: list[FloatArray], kept: BoolArray) -> FloatArray:
    """Put columns side by side, a few rows at a time, which keeps the work in the cache."""
    x = np.empty((np.count_nonzero(kept), len(columns)))
    done = 0
    for start in range(0, len(kept), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        block = np.array([column[rows] for column in columns]).T
        block = block if kept[rows].all() else block[kept[rows]]
        x[done : done + len(block)] = block
        done += len(block)
    return x


def _chosen(log: Log, names: Sequence[str], key: str) -> list[Signal]:
    if not names:
        raise InputError(f"{key} names no column. Name at least one.")
    signals = [log.signal(name) for name in names]
    for signal, count in Counter(signals).items():
        if count > 1:
            raise InputError(f'{key} names the column "{signal.name}" twice. Take one out.')
        if signal.other in ("text", "a time") and np.isnan(signal.values).all():
            raise InputError(
                f'The column "{signal.name}" of {log.source} holds '
                f"{'text' if signal.other == 'text' else 'times'}, not readings. "
                f"Name a column of numbers in {key}."
            )
    return signals


def _others(log: Log, taken: list[Signal]) -> tuple[list[Signal], list[str]]:
    """Return the default sensors, and a warning for each choice that a user may not expect."""
    chosen, warnings = [], []
    for signal in log.signals:
        numbers = np.count_nonzero(~np.isnan(signal.values))
        if signal in taken or signal.other == "a time" or not numbers:
            continue
        start = f'The column "{signal.name}" of {log.source}'
        if signal.other:
            what = "mostly text" if signal.other == "text" else signal.other
            warnings.append(f"{start} is {what}, and was left out. To use it, give sensors.names.")
            continue
        chosen.append(signal)
        if counts_rows(signal.values):
            warnings.append(f"{start} looks like a counter. To leave it out, give sensors.names.")
    return chosen, warnings


def _check_finite(source: str, signal: Signal) -> None:
    if has_impossible(signal.values) and signal.lines is not None:
        beyond = np.abs(signal.values) >= LARGEST_READING
        value = float(signal.values[beyond][0])
        what, code = ("an infinite value", f'"{value}"') if np.isinf(value) else (value, value)
        raise InputError(
            f'Line {signal.lines[beyond][0]} of {source} has {what} for "{signal.name}", which '
            f"cannot be a reading. Correct it, or add {code} to data.missing to drop such rows."
        )


def _dropped(
    log: Log, signals: list[Signal], aligned: Alignment, kept: BoolArray
) -> dict[str, int]:
    """Count the rows that are not used, each under the emptiest column that it lacks."""
    dropped = dict(log.left_out)
    gaps = [np.isnan(column) for column in aligned.columns[: len(signals)]]
    counted = kept.copy()
    causes: dict[str, int] = {}
    for at in sorted(range(len(gaps)), key=lambda at: -np.count_nonzero(gaps[at])):
        if count := np.count_nonzero(gaps[at] & ~counted):
            cause = f'no value for "{signals[at].name}"' if len(causes) < 3 else "other gaps"
            causes[cause] = causes.get(cause, 0) + int(count)
            counted |= gaps[at]
    if unmatched := log.size - len(aligned.rows):
        causes["a moment at which only some sensors report"] = unmatched
    return dropped | causes


def _too_few(log: Log, count: int, dropped: dict[str, int]) -> InputError:
    causes = "; ".join(f"{rows:,} with {cause}" for cause, rows in dropped.items())
    cure = "Leave the emptiest columns out of sensors.names." if dropped else "Log more rows."
    return InputError(
        f"{log.source} has {count} complete row{'s' * (count != 1)}, and at least {_LEAST_ROWS} "
        f"are needed{f' (dropped: {causes})' * bool(dropped)}. {cure}"
    )


def _value_warnings(log: Log, signals: list[Signal]) -> list[str]:
    """Warn of words in place of numbers, of undeclared missing codes, and of wild values."""
    warnings = []
    coded: dict[float, list[str]] = {}
    for signal in signals:
        if signal.words:
            line, word = next(iter(signal.words.items()))
            more = f", nor are {len(signal.words) - 1:,} more cells" * (len(signal.words) > 1)
            warnings.append(
                f'Line {line} of {log.source} has "{word[:40]}" for "{signal.name}", which is not '
                f"a number{more}. Such rows are dropped. Correct it, or add it to data.missing."
            )
        for odd in oddities(signal.values):
            if odd.is_code:
                coded.setdefault(odd.value, []).append(f'"{signal.name}" ({odd.count:,} rows)')
            elif signal.lines is not None:
                warnings.append(
                    f"Line {signal.lines[signal.values == odd.value][0]} of {log.source} has "
                    f'{odd.value:.10g} for "{signal.name}", far from its other values. It was '
                    "kept; if it is no reading, add it to data.missing."
                )
    warnings = warnings[:5] + [f"{len(warnings) - 5} more such warnings."] * (len(warnings) > 5)
    return warnings + [
        f"{code:.10g} looks like a code for a missing value in {listed(names, 4)} of {log.source}, "
        f"but was used as a reading. If it is a code, add {code:.10g} to data.missing."
        for code, names in coded.items()
    ]
