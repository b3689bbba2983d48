"""Times written as numbers: Unix time, spreadsheet serials, 20240305, elapsed time, date parts."""

import re
from itertools import pairwise
from typing import Any

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.core.units import SECONDS_PER_DAY
from sensimnet.data.frame import Column, Columns, finite
from sensimnet.data.names import is_time_name, words_of

DateParts = dict[str, Column]  # The column that holds the "year", the "month" and so on.

HOUR_S = 3600
DAY_S = SECONDS_PER_DAY
_UNIT_NAMES = {
    "ns nanos nanoseconds": 1e-9,
    "us µs μs micros microseconds": 1e-6,
    "ms msec millis milliseconds": 1e-3,
    "s sec secs second seconds": 1,
    "min mins minute minutes": 60,
    "h hr hrs hour hours": HOUR_S,
    "d day days": DAY_S,
}
_UNITS_S = {name: unit_s for names, unit_s in _UNIT_NAMES.items() for name in names.split()}
# Each part of a date: its names, its least and greatest value, and the part that it must follow.
_PARTS = {
    "year": ("year|yr|yy|yyyy|jahr", 0, 2200, ""),
    "month": ("month|mon|mo|mm|monat", 1, 12, ""),
    "day": ("day|dy|dd|tag", 1, 31, ""),
    "hour": ("hour|hr|hh|stunde", 0, 24, ""),
    "minute": ("minute|min|mn|mi|mm", 0, 59, "hour"),
    "second": ("second|sec|ss|sekunde", 0, 60, "minute"),
    "day of year": ("doy|dayofyear|yday|julianday|jday", 1, 366, ""),
    "weekday": ("weekday|dayofweek|week", 0, 53, ""),
}
# Each way to count time: the counts in a second, the count in 1970, and the first and last
# count that are believed. They are .NET's ticks from 1997 to 2092, and Unix time from 1989 to 2103.
_COUNTS = [
    (1e7, 621_355_968e9, 6.3e17, 6.6e17),
    *((rate, 0, 6e8 * rate, 4.2e9 * rate) for rate in (1, 1e3, 1e6, 1e9)),
]
_DAYS_IN_1970 = (25_569, 2_440_587.5)  # As a spreadsheet's serial, and as a Julian day.


def named_time(name: str, column: Column, is_first: bool) -> tuple[FloatArray, str] | None:
    """Return a column's seconds and what they count, or None if the column is no time.

    A name alone is not enough: "Ts" may be a temperature, and "response time" a reading.
    """
    words = words_of(name)
    spelt_out = " ".join(word for word in words if word not in (*_UNITS_S, "utc", "unix"))
    is_certain = re.fullmatch("time|timestamp|date|date ?time|.*yymmdd.*", spelt_out)
    is_hinted = (
        is_certain
        or is_time_name(name)
        or re.match(r"t(?![^\W_])(?!_\D{3})", name)
        or (len(words) == 1 and len(words[0]) > 2 and words[0] in _UNITS_S)
        or (is_first and words == ["x", "value"])  # This is the axis of a waveform.
    )
    is_unnamed = re.fullmatch(r"c\d+|dt", name)
    if not (is_certain or ((is_hinted or is_unnamed or is_first) and _runs_one_way(column))):
        return None
    values = _infinite_as_nan(column)
    known = finite(values)
    if len(known) < max(len(values) / 2, 3):
        return None
    if (absolute := _absolute(values, known)) is not None:
        return absolute, "dates"
    unit_s = next(filter(None, map(_UNITS_S.get, [*reversed(words), column.unit])), None)
    may_be_serial = unit_s in (None, DAY_S) and (is_hinted or is_unnamed)
    if may_be_serial and ({"date", "datum", "datetime", "day"} & {*words} or (known % 0.5).any()):
        for days in _DAYS_IN_1970:
            if 7_305 < known.min() - days <= known.max() - days < 36_525:  # From 1990 to 2070.
                return np.round((values - days) * DAY_S), "dates"
    if not is_hinted:
        return None
    return (values * unit_s, "elapsed time") if unit_s else (values, "an unknown unit")


def time_of_day(values: FloatArray) -> FloatArray | None:
    """Read the numbers beside a date: a share of the day, hours, 1830 or 183000."""
    highest = np.nanmax(values)
    if np.nanmin(values) < 0 or highest > 240_000:
        return None
    if highest <= 24:
        return np.round(values * (DAY_S if highest < 1 else HOUR_S))
    if (values % 100 >= 60).any():
        return None
    return _clock_seconds(values * (100 if highest <= 2400 else 1))


