"""JSON, JSON Lines and SenML: flat or nested, in batches, or after a prefix on each line."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from sensimnet.core.aliases import Fields
from sensimnet.core.errors import InputError
from sensimnet.data import limits
from sensimnet.data.cells import is_text
from sensimnet.data.formats.messages import fields_in, is_bare
from sensimnet.data.formats.stored import from_records, unparsed
from sensimnet.data.formats.text import Text
from sensimnet.data.frame import Frame
from sensimnet.data.names import is_time_name

Record = Fields
ValuesByLine = Iterator[tuple[int, Any]]  # Each JSON value, after the number of its line.

_START = re.compile(r'(?:\[\s*)?\{\s*"[^"]')
_OPENING = re.compile(r'\{\s*"|\[\s*[\[{]')
_BETWEEN = re.compile(r"[\s,]*+(?>(?:(?://|```|#).*+[\s,]*+)*)")
_GATEWAYS = re.compile("rx_?(?:metadata|info)|gateways|gws|hotspots", re.IGNORECASE)
_SHORT_LIST = 16  # Up to this long, a list of numbers is one reading with parts, such as x, y, z.
# How Zigbee2MQTT logs a message. Its own topics, and commands to a device, hold no readings.
_PUBLISHED = re.compile(
    r"topic '(?>[^'/]*/|)(?!bridge/)([^']*?)(/availability|/[gs]et)?', payload '"
)
_NESTING = {dict, list}
_PLAIN_TYPES = {int: "double", float: "double", type(None): "double", str: "string", bool: "bool"}
_DECODER = json.JSONDecoder(strict=False)


def json_frame(text: Text) -> Frame | None:
    """Read the text, if it starts as a document does or is mostly objects on lines."""
    split = [line.partition("{") for line in text.sample if _START.search(line)]
    # After numbers with no names, an object is only the last cell of a table's row.
    inside = [
        rest for before, _, rest in split if len([*filter(is_bare, fields_in(before)[1])]) < 2
    ]
    is_published = any(before.endswith("payload '") for before, _, _ in split)
    is_lines = is_published or sum(map(len, inside)) > 0.3 * sum(map(len, text.sample))
    start = _BETWEEN.sub("", text.data[:100_000].decode(errors="ignore"), count=1)
    is_document = bool(_OPENING.match(start))
    with suppress(ValueError, RecursionError):  # An object may be the title of a table.
        is_document &= not re.match(r"[\s,]*[^\s,{\[`]", start[_DECODER.raw_decode(start)[1] :])
    if not (is_lines or is_document):
        return None
    if frame := _flat_lines(text):
        return frame
    others: list[int] = []
    values = _published(text, others) if is_published else _values(text, others, is_lines)
    try:
        rows = ((line, row) for line, value in values for row in _rows(value, "", 0))
        frame = from_records(text.source, "JSON", rows)
    except RecursionError:
        raise InputError(
            f"{text.source} is over the limit of {limits.MAX_JSON_DEPTH} levels of nesting. "
            "Save it flatter."
        ) from None
    if others and not frame.columns:
        raise InputError(f"Line {others[0]} of {text.source} is damaged JSON. Save it again.")
    frame.left_out["not JSON"] = others
    return frame


def _flat_lines(text: Text) -> Frame | None:
    """Let Arrow read the text, if each line has only the plain fields of the first."""
    import pyarrow as pa
    from pyarrow.json import ParseOptions, ReadOptions, read_json

    try:
        first = json.loads(text.data[: text.data.index(b"\n")])
        types = {key: _PLAIN_TYPES[type(value)] for key, value in dict.items(first)}
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    limits.check_shape(text.source, count := text.data.count(b"\n"), len(types))
    with suppress(ValueError):
        fields = ParseOptions(pa.schema(types), unexpected_field_behavior="error")
        table = read_json(pa.py_buffer(text.data), ReadOptions(use_threads=False), fields)
        if len(table) == count:
            return unparsed(text.source, "JSON", types, table.columns, range(1, count + 1))
    return None


def _published(text: Text, others: list[int]) -> ValuesByLine:
    """Yield the messages in Zigbee2MQTT's log. A device that goes offline has no values."""
    seen: dict[str, Record] = {}
    for number, line in text.lines():
        if topic := _PUBLISHED.search(line):
            device = topic[1]
            payload = line[topic.end() :]
            start = {"line stamp": fields_in(line[: topic.start()])[0], "topic": device}
            if topic[2] and "offline" in payload:
                yield number, seen.get(device, {}) | start
            elif not topic[2] and payload.startswith("{"):
                for _, value in _lines([payload], number, others):
                    seen[device] = dict.fromkeys(value, "unavailable")
                    yield number, start | value


def _values(text: Text, others: list[int], is_lines: bool) -> ValuesByLine:
    """Yield each value with its line, going line by line from the first that is no JSON."""
    whole = text.data.decode()
    line = 1
    before = 0
    end = 0
    while (gap := _BETWEEN.match(whole, end)) and (start := gap.end()) < len(whole):
        line += whole.count("\n", before, start)
        before = start
        opens = whole[start] == "{" or _OPENING.match(whole, start)
        try:
            value, end = _DECODER.raw_decode(whole, start if opens else len(whole))
        except ValueError as error:
            if not (is_lines or end):
                raise InputError(
                    f"{text.source} is JSON that is damaged or cut short ({error}). Save it again."
                ) from error
            yield from _lines(whole[start:].split("\n"), line, others)
            return
        yield line, value


