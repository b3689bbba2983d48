"""Splitting a line into its fields, and finding what separates them."""

import csv
import re
from collections.abc import Iterable
from contextlib import suppress

from sensimnet.core.errors import InputError
from sensimnet.data.cells import Kind, kind_of, spread_places

SPACES = " "  # As a delimiter: any run of spaces and tabs.
DELIMITER_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", SPACES: "spaces"}
COMMENT = r"[ \t]*(?:#(?![A-Z/0]+[!?]|N/?A\b)|//|%|```)"  # A spreadsheet's #N/A is none.
is_comment = re.compile(COMMENT).match

_OTHER_DELIMITER = re.compile(r"\d[,;|]|[,;|]-?\d")
_JUDGED_CHARACTERS = 10_000


def split_fields(line: str, delimiter: str) -> list[str]:
    """Return a line's cells, without their quotes and outer spaces.

    >>> split_fields('1, "a, b" ,', ",")
    ['1', 'a, b', '']
    """
    cells = line.split(None if delimiter == SPACES else delimiter)
    if '"' in line:
        with suppress(csv.Error):  # A field too long for the csv module, and so for any reading.
            line = " ".join(cells) if delimiter == SPACES else line
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def join_fields(cells: Iterable[str], delimiter: str) -> str:
    """Return the line that `split_fields` reads as these cells."""
    return delimiter.join(
        '"' + cell.replace('"', '""') + '"' if delimiter in cell or '"' in cell else cell
        for cell in cells
    )


def count_values(cells: list[str]) -> int:
    """Count the cells that are numbers or times."""
    return sum(kind_of(cell) not in (Kind.TEXT, Kind.EMPTY) for cell in cells)


def find_delimiter(first_line: str, sample: list[str], given: str | None) -> str:
    """Return the given delimiter, or the one that leaves most cells as whole values.

    >>> [find_delimiter("", [line], None) for line in ("1,5;2,5", "1,5 2,5", "1, 5")]
    [';', ' ', ',']
    """
    if given is not None:
        by_name = {name.removesuffix("s"): mark for mark, name in DELIMITER_NAMES.items()}
        by_name |= {"\\t": "\t", "\\s+": SPACES, "whitespace": SPACES, "pipe": "|"}
        mark = given if len(given) == 1 else by_name.get(given.lower().removesuffix("s"), "")
        if not mark or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0':
            raise InputError(f'data.delimiter is "{given}". Give one sign, such as ";", or "tab".')
        return mark
    if told := re.fullmatch(r'"?sep=([,;|\t])"?[,;\t]*', first_line, re.IGNORECASE):
        return told[1]
    count = 1 + len(sample) * _JUDGED_CHARACTERS // sum(map(len, sample))
    lines = [sample[at] for at in spread_places(len(sample), count)]
    # Squared, so that messages with a number in them cannot outvote the rows.
    scores = {
        mark: sum(_share_of_values(line, mark) ** 2 for line in lines) for mark in DELIMITER_NAMES
    }
    # Spaces also split a tabbed line, and its dates and its text as well.
    if scores["\t"] > 0.25 * scores[SPACES]:
        scores["\t" if _tabs_are_padding(lines) else SPACES] = 0
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _share_of_values(line: str, delimiter: str) -> float:
    cells = split_fields(line, delimiter)
    words = [cell for cell in cells if kind_of(cell) is Kind.TEXT]
    if len(cells) < 2 or (delimiter == SPACES and any(map(_OTHER_DELIMITER.search, words))):
        return 0.0
    values = filled = count_values(cells)
    if delimiter == ",":  # In "1,5 234,5" the middle is no thousand.
        values -= sum(bool(re.fullmatch(r"\d+ \d+", cell)) for cell in cells)
    return values / max(filled + len(words), 1)


def _tabs_are_padding(lines: list[str]) -> bool:
    """Tell whether tabs only pad a table whose fields spaces also separate."""
    spaced = sum(
        any(
            kind_of(cell) is Kind.TEXT and Kind.TEXT not in map(kind_of, cell.split())
            for cell in split_fields(line, "\t")
        )
        for line in lines
    )
    rows = [line for line in lines if _share_of_values(line, SPACES) > 0.5]
    uneven = (
        any("\t\t" in line.strip() for line in rows)
        and len({line.count("\t") for line in rows}) > 1
        and len({len(line.split()) for line in rows}) == 1
    )
    return uneven or spaced > len(lines) / 4