def named_date_parts(columns: Columns) -> DateParts:
    """Return the columns whose names and values make them a year, a month, a day and so on."""
    parts: DateParts = {}
    for before, column in pairwise([columns[0], *columns]):
        name = "".join(words_of(re.sub(r"\(.*\)", "", column.name)))
        for part, (pattern, _, _, after) in _PARTS.items():
            if (name, part) == ("mm", "month"):  # Anywhere else, it may be millimetres.
                after = "year day"
            follows = not after or before in map(parts.get, after.split())
            if (
                part not in parts
                and follows
                and re.fullmatch(pattern, name)
                and _holds(column, part)
            ):
                parts[part] = column
                break
    return parts


def leading_date_parts(columns: Columns) -> DateParts:
    """With no header, return the first columns if they are a year, a month and so on."""
    parts: DateParts = {}
    if len(columns) < 4 or not (columns[0].values > 1900).all():
        return parts
    for part, column in zip(list(_PARTS)[:6], columns, strict=False):
        longer = parts | {part: column}
        if not _holds(column, part):
            break
        if "day" in longer and (np.diff(parts_seconds(longer)) < 0).sum() > len(column.values) / 50:
            break
        # Once the parts so far tell all the rows apart, a column that varies is a reading.
        if "day" in parts and (np.diff(parts_seconds(parts)) > 0).all() and np.ptp(column.values):
            break
        parts = longer
    return parts if "day" in parts else {}


def parts_seconds(parts: DateParts) -> FloatArray:
    """Return the seconds that the parts add up to, which count from 1970 if they make a date."""
    values = {part: _infinite_as_nan(column) for part, column in parts.items()}
    seconds: Any = sum(
        values.get(part, 0) * _UNITS_S[part] for part in ("hour", "minute", "second")
    )
    year = values.get("year", 2000)
    if "month" in values and "day" in values:
        seconds += _calendar_seconds(year, values["month"], values["day"])
    elif "day of year" in values:
        days = values["day of year"]
        seconds += _calendar_seconds(year, 1, np.sign(days)) + (days - 1) * DAY_S
    return np.asarray(seconds)


def _calendar_seconds(year: Any, month: Any, day: FloatArray) -> FloatArray:
    """Return the seconds from 1970 to each date's start, or NaN where there is no such date."""
    import pandas as pd

    year = year + (year < 100) * 1900 + (year < 70) * 100
    parts = pd.DataFrame({"year": year, "month": month, "day": day})
    return np.asarray((pd.to_datetime(parts, errors="coerce") - pd.Timestamp(0)).dt.total_seconds())


def _runs_one_way(column: Column) -> bool:
    steps = np.diff(finite(column.values[:50_000]))
    rises = (steps > 0).sum()
    falls = (steps < 0).sum()
    return bool(len(steps) > 3 and min(rises, falls) < 0.05 * len(steps) < 10 * (rises + falls))


def _infinite_as_nan(column: Column) -> FloatArray:
    return np.where(np.isinf(column.values), np.nan, column.values)


def _holds(column: Column, part: str) -> bool:
    known = finite(column.values)
    _, low, high, _ = _PARTS[part]
    is_whole = part == "second" or not (known % 1).any()
    return bool(len(known) and is_whole and low <= known.min() <= known.max() <= high)


def _absolute(values: FloatArray, known: FloatArray) -> FloatArray | None:
    """Read 20240305 with or without its time of day, or a count such as Unix time."""
    for scale in (1, 1e2, 1e4, 1e6):
        if 19_700_101 <= known.min() / scale <= known.max() / scale < 21_000_000:
            date, clock = np.divmod(values, scale)
            seconds = _calendar_seconds(date // 10_000, date // 100 % 100, date % 100)
            if np.isfinite(seconds).sum() == len(known):
                return seconds + _clock_seconds(clock * 1e6 / scale)
    low, high = np.quantile(known, [0.02, 0.98])
    for rate, in_1970, first, last in _COUNTS:
        if first < low <= high < last:
            return (values - in_1970) / rate
    return None


def _clock_seconds(hhmmss: FloatArray) -> FloatArray:
    return HOUR_S * (hhmmss // 10_000) + 60 * (hhmmss // 100 % 100) + hhmmss % 100
