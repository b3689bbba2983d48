"""How large a log may be. The limits stop a wrong or damaged file from filling the memory."""

from sensimnet.core.errors import InputError

MAX_BYTES = 2**30  # on disk, and again when unpacked
MAX_FILES = 10_000
MAX_COLUMNS = 5_000
MAX_CELLS = 100_000_000
MAX_LINE_CHARACTERS = 1_000_000
MAX_JSON_DEPTH = 32

_SAVE_LESS = "Save a part of it: some of the rows, or only the columns that you need."


def check_bytes(source: str, size: int, state: str) -> None:
    """Refuse a log that is too large; `state` is "on disk" or "unpacked"."""
    if size > MAX_BYTES:
        raise InputError(
            f"{source} is over the limit of {MAX_BYTES / 2**20:,.0f} MiB on a file's size {state}. "
            f"{_SAVE_LESS}"
        )


def check_cells(source: str, cells: int, size: str = "") -> None:
    """Refuse too many cells."""
    if cells > MAX_CELLS:
        raise InputError(
            f"{source} {size or 'is'} over the limit of {MAX_CELLS:,} cells. {_SAVE_LESS}"
        )


def check_shape(source: str, rows: int, columns: int) -> None:
    """Refuse a table with too many columns or cells."""
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{source} has {columns:,} columns, over the limit of {MAX_COLUMNS:,}. "
            "Save only the columns that you need, with one row for each moment."
        )
    check_cells(source, rows * columns, f"has {rows:,} rows of {columns:,} columns,")
