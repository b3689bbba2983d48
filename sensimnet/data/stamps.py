"""Dates and times in their usual spellings.

Arrow reads ISO 8601. Any other stamp is cut into a clock and a date, which dateutil reads. A
million stamps have few shapes ("99/99/99 99:99") and few dates, so each is looked at once.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np
from dateutil.parser import parse, parserinfo

from sensimnet.core.arrays import FloatArray

# How each month's name starts in English, German, French, Spanish, Italian and Dutch.
_MONTHS = (
    "jan|ene|gen", "feb|f[eé]v", "m[aä]r|mrz|mrt", "apr|avr|abr", "ma[iyg]|mei", "jun|juin|giu",
    "jul|juil|lug", "aug|ao[uû]|ago", "se[pt]", "o[ckt]t", "nov", "d[eé][cz]|dic",
)  # fmt: skip
_NAME = rf"(?:({')|('.join(_MONTHS)}))[^\W\d]{{0,7}}\.?"
_DAY = r"99?(?:st|nd|rd|th)?"
_DATE = (
    r"(?P<date>9999(?:[-/._年]|\. )99?(?:[-/._月]|\. )99?[.日]?|9{8}(?=[t_ -]9999|[t_ ]99:)"
    rf"|99?(?P<mark>[-/.]) ?99?(?P=mark) ?(?:9999|99)|9999[-/ ]{_NAME}[-/ ]{_DAY}"
    rf"|(?:{_DAY}[-/. ]*{_NAME}[-/, ]*|{_NAME}[-/ ]*{_DAY}[-/, ]+)(?:9999|99))"
)
_ZONE = (
    r"(?: ?(?P<zone>z|[a-z]{2,3}[tz]|utc|uhr))?(?: ?(?P<sign>[+-])(?P<zh>99?):?(?P<zm>99)?)?"
    r"(?: [a-z]{3,4}| ?[(\[][^9()\[\]]+[)\]])??"  # The zone's name, after its offset.
)
_HALF = r"(?: ?(?P<half>[ap])(?:\.? ?m\.?|\b))?"
_FRACTION = r"(?:[.,:](?P<fraction>9{1,9}))?"
_CLOCK = rf"(?P<h>9{{1,4}})[:h](?P<m>99|9(?=:9))(?:[:m](?P<s>99?){_FRACTION}s?)?{_HALF}"
_ANY_CLOCK = (
    r"(?P<h>99?)(?:[-:.h_]?(?P<m>99|(?<=:)9)"
    rf"(?:[-:.m_]?(?P<s>99|(?<=:)9){_FRACTION}s?)?)?{_HALF}"
)
_WEEKDAY = r"(?:[^\W\d]{2,10}\.?,? +)??"
_SPELLINGS = (
    rf"(?P<date>99?[-/.]99?)\.? +{_CLOCK}",  # First: the hour is no year.
    rf"{_WEEKDAY}(?P<date>{_NAME} +{_DAY}),? +{_CLOCK}{_ZONE}(?: (?P<year>9999))?",
    rf"{_WEEKDAY}{_DATE}(?:(?:[t_:, -]+| at ){_ANY_CLOCK}{_ZONE})?",
    rf"{_CLOCK},? +{_DATE}",
    rf"(?:(?P<days>9+) days?,? )?{_CLOCK}{_ZONE}",
    r"(?P<m>99?):(?P<s>99)[.,](?P<fraction>9{1,9})",
    r"(?P<h>9)\.(?P<m>99)\.(?P<s>99)",
    r"(?P<date>9999-99)",
    rf"pt(?P<h>9+)h(?P<m>99?)m(?P<s>99?){_FRACTION}s",
)
# Hours east of Greenwich, for the zones that have a summer time. "CST" is the American one.
_ZONES = {
    "cet": 1, "mez": 1, "eet": 2, "west": 1, "bst": 1, "ist": 1, "cest": 2, "mesz": 2, "eest": 3,
    "est": -5, "cst": -6, "mst": -7, "pst": -8, "akst": -9, "ast": -4, "nst": -3.5,
    "aest": 10, "acst": 9.5, "nzst": 12,
}  # fmt: skip
_SHAPES = bytes.maketrans(b"012345678", b"9" * 9)
_LONGEST = 80
_UNORDERED = re.compile(r"(\d\d?)[-/.] ?(\d\d?)(?:[-/.] ?(\d+))?(?= )")
_ORDERS = {"day first": (3, 2, 1), "month first": (3, 1, 2), "year first": (1, 2, 3)}


def is_stamp(cell: str) -> bool:
    """Tell whether a cell has the shape of a date or a time.

    >>> [is_stamp(cell) for cell in ("20170409_000001", "5 Mar 2024 1:05 PM", "18.00.00", "18.5")]
    [True, True, True, False]
    """
    return len(cell) <= _LONGEST and _spelling(cell.encode().translate(_SHAPES)) is not None


def read_stamps(cells: Any, day_first: bool | None) -> tuple[FloatArray, str, bool]:
    """Read an Arrow array of stamps. One with no zone is taken as it stands, as if in UTC.

    Return the seconds from 1970, or from midnight, with NaN for a cell that is no time; the order
    in which the dates were read, or nothing if there are no dates; and whether another order would
    fit too, and would change the rows' order or spacing.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            cells[:1].cast(pa.timestamp("ns", zone))  # Failing on every row takes long.
            nanoseconds = cells.cast(pa.timestamp("ns", zone)).cast("int64")
            return np.round(np.asarray(nanoseconds) / 1e3) / 1e6, "year first", False
    cells = cells.cast("string").fill_null("")
    clock_s, indices, dates = _cut(cells)
    # 18.00.00 is no date, as a 0 or a number over 12 stands where the month would be.
    clocks = [re.match(r"(?:[01]\d|2[0-4])\.([0-5]\d)\.[0-5]\d ", date) for date in dates]
    if all(clocks) and any(not 0 < int(one[1]) <= 12 for one in clocks if one):
        return read_stamps(pc.replace_substring(cells, ".", ":"), day_first)
    if not dates:
        return clock_s, "", False

    def read_as(order: str) -> Any:
        return clock_s + np.take([*(_day_s(date, order) for date in dates), np.nan], indices)

    if not (unordered := "".join(filter(_UNORDERED.match, dates))):
        return read_as("year first"), "year first", False
    if day_first is not None or "." in unordered:
        order = "month first" if day_first is False else "day first"
        reading = read_as(order)
        if day_first is not None or np.isfinite(reading).mean() > 0.9:
            return reading, order, False
    return _likeliest({order: read_as(order) for order in _ORDERS})


