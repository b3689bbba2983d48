"""Dates and times in their usual spellings.

Arrow reads ISO 8601. For the rest, a column has a million stamps but few shapes ("99/99/99 99:99"):
each shape is matched once, and its digits are then read from all its rows at a time.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.core.costs import SECONDS_PER_DAY

# How each month's name starts in English, German, French, Spanish, Italian and Dutch.
_MONTHS = (
    *("jan|ene|gen", "feb|f[eé]v", "m[aä]r|mrz|mrt", "apr|avr|abr", "ma[iyg]|mei", "jun|juin|giu"),
    *("jul|juil|lug", "aug|ao[uû]|ago", "se[pt]", "o[ckt]t", "nov", "d[eé][cz]|dic"),
)
_NAME = rf"(?P<name>(?:{'|'.join(_MONTHS)})[^\W\d]{{0,7}})\.?"
_YEAR = r"(?P<year>9999|99)"
_DAY = r"(?P<day>99?)(?:st|nd|rd|th)?"
_ZONE = (
    r"(?: ?(?P<zone>z|[a-z]{2,3}[tz]|utc|uhr))?"
    r"(?: ?(?P<sign>[+-])(?P<zone_h>99?):?(?P<zone_min>99)?)?"
    r"(?: [a-z]{3,4}| ?[(\[][^9()\[\]]+[)\]])??"  # The zone's name, after its offset.
)
_CLOCK = (
    r"(?P<hour>9{1,4})[:h](?P<minute>99|9(?=:9))"
    r"(?:[:m](?P<second>99?)(?:[.,:](?P<fraction>9{1,9}))?s?)?"
)
_ANY_CLOCK = (
    r"(?P<hour>99?)(?:[-:.h_]?(?P<minute>99|(?<=:)9)"
    r"(?:[-:.m_]?(?P<second>99|(?<=:)9)(?:[.,:](?P<fraction>9{1,9}))?s?)?)?"
)
_HALF = r"(?: ?(?P<half>[ap])(?:\.? ?m\.?)?)?"
_DATES = (
    r"(?P<year>9999)(?:[-/._年]|\. )(?P<month>99?)(?:[-/._月]|\. )(?P<day>99?)[.日]?",
    r"(?P<first>99?)(?P<mark>[-/.]) ?(?P<middle>99?)(?P=mark) ?(?P<last>9999|99)",
    rf"{_DAY}[-/. ]*{_NAME}[-/, ]*{_YEAR}",
    rf"{_NAME}[-/ ]*{_DAY}[-/, ]+{_YEAR}",
    rf"(?P<year>9999)[-/ ]{_NAME}[-/ ]{_DAY}",
    r"(?P<year>9999)(?P<month>99)(?P<day>99)(?=[t_ -]9999|[t_ ]99:)",
)
_WEEKDAY = r"(?:[^\W\d]{2,10}\.?,? +)??"
_SPELLINGS = (
    rf"(?P<first>99?)[-/.](?P<middle>99?)\.? +{_CLOCK}{_HALF}",  # First: the hour is no year.
    rf"{_WEEKDAY}{_NAME} +{_DAY},? +{_CLOCK}{_HALF}{_ZONE}(?: (?P<year>9999))?",
    *(rf"{_WEEKDAY}{date}(?:(?:[t_:, -]+| at ){_ANY_CLOCK}{_HALF}{_ZONE})?" for date in _DATES),
    *(rf"{_CLOCK}{_HALF},? +{date}" for date in _DATES[:4]),
    rf"(?:(?P<days>9+) days?,? )?{_CLOCK}{_HALF}{_ZONE}",
    r"(?P<minute>99?):(?P<second>99)[.,](?P<fraction>9{1,9})",
    r"(?P<hour>9)\.(?P<minute>99)\.(?P<second>99)",
    r"(?P<year>9999)-(?P<month>99)",
    r"pt(?P<hour>9+)h(?P<minute>99?)m(?P<second>99?)(?:\.(?P<fraction>9+))?s",
)
# Hours east of Greenwich, for the zones that have a summer time. "CST" is the American one.
_ZONES = {
    **{"cet": 1, "mez": 1, "eet": 2, "west": 1, "bst": 1, "cest": 2, "mesz": 2, "eest": 3},
    **{"est": -5, "cst": -6, "mst": -7, "pst": -8, "akst": -9, "ast": -4, "nst": -3.5},
    **{"aest": 10, "acst": 9.5, "nzst": 12},
}
_SHAPES = bytes.maketrans(b"012345678", b"9" * 9)
_LONGEST = 80
_FIELDS = (
    *("year", "month", "day", "first", "middle", "last"),
    *("days", "hour", "minute", "second", "fraction", "zone_h", "zone_min"),
)
_ORDERS = {
    "day first": ("last", "middle", "first"),
    "month first": ("last", "first", "middle"),
    "year first": ("first", "middle", "last"),
}


@dataclass(frozen=True, eq=False)
class Stamps:
    """A column of dates, of times of day, or of both."""

    seconds: FloatArray  # from 1970, or from midnight; NaN where the cell is no time
    dated: bool
    order: str | None = None  # how a date such as 01/02/24 was read
    ambiguous: bool = False  # another order would change the rows' order or spacing


def is_stamp(cell: str) -> bool:
    """Tell whether a cell has the shape of a date or a time.

    >>> [is_stamp(cell) for cell in ("20170409_000001", "5 Mar 2024 1:05 PM", "18.00.00", "18.5")]
    [True, True, True, False]
    """
    return len(cell) <= _LONGEST and _spelling(cell.encode().translate(_SHAPES)) is not None


def read_stamps(cells: Any, day_first: bool | None) -> Stamps:
    """Read an Arrow array of stamps. One with no zone is taken as it stands, as if in UTC."""
    import pyarrow as pa

    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            cells[:1].cast(pa.timestamp("ns", zone))  # Failing on every row takes long.
            nanoseconds = cells.cast(pa.timestamp("ns", zone)).cast(pa.int64())
            return Stamps(np.round(nanoseconds.to_numpy(zero_copy_only=False) / 1e3) / 1e6, True)
    fields, dotted = _read_fields(cells)
    if dotted and _is_dotted_clock(fields):
        return Stamps(3600 * fields["first"] + 60 * fields["middle"] + fields["last"], dated=False)
    clock_s = fields["clock_s"]
    if "year" not in fields and "first" not in fields:
        return Stamps(clock_s, dated=False)
    seconds = np.full(len(cells), np.nan)
    if "year" in fields:
        seconds = calendar_seconds(fields["year"], fields["month"], fields["day"]) + clock_s
    if "first" not in fields:
        return Stamps(seconds, dated=True)

    def read_as(order: str) -> FloatArray:
        days_s = calendar_seconds(*(fields[key] for key in _ORDERS[order]))
        merged: FloatArray = np.fmax(seconds, days_s + clock_s)
        return merged

    if day_first is not None or dotted:
        order = "month first" if day_first is False else "day first"
        reading = read_as(order)
        if day_first is not None or np.isfinite(reading).mean() > 0.9:
            return Stamps(reading, True, order)
    return _likeliest({order: read_as(order) for order in _ORDERS})


def calendar_seconds(year: FloatArray, month: FloatArray, day: FloatArray) -> FloatArray:
    """Return the seconds from 1970 to each date's start, or NaN where there is no such date."""
    year = np.where(year < 100, year + np.where(year < 70, 2000, 1900), year)
    valid = (year >= 1800) & (year <= 2200) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, (year - 1800) * 12 + month - 1, 0).astype(np.int64)
    starts = np.arange("1800-01", "2201-02", dtype="datetime64[M]").astype("datetime64[D]")
    start_days = starts.astype(np.int64)
    valid &= day <= np.diff(start_days)[months]
    return np.where(valid, (start_days[months] + day - 1) * float(SECONDS_PER_DAY), np.nan)


