"""What a cell holds, and how a column writes its numbers: decimal marks, labels and units."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from sensimnet.core.aliases import ByName
from sensimnet.core.arrays import IntArray
from sensimnet.core.errors import InputError
from sensimnet.data.stamps import is_stamp

Cells = list[str]  # Those of one row or of one column, as they are written.
Kind = IntEnum("Kind", "EMPTY NUMBER LABELLED STAMP TEXT")

UNIT = (
    r"[°º%]\w{0,4}|[\w°]{1,6}/[\w^*/]{1,6}|deg\w*"
    r"|[mkµuhnc]?(?:[vawsmglcfkjn]|pa|bar|wh|hz|ohms?)[²³23]?"
    r"|pp[mbt]|lu?x|dbm?|rpm|psi|inhg|mmhg|mph|kts?|ft|mi|in|sec|volts?|percent|celsius|kelvin"
)
_BLANK = (
    r"-{0,4}|[–—?.]|\*{1,3}|--[.,]-|n/?a|n\.a\.|-?nan|nat|<na>|null|none|nil|\\n|nd"
    r"|#(?:n/?a|name\?|(?:div/0|value|ref|num|null)!)"
)
_UNAVAILABLE = "missing|unknown|unavailable|undefined|invalid|no data|offline|err|error|ovf"
# A blank only says that a row has no value. The other missing words say that the sensor has none,
# and so they end a value that is being held.
is_blank = re.compile(_BLANK, re.IGNORECASE).fullmatch
is_missing = re.compile(f"{_BLANK}|{_UNAVAILABLE}", re.IGNORECASE).fullmatch

_PLAIN_CHARACTERS = str.maketrans(
    "０１２３４５６７８９．，＋－−–\u00a0\u202f\u2009’", "0123456789.,+---   '"
)
_SIGNED = re.compile(r"\((?P<bracketed>.+)\)|(?P<trailing>.+)-|(?P<sign>[+-]?) {0,9}(?P<rest>.+)")
_WRITTEN = {  # By decimal mark: in groups of thousands, or plain and perhaps with an exponent.
    mark: re.compile(
        rf"[1-9]\d{{0,2}}{lakhs}([{other}' ])\d{{3}}(?:\1\d{{3}})*(?:[{mark}]\d*)?"
        rf"|(?:\d+[{mark}]?\d*+|[{mark}]\d+)(?:(?:e|d(?=[+-]))[+-]?\d{{1,4}})?|inf(?:inity)?",
        re.ASCII,
    )
    for mark, other, lakhs in ((".", ",", r"(?:,\d\d)*"), (",", ".", ""))
}
_LABELLED = re.compile(
    r"(?P<label>(?:[^\W\d][\w ()%°/.]{0,30}[:=])?)\s*"
    r"(?P<number>[-+−]?\d(?:[\d.,]*\d)?)\s?"
    r"(?P<unit>(?:(?:[%°*]|[^\W\d_])(?:[%°/]|[^\W\d_]){0,7}(?:(?<=m)[23])?)?)"
)
_PREFIXES = dict(zip("nµμumchkMG", [-9, -6, -6, -6, -3, -2, 2, 3, 6, 9], strict=True))
_PREFIXED = re.compile(r"([nµμumchkMG]?)((?:Wh?|VA?|Ah?|var|Pa|bar|Hz|lx|[gmlLJsSΩN])(?:/.+)?)")
_SET_DECIMAL = 'Set data.decimal to "." or ",".'
_ENOUGH_NUMBERS = 40  # This many numbers that show their decimal mark settle a column.


def read_number(cell: str, decimal: str = ".") -> float | None:
    """Return the number in a cell, or None. `decimal` settles only a form such as 1.016.

    >>> [read_number(cell, ",") for cell in ("1.016", "1.011,1", "2.5", "(3)", "2017_01")]
    [1016.0, 1011.1, 2.5, -3.0, None]
    """
    if re.fullmatch(rf"-?[0-9]+(?:[{decimal}][0-9]+)?", cell):
        return float(cell.replace(",", "."))
    meanings = _meanings(cell)
    return meanings.get(decimal, next(iter(meanings.values()), None))


@lru_cache(4096)
def _meanings(cell: str) -> ByName:
    """Return what a cell means under each decimal mark that its writer may have used.

    >>> [_meanings(cell) for cell in ("0,125", "1,125", "1,125,000", "x")]
    [{',': 0.125}, {'.': 1125.0, ',': 1.125}, {'.': 1125000.0}, {}]
    """
    parts = _SIGNED.fullmatch(cell.translate(_PLAIN_CHARACTERS).strip().strip("'=\"").lower())
    if parts is None:
        return {}
    digits = re.sub(r"∞|1\.#inf0*", "inf", parts[parts.lastindex or 0])
    sign = "-" if parts["sign"] is None else parts["sign"]
    return {
        mark: float(sign + digits.translate(str.maketrans(f"{mark}d", ".e", found[1] or "")))
        for mark, pattern in _WRITTEN.items()
        if (found := pattern.fullmatch(digits))
    }


def label_and_unit(cell: str) -> tuple[str, str]:
    """Return what stands before a number in its cell, and what stands after it.

    >>> label_and_unit("21.5 °C"), label_and_unit("rh=40"), label_and_unit("node7")
    (('', '°C'), ('rh=', ''), ('', ''))
    """
    parts = _LABELLED.fullmatch(cell)
    return (parts["label"], parts["unit"]) if parts and _meanings(parts["number"]) else ("", "")


@lru_cache
def unit_factor(unit: str, into: str) -> float | None:
    """Return how many of `into` make one `unit`, if they differ by no more than a prefix.

    >>> unit_factor("kW", "W"), unit_factor("mm", "m"), unit_factor("°F", "°C")
    (1000.0, 0.001, None)
    """
    one = _PREFIXED.fullmatch(unit)
    other = _PREFIXED.fullmatch(into)
    if one and other and one[2] == other[2]:
        return 10.0 ** (_PREFIXES.get(one[1], 0) - _PREFIXES.get(other[1], 0))
    return 1.0 if unit == into else None


@lru_cache(16_384)
def kind_of(cell: str) -> Kind:
    """Say what a cell holds. A labelled number has a label before it, or a unit after it."""
    if is_missing(cell):
        return Kind.EMPTY
    if len(cell) > 400:
        return Kind.TEXT
    if read_number(cell) is not None:
        return Kind.NUMBER
    if is_stamp(cell):
        return Kind.STAMP
    return Kind.LABELLED if any(label_and_unit(cell)) else Kind.TEXT


def is_text(cell: str) -> bool:
    """Tell whether a cell holds words, and not a number, a time or a missing value."""
    return kind_of(cell) is Kind.TEXT


def count_values(cells: Sequence[str]) -> int:
    """Count the cells that hold a number or a time."""
    return sum(kind_of(cell) not in (Kind.TEXT, Kind.EMPTY) for cell in cells)


class Notation(NamedTuple):
    """A column's kind and, for numbers, the decimal mark and the words round each."""

    kind: Kind = Kind.EMPTY  # Never LABELLED: such a column is of numbers, with a label or a unit.
    decimal: str = "."
    label: str = ""
    unit: str = ""

    def bare(self, cell: str) -> str:
        """Take the column's label and unit off a cell. Any other label or unit stays on it."""
        return cell.removeprefix(self.label).removesuffix(self.unit).strip()

    def number(self, cell: str) -> float | None:
        """Return the number in one of the column's cells, in the column's unit, or None."""
        unit = self.unit and label_and_unit(cell)[1]
        if unit != self.unit and (factor := unit_factor(unit, self.unit)):
            number = self._replace(unit=unit).number(cell)
            return number and number * factor
        return read_number(self.bare(cell), self.decimal)

    def kind_of(self, cell: str) -> Kind:
        """Say what a cell is in this column: "10m" above plain numbers is text."""
        kind = Kind.NUMBER if self.unit and self.number(cell) else kind_of(self.bare(cell))
        return Kind.TEXT if kind is Kind.LABELLED else kind


