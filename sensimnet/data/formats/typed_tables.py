"""Tables whose cells have types: a DataFrame, a Parquet file, or records from another format."""

import datetime
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np

from sensimnet.core.errors import InputError
from sensimnet.data import limits
from sensimnet.data.cells import Cells
from sensimnet.data.names import distinct

_BATCH_RECORDS = 2_000


def spelt(cell: object) -> str:
    """Write a cell so that it reads back as it is: a stored 1.016 can never mean 1016."""
    if isinstance(cell, float):
        text = repr(float(cell)).removesuffix(".0")
        return text + "0" * (text[-4:-3] == ".")
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return "" if cell is None else re.sub(r"\s*[\r\n\0\ud800-\udfff]\s*", " ", str(cell))


def frame_cells(source: str, frame: Any) -> Cells:
    """Read a DataFrame. An index that is more than the rows' numbers is a column."""
    if frame.index.names != [None] or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    limits.check_shape(source, *frame.shape)
    names = [" ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in frame]
    columns = [_array([frame.iloc[:, at]]) for at in range(len(names))]
    names = distinct([name.strip() for name in names])
    return Cells(source, "a DataFrame", names, columns, np.arange(len(frame)) + 1)


def parquet_cells(source: str, content: bytes) -> Cells:
    """Read a Parquet file. Nested columns get dotted names."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(pa.py_buffer(content))
        about = file.metadata
        groups = [about.row_group(at) for at in range(about.num_row_groups)]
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
    limits.check_bytes(source, sum(pc.sum(one).as_py() or 0 for one in sizes), "unpacked")
    names = distinct([re.sub(r"__index_level_\d+__", "index", name) for name in table.column_names])
    return Cells(source, "Parquet", names, table.columns, np.arange(len(table)) + 1)


def record_cells(source: str, found: str, records: Iterable[tuple[int, dict[str, Any]]]) -> Cells:
    """Read records, each with its line. They need not all have the same keys."""
    import pyarrow as pa

    lines: list[int] = []
    parts: dict[str, list[Any]] = {}
    records = iter(records)
    while batch := list(islice(records, _BATCH_RECORDS)):
        keys = dict.fromkeys(chain.from_iterable(row for _, row in batch))
        limits.check_shape(source, len(lines) + len(batch), len(parts | keys))
        none = pa.nulls(len(batch))
        for key in parts | keys:
            cells = _array([[row.get(key) for _, row in batch] if key in keys else none])
            parts.setdefault(key, [pa.nulls(len(lines))]).extend(cells.chunks)
        lines += [line for line, _ in batch]
    names = distinct([spelt(key).strip() for key in parts])
    return Cells(source, found, names, [_array(part) for part in parts.values()], np.array(lines))


def _array(parts: list[Any]) -> Any:
    """Join parts of a column: with their own type if they agree on one, and else as text."""
    import pyarrow as pa

    with suppress(pa.ArrowException, ValueError, OverflowError):
        tables = [pa.table([pa.array(part, from_pandas=True)], ["cells"]) for part in parts]
        return pa.concat_tables(tables, promote_options="permissive")[0]
    listed = (part.to_pylist() if isinstance(part, pa.Array) else part for part in parts)
    return pa.chunked_array([list(map(spelt, part)) for part in listed], pa.string())