@lru_cache(maxsize=4096)
def _spelling(shaped: bytes) -> re.Match[str] | None:
    shape = shaped.decode().replace("\u202f", " ").replace("\u00a0", " ")
    if len(shape) > _LONGEST or shape.count("9") < 3 or re.fullmatch(r"-?9*[.,]?9*", shape):
        return None
    matches = (re.fullmatch(rf"[\s\['#]*{form}[\s\]']*", shape, re.I) for form in _SPELLINGS)
    return next(filter(None, matches), None)


def _cut(cells: Any) -> tuple[FloatArray, Any, list[str]]:
    """Return each clock in seconds, the index of each one's date (-1 for none), and the dates."""
    import pyarrow as pa
    import pyarrow.compute as pc

    _, offsets, digits = cells.buffers()
    shaped = [None, offsets, pa.py_buffer(digits.to_pybytes().translate(_SHAPES))]
    shapes = pa.Array.from_buffers(pa.binary(), len(cells), shaped, 0, cells.offset)
    shapes = shapes.dictionary_encode()
    codes = shapes.indices.to_pandas()
    clock_s = np.full(len(cells), np.nan)
    indices = np.full(len(cells), -1)
    dates = list[str]()
    for code, rows in codes.groupby(codes).indices.items():
        shape = shapes.dictionary[code].as_py()
        if not (match := _spelling(shape)):
            continue
        own = cells.take(rows).cast("binary")
        letters = shape.decode()
        parts = {key: text for key, text in match.groupdict().items() if text}
        spans = {key: [len(letters[:at].encode()) for at in match.span(key)] for key in parts}
        cut = {key: pc.binary_slice(own, *span) for key, span in spans.items()}
        days, hour, minute, second, fraction, zone_h, zone_min = (
            cut[key].cast("int64").to_numpy() if key in cut else 0
            for key in ("days", "h", "m", "s", "fraction", "zh", "zm")
        )
        if "half" in parts:
            hour = hour % 12 + 12 * (parts["half"] in "pP")
        if "sign" in parts:
            minute = minute - int(parts["sign"] + "1") * (60 * zone_h + zone_min)
        elif zone := parts.get("zone", "").lower():
            hour = hour - _ZONES.get(re.sub("dt$", "st", zone), 0) - zone.endswith("dt")
        second = second + fraction / 10 ** len(parts.get("fraction", ""))
        clock_s[rows] = 3600 * (24 * days + hour) + 60 * minute + second
        if "date" in cut:
            texts = pc.binary_join_element_wise(cut["date"], cut.get("year", b""), b" ")
            distinct = texts.dictionary_encode()
            indices[rows] = distinct.indices.to_numpy() + len(dates)
            dates += distinct.dictionary.cast("string").to_pylist()
    return clock_s, indices, dates


def _day_s(date: str, order: str) -> float:
    """Return the seconds from 1970 to the start of a date, or NaN if there is no such date."""
    if numbers := _UNORDERED.match(date):  # Left to itself, dateutil takes whichever order fits.
        year, month, day = (int(numbers[at] or 2000) for at in _ORDERS[order])
        year += 0 if year >= 100 else 2000 if year < 70 else 1900
        date = f"{year}-{month}-{day}"
    names = parserinfo.MONTHS
    date = re.sub(_NAME, lambda name: f" {names[(name.lastindex or 0) - 1][0]} ", date, flags=re.I)
    with suppress(ValueError, OverflowError):
        moment = parse(re.sub("[._年月日]", " ", date), default=datetime(2000, 1, 1, tzinfo=UTC))
        return moment.timestamp() if 1800 <= moment.year <= 2200 else np.nan
    return np.nan


def _likeliest(readings: dict[str, FloatArray]) -> tuple[FloatArray, str, bool]:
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
    return readings[best], best, ambiguous
