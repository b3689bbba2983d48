"""Delimited text: odd lines are put right here, and Arrow parses the rows."""

import csv
import re
from collections.abc import Collection
from dataclasses import replace
from statistics import multimode
from typing import Any

import numpy as np

from sensimnet.core.arrays import IntArray
from sensimnet.core.errors import InputError
from sensimnet.data import limits
from sensimnet.data.cells import Cells, Kind, Notation, column_notations, kind_of
from sensimnet.data.formats.column_names import column_names, filled_width
from sensimnet.data.formats.fields import (
    COMMENT,
    DELIMITER_NAMES,
    SPACES,
    count_values,
    find_delimiter,
    is_comment,
    split_fields,
)
from sensimnet.data.formats.header import Head
from sensimnet.data.formats.text import Text
from sensimnet.data.layout import Ambiguity, Layout

# What a serial terminal puts before each line: "12:00:01.123 -> " or "[2024-03-05 12:00:01] ".
_STAMP = rb"(?:\d\d:\d\d:\d\d[.:]\d{3} ->|\[[\w ./-]{0,20}\d:\d\d:\d\d[\d. ]{0,12}\]) "
_WRAPPED = r'(?m)^"((?:[^"\n]|"")*+)"$'
_ALL_BUT_QUOTES = bytes(set(range(256)) - set(b'"\n'))
_LONGEST_RECORD_LINES = 200


def delimited_cells(text: Text, layout: Layout, wanted: Collection[str], nodes: bool) -> Cells:
    """Find the table in a text. `wanted` are names that the header should have.

    With `nodes`, a row may have a name where most have a number.
    """
    import pyarrow as pa

    text, stamps = _unwrapped(text)
    sample = [line for line in text.sample if not is_comment(line)] or text.sample
    mark = text.delimiter or find_delimiter(text.head()[0], sample, layout.delimiter)
    if b'"' in text.data:
        text = _one_line_a_row(text, mark)
        sample = [line for line in text.sample if not is_comment(line)] or text.sample
    rows = [split_fields(line, mark) for line in sample]
    limits.check_shape(text.source, 1, max(multimode(map(len, rows)), default=0))
    if not (rows := list(filter(count_values, rows))):
        cure = "Check that the export holds the readings; if it does, set data.delimiter."
        raise Ambiguity(f"{text.source} has no rows of numbers.", cure)
    # Lines such as "Serial,1234" may outnumber the rows of a short table.
    fullest = [row for row in rows if count_values(row) > 1]
    fullest = fullest if len(fullest) > 1 and len(rows) < 100 else rows
    usual_width = max(multimode(map(len, fullest)))
    width = max(filled_width(row) for row in rows if len(row) <= usual_width)
    usual_values = max(multimode(map(count_values, fullest)))
    head = Head(text.head(), mark, column_notations(rows, width), usual_values, nodes)
    header = head.find_header(text.source, layout, wanted)
    first = head.find_body(header)
    above = [split_fields(line, mark) for line in head.lines[:first]]
    rows = [row for row in rows if row not in above[-50:]] or rows
    names = column_names(text.source, head, header, rows, layout.columns)
    word = "row" if text.delimiter else "line"
    place = "no header" if header is None else f"header on {word} {header + 1}"
    place += f", data from {word} {first + 1}" * (first > (0 if header is None else header + 1))
    found = text.found + f", {DELIMITER_NAMES.get(mark, f'{mark} between fields')}" * (
        word == "line"
    )
    cells = Cells(text.source, found, names, [], np.arange(0), header is not None, mark, place)
    cells.above = [
        [] if is_comment(line) and not cells.has_header else row
        for line, row in zip(head.lines, above, strict=False)
    ]
    cells.units = head.cells(header + 1) if header is not None and first > header + 1 else []
    if header is not None and layout.header_line is None and all(map(str.isdecimal, names)):
        cause = f"Line {header + 1} of {text.source} was taken to number the columns."
        cells.warnings.append(Ambiguity(cause, "If it holds readings, set data.header_line = 0."))
    notations = (head.notations + [Notation(Kind.EMPTY)] * len(names))[: len(names)]
    numbers = (
        row[at]
        for at, one in enumerate(notations)
        if one.kind is Kind.NUMBER
        for row in rows
        if at < len(row)
    )
    gaps = {"", *(cell for cell in numbers if kind_of(cell) is Kind.EMPTY and not nodes)}
    _parse(text, cells, notations, usual_width, gaps)
    if stamps:
        cells.names.append("line stamp")
        cells.columns.append(pa.chunked_array([stamps], pa.string()).take(cells.lines - 1))
    return cells


