"""From a column's cells to its numbers, times or words."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.data.cells import Cells, Kind, Notation, column_notations, spread_places
from sensimnet.data.decimals import with_decimals
from sensimnet.data.limits import MAX_COLUMNS
from sensimnet.data.names import folded
from sensimnet.data.numbers import is_missing
from sensimnet.data.stamps import is_stamp

_BLOCK_ROWS = 2**16


@dataclass(frozen=True, eq=False)
class ParsedColumn:
    """One column of a table."""

    name: str
    notation: Notation
    values: FloatArray  # NaN where there is no number
    words: NDArray[Any] | None = None  # each row's text, or what stood for its number; else None
    stamps: Any = None  # dates or times, as an Arrow array
    unit: str = ""  # from its cells, or from under its name

    @property
    def kind(self) -> Kind:
        """What most of its cells hold."""
        return self.notation.kind

    def at(self, rows: IntArray) -> "ParsedColumn":
        """Return the column with only these rows."""
        words = None if self.words is None else self.words[rows]
        stamps = None if self.stamps is None else self.stamps.take(rows)
        return replace(self, values=self.values[rows], words=words, stamps=stamps)

    @cached_property
    def labels(self) -> tuple[IntArray, list[str]]:
        """Each row's place among the column's different cells (-1 for none), and those cells."""
        import pandas as pd

        if self.notation.kind is Kind.TEXT and self.words is not None:
            codes, names = pd.factorize(self.words)
            counts, usual = np.bincount(codes + 1)[1:], dict[str, int]()
            same = np.append(np.arange(len(names)), -1)
            for at in np.argsort(-counts) if len(names) <= MAX_COLUMNS else ():
                first = usual.setdefault(folded(names[at]).rstrip("."), at)
                same[at] = first if counts[at] < counts[first] / 10 else at  # A slip of the hand.
            kept = np.unique(same[:-1])
            return np.where(codes < 0, -1, np.searchsorted(kept, same)[codes]), list(names[kept])
        codes, numbers = pd.factorize(self.values)
        return codes, [f"{self.notation.label}{one:.15g}{self.notation.unit}" for one in numbers]


def parse_columns(cells: Cells, decimal: str | None, as_text: bool) -> list[ParsedColumn]:
    """Parse every column, using the cells up. With `as_text`, numbers keep their spelling too."""
    width = len(cells.names)
    arrays = cells.columns = [_simplified(array, as_text) for array in cells.columns]
    if not cells.notations:
        places = spread_places(len(cells.lines), min(max(4_000 // width, 30), 500)).tolist()
        # A number that is stored as one shows nothing of how the others are written.
        rows = [
            [(one[at].as_py() or "").strip() if one.type == "string" else "0" for one in arrays]
            for at in places
        ]
        cells.notations = with_decimals(cells, column_notations(rows, width), rows, decimal)
    columns, units = [], cells.units + [""] * width
    for name, one, unit in zip(cells.names, cells.notations, units, strict=False):
        column = _parsed(name, one, arrays.pop(0), as_text)
        columns.append(replace(column, unit=one.unit or unit.strip("()[]")))
    return columns


def _simplified(array: Any, as_text: bool) -> Any:
    """Leave three types: numbers, timestamps and text. What is none of them is no reading."""
    import pyarrow as pa

    kind = pa.types
    if kind.is_duration(array.type):
        microseconds = array.cast(pa.duration("us"), safe=False).cast(pa.int64())
        return microseconds.cast(pa.timestamp("us"))
    is_number = kind.is_integer(array.type) or kind.is_floating(array.type)
    if kind.is_timestamp(array.type) or (is_number and not as_text):
        return array.cast(pa.float64(), safe=False) if is_number else array
    with suppress(pa.ArrowException):
        return array.cast(pa.string())
    return pa.chunked_array([pa.nulls(len(array), pa.string())])


def _parsed(name: str, notation: Notation, array: Any, as_text: bool) -> ParsedColumn:
    import pyarrow as pa
    import pyarrow.compute as pc

    if array.type == "double":
        return ParsedColumn(name, notation, array.to_numpy())
    values, words = np.full(len(array), np.nan), None
    if array.type != "string":
        return ParsedColumn(name, Notation(Kind.STAMP), values, None, array.combine_chunks())
    for start in range(0, len(array), _BLOCK_ROWS):
        block = pa.concat_arrays(array.slice(start, _BLOCK_ROWS).chunks)
        rest = np.arange(len(block))
        keeps_all = notation.kind is Kind.TEXT or (as_text and notation.kind is not Kind.STAMP)
        if notation.kind is Kind.STAMP:
            rest = _failing(pc.ascii_is_decimal(pc.utf8_slice_codeunits(block, 0, 1)))
        elif not keeps_all:
            values[start : start + len(block)], rest = _plain_numbers(block, notation.decimal)
        if not len(rest):
            continue
        spellings = pc.utf8_trim_whitespace(block.take(rest)).fill_null("").dictionary_encode()
        cells, codes = spellings.dictionary.to_pylist(), spellings.indices.to_numpy()
        numbers = np.array([notation.number(cell) for cell in cells], dtype=float)
        kept = np.full(len(cells), None)
        for at in np.flatnonzero(np.isnan(numbers) | keeps_all).tolist():
            kept[at] = (
                cells[at] if cells[at] and (keeps_all or _is_word(cells[at], notation)) else None
            )
        values[start + rest] = np.nan if notation.kind is Kind.STAMP else numbers[codes]
        if kept.any():
            words = np.full(len(array), None) if words is None else words
            words[start + rest] = kept[codes]
    stamps = array.combine_chunks() if notation.kind is Kind.STAMP else None
    return ParsedColumn(name, notation, values, words, stamps)


def _plain_numbers(block: Any, decimal: str) -> tuple[FloatArray, IntArray]:
    """Let Arrow read what it can be trusted with. Return the places of the other cells too."""
    import pyarrow.compute as pc

    with suppress(ValueError):
        if decimal == "." and block[:50].cast("double"):  # Failing on every row takes long.
            return block.cast("double").to_numpy(zero_copy_only=False), np.arange(0)
    block = pc.ascii_trim_whitespace(block)
    plain = pc.match_substring_regex(block, rf"^-?\d+([{decimal}]\d*)?([eE][-+]?\d\d?)?$")
    numbers = pc.replace_substring(pc.if_else(plain, block, None), ",", ".").cast("double")
    return numbers.to_numpy(zero_copy_only=False), _failing(plain)


def _failing(passed: Any) -> IntArray:
    return np.flatnonzero(~passed.fill_null(True).to_numpy(zero_copy_only=False))


def _is_word(cell: str, notation: Notation) -> bool:
    is_time = notation.kind is Kind.STAMP and (cell[0].isdigit() or is_stamp(cell))
    return not (is_time or is_missing(notation.bare(cell)))
