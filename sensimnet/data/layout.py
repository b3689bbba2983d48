"""What a user may say about a log, where detection is not enough."""

from collections.abc import Sequence
from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Layout:
    """The keys of a scenario's `[data]` table that guide the reader. What is None is detected."""

    columns: Sequence[str] | None = None  # Names for a file with no header.
    sheet: str | int | Sequence[str | int] | None = None  # Names, numbers from 1, or "all".
    table: str | None = None  # The table of a database.
    parts: str | None = None  # "stacked" or "joined".
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_line: int | None = None  # Counted from 1, and 0 for no header.
    long: Sequence[str] = ()  # The time, sensor and value columns of a long table.
    day_first: bool | None = None  # Whether 01/02/2024 is the first of February.
    angles: Sequence[str] = ()  # Columns in degrees that wrap round.
    totals: Sequence[str] = ()  # Columns that are running totals.
    hold: bool = False  # Whether each value stands until the next.
    step_s: float | None = None  # The grid that the readings are put on.


LAYOUT_KEYS = [key.name for key in fields(Layout)]
