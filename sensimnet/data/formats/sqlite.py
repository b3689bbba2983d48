"""The tables of a SQLite file, which is only ever opened to read."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from sensimnet.core.errors import InputError
from sensimnet.data import limits
from sensimnet.data.cells import Cells
from sensimnet.data.formats.typed_tables import record_cells

SIGNATURE = b"SQLite format 3\0"
_LISTING = (
    "SELECT name, type FROM sqlite_master "
    "WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"
)
_STEPS_A_CELL = 5  # A view is a program, and may have no end.


def tables(source: str, content: bytes) -> tuple[Mapping[str, Callable[[], Cells]], set[str]]:
    """Return what reads each table or view, by name, and the names of the views."""
    with _opened(source, content) as database:
        kinds = dict(database.execute(_LISTING).fetchall())
    readers = {name: partial(_read, source, content, name) for name in kinds}
    return readers, {name for name in kinds if kinds[name] == "view"}


def _read(source: str, content: bytes, name: str) -> Cells:
    quoted = '"' + name.replace('"', '""') + '"'
    with _opened(source, content) as database:
        database.set_progress_handler(lambda: 1, limits.MAX_CELLS)
        [(count,)] = database.execute(f"SELECT count(*) FROM {quoted}")
        database.set_progress_handler(lambda: 1, _STEPS_A_CELL * limits.MAX_CELLS)
        cursor = database.execute(f"SELECT * FROM {quoted}")
        names = [column[0] for column in cursor.description]
        limits.check_shape(source, count, len(names))
        records = enumerate((dict(zip(names, row, strict=True)) for row in cursor), 1)
        return record_cells(f'{source}, table "{name}"', f'SQLite, table "{name}"', records)


@contextmanager
def _opened(source: str, content: bytes) -> Iterator[sqlite3.Connection]:
    """Open a copy in memory, unless a running logger has newer rows in a file beside it."""
    is_live = Path(f"{source}-wal").is_file()
    uri = f"{Path(source).resolve().as_uri()}?mode=ro" if is_live else ":memory:"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as database:
            if not is_live:  # Bytes 18 and 19 say that there is no such file.
                database.deserialize(b"".join([content[:18], b"\1\1", memoryview(content)[20:]]))
            database.text_factory = lambda text: text.decode(errors="replace")
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.MAX_LINE_CHARACTERS)
            yield database
    except sqlite3.Error as error:
        if str(error) == "interrupted":
            raise InputError(
                f"{source} has a view that runs too long. Name a table in data.table."
            ) from error
        raise InputError(f"{source} cannot be read as SQLite ({error}). Copy it again.") from error
