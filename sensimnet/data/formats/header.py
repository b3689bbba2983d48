"""Finding the header and the first row among titles, comments and units, and naming the columns."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

from sensimnet.core.errors import InputError
from sensimnet.data.cells import UNIT, Cells, Kind, Notation, is_missing, kind_of
from sensimnet.data.formats.text import SPACES, is_comment, split_fields
from sensimnet.data.names import distinct, folded, is_time_name, repeated

_VALUES = (Kind.NUMBER, Kind.STAMP)
_COMMENT_MARK = re.compile(r"^\s*(?:#+|//|%+)\s+(?=\S)")
_UNIT = re.compile(
    rf"{UNIT}|[\[(].*[\])]|[°º%].{{0,4}}|units?|[-–]+|[ymdhs:/. -]{{5,}}|min|max|avg|smp|tot|ts|rn"
    r"|utc|yr|mo|dy|hr|mn|float\d*|double|int\d*|long|string",
    re.IGNORECASE,
)


def filled_width(row: Cells) -> int:
    """Return a row's length without the empty cells at its end."""
    return max((at for at, cell in enumerate(row, 1) if cell), default=0)


@dataclass(frozen=True)
class Head:
    """The first lines of a text, beside the notation of the columns below them."""

    source: str
    lines: list[str]
    delimiter: str
    notations: list[Notation]
    usual_values: int  # How many times and numbers most rows have.
    wanted: Collection[str]  # Folded names that the header is expected to have.
    has_node_names: bool  # A line with any number in it is a row, as "hub 5 6" is among "1 2 3".

    @cached_property
    def kinds(self) -> list[Kind]:
        """What each column holds."""
        return [notation.kind for notation in self.notations]

    @cached_property
    def used(self) -> list[int]:
        """The indices of the columns that are not empty."""
        return [at for at, kind in enumerate(self.kinds) if kind is not Kind.EMPTY]

    def cells(self, at: int) -> Cells:
        """Return a line's cells, read as names."""
        line = self.lines[at]
        bare = _COMMENT_MARK.sub("", line)
        cells = split_fields(line, self.delimiter)
        if bare != line and cells[0] != "#":
            return split_fields(bare, self.delimiter)
        if self.delimiter != SPACES or len(cells) <= len(self.kinds):
            return cells
        # Single spaces may have split a name, such as "Temp (C)".
        patterns = (r"\s+", r"\s{2,}|\t", r"\s+(?![\s(\[°%])")
        ways = (re.split(pattern, bare.strip()) for pattern in patterns)
        return next((way for way in ways if len(way) == len(self.kinds)), cells)

    def find_header(self, given_line: int | None) -> int:
        """Return the number, from 1, of the line that names the columns, or 0 if none does."""
        if given_line and not (given_line <= len(self.lines) and any(self.cells(given_line - 1))):
            raise InputError(
                f"data.header_line is {given_line}, but {self.source} has no names on that line. "
                "Count from 1, blank lines too, or leave the key out."
            )
        if given_line is not None:
            return given_line
        scores = self._scores_above(self._first_full_row)
        best = max(scores, key=scores.__getitem__, default=None)
        if best is not None and not self._is_title(best):
            return best + 1
        return self._first_full_row + 1 if self._numbers_the_columns(self._first_full_row) else 0

    def find_body(self, header_line: int) -> int:
        """Return the index of the first line of data."""
        if header_line:
            return next(filter(self._is_data, range(header_line, len(self.lines))), header_line)
        start = self._first_full_row
        width = len(self.cells(start))
        while start and self._is_data(start - 1) and len(self.cells(start - 1)) == width:
            start -= 1
        return start

    def names(self, header_line: int, rows: list[Cells], given: Sequence[str] | None) -> list[str]:
        """Return the `given` names, or the header's, or else the cells' labels or positions."""
        width = len(self.kinds)
        longest = max(map(len, rows))
        if given:
            names = [name.strip() for name in given]
            if not width <= len(names) <= max(width, longest):
                raise InputError(
                    f"data.columns has {len(names)} names, but {self.source} has {width} columns. "
                    "Give one name for each, times and counters too."
                )
            [(name, count)] = Counter(names).most_common(1)
            if count > 1:
                raise InputError(f'data.columns has "{name}" twice. Give each column its own name.')
            return distinct(names)
        if not header_line:
            return distinct([notation.label.rstrip(":= ") for notation in self.notations])
        names = [re.sub(r"^'(.*)'$", r"\1", cell) for cell in self.cells(header_line - 1)]
        if header_line > 1:
            names = self._with_line_above(header_line - 1, names)
        if len(names) < width:
            names = self._with_unnamed(names, [row[0] for row in rows])
        has_unnamed = Kind.NUMBER in self.kinds[len(names) :]
        if has_unnamed or (self.delimiter == SPACES and len(names) > longest):
            commas = " Decimal commas need quotes, or another delimiter." * (self.delimiter == ",")
            raise InputError(
                f"Line {header_line} of {self.source} has {len(names)} names, but the rows have "
                f"{width} fields, so it is not clear which is which.{commas} "
                "Name every column in data.columns, or set data.header_line or data.delimiter."
            )
        return distinct((names + [""] * width)[: max(width, filled_width(names))])

    def _with_line_above(self, header: int, names: list[str]) -> list[str]:
        """Complete the names from the line above, which may hold groups or their first halves."""
        groups = self.cells(header - 1)
        filled = list(filter(None, names))
        if sum(map(bool, groups)) < 2:
            return names
        if self.delimiter == SPACES and (halves := self._aligned_above(header, len(names))):
            groups = halves
        elif len(groups) != len(names):
            return names
        elif not repeated(filled):
            return [name or group for name, group in zip(names, groups, strict=True)]
        elif not any(left == right != "" for left, right in pairwise(groups)):
            for at in range(1, len(groups)):  # A merged cell is named at its left end only.
                groups[at] = groups[at] or groups[at - 1]
        return [f"{group} {name}".strip() for group, name in zip(groups, names, strict=True)]

    def _aligned_above(self, header: int, count: int) -> list[str]:
        """Return the word over each name, if every word above starts or ends where a name does."""
        above, below = (
            [*re.finditer(r"\S+", line)] for line in self.lines[header - 1 : header + 1]
        )
        for edge in (re.Match.end, re.Match.start):
            words = {edge(word): word[0] for word in above}
            halves = [words.pop(edge(name), "") for name in below]
            if not words and len(halves) == count and not is_comment(self.lines[header - 1]):
                return halves
        return []

    def _with_unnamed(self, names: list[str], first_cells: Cells) -> list[str]:
        """Make room for the columns that have no name: padding, a stamp's parts, and row names."""
        kinds = self.kinds
        filled = list(filter(None, names))
        spare = len(kinds) - len(names)
        if self.delimiter == "\t" and len(filled) == len(self.used):
            return [filled.pop(0) if at in self.used else "" for at in range(len(kinds))]
        if self.delimiter == SPACES and Kind.STAMP in kinds[: len(names)]:
            after = kinds.index(Kind.STAMP) + 1
            if Kind.NUMBER not in kinds[after : after + spare] and is_time_name(names[after - 1]):
                return names[:after] + [""] * spare + names[after:]
        count_up = all(map(str.isdecimal, first_cells)) and all(
            one.zfill(20) < other.zfill(20) for one, other in pairwise(first_cells)
        )
        is_named = is_time_name(names[0]) or folded(names[0]) in ("", "#", "id", "index", "n")
        are_row_names = count_up or kinds[0] is not Kind.NUMBER
        if spare == 1 and are_row_names and (not is_named or kinds[1] is Kind.STAMP):
            return ["", *names]
        return names

    def _tally(self, at: int) -> tuple[int, int, int]:
        """Count a line's numbers, its stamps, and the words that stand where those are due."""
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
        if is_comment(self.lines[at]) and self.kinds[0] is not Kind.TEXT:
            return False
        return stamps > 0 or numbers >= (1 if self.has_node_names else max(words, 1))

    def _is_full_row(self, at: int) -> bool:
        numbers, stamps, words = self._tally(at)
        return not words and 2 * (numbers + stamps) > self.usual_values and self._is_data(at)

    @cached_property
    def _first_full_row(self) -> int:
        """Find where the rows begin, passing over export details that happen to be numbers."""
        indices = range(len(self.lines))
        rows = filter(self._is_full_row, indices)
        if (first := next(rows, None)) is None:
            return next(filter(self._is_data, indices), 0)
        least = max([1.8, *self._scores_above(first).values()])
        for at in indices[first + 1 : first + 6]:  # A better header may follow the details.
            if self.lines[at] not in self.lines[:first] and self._score(at) > least:
                return next((row for row in rows if row > at), first)
        return first

    def _scores_above(self, row: int) -> dict[int, float]:
        """Score the 40 nearest lines above a row that could be a header."""
        return dict(
            islice(((at, score) for at in range(row)[::-1] if (score := self._score(at))), 40)
        )

    def _score(self, at: int) -> float:
        """Score a line as the header: about 2 for a different word over each column, 0 for none."""
        numbers, stamps, words = self._tally(at)
        cells = self.cells(at)
        size = len(self.used)
        names = [cells[at] for at in self.used if at < len(cells) and cells[at]]
        is_expected = any(folded(name) in self.wanted for name in names)
        if stamps or not (words or is_expected) or len(names) < min(size, max(size / 2, 2)):
            return 0
        if numbers and not (words and (is_expected or self._has_numbers_for_names(cells))):
            return 0
        if (
            not re.search(r"[^\W_]", "".join(names))
            or 2 * sum(map(bool, map(is_missing, names))) > size
        ):
            return 0
        odd = sum(bool(_UNIT.fullmatch(name)) or kind_of(name) in _VALUES for name in names)
        is_details = any(cells[len(self.kinds) :]) or any(name.endswith(":") for name in names)
        score = (len(names) + len(set(names)) - 0.9 * odd) / size - 0.5 * is_details
        score += 0.2 * any(map(is_time_name, names)) + 0.6 * is_expected
        return max(score - 0.05 * bool(is_comment(self.lines[at])), 0.01)

    def _is_title(self, at: int) -> bool:
        """Tell whether a few words over a table with no header are only its title."""
        cells = list(filter(None, self.cells(at)))
        is_spaced = self.delimiter == SPACES
        is_uneven = len(cells) != len(self.used)
        if any(folded(cell) in self.wanted for cell in cells):
            return False
        if self.wanted and all(re.fullmatch(r"c\d+", name) for name in self.wanted):
            return is_uneven or is_spaced
        is_set_apart = not self.lines[at + 1].strip() or bool(is_comment(self.lines[at]))
        return is_spaced and is_uneven and is_set_apart and not is_time_name(cells[0])

    def _has_numbers_for_names(self, cells: Cells) -> bool:
        """Tell "time,1,2,3" from a row of data with a word in it, and from export details."""
        filled = list(filter(None, cells))
        numbers = [cell for cell in filled if kind_of(cell) is Kind.NUMBER]
        is_partial = repeated(filled) or len(cells) < len(self.kinds)
        if self.has_node_names or is_partial or filled[0].endswith(":"):
            return False
        is_plausible = 2 * len(numbers) < len(filled) or all(map(str.isdecimal, numbers))
        return is_time_name(filled[0]) or (is_plausible and len(filled) != 2)

    def _numbers_the_columns(self, at: int) -> bool:
        """Tell whether a first row such as 0,1,2 stands over columns that hold fractions."""
        cells = list(filter(None, self.cells(at)))
        if self.has_node_names or not re.fullmatch(r"\d{1,8}(\n\d{1,8}){2,}", "\n".join(cells)):
            return False
        numbers = list(map(int, cells))
        if numbers != sorted(set(numbers)):
            return False
        below = (split_fields(line, self.delimiter) for line in self.lines[at + 1 : at + 21])
        fractions = [bool(re.search("[.,]", cell)) for row in below for cell in row]
        is_count = numbers[0] <= 1 and numbers[-1] - numbers[0] < len(numbers)
        # A first cell that is empty, where every row has a time, shows it too.
        least = (0.7 if is_count else 0.95) * len(fractions)
        return self.kinds[0] is Kind.STAMP or sum(fractions) > least