def _lines(lines: Iterable[str], first: int, others: list[int]) -> ValuesByLine:
    """Yield each line's value, with the stamp and the words that stand before it."""
    for number, line in enumerate(lines, first):
        start = _START.search(line)
        at = start.start() if start else 0
        value = None
        with suppress(ValueError):
            value, end = _DECODER.raw_decode(line, at)
            while more := _START.search(line, end):  # Objects with no line end between them.
                yield number, value
                value, end = _DECODER.raw_decode(line, more.start())
        if at and isinstance(value, dict):
            stamp, fields = fields_in(line[:at])
            topic = line[:at].replace(stamp, "").strip(" \t[]|,;:>-")
            before = {"line stamp": stamp} | (fields or {"topic": topic})
            value = {key: cell for key, cell in before.items() if cell} | value
        if isinstance(value, dict | list):
            yield number, value
        elif line.strip(" \t[],"):
            others.append(number)


def _rows(value: Any, path: str, depth: int) -> Iterator[Record]:
    """Yield one flat row, or one for each entry of the batches that the value holds."""
    if type(value) is dict and _NESTING.isdisjoint(map(type, value.values())):
        yield value
        return
    shared: Record = {}
    batches: dict[str, list[Any]] = {}
    _flatten(value, "", depth, shared, batches)
    if not batches:
        yield shared
    for name, entries in batches.items():
        limits.check_shape("A list in the JSON", len(entries), len(shared))
        label = {f"name of {path}list": name} if len(batches) > 1 else {}
        for entry in entries:
            for row in _rows(entry, f"{path}inner ", depth + name.count(".") + 2):
                yield shared | label | row


def _flatten(value: Any, path: str, depth: int, row: Record, batches: dict[str, list[Any]]) -> None:
    """Put a value's plain fields into `row` under dotted names, and its tables into `batches`."""
    if not isinstance(value, dict | list):
        row[path] = value
    elif depth >= limits.MAX_JSON_DEPTH:
        raise RecursionError
    elif not _GATEWAYS.fullmatch(path.rpartition(".")[2]) and (entries := _entries(value)):
        batches[path] = entries
    else:
        limits.check_shape("A row of the JSON", 1, len(value))
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            name = f"{path}.{key}" if path else key if isinstance(key, str) else f"c{key + 1}"
            _flatten(item, name, depth + 1, row, batches)


def _entries(value: Record | list[Any]) -> list[Any]:
    """Return the rows of a list or an object that is a table, in any of the usual forms."""
    if isinstance(value, list):
        if value and all(isinstance(item, dict) for item in value):
            is_senml = {"bn", "bt"} & value[0].keys() or (
                value[0].keys() - {"t", "u"} == {"n", "v"}
            )
            return list(_senml_rows(value)) if is_senml else value
        first = value[0] if len(value) > 1 and isinstance(value[0], list) else [0]
        if all(isinstance(name, str) and is_text(name) for name in first):  # A header.
            return _entries({"columns": first, "rows": value[1:]})
        return value if all(isinstance(item, dict | list) for item in value) else []
    lists = {key: item for key, item in value.items() if isinstance(item, list) and item}
    grid = lists.get("data") or lists.get("values") or lists.get("rows") or [None]
    if "columns" in lists and all(isinstance(row, list) for row in grid):
        rows = [dict(zip(map(str, lists["columns"]), row, strict=False)) for row in grid]
        indexed = zip(lists.get("index", ()), rows, strict=False)
        return [{"index": key} | row for key, row in indexed] or rows
    columns = {key: item for key, item in lists.items() if not isinstance(item[0], dict | list)}
    sizes = set(map(len, columns.values()))
    if len(columns) > 1 == len(sizes) and (
        max(sizes) > _SHORT_LIST or any(map(is_time_name, columns))
    ):
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if len(value) < 2 or not all(isinstance(item, dict) and item for item in value.values()):
        return []
    if not all(re.match(r"[-\d]", key) for key in value):  # Rows go by a number, time or id.
        keys = next(iter(value.values()))
        if len(keys) < 3 or not all(re.match(r"\d", key) for key in keys):
            return []
        limits.check_shape("A table in the JSON", len(keys), len(value))
        value = {key: {name: value[name].get(key) for name in value} for key in keys}
    return [{"index": key} | item for key, item in value.items()]


def _senml_rows(pack: list[Record]) -> Iterator[Record]:
    """Resolve a SenML pack (RFC 8428), in which a base field applies until it is given again."""
    base: Record = {}
    for record in pack:
        base |= {key: record[key] for key in record if key.startswith("b")}
        key = "v" if "v" in record else "s"
        if key in record or "vb" in record:
            yield {
                "time (s)": _plus(base.get("bt", 0), record.get("t", 0)),
                "name": str(base.get("bn", "")) + str(record.get("n", "")).strip(),
                "value": record.get("vb", _plus(base.get(f"b{key}", 0), record.get(key))),
                "unit": record.get("u", base.get("bu")),
            }


def _plus(base: Any, own: Any) -> Any:
    """Add a record's number to its base. What is no number stays, for a warning to show."""
    with suppress(TypeError, ValueError):
        return float(base) + float(own)
    return own or None
