"""Tables whose cells are stored with a type: DataFrames, records, Parquet, SQLite and workbooks."""

import csv
import datetime
import io
import re
import sqlite3
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from sensimnet.core.aliases import Fields
from sensimnet.core.errors import InputError, listed
from sensimnet.data import limits
from sensimnet.data.cells import Kind, Notation, column_notations, spread_indices, with_decimals
from sensimnet.data.formats.text import Text
from sensimnet.data.frame import Column, Frame, parse_column
from sensimnet.data.names import distinct, node_words

_BATCH_RECORDS = 5_000
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_TABLES = """
    SELECT name, type FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'
"""
# A table's keys into other tables, each with every text column of the table that it points at. A
# key that is not declared is known by its name: sensor_id points at the table sensor or sensors.
_FOREIGN_KEYS = """
    WITH declared AS (SELECT "from", "table", "to" FROM pragma_foreign_key_list(?1)), keys AS (
        SELECT * FROM declared UNION
        SELECT own.name, other.name, NULL FROM pragma_table_info(?1) AS own, sqlite_master AS other
        WHERE other.type = 'table' AND own.name NOT IN (SELECT "from" FROM declared)
        AND lower(own.name) IN (lower(other.name) || '_id', rtrim(lower(other.name), 's') || '_id')
    )
    SELECT "from", "table", key.name, label.name
    FROM keys, pragma_table_info("table") AS key, pragma_table_info("table") AS label
    WHERE "table" != ?1 AND coalesce(key.name = "to", key.pk = 1) AND label.name != key.name
    AND (label.type LIKE '%char%' OR label.type IN ('TEXT', ''))
"""


def unparsed(source: str, found: str, names: Iterable[Any], arrays: Any, lines: Any) -> Frame:
    """Return a frame whose columns have only their cells, as Arrow arrays, until it is `parsed`."""
    pairs = zip(distinct([_spelt(name).strip() for name in names]), arrays, strict=True)
    columns = [Column(name, Notation(), np.empty(0), array) for name, array in pairs]
    return Frame(source, found, columns, np.array(lines))


