"""The one table type of the reader: columns of numbers, times and words, and how they were read."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from sensimnet.core.aliases import Texts
from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.core.errors import InputError, listed, suggestion
from sensimnet.data import limits
from sensimnet.data.cells import UNIT, Kind, Notation, is_blank, is_missing, unit_factor
from sensimnet.data.names import folded, matches
from sensimnet.data.stamps import is_stamp

PART = 2**32  # A row's line is its line in its file, plus this for each part of the log before it.
_UNIT_IN_NAME = re.compile(rf"(?:[(\[]|, )({UNIT})(?:[)\]]|$| \()", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a table or, once a long table is taken apart, one sensor's readings."""

    name: str
    notation: Notation
    values: FloatArray  # NaN where a cell has no number.
    text: Any  # An Arrow array with each cell that is neither a number nor blank, and else null.
    unit: str = ""
    role: str = ""  # What it is, if it is not a reading: "a time", "text", "a counter" and so on.
    node: str = ""  # The device that it is from, where the log says so.
    rows: IntArray | None = None  # Each value's row in the frame, unless it has one for every row.

    @property
    def kind(self) -> Kind:
        """What most of the cells hold."""
        return self.notation.kind

    @cached_property
    def is_empty(self) -> bool:
        """Whether no cell has a number."""
        return bool(np.isnan(self.values).all())

    def at(self, rows: IntArray) -> "Column":
        """Return the column with only these rows."""
        return replace(self, values=self.values[rows], text=self.text.take(rows))

    def without(self, marked: BoolArray) -> "Column":
        """Return the column with the marked cells as unavailable, unless they hold a word."""
        import pyarrow.compute as pc

        if not marked.any():
            return self
        text = pc.coalesce(self.text.cast("string"), pc.if_else(marked, "unavailable", None))
        return replace(self, values=np.where(marked, np.nan, self.values), text=text)

    def own(self, by_row: Any) -> Any:
        """Return the entries that belong to this column, of an array such as a frame's times."""
        return by_row if self.rows is None else by_row[self.rows]

    @cached_property
    def words(self) -> Any:
        """A pandas series, by row, of the cells that are no number, time or missing value."""
        import pandas as pd
        import pyarrow.compute as pc

        is_word = self.text.is_valid()
        has_stamps = self.kind is Kind.STAMP
        if has_stamps:
            is_word = pc.match_substring_regex(self.text, r"^\D")
        rows = pc.indices_nonzero(is_word).to_numpy().astype(int)
        rows = rows[np.isnan(self.values[rows])]
        cells = pd.Series(self.text.take(rows).to_pylist(), rows, dtype=object)
        known = [one for one in cells.unique() if is_missing(one) or (has_stamps and is_stamp(one))]
        return cells[~cells.isin(known)]

    @cached_property
    def labels(self) -> Any:
        """The cells as a pandas categorical, for a column that may say whose each row is."""
        import pandas as pd

        cells = self.values
        if self.kind is Kind.TEXT:
            cells = self.text.dictionary_encode().to_pandas()
            counts = cells.value_counts()
            usual = Texts()
            for name, count in counts.head(limits.MAX_COLUMNS).items():
                commonest = usual.setdefault(folded(name).rstrip("."), name)
                if count < counts[commonest] / 10:  # This spelling is a slip of the hand.
                    cells = cells.mask(cells == name, commonest)
        codes, names = pd.factorize(cells)
        return pd.Categorical.from_codes(codes, pd.Index(list(names)))

    def label(self, row: int) -> str:
        """Return the name that a row's cell gives, or nothing."""
        cell = self.labels[row]
        if isinstance(cell, str):
            return cell
        return "" if np.isnan(cell) else f"{self.notation.label}{cell:.15g}{self.notation.unit}"


Columns = list[Column]


@dataclass(eq=False)
class Frame:
    """A table, from the cells of one file to the rounds of a whole log."""

    source: str  # How messages name it.
    found: str  # Its layout, in words.
    columns: Columns
    lines: IntArray  # Each row's line in its file, from 1.
    has_header: bool = True
    warnings: list[str] = field(default_factory=list)
    # The lines that are no rows, by cause.
    left_out: dict[str, list[int]] = field(default_factory=dict)
    # With no `basis`, these are the rows' numbers.
    times_s: FloatArray = field(default_factory=lambda: np.empty(0))
    basis: str = ""  # What the times count: "dates", "elapsed time", and so on.
    one_node: IntArray | None = None  # Where the rows of several nodes are pooled, those of one.
    parts: list[str] = field(default_factory=list)  # How messages name each file or sheet.
    sha256: str = ""
    wrap_deg: float | None = None  # Angles lie in the 360° below this.
    skips_moments: bool = False  # The rounds are some of the moments of a long table.

    @property
    def row_count(self) -> int:
        """How many rows were read. In a long table, each column has only some of them."""
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        """The columns' names, in the order of the file."""
        return [column.name for column in self.columns]

    @property
    def complete(self) -> BoolArray:
        """Marks the rows in which every column has a value."""
        return np.asarray(self.table().notna().all(axis=1))

    def table(self) -> Any:
        """Return the numbers as a pandas DataFrame, by time and by the columns' indices."""
        import pandas as pd

        values = dict(enumerate(column.values for column in self.columns))
        return pd.DataFrame(values, self.times_s, copy=False)

    def has(self, name: str) -> bool:
        """Tell whether some column goes by this name."""
        return bool(matches(name, self.names))

    def column(self, name: str) -> Column:
        """Return the column that a user means by `name`."""
        fitting = [self.columns[at] for at in matches(name, self.names)]
        if len(fitting) == 1:
            return fitting[0]
        if options := quoted(column.name for column in fitting):
            raise InputError(
                f'In {self.source}, "{name}" could be any of {options}. Write one exactly.'
            )
        hint = f"{suggestion(name, self.names)} It was read as: {self.found}."
        if not self.has_header:
            hint += (
                " With no header: data.columns names the columns, and data.delimiter splits them."
            )
        elif keys := re.findall(
            r"\bparts\b|\bsheet\b|(?<=SQLite, )table|header(?= on)", self.found
        ):
            hint += f" If that is wrong, set data.{keys[0].replace('header', 'header_line')}."
        raise InputError(f'{self.source} has no column "{name}". {hint}')

    def at(self, rows: IntArray) -> "Frame":
        """Return the table with only these rows."""
        return replace(self, columns=[one.at(rows) for one in self.columns], lines=self.lines[rows])

    def line(self, column: Column, index: Any) -> str:
        """Name the line of one of a column's values, at the start of a message."""
        part, line = divmod(column.own(self.lines)[index], PART)
        return f"Line {line} of {self.parts[part]}"