def _unwrapped(text: Text) -> tuple[Text, list[bytes]]:
    """Take off a serial terminal's times, and quotes round whole lines. Return the times too."""
    if not text.sample:
        raise InputError(f"{text.source} is empty. Export the table again.")
    if sum(line.lstrip().startswith("<") for line in text.sample) > len(text.sample) / 2:
        raise InputError(f"{text.source} is XML or a web page. Export the table as CSV.")
    stamps = []
    # Under a header with no stamp, times in brackets are a column like any other.
    if re.search(rb"(?m)(?:\A|^(?!\[))" + _STAMP, text.data[:1000]):
        stamps = [one.strip(b"[]-> ") for one in re.findall(b"(%b)?.*\n" % _STAMP, text.data)]
        text = replace(text, data=re.sub(b"(?m)^" + _STAMP, b"", text.data))
    wrapped = sum(bool(re.match(_WRAPPED, line)) for line in text.sample) > 0.8 * len(text.sample)
    if wrapped and not text.delimiter:  # As a spreadsheet saves a file that it did not split.
        data = re.sub(_WRAPPED.encode(), lambda line: line[1].replace(b'""', b'"'), text.data)
        text = replace(text, data=data)
    return text, stamps


def _one_line_a_row(text: Text, mark: str) -> Text:
    """Join the lines of a quoted field, or drop a stray quote. Blank lines keep the numbering."""
    if b'"' not in text.data.translate(None, _ALL_BUT_QUOTES).replace(b'""', b""):
        return text
    lines = text.data.decode().split("\n")
    for at, line in enumerate(lines):
        if line.count('"') % 2:
            following = lines[at : at + _LONGEST_RECORD_LINES]
            reader = csv.reader(following, delimiter=mark, skipinitialspace=True, strict=True)
            try:
                marks = max(len(next(reader)) - 1, 1)
            except csv.Error:
                marks = 0
            taken = following[: reader.line_num]
            if not marks or sum(one.count(mark) >= marks for one in taken) > 1:  # Whole rows.
                lines[at] = line.replace('"', "")
            else:
                lines[at : at + len(taken)] = [" ".join(taken)] + [""] * (len(taken) - 1)
    return replace(text, data="\n".join(lines).encode())


def _parse(text: Text, cells: Cells, notations: list[Notation], usual: int, gaps: set[str]) -> None:
    """Fill in the columns, the rows' lines and the lines that were left out."""
    import pyarrow as pa

    mark, width = cells.delimiter, len(notations)
    data, lines = _rows_only(text, cells, notations, usual)
    odd: list[tuple[int, str]] = []
    for quote in ('"', False):  # Quotes in odd places may still join lines.
        odd.clear()
        table = _read_csv(data, mark, quote, width, gaps, odd)
        if len(table) + len(odd) == len(lines):
            break
    last = lines[-1] if text.ends_mid_line and odd else 0
    mended = {}
    for at, line in odd:
        row = split_fields(line, mark)
        if cause := _fault(row, notations, min(usual, width), mark, lines[at] == last):
            alike = any(
                one.kind_of(cell) is one.kind for one, cell in zip(notations, row, strict=False)
            )
            cells.left_out.setdefault(cause if alike else "a line of text", []).append(lines[at])
        else:
            mended[at] = (row + [""] * width)[:width]
    places = np.delete(np.arange(len(lines)), [at for at, _ in odd])
    if mended:
        more = pa.table(list(map(list, zip(*mended.values(), strict=True))), table.column_names)
        places = np.append(places, list(mended))
        table = pa.concat_tables([table, more]).take(np.argsort(places))
    cells.columns, cells.lines = table.columns, lines[np.sort(places)]


