"""Delimited text: odd lines are put right here, and Arrow parses the rows."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from statistics import multimode
from typing import Any

import numpy as np

from sensimnet.core.arrays import IntArray
from sensimnet.core.errors import InputError
from sensimnet.data import limits
from sensimnet.data.cells import Cells, Kind, Notation, column_notations, kind_of
from sensimnet.data.decimals import with_decimals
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
    mark = text.delimiter or find_delimiter(text.head()[0], text.sample, layout.delimiter)
    text = _one_line_a_row(text, mark) if b'"' in text.data else text
    rows = [split_fields(line, mark) for line in text.sample]
    limits.check_shape(text.source, 1, max(multimode(map(len, rows)), default=0))
    if not (rows := list(filter(count_values, rows))):
        cure = "Check that the export holds the readings; if it does, set data.delimiter."
        raise Ambiguity(f"{text.source} has no rows of numbers.", cure)
    # Lines such as "Serial,1234", or messages, may outnumber the rows, but have fewer values.
    weights, counts = Counter[int](), Counter(map(len, rows))
    for row in rows:
        weights[len(row)] += min(count_values(row), 4) ** 3
    usual_width = max(counts, key=lambda size: (counts[size] > 1, weights[size], size))
    rows = [row for row in rows if len(row) == usual_width or 2 * count_values(row) >= len(row)]
    width = max(filled_width(row) for row in rows if len(row) <= usual_width)
    usual_values = max(multimode(count_values(row) for row in rows if len(row) == usual_width))
    head = Head(text.head(), mark, column_notations(rows, width), usual_values, nodes)
    header = head.find_header(text.source, layout, wanted)
    first = head.find_body(header)
    above = [split_fields(line, mark) for line in head.lines[:first]]
    rows = [row for row in rows if row not in above[-50:]] or rows
    names = column_names(text.source, head, header, rows, layout.columns)
    word = "row" if text.delimiter else "line"
    place = "no header" if header is None else f"header on {word} {header + 1}"
    place += f", data from {word} {first + 1}" * (first > (0 if header is None else header + 1))
    between = DELIMITER_NAMES.get(mark, f"{mark} between fields")
    found = text.found if text.delimiter else f"{text.found}, {between}"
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
    cells.notations = with_decimals(cells, notations, rows, layout.decimal)
    pairs = (pair for row in rows for pair in zip(notations, row, strict=False))
    gaps = {cell for one, cell in pairs if (one.kind, kind_of(cell)) == (Kind.NUMBER, Kind.EMPTY)}
    _parse(text, cells, usual_width, None if nodes else gaps)
    if stamps:
        cells.names.append("line stamp")
        cells.notations.append(Notation(Kind.STAMP))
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


def _parse(text: Text, cells: Cells, usual: int, gaps: set[str] | None) -> None:
    """Fill in the columns, the rows' lines and the lines that were left out.

    `gaps` are the words for no value that the file is seen to use; None keeps every cell as text.
    """
    import pyarrow as pa

    mark, notations = cells.delimiter, cells.notations
    data, lines = _rows_only(text, cells, usual)
    last = lines[-1] if text.ends_mid_line and len(lines) else 0
    # Arrow is quickest if it may take numbers for numbers. Quotes in odd places may join lines.
    for typed, quoted in ((True, True), (False, True), (False, False))[gaps is None :]:
        table, odd = _read_csv(data, cells, gaps or set(), typed, quoted)
        rows = {at: split_fields(line, mark) for at, line in odd.items()}
        faults = {
            at: _fault(row, notations, usual, mark, lines[at] == last) for at, row in rows.items()
        }
        if len(table) + len(odd) == len(lines) and (all(faults.values()) or not typed):
            break
    for at in filter(faults.get, odd):
        pairs = zip(notations, rows.pop(at), strict=False)
        alike = any(one.kind_of(cell) is one.kind for one, cell in pairs)
        cells.left_out.setdefault(faults[at] if alike else "a line of text", []).append(lines[at])
    places = np.delete(np.arange(len(lines)), list(odd))
    if rows:
        padded = [(row + [""] * len(notations))[: len(notations)] for row in rows.values()]
        more = list(zip(*padded, strict=True))
        places = np.append(places, list(rows))
        table = pa.concat_tables([table, pa.table(more, table.column_names)]).take(places.argsort())
    cells.columns, cells.lines = table.columns, lines[np.sort(places)]


def _rows_only(text: Text, cells: Cells, usual: int) -> tuple[memoryview, IntArray]:
    """Return the text below the head with comments made blank, and each filled line's number."""
    data, mark = text.data, cells.delimiter.encode()
    first, width = len(cells.above), len(cells.names)
    if len(data) > limits.MAX_CELLS * 2:
        limits.check_shape(text.source, data.count(b"\n"), width)
    if cells.delimiter == SPACES:
        data = b"\n".join(b" ".join(line.split()) for line in data.split(b"\n"))
    elif usual > width:  # Most lines end in a delimiter.
        data = data.replace(mark * (usual - width) + b"\n", b"\n")
    starts = _line_starts(data)
    limits.check_shape(text.source, len(starts) - 1, width)
    if np.diff(starts).max() > limits.MAX_LINE_CHARACTERS:
        raise InputError(
            f"{text.source} has a line over the limit of {limits.MAX_LINE_CHARACTERS:,} "
            "characters. Save it as a table, with one line for each moment."
        )
    initials = np.frombuffer(data, np.uint8)[starts[first:-1]]
    if np.isin(initials, list(b" \t#/%`" + mark)).any() or data.find(b'"', starts[first]) >= 0:
        # A name such as #1 is no comment.
        comment = COMMENT + r"(?!\d)" * (cells.notations[0].kind is Kind.TEXT)
        blank = rb'\n(?:[ \t"%b]++|%b.*+)(?=\n)' % (re.escape(mark), comment.encode())
        data = re.sub(blank, b"\n", data.replace(mark + b' "', mark + b'"'))
        starts = _line_starts(data)
    filled = np.flatnonzero(np.diff(starts[first:]) > 1)
    return memoryview(data)[starts[first] :], filled + first + 1


