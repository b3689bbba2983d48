"""Delimited text: odd lines are put right or left out here, and Arrow parses the rows."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from statistics import multimode
from typing import Any

import numpy as np

from sensimnet.core.arrays import IntArray
from sensimnet.core.errors import InputError
from sensimnet.data import limits
from sensimnet.data.cells import (
    Cells,
    Kind,
    Notation,
    column_notations,
    count_values,
    is_blank,
    is_missing,
    is_text,
    with_decimals,
)
from sensimnet.data.formats.header import Head, filled_width
from sensimnet.data.formats.text import (
    COMMENT,
    DELIMITER_NAMES,
    SPACES,
    Text,
    find_delimiter,
    is_comment,
    split_fields,
)
from sensimnet.data.frame import Columns, Frame, lines_named, parse_column
from sensimnet.data.layout import Layout
from sensimnet.data.names import folded

# What a serial terminal puts before each line: "12:00:01.123 -> " or "[2024-03-05 12:00:01] ".
_STAMP = rb"(?:\d\d:\d\d:\d\d[.:]\d{3} ->|\[[\w ./-]{0,20}\d:\d\d:\d\d[\d. ]{0,12}\]) "
_WRAPPED = r'(?m)^"((?>(?:[^"\n]|"")*))"$'
_ALL_BUT_QUOTES = bytes(set(range(256)) - set(b'"\n'))
_SUMMARY = re.compile(
    r"(?:grand |sub)?(?:totals?|sum|mean|average|avg|median|min(?:imum)?|max(?:imum)?|count"
    r"|st(?:d|andard)?\.? ?(?:dev\w*)?|summe|gesamt|mittelwert|moyenne|somme|totale|promedio)\W*",
    re.IGNORECASE,
)
_TOTAL = "a total or an average"
_NOTE = "a line of text"
_FOOT_ROWS = 12
_LONGEST_RECORD_LINES = 200


def delimited_frame(
    text: Text, layout: Layout, wanted: Collection[str], has_node_names: bool
) -> Frame:
    """Find the table in a text. `wanted` are names that the header should have."""
    import pyarrow as pa

    source = text.source
    text, stamps = _unwrapped(text)
    no_rows = InputError(
        f"{source} has no rows of numbers. Check that the export holds the readings; if it does, "
        "set data.delimiter or data.header_line."
    )
    mark = text.delimiter or find_delimiter(text.head[0], text.sample, layout.delimiter)
    text = _one_line_a_row(text, mark)
    rows = [split_fields(line, mark) for line in text.sample]
    limits.check_shape(source, 1, max(multimode(map(len, rows)), default=0))
    if not (rows := list(filter(count_values, rows))):
        raise no_rows
    # Lines such as "Serial,1234", or messages, may outnumber the rows, but have fewer values.
    weights = Counter[int]()
    counts = Counter(map(len, rows))
    for row in rows:
        weights[len(row)] += min(count_values(row), 4) ** 3
    usual = max(counts, key=lambda size: (counts[size] > 1, weights[size], size))
    rows = [row for row in rows if len(row) == usual or 2 * count_values(row) >= len(row)]
    notations = column_notations(rows, max(filled_width(row) for row in rows if len(row) <= usual))
    usual_values = max(multimode(count_values(row) for row in rows if len(row) == usual))
    expected = () if layout.columns else set(map(folded, wanted))
    head = Head(source, text.head, mark, notations, usual_values, expected, has_node_names)
    header_line = head.find_header(layout.header_line)
    first = head.find_body(header_line)
    above = [split_fields(line, mark) for line in text.head[:first]]
    rows = [row for row in rows if row not in above[-50:]] or rows
    names = head.names(header_line, rows, layout.columns)
    notations += [Notation()] * (len(names) - len(notations))
    notations, warnings = with_decimals(source, notations, rows, mark, layout.decimal)

    if header_line and not layout.header_line and all(map(str.isdecimal, names)):
        warnings.append(
            f"Line {header_line} of {source} was taken to number the columns. "
            "If it holds readings, set data.header_line = 0."
        )
    titles = [n for n, row in enumerate(above) if any(row) and not is_comment(text.head[n])]
    if has_node_names and titles and not header_line:
        warnings.append(f"{source}: took {lines_named(np.add(titles, 1))} for a title.")
    found = _described(text, mark, notations, header_line, first + 1)
    frame = Frame(
        source, found, [], np.empty(0, int), bool(header_line), warnings, defaultdict(list)
    )
    blanks = None if has_node_names else {cell for row in rows for cell in row if is_blank(cell)}
    arrays = _read_rows(text, frame, mark, notations, first, usual, blanks)
    text.data = b""  # A large text must not stay in memory beside both forms of its columns.
    if not frame.row_count:
        raise no_rows
    units = head.cells(header_line) if 0 < header_line < first else []
    for name, notation, unit in zip(names, notations, units + [""] * len(names), strict=False):
        frame.columns.append(parse_column(name, notation, arrays.pop(0), unit, has_node_names))
    notes = _notes_and_totals(frame, above)
    if stamps:
        cells = pa.chunked_array([stamps], "string").take(frame.lines - 1)
        frame.columns.append(parse_column("line stamp", Notation(Kind.STAMP), cells, "", False))
    for at, cause in notes.items():
        frame.left_out[cause].append(frame.lines[at])
    frame.left_out = {cause: sorted(lines) for cause, lines in frame.left_out.items()}
    if len(notes) == frame.row_count:
        raise no_rows
    return frame.at(np.delete(np.arange(frame.row_count), list(notes))) if notes else frame


def _described(text: Text, mark: str, notations: list[Notation], header: int, first: int) -> str:
    """Say how the text was read. `header` and `first` are line numbers, and 0 is no header."""
    found = [text.found]
    word = "row" if text.delimiter else "line"
    marks = {notation.decimal for notation in notations if notation.kind is Kind.NUMBER}
    if not text.delimiter:
        found.append(DELIMITER_NAMES.get(mark, f"{mark} between fields"))
    if "," in marks:
        found.append("decimal points and commas" if "." in marks else "decimal commas")
    elif marks and not text.delimiter:
        found.append("decimal points")
    found.append(f"header on {word} {header}" if header else "no header")
    if first > header + 1:
        found.append(f"data from {word} {first}")
    return ", ".join(found)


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
    wrapped = len(re.findall(_WRAPPED, "\n".join(text.sample)))
    if wrapped > 0.8 * len(text.sample) and not text.delimiter:  # A spreadsheet did not split it.
        data = re.sub(_WRAPPED.encode(), lambda line: line[1].replace(b'""', b'"'), text.data)
        text = replace(text, data=data)
    return text, stamps


def _one_line_a_row(text: Text, mark: str) -> Text:
    """Join the lines of a quoted field, or drop a stray quote. Blank lines keep the numbering."""
    data = text.data
    if b'"' not in data or b'"' not in data.translate(None, _ALL_BUT_QUOTES).replace(b'""', b""):
        return text
    lines = data.decode().split("\n")
    for at, line in enumerate(lines):
        if line.count('"') % 2:
            following = lines[at : at + _LONGEST_RECORD_LINES]
            reader = csv.reader(following, delimiter=mark, skipinitialspace=True, strict=True)
            try:
                marks = max(len(next(reader)) - 1, 1)
            except csv.Error:
                marks = 0
            taken = following[: reader.line_num]
            if not marks or sum(one.count(mark) >= marks for one in taken) > 1:  # They are rows.
                lines[at] = line.replace('"', "")
            else:
                lines[at : at + len(taken)] = [" ".join(taken)] + [""] * (len(taken) - 1)
    return replace(text, data="\n".join(lines).encode())


def _read_rows(
    text: Text,
    frame: Frame,
    mark: str,
    notations: list[Notation],
    first: int,
    usual: int,
    blanks: set[str] | None,
) -> list[Any]:
    """Return the columns as Arrow arrays, and note in the frame which lines are rows and which not.

    `first` is the index of the first row's line, and `usual` the number of fields in most rows.
    `blanks` are the file's own words for no value. If it is None, every cell is kept as text.
    """
    import pyarrow as pa
    from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

    def set_aside(row: Any) -> str:
        odd[row.number - 1] = split_fields(row.text, mark)
        return "skip"

    data, lines = _rows_only(text, mark, notations, first, usual)
    last = lines[-1] if text.ends_mid_line and len(lines) else 0
    decimal = max(".,", key=lambda one: notations.count(Notation(Kind.NUMBER, one)))
    names = list(map(str, range(len(notations))))
    # Arrow is quickest if it may take numbers for numbers. Quotes in odd places may join lines.
    for number, quote in [("double", '"'), ("string", '"'), ("string", False)][blanks is None :]:
        types = [number if one == Notation(Kind.NUMBER, decimal) else "string" for one in notations]
        schema = pa.schema(zip(names, types, strict=True))
        odd = dict[int, Cells]()
        try:
            table = read_csv(
                pa.py_buffer(data),
                ReadOptions(column_names=names, use_threads=False, block_size=2**21),
                ParseOptions(delimiter=mark, quote_char=quote, invalid_row_handler=set_aside),
                ConvertOptions(
                    column_types=schema,
                    null_values=["", *(blanks or ())] if number == "double" else [""],
                    decimal_point=decimal,
                    check_utf8=False,
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:  # There is a word among numbers, a quote left open, or no row.
            table, odd = schema.empty_table(), {}
        faults = {at: _fault(odd[at], notations, usual, mark, lines[at] == last) for at in odd}
        if len(table) + len(odd) == len(lines) and (all(faults.values()) or number == "string"):
            break
    indices = np.delete(np.arange(len(lines)), list(odd))
    for at in filter(faults.get, faults):
        frame.left_out[faults[at]].append(lines[at])
        del odd[at]
    if odd:  # These rows are short or long, but whole.
        padded = ((row + [""] * len(names))[: len(names)] for row in odd.values())
        more = pa.table(
            [[cell or None for cell in one] for one in zip(*padded, strict=True)], schema=schema
        )
        indices = np.append(indices, list(odd))
        table = pa.concat_tables([table, more]).take(indices.argsort())
    frame.lines = lines[np.sort(indices)]
    return list(table.columns)


def _rows_only(
    text: Text, mark: str, notations: list[Notation], first: int, usual: int
) -> tuple[memoryview, IntArray]:
    """Return the text below the head with comments made blank, and each filled line's number."""
    data = text.data
    between = mark.encode()
    width = len(notations)
    if len(data) > limits.MAX_CELLS * 2:
        limits.check_shape(text.source, data.count(b"\n"), width)
    if mark == SPACES:
        data = b"\n".join(b" ".join(line.split()) for line in data.split(b"\n"))
    elif usual > width:  # Most lines end in a delimiter.
        data = data.replace(between * (usual - width) + b"\n", b"\n")
    starts = _line_starts(data)
    limits.check_shape(text.source, len(starts) - 1, width)
    if np.diff(starts).max() > limits.MAX_LINE_CHARACTERS:
        raise InputError(
            f"{text.source} has a line over the limit of {limits.MAX_LINE_CHARACTERS:,} "
            "characters. Save it as a table, with one line for each moment."
        )
    initials = np.frombuffer(data, np.uint8)[starts[first:-1]]
    if np.isin(initials, list(b" \t#/%`" + between)).any() or data.find(b'"', starts[first]) >= 0:
        comment = COMMENT + r"(?!\d)" * (notations[0].kind is Kind.TEXT)  # #1 may be a name.
        blank = rf'\n(?:[ \t"{re.escape(mark)}]++|{comment}.*+)(?=\n)'
        data = re.sub(blank.encode(), b"\n", data.replace(between + b' "', between + b'"'))
        starts = _line_starts(data)
    filled = np.flatnonzero(np.diff(starts[first:]) > 1)
    return memoryview(data)[starts[first] :], filled + first + 1


