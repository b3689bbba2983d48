"""A name for each column of a delimited text, where header and rows do not simply agree."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from sensimnet.core.errors import InputError
from sensimnet.data.cells import Kind
from sensimnet.data.formats.fields import SPACES
from sensimnet.data.formats.header import Head
from sensimnet.data.layout import Ambiguity
from sensimnet.data.names import distinct, folded, is_time_name


def filled_width(row: list[str]) -> int:
    """Return a row's length without the empty cells at its end."""
    return max((at for at, cell in enumerate(row, 1) if cell), default=0)


def column_names(
    source: str, head: Head, header: int | None, rows: list[list[str]], given: Sequence[str] | None
) -> list[str]:
    """Return the given names, or the header's, or else the cells' labels or places."""
    width = len(head.notations)
    if given is not None:
        return _given_names(source, given, width, max(map(len, rows)))
    if header is None:
        return distinct([one.label.rstrip(":= ") for one in head.notations])
    cells = [re.sub(r"^'(.*)'$", r"\1", cell) for cell in head.cells(header)]
    cells = _over_used_columns(_with_groups(head, header, cells), head)
    if len(cells) < width:
        cells = _with_unnamed(cells, head, rows)
    unnamed = any(one.kind is Kind.NUMBER for one in head.notations[len(cells) :])
    if unnamed or (head.delimiter == SPACES and len(cells) > max(map(len, rows))):
        commas = " Decimal commas need quotes, or another delimiter." * (head.delimiter == ",")
        raise Ambiguity(
            f"Line {header + 1} of {source} has {len(cells)} names, but the rows have {width} "
            f"fields, so it is not clear which is which.{commas * unnamed}",
            "Name every column in data.columns, or set data.header_line or data.delimiter.",
        )
    return distinct((cells + [""] * width)[: max(width, filled_width(cells))])


def _given_names(source: str, given: Sequence[str], least: int, most: int) -> list[str]:
    names = [name.strip() for name in given]
    if not least <= len(names) <= max(least, most):
        raise InputError(
            f"data.columns has {len(names)} names, but {source} has {least} columns. "
            "Give one name for each, times and counters too."
        )
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f'data.columns has "{twice[0]}" twice. Give each column its own name.')
    return distinct(names)


def _with_groups(head: Head, header: int, cells: list[str]) -> list[str]:
    """Complete names from a line of group names above, where they are empty or not distinct."""
    groups = head.cells(header - 1) if header else []
    if len(groups) != len(cells) or sum(map(bool, groups)) < 2:
        return cells
    filled = [cell for cell in cells if cell]
    if len(set(filled)) == len(filled):
        return [cell or group for cell, group in zip(cells, groups, strict=True)]
    if not any(left == right != "" for left, right in pairwise(groups)):
        for at in range(1, len(groups)):  # A merged cell is named at its left end only.
            groups[at] = groups[at] or groups[at - 1]
    return [f"{group} {cell}".strip() for group, cell in zip(groups, cells, strict=True)]


def _over_used_columns(cells: list[str], head: Head) -> list[str]:
    """Line names up with their columns where both are padded with tabs, but not alike."""
    names = [cell for cell in cells if cell]
    used = [at for at, one in enumerate(head.notations) if one.kind is not Kind.EMPTY]
    if head.delimiter != "\t" or len(names) != len(used) or len(cells) >= len(head.notations):
        return cells
    by_place = dict(zip(used, names, strict=True))
    return [by_place.get(at, "") for at in range(len(head.notations))]


def _with_unnamed(cells: list[str], head: Head, rows: list[list[str]]) -> list[str]:
    """Make room for the columns that writers leave unnamed: row names, and a stamp's parts."""
    kinds = [one.kind for one in head.notations]
    spare = len(kinds) - len(cells)
    if head.delimiter == SPACES and Kind.STAMP in kinds[: len(cells)]:
        after = kinds.index(Kind.STAMP) + 1
        if Kind.NUMBER not in kinds[after : after + spare] and is_time_name(cells[after - 1]):
            return cells[:after] + [""] * spare + cells[after:]
    labels = [row[0] for row in rows]
    counted = all(map(str.isdecimal, labels)) and all(
        (len(one), one) < (len(other), other) for one, other in pairwise(labels)
    )
    first_is_named = is_time_name(cells[0]) or folded(cells[0]) in ("", "#", "id", "index", "n")
    row_names = counted or kinds[0] is not Kind.NUMBER
    if spare == 1 and row_names and (not first_is_named or kinds[1] is Kind.STAMP):
        return ["", *cells]
    return cells