def _rows_only(
    text: Text, cells: Cells, notations: list[Notation], usual: int
) -> tuple[memoryview, IntArray]:
    """Return the text below the head with comments made blank, and each filled line's number."""
    data, mark, first = text.data, cells.delimiter.encode(), len(cells.above)
    if cells.delimiter == SPACES:
        data = b"\n".join(b" ".join(line.split()) for line in data.split(b"\n"))
    elif usual > len(notations):  # Most lines end in a delimiter.
        data = data.replace(mark * (usual - len(notations)) + b"\n", b"\n")
    if b'"' in data:
        data = data.replace(mark + b' "', mark + b'"')
    comment = COMMENT + r"(?!\d)" * (notations[0].kind is Kind.TEXT)  # A name such as #1 is none.
    blank = rb'\n(?:[ \t"%b]++|%b.*+)(?=\n)' % (re.escape(mark), comment.encode())
    data = re.sub(blank, b"\n", data)
    limits.check_shape(text.source, data.count(b"\n"), len(notations))
    characters = np.frombuffer(data, np.uint8)
    blocks = range(0, len(data), 2**20)
    ends = np.concatenate(
        [[-1], *(np.flatnonzero(characters[at : at + 2**20] == 10) + at for at in blocks)]
    )
    if (lengths := np.diff(ends) - 1).max() > limits.MAX_LINE_CHARACTERS:
        raise InputError(
            f"{text.source} has a line over the limit of {limits.MAX_LINE_CHARACTERS:,} "
            "characters. Save it as a table, with one line for each moment."
        )
    return memoryview(data)[ends[first] + 1 :], np.flatnonzero(lengths[first:]) + first + 1


def _read_csv(
    data: memoryview, mark: str, quote: str | bool, width: int, gaps: set[str], odd: list[Any]
) -> Any:
    """Parse the lines that have `width` fields, and add the others to `odd` with their places."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    def set_aside(row: Any) -> str:
        odd.append((row.number - 1, row.text))
        return "skip"

    types = dict.fromkeys(map(str, range(width)), pa.string())
    try:
        return arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(column_names=list(types), use_threads=False, block_size=2**23),
            arrow_csv.ParseOptions(delimiter=mark, quote_char=quote, invalid_row_handler=set_aside),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=types, null_values=gaps, strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:  # No rows, or a quote that is open at the end of a block.
        return pa.schema(types).empty_table()


def _fault(row: list[str], notations: list[Notation], usual: int, mark: str, is_cut: bool) -> str:
    """Say why a line with another number of fields is no row, or nothing if it is one."""
    if extra := [cell for cell in row[len(notations) :] if kind_of(cell) is not Kind.EMPTY]:
        # A remark after the last reading does no harm, but a further value shows a shift.
        fits = all(
            one.kind_of(cell) in (one.kind, Kind.EMPTY)
            for one, cell in zip(notations, row, strict=False)
        )
        is_remark = fits and kind_of(extra[0]) is Kind.TEXT and notations[-1].kind is not Kind.TEXT
        return "" if is_remark else "too many fields"
    if len(row) >= usual:
        return ""
    if len(row) == 1 and kind_of(row[0]) is Kind.TEXT:
        return "a line of text"
    if mark == SPACES and any(one.kind is Kind.NUMBER for one in notations[len(row) :]):
        return "too few fields"  # Spaces do not show which one is absent.
    return "cut short" * bool(is_cut)