def _line_starts(data: bytes) -> IntArray:
    return np.append(0, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1)


def _fault(row: Cells, notations: list[Notation], usual: int, mark: str, is_cut: bool) -> str:
    """Say why a line with another number of fields is no row, or nothing if it is one."""
    extra = [cell for cell in row[len(notations) :] if not is_missing(cell)]
    if not extra and len(row) >= min(usual, len(notations)):
        return ""
    pairs = [(one.kind, one.kind_of(cell)) for one, cell in zip(notations, row, strict=False)]
    if extra:  # A remark after the last reading does no harm, but a further value shows a shift.
        fits = all(found in (due, Kind.EMPTY) for due, found in pairs)
        if fits and is_text(extra[0]) and notations[-1].kind is not Kind.TEXT:
            return ""
        fault = "too many fields"
    elif len(row) == 1 and is_text(row[0]):
        fault = _NOTE
    elif mark == SPACES and any(one.kind is Kind.NUMBER for one in notations[len(row) :]):
        fault = "too few fields"  # Spaces do not show which one is absent.
    else:
        fault = "cut short" if is_cut else ""
    return fault and (fault if any(due is found for due, found in pairs) else _NOTE)


def _notes_and_totals(frame: Frame, above: list[Cells]) -> dict[int, str]:
    """Return the rows that are no readings, such as repeated headers, each with its cause."""
    size = frame.row_count
    stamps = [one for one in frame.columns if one.kind is Kind.STAMP]
    has_number = np.any([~np.isnan(column.values) for column in frame.columns], axis=0)
    foot = max(size - _FOOT_ROWS, size // 2)
    causes = {}
    words = defaultdict[int, dict[int, str]](dict)  # Where numbers or times are due, by row.
    for at, column in enumerate(frame.columns):
        if column.kind is not Kind.TEXT:
            for row, word in column.words.items():
                words[row][at] = word
            continue
        for row, cell in enumerate(column.text[foot:].to_pylist(), foot):
            if _SUMMARY.fullmatch(cell or "") and column.text.index(cell).as_py() == row:
                causes[row] = _TOTAL  # No row above has this label.
    for row, own in sorted(words.items()):
        has_no_time = any(frame.columns[at] in stamps for at in own)
        # Below a table's first total, a word in the first column names another.
        follows_total = row >= size - _FOOT_ROWS and _TOTAL in causes.values()
        is_total = follows_total or any(map(_SUMMARY.fullmatch, own.values()))
        if has_number[row] and is_total and (has_no_time or 0 in own):
            causes[row] = _TOTAL
        elif has_no_time or not (has_number[row] or any(one.text[row].is_valid for one in stamps)):
            causes[row] = _NOTE
    has_number[list(causes)] = False
    for row, own in words.items():
        # A code for "no value" may be a column's name too, but it fills many cells alike.
        if len(set(own.values())) > 1:
            _check_no_header(frame, above, row, own, has_number[row + 1 : row + 2].any())
    if len(readings := np.flatnonzero(has_number)) > 5 and _ends_in_sums(frame.columns, readings):
        causes[readings[-1]] = _TOTAL
    return causes


def _check_no_header(
    frame: Frame, above: list[Cells], row: int, words: dict[int, str], has_rows_below: bool
) -> None:
    """Refuse a row of words that names other columns than the header, as in two joined logs."""
    if any(words.items() <= dict(enumerate(line)).items() for line in above[-10:]):
        return
    start = f"Line {frame.lines[row]} of {frame.source}"
    names = list(map(folded, frame.names))
    is_header = frame.has_header and any(folded(word) in names for word in words.values())
    if is_header and any(folded(words[at]) != names[at] for at in words if at):
        raise InputError(
            f"{start} is a second header, with other columns than the first. "
            "Split the file there, and give both parts."
        )
    own = [words.get(at) for at, column in enumerate(frame.columns) if column.kind is Kind.NUMBER]
    is_new = len(set(own).difference([None], *above)) == len(own) > 1
    if is_new and has_rows_below and row and frame.lines[row] > frame.lines[row - 1] + 1:
        raise InputError(f"{start} starts a second table. Keep one in a file or a sheet.")


def _ends_in_sums(columns: Columns, rows: IntArray) -> bool:
    """Tell whether the last of these rows, though it has no label, holds the sums of the others.

    Two columns must agree, and only the first may not, since it may number the rows.
    """
    filled = [column.values for column in columns if 0 < abs(column.values[rows[-1]]) < 1e30]
    with np.errstate(invalid="ignore", over="ignore"):
        agree = (abs(np.nansum(one[rows[:-1]]) / one[rows[-1]] - 1) < 1e-4 for one in filled)
        return len(filled) + next(agree, 0) > 2 and all(agree)
