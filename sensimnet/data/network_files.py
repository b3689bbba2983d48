"""Files of node positions and of measured links."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from sensimnet.core.aliases import Names, Texts
from sensimnet.core.errors import InputError, listed
from sensimnet.data.cells import Kind, is_missing
from sensimnet.data.formats import Reader
from sensimnet.data.frame import Column, Columns, Frame, lines_named
from sensimnet.data.layout import Layout
from sensimnet.data.names import words_of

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
_HEIGHTS = "z height altitude alt elevation depth floor"
_NOT_METRES = "lat latitude lon lng longitude ft feet km cm mm"
_NOT_DELIVERY = "loss lost per error etx rssi snr distance cost"
# The last sentence of a message, where it names a key of [data]. These files have no such keys.
_HINT_WITH_KEY = re.compile(r"(?<=\. )(?:Set|Check|Name|If) (?:(?!\. ).)*data\..*")


@dataclass(frozen=True)
class Positions:
    """Where each node stands, in metres."""

    xy_m: dict[str, tuple[float, float]]
    warnings: Names


@dataclass(frozen=True)
class MeasuredLinks:
    """The measured chance that a frame arrives, by sender and receiver."""

    delivery: dict[tuple[str, str], float]
    warnings: Names


def read_positions(path: Path) -> Positions:
    """Read a table of a name, x and y in metres, with or without a header."""
    table, (name, x, y) = _read(path, "name,x,y", _POSITION_WORDS)
    for column in (x, y):
        if _says(column, _NOT_METRES):
            raise InputError(
                f'In {path}, "{column.name}" is not in metres. Give x and y in metres.'
            )
    xy_m: dict[str, tuple[float, float]] = {}
    positions = zip(x.values.tolist(), y.values.tolist(), strict=True)
    for line, node, position in zip(table.lines, _names(table, name), positions, strict=True):
        start = f"Line {line} of {table.source}"
        if not np.isfinite(position).all():
            raise InputError(f'{start} has no position for "{node}". Give x and y as numbers.')
        if xy_m.setdefault(node, position) != position:
            raise InputError(f'{start} gives "{node}" a second position. Keep one row for a node.')
    # In degrees, a network is under a metre across, far from the origin, and given very finely.
    points = np.array([x.values, y.values])
    across_m = np.ptp(points, axis=1).max()
    is_fine = across_m < 0.05 or np.abs(points - points.round(3)).max() > 1e-5
    if is_fine and 0 < across_m < 1 and 3 < np.abs(points).max() <= 180:
        raise InputError(
            f"The positions in {path} look like latitude and longitude. Give x and y in metres."
        )
    table.warnings += [
        f'{path}: the heights (z) in "{column.name}" are ignored. Links may be longer.'
        for column in table.columns
        if column not in (name, x, y)
        and np.ptp(column.values) > 0
        and (_says(column, _HEIGHTS) or not table.has_header)
    ]
    return Positions(xy_m, tuple(table.warnings))


def read_links(path: Path) -> MeasuredLinks:
    """Read a table of a sender, a receiver and a delivery probability, or a K7 trace.

    A link with several rows, as a trace has for each channel and time, gets their mean.
    """
    table, (sender, receiver, delivery) = _read(path, "from,to,delivery", _LINK_WORDS)
    if _says(delivery, _NOT_DELIVERY):
        raise InputError(
            f'In {path}, "{delivery.name}" is not a delivery probability. Give the chance that a '
            'frame arrives, in a column named "delivery".'
        )
    in_percent = "%" in delivery.name + delivery.unit or _says(delivery, "percent")
    chances = delivery.values / (100 if in_percent else 1)
    senders = _names(table, sender)
    receivers = _names(table, receiver)
    if table.has_header and {sender.name, receiver.name} <= {*senders, *receivers}:
        raise InputError(
            f'The first link in {table.source} has "{delivery.name}" for its delivery probability. '
            "Give a number from 0 to 1, or put the header from,to,delivery above it."
        )
    measured = defaultdict[tuple[str, str], list[float]](list)
    skipped = table.left_out.get("too few fields", [])
    rows = zip(table.lines, senders, receivers, chances, delivery.text.to_pylist(), strict=True)
    for line, start, end, chance, cell in rows:
        if 0 <= chance <= 1:
            measured[start, end].append(chance)
        elif is_missing(cell or ""):
            skipped.append(line)
        else:
            raise InputError(
                f'Line {line} of {table.source} gives the link from "{start}" to "{end}" a '
                f'delivery probability of "{cell}". Give a number from 0 to 1.'
            )
    if skipped:
        lines = lines_named(sorted(skipped))
        table.warnings.append(f"{table.source}: skipped {lines} (a link with no value).")
    if not measured:
        raise InputError(f"{table.source} has no link with a value. Give delivery probabilities.")
    means = {pair: fmean(values) for pair, values in measured.items()}
    return MeasuredLinks(means, tuple(table.warnings))


def _read(path: Path, header: str, words: Texts) -> tuple[Frame, Columns]:
    """Read a table, and find the three columns of the `header` by their names or their order."""
    hint = f"Save it as CSV with decimal points, under the header {header}."
    is_positions = "x" in words
    try:
        table, *more = Reader(Layout(), has_node_names=True).read(path)
    except InputError as error:
        raise InputError(_HINT_WITH_KEY.sub(hint, str(error))) from error
    if more:
        raise InputError(f"{path} holds several tables. Name one file.")
    table.warnings = [
        _HINT_WITH_KEY.sub(f"If that is wrong: {hint}", one) for one in table.warnings
    ]
    for cause, lines in table.left_out.items():
        if cause == "too many fields" or (cause == "too few fields" and is_positions):
            raise InputError(f"Line {lines[0]} of {table.source} has {cause}. Give {header}.")
        if cause != "too few fields":
            table.warnings.append(f"{table.source}: left out {lines_named(lines)} ({cause}).")
    free = [
        column
        for column in table.columns
        if column.kind is not Kind.STAMP
        and not (column.kind is Kind.EMPTY and re.fullmatch(r"c\d+", column.name))
    ]
    if len(free) > 3 and table.has_header and free[0].name == "c1":
        free.pop(0)  # These are the row numbers that a data frame is saved with.
    count = len(free)
    named = {}
    for role, options in words.items():
        for word in options.split():
            if fitting := [one for one in free if word in words_of(one.name)]:
                named[role] = min(fitting, key=lambda column: len(column.name))
                free.remove(named[role])
                break
    # With more than three columns, their order settles only a name that comes first, or x, y and z.
    in_order = count == 3 or (is_positions and (len(named) >= 2 or (count == 4 and not named)))
    if count < 3 or (len(named) < 3 and not in_order):
        raise InputError(
            f"{table.source} has the columns {listed(table.names)} ({table.found}), and it is not "
            f"clear which to use. Give three, under the header {header}."
        )
    return table, [named.get(role) or free.pop(0) for role in header.split(",")]


def _says(column: Column, words: str) -> bool:
    """Tell whether a column's name or unit has one of these words."""
    return not set(words.split()).isdisjoint(words_of(f"{column.name} {column.unit}"))


def _names(table: Frame, column: Column) -> list[str]:
    """Return the nodes' names as they are written, but for the 1.0 that an export makes of a 1."""
    cells: list[Any] = column.text.to_pylist()
    if None in cells:
        line = table.lines[cells.index(None)]
        raise InputError(f"Line {line} of {table.source} lacks a node's name. Fill it in.")
    whole = {cell: re.sub(r"(?<=\d)[.,]0+$", "", cell) for cell in set(cells)}
    if column.kind is not Kind.NUMBER or re.search("[.,]", "".join(whole.values())):
        return cells
    return [whole[cell] for cell in cells]