@lru_cache(maxsize=4096)
def _spelling(shaped: bytes) -> re.Match[str] | None:
    shape = shaped.decode().replace("\u202f", " ").replace("\u00a0", " ")
    if len(shape) > _LONGEST or shape.count("9") < 3 or re.fullmatch(r"-?9*[.,]?9*", shape):
        return None
    matches = (re.fullmatch(rf"[\s\['#]*{form}[\s\]']*", shape, re.I) for form in _SPELLINGS)
    return next(filter(None, matches), None)


def _read_fields(cells: Any) -> tuple[dict[str, FloatArray], bool]:
    """Return each field that some cell has, and whether dates such as 1.2.24 are among them."""
    import pyarrow as pa

    cells = cells.cast(pa.string()).fill_null("").cast(pa.binary())
    _, offsets, digits = cells.buffers()
    shaped = [None, offsets, pa.py_buffer(digits.to_pybytes().translate(_SHAPES))]
    shapes = pa.Array.from_buffers(cells.type, len(cells), shaped, 0, cells.offset)
    shapes = shapes.dictionary_encode()
    codes = shapes.indices.to_numpy()
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    fields, dotted = {"clock_s": np.full(len(cells), np.nan)}, False
    for shape, rows in zip(shapes.dictionary.to_pylist(), groups, strict=True):
        if match := _spelling(shape):
            dotted |= match.groupdict().get("mark") == "."
            own = np.frombuffer(cells.take(rows).buffers()[2], np.uint8, len(rows) * len(shape))
            starts = np.frombuffer(shape, np.uint8) >> 6 != 2  # The first byte of each character.
            for key, values in _read_shape(match, own.reshape(len(rows), -1)[:, starts]).items():
                if key not in fields:
                    fields[key] = np.full(len(cells), np.nan)
                fields[key][rows] = values
    return fields, dotted


