"""Rows that are not readings: repeated headers, notes and totals."""

import re

import numpy as np

from sensimnet.core.arrays import BoolArray
from sensimnet.core.errors import InputError
from sensimnet.data.cells import Cells, Kind
from sensimnet.data.names import folded
from sensimnet.data.tables.columns import ParsedColumn

_SUMMARY = re.compile(
    r"(?:grand |sub)?(?:totals?|sum|mean|average|avg|median|min(?:imum)?|max(?:imum)?|count"
    r"|st(?:d|andard)?\.? ?(?:dev\w*)?|summe|gesamt|mittelwert|moyenne|somme|totale|promedio)\W*",
    re.IGNORECASE,
)
_FOOT_ROWS = 12


def notes_and_totals(cells: Cells, columns: list[ParsedColumn]) -> dict[str, BoolArray]:
    """Mark the rows of a delimited text to leave out, by cause. No row is marked twice."""
    size = len(cells.lines)
    has_number, has_stamp, text, summary = np.zeros((4, size), dtype=bool)
    words: dict[int, dict[int, str]] = {}  # where numbers or times are due, by row and column
    for at, column in enumerate(columns):
        has_number |= ~np.isnan(column.values)
        if column.stamps is not None:
            has_stamp |= column.stamps.is_valid().to_numpy(zero_copy_only=False)
        if column.words is not None and column.kind is not Kind.TEXT:
            for row in np.flatnonzero(column.words.astype(bool) & np.isnan(column.values)).tolist():
                words.setdefault(row, {})[at] = column.words[row]
        elif column.words is not None:  # A total's label, which no row above has.
            for row in range(max(size - _FOOT_ROWS, size // 2), size):
                cell = column.words[row] or ""
                summary[row] |= bool(_SUMMARY.fullmatch(cell)) and (column.words == cell).sum() == 1
    for row, own in words.items():
        no_time = any(columns[at].stamps is not None for at in own)
        is_total = any(map(_SUMMARY.fullmatch, own.values())) and (no_time or 0 in own)
        summary[row] |= has_number[row] and is_total
        text[row] = no_time or not (has_number[row] or has_stamp[row])
    # Below a table's first total, a word in the first column names another.
    if summary.any() and size - (foot := int(summary.argmax())) <= _FOOT_ROWS:
        below = [row for row, own in words.items() if row > foot and 0 in own]
        summary[below] |= has_number[below]
    readings = has_number & ~(text | summary)
    _check_one_table(cells, columns, words, readings)
    if len(rest := np.flatnonzero(readings)) > 5:
        summary[rest[-1]] = _is_sum(columns, readings, int(rest[-1]))
    return {"a line of text": text & ~summary, "a total or an average": summary}


def _check_one_table(
    cells: Cells, columns: list[ParsedColumn], words: dict[int, dict[int, str]], readings: BoolArray
) -> None:
    """Refuse a second header that names other columns, as when two logs are joined."""
    numeric = {at for at, column in enumerate(columns) if column.kind is Kind.NUMBER}
    seen = {cell for row in cells.above for cell in row}
    above = [dict(enumerate(row)).items() for row in cells.above[-10:]]
    names = list(map(folded, cells.names))
    for row, own in words.items():
        start = f"Line {cells.lines[row]} of {cells.source}"
        # A code for "no value" may be a column's name too, but it fills many cells alike.
        if len(set(own.values())) < 2 or any(own.items() <= line for line in above):
            continue
        known = cells.has_header and any(folded(cell) in names for cell in own.values())
        if known and any(folded(own[at]) != names[at] for at in own if at != 0):
            raise InputError(
                f"{start} is a second header, with other columns than the first. "
                "Split the file there, and give both parts."
            )
        is_new = len({own[at] for at in numeric & own.keys()} - seen) == len(numeric) > 1
        after_gap = row > 0 and cells.lines[row] > cells.lines[row - 1] + 1
        if is_new and after_gap and readings[row + 1 : row + 2].any():
            raise InputError(f"{start} starts a second table. Keep one in a file or a sheet.")


def _is_sum(columns: list[ParsedColumn], kept: BoolArray, last: int) -> bool:
    """Tell whether the last row, though it has no label, holds the sums of the rows above."""
    agreed = []
    for column in columns:
        if abs(total := column.values[last]) > 0:
            with np.errstate(invalid="ignore", over="ignore"):
                summed = np.nansum(column.values[:last][kept[:last]])
                agreed.append(abs(summed - total) < 1e-4 * abs(total))
            if not agreed[-1] and len(agreed) > 1:
                return False
    return sum(agreed) >= 2