def _line_starts(data: bytes) -> IntArray:
    characters, blocks = np.frombuffer(data, np.uint8), range(0, len(data), 2**20)
    ends = (np.flatnonzero(characters[at : at + 2**20] == ord("\n")) + at + 1 for at in blocks)
    return np.concatenate([[0], *ends])


def _read_csv(
    data: memoryview, cells: Cells, gaps: set[str], typed: bool, quoted: bool
) -> tuple[Any, dict[int, str]]:
    """Parse the lines that have a field for each column. Return the others by their places."""
    import pyarrow as pa
    from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

    def set_aside(row: Any) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    odd: dict[int, str] = {}
    decimal = max(".,", key=lambda mark: cells.notations.count(Notation(Kind.NUMBER, mark)))
    types = {
        str(at): "double" if typed and one == Notation(Kind.NUMBER, decimal) else "string"
        for at, one in enumerate(cells.notations)
    }
    reading = ReadOptions(column_names=list(types), use_threads=False, block_size=2**21)
    parsing = ParseOptions(
        delimiter=cells.delimiter, quote_char=quoted and '"', invalid_row_handler=set_aside
    )
    converting = ConvertOptions(column_types=types, null_values=["", *gaps], decimal_point=decimal)
    converting.check_utf8, converting.strings_can_be_null = False, True
    try:
        return read_csv(pa.py_buffer(data), reading, parsing, converting), odd
    except pa.ArrowInvalid:  # A word among numbers, a quote that is left open, or no rows.
        return pa.table([pa.nulls(0, "string")] * len(types), list(types)), {}


def _fault(row: list[str], notations: list[Notation], usual: int, mark: str, is_cut: bool) -> str:
    """Say why a line with another number of fields is no row, or nothing if it is one."""
    if extra := [cell for cell in row[len(notations) :] if kind_of(cell) is not Kind.EMPTY]:
        # A remark after the last reading does no harm, but a further value shows a shift.
        pairs = zip(notations, row, strict=False)
        fits = all(one.kind_of(cell) in (one.kind, Kind.EMPTY) for one, cell in pairs)
        is_remark = fits and kind_of(extra[0]) is Kind.TEXT and notations[-1].kind is not Kind.TEXT
        return "" if is_remark else "too many fields"
    if len(row) >= min(usual, len(notations)):
        return ""
    if len(row) == 1 and kind_of(row[0]) is Kind.TEXT:
        return "a line of text"
    if mark == SPACES and any(one.kind is Kind.NUMBER for one in notations[len(row) :]):
        return "too few fields"  # Spaces do not show which one is absent.
    return "cut short" * bool(is_cut)
