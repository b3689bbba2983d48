"""Lines of text, the fields in a line, and what separates them."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from sensimnet.core.errors import InputError
from sensimnet.core.text import as_utf8
from sensimnet.data.cells import Cells, count_values, is_text, spread_indices

SPACES = " "  # As a delimiter, this is any run of spaces and tabs.
DELIMITER_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", SPACES: "spaces"}
COMMENT = r"[ \t]*(?:#(?![A-Z/0]+[!?]|N/?A\b)|//|%|```)"  # A spreadsheet's #N/A is no comment.
is_comment = re.compile(COMMENT).match

_HEAD_LINES = 2_000  # A header is looked for this far down.
_OTHER_DELIMITER = re.compile(r"\d[,;|]|[,;|]-?\d")


@dataclass(eq=False)
class Text:
    """Lines in UTF-8, each of which ends in a newline."""

    source: str  # How messages name it.
    data: bytes
    found: str  # The encoding or the sheet, in words.
    delimiter: str = ""  # Where it is known, as it is for a sheet.
    ends_mid_line: bool = False

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line after its number from 1, with plain spaces and without its newline."""
        return enumerate(
            (line[:-1].decode().replace("\xa0", " ") for line in io.BytesIO(self.data)), 1
        )

    @cached_property
    def head(self) -> list[str]:
        """The first lines."""
        return [line for _, line in islice(self.lines(), _HEAD_LINES)]

    @cached_property
    def sample(self) -> list[str]:
        """Lines from all over, less comments. A log's first rows are often unlike the rest."""
        data = self.data
        if len(data) < 50_000 and data.count(b"\n") < 500:
            lines = data.split(b"\n")
        else:  # The longer the lines are, the fewer of them are taken.
            indices = spread_indices(len(data), np.clip(data.count(b"\n", 0, 50_000), 30, 500))
            starts = sorted({data.rfind(b"\n", 0, at) + 1 for at in indices})
            lines = [data[start : data.index(b"\n", start)] for start in starts]
        texts = [line[:200_000].decode(errors="ignore") for line in lines if line.strip()]
        return [line for line in texts if not is_comment(line)] or texts


def read_text(source: str, content: bytes, encoding: str | None) -> Text:
    """Decode a file, and take out what a terminal or a power cut leaves in a log."""
    try:
        data, found = as_utf8(content, encoding)
    except (LookupError, ValueError) as error:
        raise InputError(
            f'{source} cannot be read as "{encoding}". '
            'Set data.encoding to a name such as "utf-8", "utf-16" or "cp1252", or leave it out.'
        ) from error
    if len(re.findall(rb"[\1-\10\16-\31]", data[:4096])) > 2 + len(data[:4096]) / 50:
        raise InputError(f"{source} is neither text nor a workbook. Export the table as CSV.")
    if 0 in data or 0x1A in data or 0x1B in data:
        data = re.sub(rb"(?m)^\0+|\x1a|\x1b\[[\d;]*m", b"", data)
        data = re.sub(b"\0+", "\ufffd".encode(), data)  # Lost characters spoil their cell.
    is_cut = not data.endswith(b"\n")
    return Text(source, data + b"\n" * is_cut, found, ends_mid_line=is_cut)


def split_fields(line: str, delimiter: str) -> Cells:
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


def find_delimiter(first_line: str, sample: list[str], given: str | None) -> str:
    """Return the given delimiter, or the one that leaves most cells as whole values.

    >>> [find_delimiter("", [line], None) for line in ("1,5;2,5", "1,5 2,5", "1, 5")]
    [';', ' ', ',']
    """
    if given is not None:
        by_name = {name: mark for mark, name in DELIMITER_NAMES.items()}
        by_name |= {"\\ts": "\t", "\\s+s": SPACES, "whitespaces": SPACES, "pipes": "|"}
        mark = by_name.get(given.lower().removesuffix("s") + "s", given)
        if not re.fullmatch(r'(?![^\W_]|["\r\n])[\x01-\x7f]', mark):
            raise InputError(f'data.delimiter is "{given}". Give one sign, such as ";", or "tab".')
        return mark
    if told := re.fullmatch(r'"?sep=([,;|\t])"?[,;\t]*', first_line, re.IGNORECASE):
        return told[1]
    # About 10,000 characters are enough to judge by.
    count = 1 + len(sample) * 10_000 // sum(map(len, sample))
    lines = [sample[at] for at in spread_indices(len(sample), count)]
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
    words = list(filter(is_text, cells))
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
            is_text(cell) and not any(map(is_text, cell.split()))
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
