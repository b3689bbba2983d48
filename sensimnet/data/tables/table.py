"""From cells to a table of parsed columns, and putting such tables under one another."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sensimnet.core.arrays import IntArray
from sensimnet.core.errors import listed
from sensimnet.data import limits
from sensimnet.data.cells import Cells, Kind
from sensimnet.data.layout import Ambiguity
from sensimnet.data.numbers import unit_factor
from sensimnet.data.tables.columns import ParsedColumn, parse_columns
from sensimnet.data.tables.notes_and_totals import notes_and_totals

PART = 2**32  # A row's line is its line in its file, plus this for each part of the log before.
_MARKS = {".": "points", ",": "commas"}


@dataclass(frozen=True, eq=False)
class ParsedTable:
    """Columns, and how they were read."""

    source: str
    found: str  # the layout, in words
    has_header: bool
    columns: list[ParsedColumn]
    lines: IntArray

    @cached_property
    def names(self) -> list[str]:
        """The columns' names, in file order."""
        return [column.name for column in self.columns]

    def at(self, rows: IntArray) -> "ParsedTable":
        """Return the table with only these rows."""
        return replace(self, columns=[one.at(rows) for one in self.columns], lines=self.lines[rows])


def parse_table(
    cells: Cells, decimal: str | None, part: int = 0, as_text: bool = False
) -> ParsedTable:
    """Parse the cells. Lines that are left out, and any warning, are added to their account."""
    if not (cells.names and len(cells.lines)):
        raise _no_rows(cells)
    columns = parse_columns(cells, decimal, as_text)
    kept = np.ones(len(cells.lines), dtype=bool)
    for cause, marked in notes_and_totals(cells, columns).items() if cells.delimiter else ():
        cells.left_out[cause] = sorted(cells.left_out.get(cause, []) + cells.lines[marked].tolist())
        kept &= ~marked
    cells.left_out = {cause: lines for cause, lines in cells.left_out.items() if lines}
    if not kept.any():
        raise _no_rows(cells)
    if not kept.all():
        columns = [columns.pop(0).at(np.flatnonzero(kept)) for _ in cells.names]
    marks = {one.notation.decimal for one in columns if one.kind is Kind.NUMBER}
    found = [cells.found, cells.place]
    if "," in marks or (marks and cells.delimiter and not cells.found.startswith("sheet")):
        found.insert(1, "decimal " + " and ".join(_MARKS[mark] for mark in _MARKS if mark in marks))
    lines = cells.lines[kept] + part * PART
    return ParsedTable(
        cells.source, ", ".join(filter(None, found)), cells.has_header, columns, lines
    )


def _no_rows(cells: Cells) -> Ambiguity:
    cure = "; if it does, set data.header_line." if cells.delimiter else "."
    cause = f"{cells.source} has no rows of numbers ({cells.found})."
    return Ambiguity(cause, f"Check that the export holds the readings{cure}")


def stack(tables: list[ParsedTable], source: str) -> ParsedTable:
    """Put tables under one another, with their columns matched by name."""
    if len(tables) == 1:
        return tables[0]
    by_name = [dict(zip(table.names, table.columns, strict=True)) for table in tables]
    names = dict.fromkeys(name for table in tables for name in table.names)
    sizes = [len(table.lines) for table in tables]
    limits.check_shape(source, sum(sizes), len(names))
    columns = [_stacked([own.get(name) for own in by_name], sizes) for name in names]
    lines = np.concatenate([table.lines for table in tables])
    found = f"{len(tables)} parts, one after another; the first is {tables[0].found}"
    return ParsedTable(source, found, tables[0].has_header, columns, lines)


def _stacked(given: list[ParsedColumn | None], sizes: list[int]) -> ParsedColumn:
    """Join a column's parts, in the notation and the unit of the longest that has values."""
    import pyarrow as pa

    first = max(filter(None, given), key=lambda one: len(one.values) * (one.kind is not Kind.EMPTY))
    values, words, stamps = [], [], []
    for part, size in zip(given, sizes, strict=True):
        part = part or ParsedColumn(first.name, first.notation, np.full(size, np.nan))
        values.append(part.values * (unit_factor(part.unit, first.unit) or 1))
        words.append(np.full(size, None) if part.words is None else part.words)
        stamps.append((part.stamps or pa.nulls(size)).cast(pa.string()))
    text = np.concatenate(words)
    times = first.stamps and pa.concat_arrays(stamps)
    return replace(
        first, values=np.concatenate(values), words=text if text.any() else None, stamps=times
    )


def lines_named(lines: list[int]) -> str:
    """Name some lines for a message.

    >>> lines_named([7]), lines_named([7, 9, 11, 13, 15])
    ('line 7', 'lines 7, 9, 11 and 2 more')
    """
    return f"line{'s' * (len(lines) > 1)} {listed((str(line % PART) for line in lines), 3)}"