def column_notations(rows: Sequence[Sequence[str]], width: int) -> list[Notation]:
    """Give each column the notation of most of its cells.

    A row has as many votes as it has values, so that titles and notes count for little or nothing.
    """
    votes: list[Counter[Notation]] = [Counter() for _ in range(width)]
    for row in rows:
        weight = count_values(row[:width])
        for vote, cell in zip(votes, row, strict=False):
            kind = kind_of(cell)
            if kind is Kind.LABELLED:
                vote[Notation(Kind.NUMBER, ".", *label_and_unit(cell))] += weight
            elif kind is not Kind.EMPTY and weight:
                vote[Notation(kind)] += weight
    return list(map(_winner, votes))


def _winner(votes: Counter[Notation]) -> Notation:
    best = max(votes, key=lambda one: (votes[one], one.kind is not Kind.TEXT), default=Notation())
    if not (best.label or best.unit):
        return best
    if best.unit in ("k", "K", "M") and votes[Notation(Kind.NUMBER)] > 0.05 * votes.total():
        return Notation(Kind.NUMBER)  # Among plain numbers, 1.2 K does not mean 1.2.
    alike = [one for one in votes if one.label == best.label and unit_factor(one.unit, best.unit)]
    if sum(votes[one] for one in alike) < 0.5 * votes.total():
        return Notation(Kind.TEXT)  # These are codes, such as 1a, 2b and 3c.
    return min(alike, key=lambda one: (len(one.unit), -votes[one]))


