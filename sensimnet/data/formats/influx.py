"""InfluxDB's line protocol: `air,node=n1 temp=19.9,count=3i 1742198400000000000`."""

import io
import re
from collections.abc import Iterator
from typing import Any

from sensimnet.data.cells import Cells
from sensimnet.data.formats.text import Text
from sensimnet.data.formats.typed_tables import record_cells

_NAME = r"(?:\\.|[^\\ ,=])++"
_VALUE = r'"(?:\\.|[^"\\])*+"|[-+.\deE]++[iu]?|(?i:t(?:rue)?|f(?:alse)?)\b'
_LINE = re.compile(
    rf"([^\W\d](?:\\.|[^\\ ,=:])*+)((?:,{_NAME}={_NAME})*+) ((?:,?{_NAME}=(?:{_VALUE}))++)"
    r"(?: (\d+))?\s*"
)
_PAIR = re.compile(rf"({_NAME})=((?:{_VALUE})(?![^,])|{_NAME})")
_ESCAPE = re.compile(r'\\([ ,="\\])')


def influx_cells(text: Text) -> Cells | None:
    """Read the text, if most of it is in this format."""
    if 2 * sum(map(bool, map(_LINE.fullmatch, text.sample))) <= len(text.sample):
        return None
    others: list[int] = []
    cells = record_cells(text.source, "InfluxDB line protocol", _records(text, others))
    cells.left_out["not a point"] = others
    return cells


def _records(text: Text, others: list[int]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(map(bytes.decode, io.BytesIO(text.data)), 1):
        if point := _LINE.fullmatch(line):
            pairs = [("time", point[4] or ""), ("measurement", point[1]), *_PAIR.findall(point[2])]
            pairs += [(key, _field(value)) for key, value in _PAIR.findall(point[3])]
            if "\\" in line:
                pairs = [(_ESCAPE.sub(r"\1", key), _ESCAPE.sub(r"\1", cell)) for key, cell in pairs]
            yield number, dict(pairs)
        elif line.strip() and not line.startswith("#"):
            others.append(number)


def _field(value: str) -> str:
    return {"t": "true", "f": "false"}.get(value[0].lower()) or value.rstrip("iu").strip('"')
