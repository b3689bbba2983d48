"""Numbers that stand for "no value": taking out those declared, and noticing those that are not."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.core.errors import InputError, listed
from sensimnet.data.names import folded
from sensimnet.data.numbers import read_number
from sensimnet.data.tables.sensor_log import SensorLog, Signal, few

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


def without_missing(log: SensorLog, missing: Missing) -> SensorLog:
    """Return the log with each declared code, a number or a word, counted as no value."""
    by_name = dict(missing) if isinstance(missing, Mapping) else {}
    is_column = any(signal.name == "default" for signal in log.signals)
    default = () if is_column else by_name.pop("default", ())
    default = default if isinstance(missing, Mapping) else missing
    own = {log.signal(name).name: codes for name, codes in by_name.items()}
    signals = [without_codes(signal, own.get(signal.name, default)) for signal in log.signals]
    return replace(log, signals=signals)


def without_codes(signal: Signal, codes: Codes) -> Signal:
    """Return the signal with these codes counted as no value."""
    if not codes:
        return signal
    numbers = [read_number(code) if isinstance(code, str) else code for code in codes]
    coded = np.isin(signal.values, [number for number in numbers if number is not None])
    for number in filter(None, numbers):
        if number % 1 or abs(number) > 2**53:  # Parsers differ in the last bit of such a code.
            coded |= np.isclose(signal.values, number, rtol=1e-14, atol=0)
    declared = {folded(code) for code in codes if isinstance(code, str)}
    words = {word: lines for word, lines in signal.words.items() if folded(word) not in declared}
    values = np.where(coded, np.nan, signal.values) if coded.any() else signal.values
    other = None if signal.other == "text" and signal.words and not words else signal.other
    return replace(signal, values=values, words=words, other=other)


def value_warnings(log: SensorLog, signals: list[Signal]) -> list[str]:
    """Warn of undeclared missing codes, of words in place of numbers, and of wild values."""
    warnings = []
    coded: dict[float, list[str]] = {}
    for signal in signals:
        name, values = f'"{signal.name}"', signal.values
        if signal.words:
            word, lines = next(iter(signal.words.items()))
            more = sum(map(len, signal.words.values())) - 1
            warnings.append(
                f'{log.line(lines[0])} has "{word[:40]}" for {name}, which is not a number'
                f"{f', nor are {more:,} more cells' * bool(more)}. It counts as no value. "
                "Correct it, or add it to data.missing."
            )
        codes, far = odd_values(values)
        for value in codes + far:
            start = f"{log.line(signal.lines[values == value][0])} has"
            if abs(value) >= _LARGEST_READING:
                what = "an infinite value" if np.isinf(value) else value
                code = f'"{value}"' if np.isinf(value) else value
                raise InputError(
                    f"{start} {what} for {name}, which cannot be a reading. "
                    f"Correct it, or add {code} to data.missing to drop such rows."
                )
            if value in codes:
                coded.setdefault(value, []).append(f"{name} ({(values == value).sum():,} rows)")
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
    known = values[~np.isnan(values)] if np.isnan(values.max()) else values
    codes: list[float] = []
    while len(known) and len(codes) < 8:
        ends = [known.min(), known.max()]
        if max(map(abs, ends)) >= _LARGEST_READING:
            code: float | None = float(max(ends, key=abs))
        else:
            # Most of the values are enough to show the bulk, but the extremes must be among them.
            sample = known[:: 1 + len(known) // _SORTED_VALUES]
            sample = np.append(sample, ends) if len(sample) < len(known) else sample
            levels, counts = np.unique(sample, return_counts=True)
            code = _next_code(levels, counts.astype(float))
        if code is None:
            return codes, _far_values(sample, levels)
        codes.append(code)
        known = known[known != code]
    return codes, []


def _is_usual(value: float) -> bool:
    return bool(_USUAL_CODE.fullmatch(f"{value:.10g}") or _USUAL_CODE.fullmatch(f"{value:.7g}"))


def _next_code(levels: FloatArray, counts: FloatArray) -> float | None:
    """Return a code among a column's different values, which are in rising order."""
    if len(levels) == 1:
        return float(levels[0]) if _is_usual(levels[0]) or levels[0] == 99 else None
    ends = [at for at in {0, 1, len(levels) - 2, len(levels) - 1} if _is_usual(levels[at])]
    for at in (0, len(levels) - 1):
        # Another code must not widen the range that this one is judged against.
        rest = np.delete(levels, [at, *ends])
        rest = rest if len(rest) else np.delete(levels, at)
        if _stands_apart(float(levels[at]), counts[at], rest if at == 0 else rest[::-1]):
            return float(levels[at])
    commonest = int(counts.argmax())
    spike = counts[commonest] >= 10 * np.delete(counts, commonest).max() and len(levels) > 20
    inside = 0 < commonest < len(levels) - 1
    return float(levels[commonest]) if spike and inside and _is_usual(levels[commonest]) else None


def _stands_apart(value: float, count: float, rest: FloatArray) -> bool:
    """Judge an extreme value against the other levels, which come nearest first."""
    gap, span = abs(value - rest[0]), abs(rest[-1] - rest[0])
    if _is_usual(value):
        alone_below_zero = value < 0 <= rest[0]
        piled_up = count >= 3 and gap > 0.1 * span and gap > abs(rest[:6][-1] - rest[0])
        return bool(alone_below_zero or piled_up or gap > (0.5 if len(rest) > 20 else 3) * span)
    if value in _POSSIBLE_CODES and len(rest) >= 10:
        return bool(gap > (1 if count > 1 else 2) * span)
    return False


def _far_values(sample: FloatArray, levels: FloatArray) -> list[float]:
    """Return the extremes that lie more than ten times the bulk's width outside it."""
    low, high = np.quantile(sample, [0.05, 0.95])
    inside = np.count_nonzero((levels >= low) & (levels <= high))
    if inside < 10:
        return []
    reach = 10 * (high - low)
    near = levels[(levels >= low - reach) & (levels <= high + reach)]
    # A long tail runs on without a break; a glitch leaves a gap as wide as all the rest.
    gaps = {float(levels[0]): near[0] - levels[0], float(levels[-1]): levels[-1] - near[-1]}
    return [value for value, gap in gaps.items() if gap > 3 * (near[-1] - near[0])]
