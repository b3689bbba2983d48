"""Files of node positions and of measured links."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from sensimnet.core.errors import InputError, listed
from sensimnet.data.cells import Cells, Kind
from sensimnet.data.formats.choice import Reading
from sensimnet.data.layout import Ambiguity, Layout
from sensimnet.data.names import words_of
from sensimnet.data.numbers import is_missing
from sensimnet.data.tables.columns import ParsedColumn
from sensimnet.data.tables.table import ParsedTable, lines_named, parse_table

# The words that mark each column in a header, the most telling first.
_POSITION_WORDS = {
    "x": "x east easting",
    "y": "y north northing",
    "name": "name node mote id nodeid moteid sensor label device",
}
_LINK_WORDS = {
    "delivery": "pdr prr delivery probability prob p success reliability ratio quality",
    "from": "from src source sender transmitter tx origin von",
    "to": "to dst dest destination receiver rx target nach",
}
_HEIGHTS = {"z", "height", "altitude", "alt", "elevation", "depth", "floor"}
_NOT_METRES = {"lat", "latitude", "lon", "lng", "longitude", "ft", "feet", "km", "cm", "mm"}
_NOT_DELIVERY = {"loss", "lost", "per", "error", "etx", "rssi", "snr", "distance", "cost"}


@dataclass(frozen=True)
class Positions:
    """Where each node stands, in metres."""

    xy_m: dict[str, tuple[float, float]]
    warnings: tuple[str, ...]
    sha256: str


@dataclass(frozen=True)
class MeasuredLinks:
    """The measured chance that a frame arrives, by sender and receiver."""

    delivery: dict[tuple[str, str], float]
    warnings: tuple[str, ...]
    sha256: str


def read_positions(path: Path) -> Positions:
    """Read a table of a name, x and y in metres, with or without a header."""
    table, _, warnings, sha256 = _read(path, "name,x,y")
    name, x, y = _columns(table, _POSITION_WORDS, ("name", "x", "y"))
    for column in (x, y):
        if _NOT_METRES.intersection(words_of(f"{column.name} {column.notation.unit}")):
            raise InputError(
                f'In {path}, "{column.name}" is not in metres. Give x and y in metres.'
            )
    xy_m: dict[str, tuple[float, float]] = {}
    for row, node in enumerate(_node_names(table, name)):
        place = (float(x.values[row]), float(y.values[row]))
        start = f"Line {table.lines[row]} of {table.source}"
        if not np.isfinite(place).all():
            raise InputError(f'{start} has no position for "{node}". Give x and y as numbers.')
        if xy_m.setdefault(node, place) != place:
            raise InputError(f'{start} gives "{node}" a second position. Keep one row for a node.')
    places = np.array(list(xy_m.values()))
    # A network under a metre across, far from the origin and given to a tenth of a millimetre.
    across_m = np.ptp(places, axis=0).max()
    is_fine = across_m < 0.05 or np.abs(places * 1e3 - np.round(places * 1e3)).max() > 0.01
    if is_fine and 0 < across_m < 1 < np.abs(places).max() / 3 <= 60:
        raise InputError(
            f"The positions in {path} look like latitude and longitude. Give x and y in metres."
        )
    rest = [one for one in table.columns if one not in (name, x, y) and np.ptp(one.values) > 0]
    if heights := [one for one in rest if _HEIGHTS & {*words_of(one.name)} or not table.has_header]:
        warnings.append(
            f'{path}: the heights (z) in "{heights[0].name}" are ignored. Links may be longer.'
        )
    return Positions(xy_m, tuple(warnings), sha256)


def read_links(path: Path) -> MeasuredLinks:
    """Read a table of a sender, a receiver and a delivery probability, or a K7 trace.

    A link with several rows, as a trace has for each channel and time, gets their mean.
    """
    table, cells, warnings, sha256 = _read(path, "from,to,delivery")
    sender, receiver, delivery = _columns(table, _LINK_WORDS, ("from", "to", "delivery"))
    if _NOT_DELIVERY.intersection(words_of(delivery.name)):
        raise InputError(
            f'In {path}, "{delivery.name}" is not a delivery probability. Give the chance that a '
            'frame arrives, in a column named "delivery".'
        )
    percent = "%" in delivery.name + delivery.notation.unit or "percent" in words_of(delivery.name)
    chances = delivery.values / (100 if percent else 1)
    senders, receivers = _node_names(table, sender), _node_names(table, receiver)
    if table.has_header and {sender.name, receiver.name} <= {*senders, *receivers}:
        raise InputError(
            f'The first link in {table.source} has "{delivery.name}" for its delivery probability. '
            "Give a number from 0 to 1, or put the header from,to,delivery above it."
        )
    measured: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    skipped = []
    for row, pair in enumerate(zip(senders, receivers, strict=True)):
        line, chance, cell = table.lines[row], chances[row], _word(delivery, row)
        if 0 <= chance <= 1:
            measured[pair].append(chance)
        elif is_missing(cell):
            skipped.append(line)
        else:
            raise InputError(
                f'Line {line} of {table.source} gives the link from "{pair[0]}" to "{pair[1]}" a '
                f'delivery probability of "{cell}". Give a number from 0 to 1.'
            )
    if skipped := sorted(skipped + cells.left_out.get("too few fields", [])):
        warnings.append(f"{table.source}: skipped {lines_named(skipped)} (a link with no value).")
    if not measured:
        raise InputError(f"{table.source} has no link with a value. Give delivery probabilities.")
    means = {pair: fmean(values) for pair, values in measured.items()}
    return MeasuredLinks(means, tuple(warnings), sha256)


def _read(path: Path, header: str) -> tuple[ParsedTable, Cells, list[str], str]:
    """Read a table, giving each ambiguity a cure that needs no key."""
    cure = f"Save it as CSV with decimal points, under the header {header}."
    try:
        reading = Reading(Layout(), nodes=True)
        cells, *more = reading.cells(path)
        if more:
            raise InputError(f"{path} holds several tables. Name one file.")
        table = parse_table(cells, None, as_text=True)
    except Ambiguity as error:
        raise InputError(f"{error.cause} {cure}") from error
    warnings = [f"{one.cause} If that is wrong: {cure}" for one in cells.warnings]
    if not table.has_header and (titles := [n for n, row in enumerate(cells.above, 1) if any(row)]):
        warnings.append(f"{table.source}: took {lines_named(titles)} for a title.")
    for cause, lines in cells.left_out.items():
        if cause == "too many fields" or (cause == "too few fields" and header == "name,x,y"):
            raise InputError(f"Line {lines[0]} of {table.source} has {cause}. Give {header}.")
        if cause != "too few fields":
            warnings.append(f"{table.source}: left out {lines_named(lines)} ({cause}).")
    return table, cells, warnings, reading.sha256


def _columns(
    table: ParsedTable, words: dict[str, str], roles: tuple[str, str, str]
) -> list[ParsedColumn]:
    """Return the columns for three roles: by their names, and else by their order."""
    free = [one for one in table.columns if one.kind is not Kind.STAMP]
    free = [
        one for one in free if one.kind is not Kind.EMPTY or not re.fullmatch(r"c\d+", one.name)
    ]
    if len(free) > 3 and table.has_header and free[0].name == "c1":
        free.pop(0)  # The row numbers that a data frame is saved with.
    count = len(free)
    named = {}
    for role, options in words.items():
        for word in options.split():
            fitting = [column for column in free if word in words_of(column.name)]
            if fitting and role not in named:
                named[role] = min(fitting, key=lambda column: len(column.name))
                free.remove(named[role])
    # With more than three columns, order settles only a name that comes first, or x, y and z.
    in_order = count == 3 or ("x" in roles and (len(named) >= 2 or (count == 4 and not named)))
    if count < 3 or (len(named) < 3 and not in_order):
        raise InputError(
            f"{table.source} has the columns {listed(table.names)} ({table.found}), and it is not "
            f"clear which to use. Give three, under the header {','.join(roles)}."
        )
    return [named.get(role) or free.pop(0) for role in roles]


def _word(column: ParsedColumn, row: int) -> str:
    return "" if column.words is None else column.words[row] or ""


def _node_names(table: ParsedTable, column: ParsedColumn) -> list[str]:
    """Return the names as written, but for the 1.0 that an export makes of a 1."""
    cells = [_word(column, row) for row in range(len(table.lines))]
    if "" in cells:
        line = table.lines[cells.index("")]
        raise InputError(f"Line {line} of {table.source} lacks a node's name. Fill it in.")
    plain = {cell: cell for cell in cells}
    if column.kind is Kind.NUMBER:
        numbers = {cell: column.notation.number(cell) for cell in plain if re.search("[.,]", cell)}
        if all(number is not None and number.is_integer() for number in numbers.values()):
            plain |= {cell: f"{number:.0f}" for cell, number in numbers.items()}
    return [plain[cell] for cell in cells]
