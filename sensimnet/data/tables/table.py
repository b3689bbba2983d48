"""From cells to a table of parsed columns, and putting such tables under one another."""

from dataclasses import dataclass, replace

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


@dataclass(frozen=True, eq=False)
class ParsedTable:
    """Columns, and how they were read."""

    source: str
    found: str  # the layout, in words
    has_header: bool
    columns: list[ParsedColumn]
    lines: IntArray

    @property
    def names(self) -> list[str]:
        """The columns' names, in file order."""
        return [column.name for column in self.columns]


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
    marks = {one.notation.decimal for one in columns if one.notation.kind is Kind.NUMBER}
    decimals = " and ".join(
        word for mark, word in ((".", "points"), (",", "commas")) if mark in marks
    )
    is_told = "," in marks or (marks and cells.delimiter and not cells.found.startswith("sheet"))
    found = ", ".join(
        filter(None, [cells.found, (is_told and f"decimal {decimals}") or "", cells.place])
    )
    return ParsedTable(
        cells.source, found, cells.has_header, columns, cells.lines[kept] + part * PART
    )


def _no_rows(cells: Cells) -> Ambiguity:
    cure = "; if it does, set data.header_line." if cells.delimiter else "."
    cause = f"{cells.source} has no rows of numbers ({cells.found})."
    return Ambiguity(cause, f"Check that the export holds the readings{cure}")


def stack(tables: list[ParsedTable], source: str) -> ParsedTable:
    """Put tables under one another, with their columns matched by name."""
    import pyarrow as pa

    if len(tables) == 1:
        return tables[0]
    by_name = [dict(zip(table.names, table.columns, strict=True)) for table in tables]
    names = dict.fromkeys(name for table in tables for name in table.names)
    ends = np.cumsum([len(table.lines) for table in tables])
    limits.check_shape(source, ends[-1], len(names))
    columns = []
    for name in names:
        parts = {end: own[name] for end, own in zip(ends, by_name, strict=True) if name in own}
        first = min(
            parts.values(), key=lambda one: (one.notation.kind is Kind.EMPTY, -len(one.values))
        )
        values, words = np.full(ends[-1], np.nan), np.full(ends[-1], None)
        for end, part in parts.items():
            rows = slice(end - len(part.values), end)
            values[rows] = part.values * (unit_factor(part.unit, first.unit) or 1)
            words[rows] = part.words
        stamps = (
            None
            if first.stamps is None
            else pa.concat_arrays(
                [
                    parts[end].stamps.cast(pa.string())
                    if end in parts and parts[end].stamps
                    else pa.nulls(size, pa.string())
                    for end, size in zip(ends, np.diff(ends, prepend=0), strict=True)
                ]
            )
        )
        columns.append(
            replace(first, values=values, words=words if words.any() else None, stamps=stamps)
        )
    lines = np.concatenate([table.lines for table in tables])
    found = f"{len(tables)} parts, one after another; the first is {tables[0].found}"
    return ParsedTable(source, found, tables[0].has_header, columns, lines)


def lines_named(lines: list[int]) -> str:
    """Name some lines for a message.

    >>> lines_named([7]), lines_named([7, 9, 11, 13, 15])
    ('line 7', 'lines 7, 9, 11 and 2 more')
    """
    return f"line{'s' * (len(lines) > 1)} {listed((str(line % PART) for line in lines), 3)}"
