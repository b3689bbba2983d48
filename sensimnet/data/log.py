"""A log's parts as one frame: stacked where they follow each other, and otherwise joined."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from sensimnet.core.compiled import keep_freed_memory
from sensimnet.core.errors import InputError, listed
from sensimnet.data import limits
from sensimnet.data.cells import Kind
from sensimnet.data.clock import find_clock
from sensimnet.data.formats import Files, Reader
from sensimnet.data.frame import PART, Columns, Frame, few, lines_named, stack
from sensimnet.data.layout import Layout
from sensimnet.data.names import distinct, node_words, repeated
from sensimnet.data.signals import find_signals

# Parts are of one series if their names are the same once one of these is taken out: everything, a
# date, the file's name, the last number, the folder, or nothing.
_DIFFERENCES = (
    ".*",
    r"[-_ /]*\d{4}[-_./]?\d\d[-\d_.T]*",
    "/[^/]*$",
    r"[-_ ]*\d+(?=\D*$)",
    ".*/",
    "$",
)
_ENDING = re.compile(r'(?:\.[A-Za-z]\w{0,6})*(?:, \w+ "(.*)")?$')  # With the name of any sheet.


def read_log(files: Files, layout: Layout, wanted: Collection[str] = ()) -> Frame:
    """Read a log. Names in `wanted` help to find the header, the sheet and the sensors."""
    import pyarrow as pa

    keep_freed_memory()
    reader = Reader(layout, layout.long or wanted)
    parts = reader.read(files)
    pa.default_memory_pool().release_unused()  # Arrow would keep what its cells took.
    warnings = []
    left_out = dict[str, list[int]]()
    for number, part in enumerate(parts):
        part.lines += number * PART
        warnings += part.warnings
        for cause, lines in part.left_out.items():
            warnings.append(f"{part.source}: left out {lines_named(lines)} ({cause}).")
            left_out.setdefault(cause, []).extend(lines)
    log = (
        find_signals(parts[0], layout, wanted)
        if len(parts) == 1
        else _one_log(reader, parts, wanted)
    )
    return replace(
        log,
        has_header=log.has_header or bool(layout.columns),
        warnings=few(reader.warnings) + few(log.warnings) + few(warnings),
        sha256=reader.sha256,
        parts=[part.source for part in parts],
        left_out=left_out,
    )


def _one_log(reader: Reader, parts: list[Frame], wanted: Collection[str]) -> Frame:
    """Put the parts together. Those with much the same columns are a family, and may be stacked."""
    originals = {np.sort(_row_hashes(part.columns)).tobytes(): part for part in reversed(parts)}
    labels = dict(zip(parts, _labels(parts), strict=True))
    if copies := [labels.pop(part) for part in parts if part not in originals.values()]:
        reader.warnings.append(f"Left out, as they repeat another's rows: {listed(copies, 4)}.")
    families: dict[frozenset[str], dict[Frame, str]] = {}
    for before, part in pairwise([parts[0], *labels]):
        if before.has_header > part.has_header and len(before.columns) == len(part.columns):
            pairs = zip(part.columns, before.names, strict=True)  # One file was split in two.
            part.columns = [replace(one, name=name) for one, name in pairs]
            part.has_header = True
        own = frozenset(column.name for column in part.columns if column.kind is Kind.NUMBER)
        kin = (names for names in families if 2 * len(own & names) > min(len(own), len(names)))
        families.setdefault(next(kin, own), {})[part] = labels[part]
    logs = dict(pair for family in families.values() for pair in _stacked(reader, family, wanted))
    best = max(logs, key=lambda log: (sum(map(log.has, wanted)), bool(log.basis), log.row_count))
    if unread := [logs.pop(log) for log in list(logs) if _time_scale(log) != _time_scale(best)]:
        reader.warnings.append(
            f"Left unread, with no times that fit the rest of {reader.source}: {listed(unread, 4)}."
        )
    return _joined(reader.source, logs) if len(logs) > 1 else best


def _time_scale(log: Frame) -> str | int:
    """Return what logs must share to be joined: dates, some other times, or their length."""
    return "dates" if log.basis == "dates" else "times" if log.basis else log.row_count


def _labels(parts: list[Frame]) -> list[str]:
    """Name each part by what sets it apart: "a/hall.csv" and "a/loft.csv" are hall and loft."""
    paths = [_ENDING.sub(r"/\1", one.source.replace(os.sep, "/"), 1).rstrip("/") for one in parts]
    shared = len(os.path.commonprefix(paths).rpartition("/")[0])  # noqa: RUF071
    return distinct([path[shared:].strip("/") for path in paths])


def _stacked(
    reader: Reader, family: dict[Frame, str], wanted: Collection[str]
) -> Iterator[tuple[Frame, str]]:
    """Sort a family into the fewest series of consecutive parts. Yield each, with its name."""
    source = reader.source
    layout = reader.layout
    whole = stack(source, family)
    clock = find_clock(whole, layout.day_first)  # All the dates together settle which comes first.
    readings = [column for column in whole.columns if column not in clock.columns]
    ends = np.cumsum([part.row_count for part in family])
    times, hashes = (
        dict(zip(family, np.split(by_row, ends), strict=False))
        for by_row in (clock.seconds, _row_hashes(readings, clock.seconds))
    )
    is_dated = clock.basis == "dates"
    parts = sorted(family, key=lambda part: times[part].min() * is_dated)

    def follows(before: Frame, after: Frame) -> bool:
        """Tell whether a part starts where another ends, or repeats its rows where they overlap."""
        shared = hashes[after][times[after] <= times[before].max()]
        is_later = times[after].min() >= times[before].max() > times[before].min()
        return bool(is_later or 2 * np.isin(shared, hashes[before]).sum() >= len(shared))

    stems = {re.sub(r"\d+", "", label) for label in family.values()}
    are_sessions = not clock.basis or (len(stems) == 1 and not node_words(min(stems) + " "))
    if layout.parts == "stacked" or (not layout.parts and are_sessions and not is_dated):
        series = {"": parts}
    else:
        options = []
        for difference in _DIFFERENCES[bool(layout.parts) :] if is_dated else ["$"]:
            series = {}
            for part in parts:
                series.setdefault(re.sub(difference, "", family[part]).strip("/"), []).append(part)
            if all(follows(*pair) for own in series.values() for pair in pairwise(own)):
                options.append(series)
        series = min(options, key=lambda one: (len(one), sum(map(len, one))))
    if len(parts) > 1 and not is_dated and not layout.parts:
        how, key = (
            ("side by side", "stacked") if len(series) > 1 else ("one after another", "joined")
        )
        reader.warnings.append(
            f"The parts of {source} have no dates, and were put {how}. "
            f'If that is wrong, set data.parts = "{key}".'
        )
    if len(series) > 1 and clock.order in ("day first", "month first"):
        layout = replace(layout, day_first=clock.order == "day first")
        reader.warnings += clock.warnings
    repeats = whole.row_count
    del whole, readings
    for label, own in series.items():
        if is_dated:  # Exports may overlap.
            own[1:] = [
                b.at(np.flatnonzero(~np.isin(hashes[b], hashes[a]))) for a, b in pairwise(own)
            ]
        table = stack(source, own)
        repeats -= table.row_count
        yield find_signals(table, layout, wanted), label or family[own[0]]
    if repeats:
        reader.warnings.append(f"{source}: left out {repeats:,} rows that an earlier part has too.")


def _row_hashes(columns: Columns, *more: Any) -> Any:
    """Return a number for each row that is the same for rows with the same cells."""
    import pandas as pd

    is_text = (Kind.TEXT, Kind.STAMP)
    cells = [one.text.to_pandas() if one.kind in is_text else one.values for one in columns]
    table = pd.DataFrame(dict(enumerate([*cells, *more])), copy=False)
    return pd.util.hash_pandas_object(table, index=False).to_numpy()


def _joined(source: str, logs: dict[Frame, str]) -> Frame:
    """Put logs side by side, as one long table. Columns that share a name take their part's too."""
    counts = Counter(name for log in logs for name in log.names)
    limits.check_shape(source, 1, counts.total())
    columns = []
    start = 0
    for log, label in logs.items():
        rows = np.arange(log.row_count) + start
        start += len(rows)
        readings = [column for column in log.columns if not column.role]
        for column in log.columns:
            name = column.name
            if counts[name] > 1:
                name = label if readings == [column] else f"{label} {name}"
            node = label if len(readings) > 1 and column.rows is None else column.node
            if column.role != "a time":
                columns.append(replace(column, name=name, rows=column.own(rows), node=node))
    if repeated(column.name for column in columns):
        raise InputError(f"The parts of {source} would give two columns one name. Rename a part.")
    first = next(iter(logs))
    return Frame(
        source,
        f"{len(logs)} parts side by side; the first is {first.found}",
        columns,
        np.concatenate([log.lines for log in logs]),
        warnings=[warning for log in logs for warning in log.warnings],
        times_s=np.concatenate([log.times_s for log in logs]),
        basis=first.basis,
    )
