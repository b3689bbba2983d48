"""Logs of messages, in which each line names its values: `a=1`, `'Temp': state 4 °C`, or a point of
InfluxDB's line protocol.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from sensimnet.core.aliases import Texts
from sensimnet.data.cells import UNIT, is_text, label_and_unit
from sensimnet.data.formats.stored import from_records
from sensimnet.data.formats.text import Text, find_delimiter, is_comment, split_fields
from sensimnet.data.frame import Frame
from sensimnet.data.names import matches

_STAMP = re.compile(
    r"(?<![\w.:-])(?:(?:[A-Z][a-z]{2} +\d\d?|\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4})[T_ ,;:\t]+\d\d?[-:]"
    r"|\d\d?:)\d\d(?:[-:]\d\d(?:[.:]\d+|,\d{3}\b(?!,))?)?(?: ?[AP]M\b)?"
    r"(?:Z| ?[+-]\d\d:?\d\d\b| (?:UTC|[A-Z]{1,2}[SEDM]T)\b)?|^\W?1\d{9}(?:\d{3}|\.\d+)?\b"
    r"|\b20\d{6}[T_-]\d{6}\b"
)
_WORD = r"[^\W\d][\w./%°-]{0,60}+(?: ?[(\[][^()\[\]]{1,12}[)\]])?"
_NUMBER = r"[-+−]?\d++(?>(?:[.,]\d++)*)(?:[eE][-+]?\d++)?"
_READING = rf"(?:{_NUMBER}(?: ?\*?(?i:{UNIT})(?![\w:=]| [:=]))?|(?i:nan))(?![\w:]|[.-]\w)"
_FIELD = re.compile(
    rf'(?<![\w.])(?:({_WORD})=(?:({_READING})|"([^"]*)"|([^\s,;&|)\]}}]+))'
    rf"|((?:{_WORD} ){{0,2}}{_WORD})'?(?: ?:| =)[ \t]*'?({_READING}))"
    rf"|(?:^|(?<=[,;|\t\n]))[ \[]*({_NUMBER})(?![^,;|\s\]])"
)
is_bare = re.compile(r"c\d+").fullmatch  # Such a field has only its position for a name.

# A name, in quotes or after a word such as "sensor", then perhaps a quantity, and the one value of
# the line. ESPHome writes "'Temp': Sending state 22.4 °C with 1 decimals" or "'Temp' >> 22.4 °C",
# and openHAB "Item 'Temp' changed from 22.3 °C to 22.4 °C".
_FILLER = r"(?>(?: (?:sending|state|got|report\w*|read\w*|is|new|now|value|payload|[->=]+))*)"
_NAMED_VALUE = re.compile(
    r"""[^{'"]*?(?:['"]|\b(?:sensor|device|node) )(?P<name>(?<! )[^'"]++|[\w./-]++)['"]?[:,]?"""
    rf"(?: changed from .* to|{_FILLER}(?P<quantity>(?: [a-z]+){{,2}}?){_FILLER}:?) '?"
    rf"(?P<value>{_NUMBER}|nan|on|off|unavailable|unknown|undef|null)(?![\w.:])"
    rf" ?(?P<unit>(?:{UNIT})(?!\w))?\D*?(?: with \d.*| \(.*)?",
    re.IGNORECASE,
)

_KEY = r"(?>(?:\\.|[^\\ ,=])+)"
_VALUE = r'"(?>(?:\\.|[^"\\])*)"|[-+.\deE]++[iu]?|(?i:t(?:rue)?|f(?:alse)?)\b'
# A measurement may have any name. But with no time at the end, a stamp at the start is no name.
_POINT = re.compile(
    rf"(?=[^\d\[#]|[^#].* \d+\s*$)(?![^ ,]*: .*\D\d{{0,8}}$)({_KEY})((?>(?:,{_KEY}={_KEY})*)) "
    rf"((?>(?:,?{_KEY}=(?:{_VALUE}))+))(?: (\d+))?\s*"
)
_PAIR = re.compile(rf"({_KEY})=((?:{_VALUE})(?![^,])|{_KEY})")
_ESCAPE = re.compile(r'\\([ ,="\\])')


def influx_frame(text: Text) -> Frame | None:
    """Read the text, if most of it is like `air,node=n1 temp=19.9,count=3i 1742198400000000000`."""
    if 2 * sum(map(bool, map(_POINT.fullmatch, text.sample))) <= len(text.sample):
        return None

    def points() -> Iterator[tuple[int, Texts]]:
        for number, line in text.lines():
            if point := _POINT.fullmatch(line):
                pairs = [
                    ("time", point[4] or ""),
                    ("measurement", point[1]),
                    *_PAIR.findall(point[2]),
                ]
                pairs += [(key, _field_text(value)) for key, value in _PAIR.findall(point[3])]
                if "\\" in line:
                    pairs = [tuple(_ESCAPE.sub(r"\1", part) for part in pair) for pair in pairs]
                yield number, dict(pairs)
            elif line.strip() and not line.startswith("#"):
                others.append(number)

    others: list[int] = []
    frame = from_records(text.source, "InfluxDB line protocol", points())
    frame.left_out["not a point"] = others
    return frame


