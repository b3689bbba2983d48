"""A log as named series of readings, and whether each is a sensor's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.errors import InputError, listed, suggestion
from sensimnet.data.names import matches
from sensimnet.data.numbers import UNIT, is_missing
from sensimnet.data.tables.columns import ParsedColumn
from sensimnet.data.tables.table import PART, ParsedTable

_COUNTER_NAME = re.compile(
    r"#|no\.?|nr\.?|n°|id|idx|index|row|line|record|rec|seq(?:uence)?|sample|scan|counter|epoch"
    r"|unnamed: ?\d+|.*[ _.](?:id|no\.?|nr\.?|num|number|#)|(?:mote|node|sensor|device|entry)id",
    re.IGNORECASE,
)
_UNIT_IN_NAME = re.compile(rf"(?:[(\[]|, )({UNIT})(?:[)\]]|$| \()", re.IGNORECASE)
_TRUTHS = dict.fromkeys(["true", "wahr", "vrai", "on", "yes"], 1.0)
_TRUTHS |= dict.fromkeys(["false", "falsch", "faux", "off", "no"], 0.0)


@dataclass(frozen=True, eq=False)
class Signal:
    """A named series of values, each at one of the log's rows."""

    name: str
    values: FloatArray  # NaN where there is none
    lines: IntArray  # each value's line
    rows: IntArray | None = None  # None where there is a value, or NaN, for every row
    other: str | None = None  # what it is, if not a reading: "a time", "text", "a counter", ...
    words: dict[str, list[int]] = field(default_factory=dict)  # what stood for numbers, with lines
    unit: str = ""
    node: str = ""  # where the log says which device it is from


@dataclass(frozen=True, eq=False)
class SensorLog:
    """Every signal in a log, before any is chosen."""

    source: str
    found: str  # the layout, in words
    has_header: bool
    signals: list[Signal]
    size: int  # rows; for a long table, different moments
    times_s: FloatArray | None
    basis: str  # what the times count: "dates", "elapsed time", "time of day", "an unknown unit"
    warnings: list[str]
    one_node: IntArray | None = None  # where the rows of several nodes are pooled: those of one
    sha256: str = ""
    parts: Sequence[str] = ()  # how messages name each file or sheet
    left_out: dict[str, int] = field(default_factory=dict)  # lines that are not rows, by cause
    wrap_deg: float | None = None  # where angles wrap round: they lie in the 360° below it

    def signal(self, name: str) -> Signal:
        """Return the signal that a user means by `name`."""
        return self.signals[place_of(name, [signal.name for signal in self.signals], self)]

    def has(self, name: str) -> bool:
        """Tell whether some signal goes by this name."""
        return bool(matches(name, [signal.name for signal in self.signals]))

    def line(self, line: int) -> str:
        """Name a signal's line at the start of a message."""
        return f"Line {line % PART} of {self.parts[line // PART]}"


def few(warnings: list[str]) -> list[str]:
    """Cut a long list of warnings short."""
    return warnings[:5] + [f"{len(warnings) - 5} more such warnings."] * (len(warnings) > 5)


def place_of(name: str, names: list[str], read: SensorLog | ParsedTable) -> int:
    """Return the place of the column that a user means."""
    places = matches(name, names)
    if len(places) > 1:
        options = listed(f'"{names[at]}"' for at in places)
        raise InputError(
            f'In {read.source}, "{name}" could be any of {options}. Write one exactly.'
        )
    if places:
        return places[0]
    advice = suggestion(name, names)
    if not read.has_header:
        advice += " The file has no header: data.columns names its columns."
        advice += " If the rows were split wrongly, set data.delimiter."
    elif not advice.startswith("Did"):
        advice += f" It was read as: {read.found}."
        key = next((key for key in ("parts", "sheet") if key in read.found), "encoding")
        if "header" in read.found:
            advice += f" If that is wrong, set data.header_line or data.{key}."
    raise InputError(f'{read.source} has no column "{name}". {advice}')


def to_signal(column: ParsedColumn, lines: IntArray, other: str | None = None) -> Signal:
    """Make a signal of a column. TRUE and FALSE become 1 and 0, but are no reading unasked."""
    values, words = column.values, dict[str, list[int]]()
    if column.words is not None and other != "a time":
        odd = np.isnan(values) & column.words.astype(bool)
        for word, line in zip(column.words[odd], lines[odd].tolist(), strict=True):
            words.setdefault(word, []).append(line)
        words = {word: own for word, own in words.items() if not is_missing(word)}
        if words and np.isnan(values).all():
            other = "text"
            if all(word.lower() in _TRUTHS for word in words):
                truths = [_TRUTHS.get(str(word).lower()) for word in column.words]
                values, words, other = np.array(truths, dtype=float), {}, "true or false"
    named = _UNIT_IN_NAME.search(column.name)
    unit = column.unit or (named[1] if named else "")
    return Signal(column.name, values, lines, None, other, words, unit)


def is_named_counter(name: str, values: FloatArray) -> bool:
    """Tell whether a column of whole numbers is named as a record number or an identifier."""
    known = values[np.isfinite(values)] if _COUNTER_NAME.fullmatch(name) else values[:0]
    if len(known) < 2 or (known != np.round(known)).any():
        return False
    # The name alone would take in a gas, NO, and a particle number.
    in_order = (np.diff(known) >= 0).mean() > 0.9
    one_each = np.ptp(known) < 1.1 * len(known) and len(np.unique(known)) == len(known)
    return bool(name.lower().endswith("id") or in_order or one_each)


def counts_rows(values: FloatArray) -> bool:
    """Tell whether a column goes up or down by much the same step from each row to the next.

    >>> counts_rows(np.array([7.0, 8, 9, 10, 11, 12])), counts_rows(np.array([1.0, 2, 4, 8, 9, 12]))
    (True, False)
    """
    start = values[:10_000]
    steps = np.diff(start[np.isfinite(start)])
    if len(steps) < 5 or (step := np.median(steps)) == 0:
        return False
    slack = 0.05 if (steps == np.round(steps)).all() else 1e-6  # A timer's count jitters.
    return bool((np.abs(steps / step - 1) <= slack).mean() >= 0.9)
