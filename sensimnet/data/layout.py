"""What a user may say about a log's layout, where detection is not enough."""

from dataclasses import dataclass

from sensimnet.core.errors import InputError


@dataclass(frozen=True)
class Layout:
    """The override keys of a scenario's `[data]` table. Whatever is None is detected."""

    columns: tuple[str, ...] | None = None  # names for a file with no header
    sheet: str | int | tuple[str | int, ...] | None = None  # names, numbers from 1, or "all"
    table: str | None = None  # of a database
    parts: str | None = None  # "stacked" or "joined"
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_line: int | None = None  # counted from 1; 0 for none
    long: tuple[str, str, str] | None = None  # the time, sensor and value columns
    day_first: bool | None = None  # whether 01/02/2024 is the first of February
    angles: tuple[str, ...] | None = None  # columns in degrees that wrap round

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f'data.decimal is "{self.decimal}". Give "." or ",".')


class Ambiguity(InputError):
    """Something that a key of `Layout` settles. It is raised, or kept as a warning.

    The cause is held apart from the cure because positions and links have no such keys.
    """

    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(cause, cure)
        self.cause = cause

    def __str__(self) -> str:
        return " ".join(self.args)
