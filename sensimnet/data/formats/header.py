"""Finding the header and the first row of data among titles, comments and units."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from sensimnet.core.errors import InputError
from sensimnet.data.cells import Kind, Notation, kind_of
from sensimnet.data.formats.fields import SPACES, is_comment, split_fields
from sensimnet.data.layout import Layout
from sensimnet.data.names import folded, is_time_name
from sensimnet.data.numbers import UNIT

_VALUES = (Kind.NUMBER, Kind.STAMP)
_COMMENT_MARK = re.compile(r"^\s*(?:#+|//|%+)\s+(?=\S)")
_UNIT = re.compile(
    rf"{UNIT}|[\[(].*[\])]|[°º%].{{0,4}}|units?|[-–]+|[ymdhs:/. -]{{5,}}|min|max|avg|smp|tot|ts|rn"
    r"|utc|yr|mo|dy|hr|mn|float\d*|double|int\d*|long|string",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Head:
    """The first lines of a text, beside the notation of the columns below them."""

    lines: list[str]
    delimiter: str
    notations: list[Notation]
    usual_values: int  # how many dates and numbers most rows have
    nodes: bool  # a line with any number in it is a row: "hub 5 6" among "1 2 3"

    def cells(self, at: int) -> list[str]:
        """Return a line's cells, read as names."""
        line = self.lines[at]
        cells = split_fields(line, self.delimiter)
        if _COMMENT_MARK.match(line) and cells[0] != "#":
            return split_fields(_COMMENT_MARK.sub("", line), self.delimiter)
        if self.delimiter == SPACES:
            return _spaced_names(line, cells, len(self.notations))
        return cells

    def find_header(self, source: str, layout: Layout, wanted: Collection[str]) -> int | None:
        """Return the index of the line that names the columns; `wanted` are names to expect."""
        if (line := layout.header_line) is not None:
            if line and not (0 < line <= len(self.lines) and any(self.cells(line - 1))):
                raise InputError(
                    f"data.header_line is {line}, but {source} has no names on that line. "
                    "Count from 1, blank lines too, or leave the key out."
                )
            return line - 1 if line else None
        wanted = () if layout.columns else set(map(folded, wanted))
        start = self._first_full_row(wanted)
        if start is None:  # No numbers at all: the caller will say so.
            return None
        scores = {at: self._score(at, wanted) for at in range(max(start - 40, 0), start)}
        best = max(reversed(scores), key=scores.__getitem__, default=None)
        if best is not None and scores[best] > 0 and not self._is_title(best, wanted):
            return best
        return start if self._numbers_the_columns(start) else None

    def find_body(self, header: int | None) -> int:
        """Return the index of the first line of data."""
        if header is None:
            start = self._first_full_row(()) or 0
            width = len(self.cells(start))
            while start and self._is_data(start - 1) and len(self.cells(start - 1)) == width:
                start -= 1
            return start
        below = range(header + 1, len(self.lines))
        return next(filter(self._is_data, below), header + 1)

    def _tally(self, at: int) -> tuple[int, int, int]:
        """Count a line's numbers, its stamps, and its other words where those are due."""
        cells = split_fields(self.lines[at], self.delimiter)
        pairs = [
            (one.kind, one.kind_of(cell))
            for one, cell in zip(self.notations, cells, strict=False)
            if one.kind in _VALUES
        ]
        numbers, stamps = (pairs.count((kind, kind)) for kind in _VALUES)
        return numbers, stamps, sum(found not in (due, Kind.EMPTY) for due, found in pairs)

    def _is_data(self, at: int) -> bool:
        numbers, stamps, words = self._tally(at)
        if is_comment(self.lines[at]) and self.notations[0].kind is not Kind.TEXT:
            return False
        return stamps > 0 or numbers >= (1 if self.nodes else max(words, 1))

    def _first_full_row(self, wanted: Collection[str]) -> int | None:
        """Find where the rows begin, passing over export details that happen to be numbers."""
        rows = (at for at in range(len(self.lines)) if self._is_full_row(at))
        first = next(rows, None)
        if first is None:
            return next(filter(self._is_data, range(len(self.lines))), None)
        above = {line.strip() for line in self.lines[:first]}
        least = max([1.8, *(self._score(at, wanted) for at in range(max(first - 40, 0), first))])
        for at in range(first + 1, min(first + 6, len(self.lines))):
            if self.lines[at].strip() not in above and self._score(at, wanted) > least:
                return next((row for row in rows if row > at), first)
        return first

    def _is_full_row(self, at: int) -> bool:
        numbers, stamps, words = self._tally(at)
        return not words and 2 * (numbers + stamps) > self.usual_values and self._is_data(at)

    def _score(self, at: int, wanted: Collection[str]) -> float:
        """Score a line as the header: about 2 for a different word over each column, 0 for none."""
        numbers, stamps, words = self._tally(at)
        cells = self.cells(at)
        used = [at for at, one in enumerate(self.notations) if one.kind is not Kind.EMPTY]
        names = [cells[at] for at in used if at < len(cells) and cells[at]]
        expected = any(folded(name) in wanted for name in names)
        if stamps or not (words or expected) or len(names) < min(len(used), max(len(used) / 2, 2)):
            return 0.0
        if numbers and not expected and (self.nodes or not self._has_names_for_numbers(cells)):
            return 0.0
        if not any(map(str.isalnum, "".join(names))) or (numbers and not words):
            return 0.0
        share = (len(names) + len(set(names))) / len(used)
        odd = sum(bool(_UNIT.fullmatch(name)) or kind_of(name) in _VALUES for name in names)
        beyond = any(cells[len(self.notations) :]) or any(name.endswith(":") for name in names)
        timed = any(map(is_time_name, names))
        score = share - 0.9 * odd / len(used) - 0.5 * beyond + 0.2 * timed + 0.6 * expected
        return max(score - 0.05 * bool(is_comment(self.lines[at])), 0.01)

    def _is_title(self, at: int, wanted: Collection[str]) -> bool:
        """Tell whether a few words over a table with no header are only its title."""
        cells = [cell for cell in self.cells(at) if cell]
        used = sum(one.kind is not Kind.EMPTY for one in self.notations)
        if any(folded(cell) in wanted for cell in cells):
            return False
        if wanted and all(re.fullmatch(r"c\d+", name) for name in wanted):
            return len(cells) != used or self.delimiter == SPACES
        set_apart = not "".join(self.lines[at + 1 : at + 2]).strip() or is_comment(self.lines[at])
        spaced = self.delimiter == SPACES and len(cells) != used
        return spaced and bool(set_apart) and not is_time_name(cells[0])

    def _has_names_for_numbers(self, cells: list[str]) -> bool:
        """Tell "time,1,2,3" from a row of data with a word in it, and from export details."""
        filled = [cell for cell in cells if cell]
        numbers = [cell for cell in filled if kind_of(cell) is Kind.NUMBER]
        is_partial = len(set(filled)) < len(filled) or len(cells) < len(self.notations)
        if is_partial or filled[0].endswith(":"):
            return False
        plausible = 2 * len(numbers) < len(filled) or all(map(str.isdecimal, numbers))
        return is_time_name(filled[0]) or (plausible and len(filled) != 2)

    def _numbers_the_columns(self, at: int) -> bool:
        """Tell whether a first row such as 0,1,2 stands over columns that hold fractions."""
        cells = [cell for cell in self.cells(at) if cell]
        if self.nodes or len(cells) < 3 or not all(re.fullmatch(r"\d{1,8}", one) for one in cells):
            return False
        numbers = list(map(int, cells))
        if numbers != sorted(set(numbers)):
            return False
        if self.notations[0].kind is Kind.STAMP:  # Its cell is empty, where every row has a time.
            return True
        rows = [split_fields(line, self.delimiter) for line in self.lines[at + 1 : at + 21]]
        fractions = [bool(re.search("[.,]", cell)) for row in rows for cell in row]
        share = sum(fractions) / max(len(fractions), 1)
        counting = numbers[0] <= 1 and numbers[-1] - numbers[0] == len(numbers) - 1
        return share > (0.7 if counting else 0.95)


def _spaced_names(line: str, cells: list[str], width: int) -> list[str]:
    """Put together the names that single spaces have split, such as "Temp (C)"."""
    if len(cells) <= width:
        return cells
    bare = _COMMENT_MARK.sub("", line).strip()
    ways = (
        split_fields(bare, SPACES),
        re.split(r"\s{2,}|\t", bare),
        re.split(r"\s+(?![\s(\[°%])", bare),
    )
    return next((way for way in ways if len(way) == width), cells)