def parse_column(name: str, notation: Notation, cells: Any, unit: str, keeps_text: bool) -> Column:
    """Parse an Arrow array of doubles, timestamps or strings.

    `unit` is the one under the name, if any. With `keeps_text`, numbers keep their spelling too.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    in_name = _UNIT_IN_NAME.search(name)
    unit = notation.unit or unit.strip("()[]") or (in_name[1] if in_name else "")
    if cells.type == "double":
        return Column(name, notation, cells.to_numpy(), pa.nulls(len(cells)), unit)
    values = np.full(len(cells), np.nan)
    cells = pa.concat_arrays(cells.chunks)
    if notation.kind is Kind.STAMP:
        return Column(name, notation, values, cells, unit)
    keeps_text |= notation.kind is Kind.TEXT
    cells = pc.utf8_trim_whitespace(cells)
    if not keeps_text:
        values = _plain_numbers(cells, notation.decimal)
    # Python sees only the cells that Arrow could not read, and each spelling of them once.
    rest = pc.if_else(np.isnan(values), cells, None).dictionary_encode()
    spellings = rest.dictionary.to_pylist()
    numbers = list(map(notation.number, spellings))
    words = [
        cell
        if cell and (keeps_text or (number is None and not is_blank(notation.bare(cell))))
        else None
        for cell, number in zip(spellings, numbers, strict=True)
    ]
    values = np.fmax(values, pa.array(numbers, "double").take(rest.indices))
    return Column(name, notation, values, pa.array(words, "string").take(rest.indices), unit)


def _plain_numbers(cells: Any, decimal: str) -> FloatArray:
    """Let Arrow read the numbers that it can be trusted with, and give NaN for the other cells."""
    import pyarrow.compute as pc

    with suppress(ValueError):
        if decimal == "." and cells[:50].cast("double"):  # Failing on every row takes long.
            return np.asarray(cells.cast("double"))
    is_plain = pc.match_substring_regex(cells, rf"^-?\d+([{decimal}]\d*)?([eE][-+]?\d\d?)?$")
    plain = pc.replace_substring(pc.if_else(is_plain, cells, None), ",", ".")
    return np.asarray(plain.cast("double"))


def stack(source: str, parts: Collection[Frame]) -> Frame:
    """Put tables under one another, with their columns matched by name.

    A column takes the notation and the unit of its longest part that has values.
    """
    import pyarrow as pa

    first, *more = parts
    if not more:
        return first
    by_name = [{column.name: column for column in part.columns} for part in parts]
    names = dict.fromkeys(name for own in by_name for name in own)
    lines = np.concatenate([part.lines for part in parts])
    limits.check_shape(source, len(lines), len(names))
    columns = []
    for name in names:
        pieces = [
            own.get(name)
            or Column(name, Notation(), np.full(part.row_count, np.nan), pa.nulls(part.row_count))
            for own, part in zip(by_name, parts, strict=True)
        ]
        main = max(pieces, key=lambda one: len(one.values) * (one.kind is not Kind.EMPTY))
        values = [one.values * (unit_factor(one.unit, main.unit) or 1) for one in pieces]
        text = pa.concat_arrays([one.text.cast("string") for one in pieces])
        columns.append(replace(main, values=np.concatenate(values), text=text))
    found = f"{len(parts)} parts, one after another; the first is {first.found}"
    return Frame(source, found, columns, lines, first.has_header)


def finite(values: FloatArray) -> FloatArray:
    """Return the values that are neither NaN nor infinite."""
    return values[np.isfinite(values)]


def without_nan(values: FloatArray) -> FloatArray:
    """Return the values that are there, infinite ones included."""
    return values[~np.isnan(values)]


def lines_named(lines: Collection[int]) -> str:
    """Name some lines for a message.

    >>> lines_named([7]), lines_named([7, 9, 11, 13, 15])
    ('line 7', 'lines 7, 9, 11 and 2 more')
    """
    return f"line{'s' * (len(lines) > 1)} {listed((str(line % PART) for line in lines), 3)}"


def quoted(names: Iterable[str], most: int = 4) -> str:
    """List names in quotes, for a message."""
    return listed(map('"{}"'.format, names), most)


def few(warnings: list[str]) -> list[str]:
    """Cut a long list of warnings short."""
    return warnings[:5] + [f"{len(warnings) - 5} more such warnings."] * (len(warnings) > 5)
