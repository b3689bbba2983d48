"""A workbook's sheets as text, so that one reader finds the table in a sheet or a text file."""

import datetime
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from sensimnet.core.errors import InputError
from sensimnet.data import limits
from sensimnet.data.formats.fields import join_fields
from sensimnet.data.formats.text import Text
from sensimnet.data.formats.typed_tables import spelt

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')


def sheets(source: str, content: bytes) -> tuple[dict[str, Callable[[], Text]], set[str]]:
    """Return what reads each sheet, by name, and the names of the hidden ones."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with _opening(source):
        if content.startswith(b"PK"):
            _check_size(source, zipfile.ZipFile(io.BytesIO(content)))
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))

    def read(name: str) -> Text:
        with _opening(source):
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False)
        pasted = all(len(row) == 1 for row in rows)  # Lines of a text file, all in one column.
        lines = (_spelt(row[0]) if pasted else join_fields(map(_spelt, row), "\t") for row in rows)
        count = len(book.sheet_names)
        found = f'sheet "{name}" (one of {count})' if count > 1 else f'sheet "{name}"'
        data = "".join(f"{line}\n" for line in lines).encode()
        return Text(f'{source}, sheet "{name}"', data, found, None if pasted else "\t")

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


def _check_size(source: str, archive: zipfile.ZipFile) -> None:
    """Measure the sheets first: the library fills the whole rectangle out to a stray cell."""
    limits.check_bytes(source, sum(member.file_size for member in archive.filelist), "unpacked")
    for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
        rows, last = 0, b"A"
        with archive.open(name) as sheet:
            while part := sheet.read(2**22):
                cells = _FILLED_CELL.findall(part)
                last = max({last, *(letters for letters, _ in cells)}, key=lambda a: (len(a), a))
                rows = max(rows, int(cells[-1][1])) if cells else rows
        columns = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(last)))
        limits.check_shape(source, rows, columns)


def _spelt(cell: object) -> str:
    if isinstance(cell, datetime.date) and cell.year <= 1900:  # A time that has passed 24 h.
        moment = datetime.datetime.fromisoformat(cell.isoformat())
        # Spreadsheets count a 29 February 1900.
        cell = moment - datetime.datetime(1899, 12, 30 if 2 < moment.month < 12 else 31)
    return spelt(cell)