def _field_text(value: str) -> str:
    return {"t": "true", "f": "false"}.get(value[0].lower()) or value.rstrip("iu").strip('"')


def named_value_frame(text: Text) -> Frame | None:
    """Read the text as a long table, if many lines have a stamp, a name and a value."""

    def row(line: str) -> Texts:
        message = _NAMED_VALUE.fullmatch(line)
        if not (message and (stamp := _stamp_in(line[: message.start("name")]))):
            return {}
        cells = message.groupdict("") | {"line stamp": stamp}
        cells["name"] += cells.pop("quantity")
        return cells

    if len(list(filter(row, text.sample))) < max(len(text.sample) / 10, 3):
        return None
    rows = ((number, cells) for number, line in text.lines() if (cells := row(line)))
    return from_records(text.source, f"{text.found}, messages with a name and a value", rows)


def _stamp_in(line: str) -> str:
    stamp = _STAMP.search(line, 0, 200)
    return stamp[0].lstrip("[(") if stamp else ""


def fields_in(line: str) -> tuple[str, Texts]:
    """Return a line's stamp, and its values by label. A bare number is named by its position.

    >>> fields_in("[12:00:01] stored: t=19.5, node=n1 Dew point: 4 C")
    ('12:00:01', {'t': '19.5', 'node': 'n1', 'Dew point': '4 C'})
    """
    stamp = _stamp_in(line)
    fields = Texts()
    for field in _FIELD.finditer(line.replace(stamp, "", 1)):
        label = field[1] or field[5] or f"c{len(fields) + 1 + bool(stamp)}"
        label += f" {len(fields) + 1}" * (label in fields)  # "Temp: 20 C Temp: 68 F"
        fields[label] = field[field.lastindex or 0]
    return re.sub("[;\t]", " ", stamp), fields


def labelled_frame(text: Text, wanted: Collection[str]) -> Frame | None:
    """Read the text, if more of its numbers have labels that recur than have none."""
    lines = text.sample
    if sum(bool(re.search(r"[^\d\s] ?[:=]", line)) for line in lines) < 3:
        return None
    delimiter = find_delimiter("", lines, None)
    shapes = Counter(tuple(map(_label_of, split_fields(line, delimiter))) for line in lines)
    if any(None not in shape and count > 0.8 * len(lines) for shape, count in shapes.items()):
        return None  # Each label has a column of its own, so this is a delimited text.
    counts = Counter(label for line in lines for label in fields_in(line)[1])
    labels = {label: count for label, count in counts.items() if count > 2 and not is_bare(label)}
    unlabelled = _FIELD.sub(lambda field: f" {field[7] or ''} ", _STAMP.sub("", "\n".join(lines)))
    bare = len(re.findall(r"(?<![\w\[.])\d[\d.]*", unlabelled))
    if not any(matches(name.split(" ", n)[-1], [*labels]) for name in wanted for n in (0, 1)):
        in_header = any(name in line for name in wanted for line in text.head[:9])
        if in_header or len(labels) < 2 or sum(labels.values()) <= bare:
            return None
    in_turn = min(labels.values()) > 0.8 * max(labels.values())
    frame = from_records(text.source, f"{text.found}, labelled values", _records(text, in_turn))
    # "got temp: 19" only announces what "temp=19" stores.
    starts = {one.name: one.text[:200].drop_null().to_pylist() for one in frame.columns}
    for column in list(frame.columns):
        pairs = zip(
            starts[column.name], starts.get(column.name.partition(" ")[2], ()), strict=False
        )
        if sum(one == other for one, other in pairs) > 0.8 * len(starts[column.name]):
            frame.columns.remove(column)
    return frame


def _label_of(cell: str) -> str | None:
    """Return a number's label, or None for a cell that is no number but may hold labels."""
    return None if is_text(cell) and re.search("[:=]", cell) else label_and_unit(cell)[0]


def _records(text: Text, in_turn: bool) -> Iterator[tuple[int, Texts]]:
    """Make a row of the lines that follow one another, until the labels start again.

    Where the labels do not come `in_turn`, each new stamp starts a row too.
    """
    ranks: dict[str, int] = {}
    row: Texts = {}
    start = 0
    last_rank = -1
    for number, line in text.lines():
        stamp, fields = fields_in(line)
        if is_comment(line) or all(map(is_bare, fields)):
            continue
        own = [ranks.setdefault(label, len(ranks)) for label in fields if not is_bare(label)]
        is_later = not in_turn and stamp and stamp != row.get("line stamp")
        if row and (own[0] <= last_rank or is_later):
            yield start, row
            row = {}
        if not row:
            start = number
            row = {"line stamp": stamp} if stamp else {}
        row |= fields
        last_rank = max(own)
    yield start, row
