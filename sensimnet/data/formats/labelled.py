"""Labelled values (`a=1`, `Dew point: 4 °C`) among the other lines of a log."""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterator

from sensimnet.data.cells import Cells, Kind, kind_of
from sensimnet.data.formats.fields import find_delimiter, is_comment, split_fields
from sensimnet.data.formats.text import Text
from sensimnet.data.formats.typed_tables import record_cells
from sensimnet.data.names import matches
from sensimnet.data.numbers import UNIT, label_and_unit

_STAMP = re.compile(
    r"(?<![\w.:-])(?:(?:[A-Z][a-z]{2} +\d\d?|\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4})[T_ ,;:\t]+\d\d?[-:]"
    r"|\d\d?:)\d\d(?:[-:]\d\d(?:[.:]\d+|,\d{3}\b(?!,))?)?(?: ?[AP]M\b)?"
    r"(?:Z| ?[+-]\d\d:?\d\d\b| (?:UTC|[A-Z]{1,2}[SEDM]T)\b)?|^\W?1\d{9}(?:\d{3}|\.\d+)?\b"
    r"|\b20\d{6}[T_-]\d{6}\b"
)
_WORD = r"[^\W\d][\w./%°-]{0,60}+(?: ?[(\[][^()\[\]]{1,12}[)\]])?"
_NUMBER = r"[-+−]?\d++(?:[.,]\d++)*+(?:[eE][-+]?\d++)?"
_READING = rf"(?:{_NUMBER}(?: ?\*?(?i:{UNIT})(?![\w:=]| [:=]))?|(?i:nan))(?![\w:]|[.-]\w)"
_FIELD = re.compile(
    rf'(?<![\w.])(?:({_WORD})=(?:({_READING})|"([^"]*)"|([^\s,;&|)\]}}]+))'
    rf"|((?:{_WORD} ){{0,2}}{_WORD})'?(?: ?:| =)[ \t]*'?({_READING}))"
    rf"|(?:^|(?<=[,;|\t]))[ \[]*({_NUMBER})(?![^,;|\s\]])"
)


def fields_in(line: str) -> tuple[str, dict[str, str]]:
    """Return a line's stamp, and its values by label. A bare number is named by its place.

    >>> fields_in("[12:00:01] stored: t=19.5, node=n1 Dew point: 4 C")
    ('12:00:01', {'t': '19.5', 'node': 'n1', 'Dew point': '4 C'})
    """
    stamp = _STAMP.search(line, 0, 200)
    line = line.replace(stamp[0], "", 1) if stamp else line
    fields: dict[str, str] = {}
    for field in _FIELD.finditer(line):
        label = field[1] or field[5] or f"c{len(fields) + 1 + bool(stamp)}"
        label += f" {len(fields) + 1}" * (label in fields)  # "Temp: 20 C Temp: 68 F"
        fields[label] = field[field.lastindex or 0]
    return re.sub("[;\t]", " ", stamp[0]).lstrip("[(") if stamp else "", fields


def is_bare(label: str) -> bool:
    """Tell whether a field has only its place for a name."""
    return bool(re.fullmatch(r"c\d+", label))


def labelled_cells(text: Text, wanted: Collection[str]) -> Cells | None:
    """Read the text, if more of its numbers have labels that recur than have none."""
    lines = text.sample
    if sum(bool(re.search(r"[^\d\s] ?[:=]", line)) for line in lines) < 3:
        return None
    mark = find_delimiter("", lines, None)
    shapes = Counter(tuple(map(_label_of, split_fields(line, mark))) for line in lines)
    if any(None not in shape and count > 0.8 * len(lines) for shape, count in shapes.items()):
        return None  # Each label has a column of its own.
    counts = Counter(label for line in lines for label in fields_in(line)[1])
    labels = [label for label, count in counts.items() if count > 2 and not is_bare(label)]
    bare = sum(
        len(re.findall(r"(?<![\w\[.])\d[\d.]*", _FIELD.sub(_if_bare, _STAMP.sub("", line))))
        for line in lines
    )
    is_asked = any(matches(name.split(" ", n)[-1], labels) for name in wanted for n in (0, 1))
    outnumber = len(labels) > 1 and sum(counts[label] for label in labels) > bare
    if not (is_asked or outnumber):
        return None
    if wanted and not is_asked and any(name in line for name in wanted for line in text.head()[:9]):
        return None  # A header has the names.
    cells = record_cells(text.source, f"{text.found}, labelled values", _records(text))
    # "got temp: 19" only announces what "temp=19" stores.
    for name in [name for name in cells.names if name.partition(" ")[2] in cells.names]:
        at, other = cells.names.index(name), cells.names.index(name.partition(" ")[2])
        announced, stored = (cells.columns[place][:200].to_pylist() for place in (at, other))
        same = [one == two is not None for one, two in zip(announced, stored, strict=True)]
        if sum(same) > 0.8 * len(same):
            del cells.names[at], cells.columns[at]
    return cells


def _label_of(cell: str) -> str | None:
    """Return a number's label, and None for a cell that is no number but may hold labels."""
    if kind_of(cell) is Kind.TEXT and re.search("[:=]", cell):
        return None
    return (label_and_unit(cell) or [""])[0]


def _if_bare(field: re.Match[str]) -> str:
    return field[0] if field[7] else " "


def _records(text: Text) -> Iterator[tuple[int, dict[str, str]]]:
    """Make a row of the lines that follow one another until the labels start again."""
    ranks: dict[str, int] = {}
    row: dict[str, str] = {}
    start, last = 0, -1
    for number, line in enumerate(map(bytes.decode, io.BytesIO(text.data)), 1):
        stamp, fields = fields_in(line)
        if is_comment(line) or all(map(is_bare, fields)):
            continue
        own = [ranks.setdefault(label, len(ranks)) for label in fields if not is_bare(label)]
        if row and own[0] <= last:
            yield start, row
            row = {}
        if not row:
            start, row = number, {"line stamp": stamp} if stamp else {}
        row |= fields
        last = max(own)
    yield start, row