def with_decimals(
    source: str, notations: list[Notation], rows: list[Cells], delimiter: str, given: str | None
) -> tuple[list[Notation], list[str]]:
    """Give each column the decimal mark that it shows, or else the one that the file shows.

    Return the warnings too. `rows` are a sample of the file, and `given` is `data.decimal`.
    """
    mixed = [row for start in range(10) for row in rows[start::10]]  # From all over the file.
    bare = (
        (one.bare(row[at]) for row in mixed if at < len(row) and one.kind is not Kind.STAMP)
        for at, one in enumerate(notations)
    )
    columns = [[cell for cell in cells if kind_of(cell) is Kind.NUMBER] for cells in bare]
    shown = [
        Counter(islice(filter(None, map(_mark_shown, cells)), _ENOUGH_NUMBERS)) for cells in columns
    ]
    overall = sum(shown, Counter())
    if given and overall and given not in overall:
        example = next(cell for cells in columns for cell in cells if _mark_shown(cell))
        raise InputError(
            f'{source} has numbers such as {example}, but data.decimal is "{given}". '
            "Correct the key, or leave it out."
        )
    decided = []
    warnings = {}
    for notation, cells, marks in zip(notations, columns, shown, strict=True):
        votes = marks or overall  # All but a few slips of the hand must agree.
        mark = next((one for one in votes if votes[one] >= 0.9 * votes.total()), "")
        # If every cell has the file's thousands mark once, it may have three decimals instead.
        is_open = not mark or all(mark not in cell and _is_ambiguous(cell) for cell in cells)
        if not given and is_open and (unclear := next(filter(_is_ambiguous, cells), "")):
            small, large = sorted(_meanings(unclear).values(), key=abs)
            doubt = f'In {source}, "{unclear}" could mean {small:g} or {large:g}.'
            mark, is_sure = _customary_mark(unclear, cells, delimiter, mark)
            if marks or not mark:
                raise InputError(f"{doubt} {_SET_DECIMAL}")
            if not is_sure:
                number = read_number(unclear, mark)
                warnings[mark] = f"{doubt} It was read as {number:g}. {_SET_DECIMAL}"
        decided.append(notation._replace(decimal=given or mark or ".,"[delimiter == ";"]))
    return decided, list(warnings.values())


def _is_ambiguous(cell: str) -> bool:
    """Tell whether the one mark in a number could be a decimal mark or a thousands mark."""
    return len(set(_meanings(cell).values())) > 1


def _mark_shown(cell: str) -> str:
    marks = "".join(_meanings(cell))
    return marks if len(marks) == 1 else ""


def _customary_mark(example: str, cells: Cells, delimiter: str, file_mark: str) -> tuple[str, bool]:
    """For a column in which no number shows its mark, return the likely one and whether it is sure.

    The mark is empty where custom does not settle it.
    """
    written = "." if "." in example else ","
    lengths = {len(cell.lstrip("-")) for cell in cells if re.fullmatch(r"-?\d{3,}", cell)}
    if lengths - {3}:  # This column does not mark its thousands.
        return written, True
    if file_mark:
        return file_mark, False
    if written == "." and delimiter != ";" and (delimiter == "," or not lengths):
        return ".", True
    # Beside whole hundreds, 1,016 is likely to be a thousand and sixteen.
    by_delimiter = {",": "."} if lengths else {";": written}
    return by_delimiter.get(delimiter, ""), False


def spread_indices(size: int, count: int) -> IntArray:
    """Pick indices at golden-ratio steps, which cannot fall in step with a cycle of sensors."""
    steps = np.arange(1, count + 1) * 0.6180339887 % 1
    return np.arange(size) if size <= count else np.unique((size * steps).astype(int))
