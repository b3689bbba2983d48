"""What every format yields, and telling what a cell or a column holds."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sensimnet.core.arrays import IntArray
from sensimnet.data.layout import Ambiguity
from sensimnet.data.numbers import is_missing, label_and_unit, read_number, unit_factor
from sensimnet.data.stamps import is_stamp

Kind = IntEnum("Kind", "EMPTY NUMBER LABELLED STAMP TEXT")
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:[.,][0-9]+)?")


@dataclass(eq=False)
class Cells:
    """One table as it stands in a file, a sheet or a database."""

    source: str  # how messages name it
    found: str  # the format, in words
    names: list[str]
    columns: list[Any]  # Arrow's chunked arrays: of text, or of the type that the format gave them
    lines: IntArray  # each row's line in the file, from 1
    has_header: bool = True
    delimiter: str = ""  # of a delimited text
    place: str = ""  # where the header and the rows are, in words
    notations: list["Notation"] = field(default_factory=list)  # where the format had to know
    units: list[str] = field(default_factory=list)  # from a line under the header
    above: list[list[str]] = field(default_factory=list)  # the cells of the lines above the rows
    left_out: dict[str, list[int]] = field(default_factory=dict)  # lines that are no rows, by cause
    warnings: list[Ambiguity] = field(default_factory=list)


@lru_cache(maxsize=2**14)
def kind_of(cell: str) -> Kind:
    """Say what a cell holds. A labelled number has a label before it, or a unit after it."""
    if _PLAIN_NUMBER.fullmatch(cell):
        return Kind.NUMBER
    if is_missing(cell):
        return Kind.EMPTY
    if len(cell) > 400:
        return Kind.TEXT
    if read_number(cell) is not None:
        return Kind.NUMBER
    if is_stamp(cell):
        return Kind.STAMP
    return Kind.LABELLED if label_and_unit(cell) else Kind.TEXT


class Notation(NamedTuple):
    """A column's kind and, for numbers, the decimal mark and the words round each."""

    kind: Kind  # never LABELLED: such a column is of numbers, with a label or a unit
    decimal: str = "."
    label: str = ""
    unit: str = ""

    def bare(self, cell: str) -> str:
        """Take the column's label and unit off a cell. Any other stays, and spoils it."""
        return cell.strip().removeprefix(self.label).removesuffix(self.unit).strip()

    def number(self, cell: str) -> float | None:
        """Return the number in one of the column's cells, in the column's unit, or None."""
        words = label_and_unit(cell) if self.unit else None
        if words and words[1] != self.unit and (factor := unit_factor(words[1], self.unit)):
            number = self._replace(unit=words[1]).number(cell)
            return number and number * factor
        return read_number(self.bare(cell), self.decimal)

    def kind_of(self, cell: str) -> Kind:
        """Say what a cell is in this column: "10m" above plain numbers is text."""
        kind = Kind.NUMBER if self.unit and self.number(cell) else kind_of(self.bare(cell))
        return Kind.TEXT if kind is Kind.LABELLED else kind


def column_notations(rows: Sequence[Sequence[str]], width: int) -> list[Notation]:
    """Give each column the kind of most of its cells.

    A line counts by the values in it, so that titles and notes count for little or nothing.
    """
    votes: list[Counter[Notation]] = [Counter() for _ in range(width)]
    plain = {kind: Notation(kind) for kind in Kind}
    for row in rows:
        kinds = [kind_of(cell) for cell in row[:width]]
        weight = len(kinds) - kinds.count(Kind.TEXT) - kinds.count(Kind.EMPTY)
        for vote, cell, kind in zip(votes, row, kinds, strict=False):
            if kind is Kind.LABELLED and (words := label_and_unit(cell)):
                vote[Notation(Kind.NUMBER, ".", *words)] += weight
            elif kind is not Kind.EMPTY and weight:
                vote[plain[kind]] += weight
    return [_winner(vote) if vote else Notation(Kind.EMPTY) for vote in votes]


def _winner(votes: Counter[Notation]) -> Notation:
    best = max(votes, key=lambda one: (votes[one], one.kind is not Kind.TEXT))
    if not (best.label or best.unit):
        return best
    if best.unit in ("k", "K", "M") and votes[Notation(Kind.NUMBER)] > 0.05 * votes.total():
        return Notation(Kind.NUMBER)  # 1.2 K among plain numbers is not 1.2.
    alike = [one for one in votes if one.label == best.label and unit_factor(one.unit, best.unit)]
    if sum(votes[one] for one in alike) < 0.5 * votes.total():
        return Notation(Kind.TEXT)  # Codes such as 1a, 2b and 3c.
    return min(alike, key=lambda one: (len(one.unit), -votes[one]))


def spread_places(size: int, count: int) -> IntArray:
    """Pick places at golden-ratio steps, which cannot fall in step with a cycle of sensors."""
    steps = np.arange(1, count + 1) * 0.6180339887 % 1
    return np.arange(size) if size <= count else np.unique((size * steps).astype(np.int64))
