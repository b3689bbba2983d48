"""Values that do not mean what they say: codes for "no value", and angles that wrap round."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.errors import InputError, listed
from sensimnet.data.cells import read_number
from sensimnet.data.frame import Column, Columns, Frame, few, finite, without_nan
from sensimnet.data.names import folded

Codes = Sequence[float | str]
Missing = Codes | Mapping[str, Codes]

_LARGEST_READING = 1e30  # Instruments write 9.9e37 and the like for "out of range".
# Runs of nines, and what the ends of integer types and some common loggers give.
_USUAL_CODE = re.compile(
    r"-9{2,}(?:\.9+)?|9{3,}(?:\.9+)?|99\.9+|-?(?:[67]999|8{3,}(?:\.8+)?|3276[78]|327\.6[78]|3276\.[78])"
    r"|-200|-127|65535|655\.35|6553\.5|-?214748364[78]|4294967295|-999\.25"
)
# These are also ordinary readings, so they must stand further from the rest.
_POSSIBLE_CODES = (99, 85, 255, -1, -9, -100, -128, -1000)
_SORTED_VALUES = 20_000
_ANGLE_NAME = re.compile(
    r"dir|richtung|heading|bearing|azimuth|yaw|angle|vane|(?<![a-z])m?wd(?![a-z])|[(\[]°[)\]]", re.I
)


def without_missing(log: Frame, missing: Missing) -> Frame:
    """Return the log with each declared code, a number or a word, counted as no value."""
    if isinstance(missing, Mapping):
        by_name = dict(missing)
        default = () if "default" in log.names else by_name.pop("default", ())
    else:
        by_name, default = {}, missing
    own = {log.column(name): codes for name, codes in by_name.items()}
    return replace(log, columns=[without_codes(one, own.get(one, default)) for one in log.columns])


def without_codes(column: Column, codes: Codes) -> Column:
    """Return the column with these codes counted as no value."""
    import pyarrow.compute as pc

    for code in codes if column.role != "a time" else ():
        number = read_number(code) if isinstance(code, str) else code
        if number is not None:  # Parsers differ in the last bit of a long number.
            column = column.without(np.isclose(column.values, number, rtol=1e-14, atol=0))
        elif words := [word for word in column.words.unique() if folded(word) == folded(str(code))]:
            is_code = pc.is_in(column.text, pc.cast(words, "string"))
            column = replace(column, text=pc.if_else(is_code, "unavailable", column.text))
            if column.role == "text" and column.words.empty:
                column = replace(column, role="")
    return column


def value_warnings(log: Frame, columns: Columns) -> list[str]:
    """Warn of undeclared missing codes, of words in place of numbers, and of wild values."""
    warnings = []
    coded: dict[float, list[str]] = {}
    for column in columns:
        name = f'"{column.name}"'
        words = column.words
        if len(words):
            warnings.append(
                f'{log.line(column, words.index[0])} has "{words.iloc[0][:40]}" for {name}, which '
                f"is not a number{f', nor are {len(words) - 1:,} more cells' * (len(words) > 1)}. "
                "It counts as no value. Correct it, or add it to data.missing."
            )
        codes, far = odd_values(column.values)
        for value in codes + far:
            rows = np.flatnonzero(column.values == value)
            start = f"{log.line(column, rows[0])} has"
            if abs(value) >= _LARGEST_READING:
                what, code = ("an infinite value", f'"{value}"') if np.isinf(value) else [value] * 2
                raise InputError(
                    f"{start} {what} for {name}, which cannot be a reading. "
                    f"Correct it, or add {code} to data.missing to drop such rows."
                )
            if value in codes:
                coded.setdefault(value, []).append(f"{name} ({len(rows):,} rows)")
            else:
                warnings.append(
                    f"{start} {value:.10g} for {name}, far from its other values. It was kept; "
                    "if it is no reading, add it to data.missing."
                )
    return few(warnings) + [
        f"{code:.10g} looks like a code for a missing value in {listed(names, 4)} of {log.source}, "
        f"but was used as a reading. If it is a code, add {code:.10g} to data.missing."
        for code, names in coded.items()
    ]


def odd_values(values: FloatArray) -> tuple[list[float], list[float]]:
    """Return a column's likely missing codes, and any value far from all the others.

    A code is judged by its distance from the other readings, never by its digits alone: 999 is
    a code among temperatures and a reading among air pressures.

    >>> odd_values(np.array([20.0, 21, 999, 22])), odd_values(np.array([1003.0, 1012, 999, 1020]))
    (([999.0], []), ([], []))
    """
    known = without_nan(values)
    codes: list[float] = []
    while len(known) and len(codes) < 8:
        ends = [known.min(), known.max()]
        code = max(ends, key=abs)
        if abs(code) < _LARGEST_READING:
            # Some of the values are enough to show the bulk, but the extremes must be among them.
            sample = known[:: 1 + len(known) // _SORTED_VALUES]
            sample = np.append(sample, np.setdiff1d(ends, sample))
            levels, counts = np.unique(sample, return_counts=True)
            if not (code := _next_code(levels, counts)):
                return codes, _far_values(sample, levels)
        codes.append(float(code))
        known = known[known != code]
    return codes, []


def _is_usual(value: float) -> bool:
    return any(_USUAL_CODE.fullmatch(f"{value:.{digits}g}") for digits in (7, 10))


def _next_code(levels: FloatArray, counts: IntArray) -> Any:
    """Return a code among a column's different values, which are in rising order, or else 0."""
    if len(levels) == 1:
        return levels[0] if _is_usual(levels[0]) or levels[0] == 99 else 0
    usual = [at for at in (0, 1, -2, -1) if _is_usual(levels[at])]
    for at, inwards in ((0, 1), (-1, -1)):
        # Another code must not widen the range that this one is judged against.
        rest = np.delete(levels, [at, *usual])
        rest = rest if len(rest) else np.delete(levels, at)
        if _stands_apart(levels[at], counts[at], rest[::inwards]):
            return levels[at]
    commonest = counts.argmax()
    is_spike = len(levels) > 20 and counts[commonest] >= 10 * np.sort(counts)[-2]
    is_inside = 0 < commonest < len(levels) - 1
    return levels[commonest] if is_spike and is_inside and _is_usual(levels[commonest]) else 0