def _read_shape(match: re.Match[str], characters: Any) -> dict[str, FloatArray]:
    """Read the date's fields and the time of day from stamps of one shape, a row of bytes each."""
    parts = {key: text for key, text in match.groupdict().items() if text}
    zero = np.zeros(len(characters))
    read = {}
    for key in parts.keys() & _FIELDS:
        digits = characters[:, slice(*match.span(key))] - ord("0")
        read[key] = digits @ 10.0 ** np.arange(digits.shape[1])[::-1]
    days, hour, minute, second, fraction, zone_h, zone_min = (
        read.pop(key, zero) for key in _FIELDS[6:]
    )
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"].lower() == "p")
    if "name" in parts:
        named = [bool(re.match(name, parts["name"], re.I)) for name in _MONTHS]
        read["month"] = zero + named.index(True) + 1
    if "month" in read:
        read = {"year": zero + 2000, "day": zero + 1} | read
    elif "first" in read:
        read = {"last": zero + 2000} | read
    east_s = (3600 * zone_h + 60 * zone_min) * (-1 if parts.get("sign") == "-" else 1)
    if "sign" not in parts and (zone := parts.get("zone", "").lower()):
        east_s += 3600 * (_ZONES.get(re.sub("dt$", "st", zone), 0) + zone.endswith("dt"))
    second = second + fraction / 10 ** len(parts.get("fraction", ""))
    return read | {"clock_s": SECONDS_PER_DAY * days + 3600 * hour + 60 * minute + second - east_s}


def _is_dotted_clock(fields: dict[str, FloatArray]) -> bool:
    """Tell 18.00.00 from a date, by a 0 or a number over 12 where the month would be."""
    middle, last = fields["middle"], fields["last"]
    if np.nanmax(last) >= 60 or np.nanmax(fields["first"]) > 24:
        return False
    if not ((middle == 0) | (middle > 12)).any() or fields["clock_s"][~np.isnan(last)].any():
        return False
    short = np.isnan(last)  # 9.00.00 has been read as a time already.
    fields["first"][short], middle[short], last[short] = 0, 0, fields["clock_s"][short]
    return True


def _likeliest(readings: dict[str, FloatArray]) -> Stamps:
    """Choose the order that makes the most dates real, and then the one that jumps least."""
    counts = {order: np.isfinite(seconds).sum() for order, seconds in readings.items()}
    steps = {
        order: np.diff(seconds[np.isfinite(seconds)])
        for order, seconds in readings.items()
        if counts[order] == max(counts.values())
    }
    best = min(steps, key=lambda order: np.abs(steps[order]).sum())
    rivals = [step for order, step in steps.items() if order not in (best, "year first")]
    ambiguous = best != "year first" and any(
        len(step) > 0
        and (np.median(step) != np.median(steps[best]) or ((step < 0) != (steps[best] < 0)).any())
        for step in rivals
    )
    return Stamps(readings[best], True, best, ambiguous)