def parsed(frame: Frame, decimal: str | None, keeps_text: bool) -> Frame:
    """Parse the cells. With `keeps_text`, numbers keep their spelling too."""
    names = frame.names
    if not (names and frame.row_count):
        raise InputError(
            f"{frame.source} has no rows of numbers ({frame.found}). "
            "Check that the export holds the readings."
        )
    arrays = [_simplified(frame.columns.pop(0).text, keeps_text) for _ in names]
    sample = spread_indices(frame.row_count, np.clip(4_000 // len(names), 30, 500))
    # A number that is stored as one shows nothing of how the others are written.
    rows = [
        [
            (one[at].as_py() or "").strip()
            if one.type == "string"
            else ("0" if one.type == "double" else "0:00")
            for one in arrays
        ]
        for at in sample
    ]
    notations = column_notations(rows, len(names))
    notations, frame.warnings = with_decimals(frame.source, notations, rows, ",", decimal)
    for name, notation in zip(names, notations, strict=True):
        frame.columns.append(parse_column(name, notation, arrays.pop(0), "", keeps_text))
    frame.left_out = {cause: lines for cause, lines in frame.left_out.items() if lines}
    frame.found += ", decimal commas" * (Notation(Kind.NUMBER, ",") in notations)
    return frame


def _simplified(array: Any, keeps_text: bool) -> Any:
    """Leave three types: doubles, timestamps and strings. What is none of them is no reading."""
    import pyarrow as pa

    kind = str(array.type)
    if kind.startswith("duration"):
        return array.cast("duration[us]", safe=False).cast("int64").cast("timestamp[us]")
    if kind.startswith("timestamp"):
        return array
    if re.match("u?int|(half)?float|double", kind) and not keeps_text:
        return array.cast("double", safe=False)
    with suppress(pa.ArrowException):
        return array.cast("string")
    return pa.chunked_array([pa.nulls(len(array), "string")])


def _spelt(cell: object) -> str:
    """Write a cell so that it reads back as it is: a stored 1.016 can never mean 1016."""
    if isinstance(cell, float):
        text = repr(float(cell)).removesuffix(".0")
        return text + "0" * (text[-4:-3] == ".")
    if isinstance(cell, datetime.date) and cell.year <= 1900:  # This time has passed 24 hours.
        moment = datetime.datetime.fromisoformat(cell.isoformat())
        # Spreadsheets count a 29 February 1900.
        cell = moment - datetime.datetime(1899, 12, 30 if 2 < moment.month < 12 else 31)
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return "" if cell is None else re.sub(r"\s*[\r\n\0\ud800-\udfff]\s*", " ", str(cell))


def data_frame(source: str, table: Any) -> Frame:
    """Read a DataFrame. An index that is more than the rows' numbers is a column."""
    if table.index.names != [None] or table.index.dtype.kind not in "iu":
        table = table.reset_index(allow_duplicates=True)
    limits.check_shape(source, *table.shape)
    names = [" ".join(map(str, key)) if isinstance(key, tuple) else key for key in table]
    return unparsed(source, "a DataFrame", names, _arrays(table), np.arange(len(table)) + 1)


def from_records(source: str, found: str, records: Iterator[tuple[int, Fields]]) -> Frame:
    """Read records, each with its line. They need not all have the same keys."""
    import pandas as pd

    batches = []
    keys = set[str]()
    size = 0
    while batch := list(islice(records, _BATCH_RECORDS)):
        lines, rows = zip(*batch, strict=True)
        keys.update(*rows)
        limits.check_shape(source, size := size + len(rows), len(keys))
        batches.append(pd.DataFrame(list(rows), list(lines), dtype=object))
    table = pd.concat(batches or [pd.DataFrame()])
    return unparsed(source, found, table, _arrays(table), table.index)


def _arrays(table: Any) -> Iterator[Any]:
    """Yield a DataFrame's columns: with their own type if the cells agree on one, else as text."""
    import pyarrow as pa

    for _, cells in table.items():
        try:
            yield pa.table({"cells": pa.array(cells)})[0]
        except (pa.ArrowException, ValueError, OverflowError):
            yield pa.chunked_array([list(map(_spelt, cells))])


def parquet(source: str, content: bytes) -> Frame:
    """Read a Parquet file. Nested columns get dotted names."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(pa.py_buffer(content))
        about = file.metadata
        groups = list(map(about.row_group, range(about.num_row_groups)))
        limits.check_shape(source, about.num_rows, about.num_columns)
        limits.check_bytes(source, sum(group.total_byte_size for group in groups), "unpacked")
        chunks = (group.column(at) for group in groups for at in range(about.num_columns))
        limits.check_cells(source, sum(chunk.num_values for chunk in chunks))
        texts = [one.path for one in file.schema if one.physical_type == "BYTE_ARRAY"]
        table = ParquetFile(pa.py_buffer(content), read_dictionary=texts).read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} cannot be read as Parquet ({error}). Save it again.") from error
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    # A text that is stored once may fill every row.
    coded = (
        part for one in table.columns if pa.types.is_dictionary(one.type) for part in one.chunks
    )
    sizes = (pc.binary_length(part.dictionary).take(part.indices) for part in coded)
    limits.check_bytes(source, sum(one.sum().as_py() or 0 for one in sizes), "unpacked")
    names = [re.sub(r"__index_level_\d+__", "index", name) for name in table.column_names]
    return unparsed(source, "Parquet", names, table.columns, np.arange(len(table)) + 1)


@contextmanager
def database(
    source: str, content: bytes, newer_rows: bytes
) -> Iterator[tuple[dict[str, Callable[[], Frame]], set[str]]]:
    """Open a copy of a SQLite file and its -wal file, so that the user's own are never touched.

    Give what reads each table or view, by name, and the names of the views.
    """

    def read(name: str) -> Frame:
        # A view is a program and may have no end, so it gets a few steps for each cell allowed.
        connection.set_progress_handler(lambda: 1, 5 * limits.MAX_CELLS)
        selected = [*_names_by_foreign_key(connection, name), "own.*"]
        cursor = connection.execute(f"SELECT {', '.join(selected)} FROM {_sql_name(name)} AS own")
        [(count,)] = connection.execute(f"SELECT count(*) FROM {_sql_name(name)}")
        names = [column[0] for column in cursor.description]
        limits.check_shape(source, count, len(names))
        found = f'SQLite, table "{name}"' + f" (of {listed(kinds, 30)})" * (len(kinds) > 1)
        records = enumerate((dict(zip(names, row, strict=True)) for row in cursor), 1)
        return from_records(f'{source}, table "{name}"', found, records)

    with tempfile.TemporaryDirectory() as folder:
        try:
            Path(folder, "log").write_bytes(content)
            Path(folder, "log-wal").write_bytes(newer_rows)
            with closing(sqlite3.connect(Path(folder, "log"))) as connection:
                connection.text_factory = partial(str, errors="replace")
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.MAX_LINE_CHARACTERS)
                kinds = dict(connection.execute(_TABLES).fetchall())
                views = {name for name in kinds if kinds[name] == "view"}
                yield {name: partial(read, name) for name in kinds}, views
        except (sqlite3.Error, OSError) as error:
            problem = f"cannot be read as SQLite ({error}). Copy it again."
            if str(error) == "interrupted":
                problem = "has a view that runs too long. Name a table in data.table."
            raise InputError(f"{source} {problem}") from error


def _names_by_foreign_key(connection: sqlite3.Connection, table: str) -> Iterator[str]:
    """Yield the SQL that looks up each name, such as a sensor's, that a row has only a key for."""
    for key, other, other_key, column in connection.execute(_FOREIGN_KEYS, [table]).fetchall():
        if node_words(column) or re.search("label|title|location|room", column, re.IGNORECASE):
            names = map(_sql_name, [column, other, other_key, key, f"{other}.{column}"])
            yield "(SELECT {} FROM {} AS other WHERE other.{} = own.{}) AS {}".format(*names)


def _sql_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def workbook(source: str, content: bytes) -> tuple[dict[str, Callable[[], Text]], set[str]]:
    """Return what reads each sheet, by name, and the names of the hidden ones.

    A sheet is given as text, so that one reader finds the table in a sheet and in a text file.
    """
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    def read(name: str) -> Text:
        with _opening(source):
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = [list(map(_spelt, row)) for row in sheet.to_python(skip_empty_area=False)]
        lines = io.StringIO()
        delimiter = "\t" * any(len(row) > 1 for row in rows)
        if delimiter:
            csv.writer(lines, delimiter=delimiter, lineterminator="\n").writerows(rows)
        else:  # The lines of a text file were pasted into the first column.
            lines.writelines(f"{cell}\n" for (cell,) in rows)
        count = len(book.sheet_names)
        found = f'sheet "{name}"' + f" (one of {count})" * (count > 1)
        return Text(f'{source}, sheet "{name}"', lines.getvalue().encode(), found, delimiter)

    with _opening(source):
        if content.startswith(b"PK"):
            _check_sheet_sizes(source, zipfile.ZipFile(io.BytesIO(content)))
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    hidden = {one.name for one in book.sheets_metadata if one.visible != SheetVisibleEnum.Visible}
    return {name: partial(read, name) for name in book.sheet_names}, hidden


@contextmanager
def _opening(source: str) -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in the Rust library is not an Exception.
        raise InputError(
            f"{source} cannot be opened as a workbook ({error}). "
            "Save it again without a password, or export the sheet as CSV."
        ) from error


def _check_sheet_sizes(source: str, archive: zipfile.ZipFile) -> None:
    """Measure the sheets first, since the library fills the whole rectangle out to a stray cell."""
    limits.check_bytes(source, sum(member.file_size for member in archive.filelist), "unpacked")
    for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
        rows = 0
        last = b"A"
        sheet = archive.open(name)
        while part := sheet.read(2**22):
            cells = _FILLED_CELL.findall(part)
            last = max({last, *dict(cells)}, key=lambda letters: letters.rjust(3))
            rows = int(cells[-1][1]) if cells else rows
        columns = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(last)))
        limits.check_shape(source, rows, columns)