def _stands_apart(value: float, count: int, rest: FloatArray) -> bool:
    """Judge an extreme value against the other levels, which come nearest first."""
    gap = abs(value - rest[0])
    span = np.ptp(rest)
    if _is_usual(value):
        is_alone_below_zero = value < 0 <= rest[0]
        is_piled_up = count >= 3 and gap > max(0.1 * span, np.ptp(rest[:6]))
        return is_alone_below_zero or is_piled_up or gap > (0.5 if len(rest) > 20 else 3) * span
    return value in _POSSIBLE_CODES and len(rest) >= 10 and gap > (1 if count > 1 else 2) * span


def _far_values(sample: FloatArray, levels: FloatArray) -> list[float]:
    """Return the extremes that lie more than ten times the bulk's width outside it."""
    low, high = np.quantile(sample, [0.05, 0.95])
    outside = np.abs(levels - levels.clip(low, high))
    if (outside == 0).sum() < 10:
        return []
    near = levels[outside <= 10 * (high - low)]
    # A long tail runs on without a break; a glitch leaves a gap as wide as all the rest.
    return [float(levels[at]) for at in (0, -1) if abs(levels[at] - near[at]) > 3 * np.ptp(near)]


def wraps_round(column: Column) -> bool:
    """Tell whether a column is a direction, and jumps across the end of its scale."""
    low = np.fmin.reduce(column.values)
    high = np.fmax.reduce(column.values)
    if not (-180 <= low < high <= 360 and 300 < high - low <= 360):
        return False
    known = without_nan(column.values)
    jumps = np.abs(np.diff(known))
    if _ANGLE_NAME.search(column.name) or re.fullmatch(r"°|deg(?:rees|T)?", column.unit):
        return bool((jumps > 300).any())
    # With no such name, readings must come right up to both ends, and leave by one for the other.
    fills = low >= 0 and all(len({*known[np.abs(known - end) < 5]}) > 2 for end in (0, 360))
    return bool(fills and 2 * (jumps > 300).sum() > (jumps > 100).sum())


def unwrapped(log: Frame, names: Sequence[str], wrap_deg: float | None = None) -> Frame:
    """Move the end of the scale for these columns to where the first half has fewest readings."""
    if not (angles := list(map(log.column, names))):
        return log
    for column in angles:
        if (is_beyond := np.abs(column.values) > 720).any():
            raise InputError(
                f'{log.line(column, is_beyond.argmax())} has no angle for "{column.name}". '
                "Add the value to data.missing, or take the column out of data.angles."
            )
    if wrap_deg is None:
        early = np.concatenate([one.values[: len(one.values) // 2 + 1] for one in angles])
        counts = np.histogram(finite(early) % 360, 36, (0, 360))[0]
        distances = np.abs((np.arange(36)[:, None] - np.arange(36) + 17.5) % 36 - 18)
        wrap_deg = 10.0 * int((distances**-2 @ counts).argmin()) or 360.0
    columns = [
        replace(one, values=(one.values - wrap_deg) % 360 + wrap_deg - 360)
        if one in angles
        else one
        for one in log.columns
    ]
    return replace(log, columns=columns, wrap_deg=wrap_deg)
