"""Many files or sheets as one log: stacked where they follow each other, and else joined."""

import os
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.core.errors import InputError, listed
from sensimnet.data import limits
from sensimnet.data.cells import Kind
from sensimnet.data.layout import Layout
from sensimnet.data.names import distinct, node_words
from sensimnet.data.tables.sensor_log import SensorLog
from sensimnet.data.tables.table import ParsedTable, stack
from sensimnet.data.tables.timeline import TimeColumns, find_timeline
from sensimnet.data.tables.wide_or_long import table_log

# What the parts of one series may share: nothing, their name but for dates, their folder, their
# name but for its last number, their file's name, or all of it.
_DATE = r"[-_ /]*\d{4}[-_./]?\d\d[-\d_.T]*"
_NOT_SHARED = (".*", _DATE, "/[^/]*$", r"[-_ ]*\d+(?=\D*$)", ".*/", "$")
_ENDING = re.compile(r'(?:\.[A-Za-z]\w{0,6})*(?:, \w+ "(.*)")?$')  # With the name of any sheet.


def one_log(
    source: str, tables: list[ParsedTable], layout: Layout, wanted: Collection[str]
) -> SensorLog:
    """Put the parts together. Parts with much the same columns are a family."""
    if len(tables) == 1:
        return table_log(tables[0], layout, wanted)
    warnings: list[str] = []
    labels = dict(zip(tables, _labels([table.source for table in tables]), strict=True))
    originals = {_contents(table): table for table in reversed(tables)}.values()
    if copies := [labels.pop(table) for table in tables if table not in originals]:
        warnings.append(f"Left out, as they repeat another's rows: {listed(copies, 4)}.")
    families: dict[frozenset[str], dict[ParsedTable, str]] = {}
    head = tables[0]
    for table, label in labels.items():
        if head.has_header and not table.has_header and len(head.names) == len(table.names):
            pairs = zip(table.columns, head.names, strict=True)  # A file that was split.
            renamed = [replace(column, name=name) for column, name in pairs]
            table = replace(table, columns=renamed, has_header=True)
        head = table
        own = frozenset(one.name for one in table.columns if one.kind is Kind.NUMBER)
        kin = (names for names in families if 2 * len(own & names) > min(len(own), len(names)))
        families.setdefault(next(kin, own), {})[table] = label
    logs = []
    for family in families.values():
        series, day_first = _series(source, family, layout, warnings)
        for label, parts in series.items():
            log = table_log(stack(parts, source), replace(layout, day_first=day_first), wanted)
            logs.append((label or family[next(iter(family))], log))
    _, best = max(
        logs, key=lambda one: (sum(map(one[1].has, wanted)), bool(one[1].basis), one[1].size)
    )
    fits = [(label, log) for label, log in logs if _clock(log) == _clock(best)]
    if unread := listed((label for label, log in logs if _clock(log) != _clock(best)), 4):
        warnings.append(f"Left unread, with no times that fit the rest of {source}: {unread}.")
    log = _joined(source, fits) if len(fits) > 1 else best
    return replace(log, warnings=warnings + log.warnings)


def _clock(log: SensorLog) -> str | int:
    """Return what logs must share to be joined: dates, some other times, or their length."""
    return "dates" if log.basis == "dates" else "times" if log.basis else log.size


def _labels(sources: list[str]) -> list[str]:
    """Name each part by what sets it apart: "a/hall.csv" and "a/loft.csv" are hall and loft."""
    paths = [_ENDING.sub(r"/\1", one.replace(os.sep, "/"), 1).rstrip("/") for one in sources]
    shared = len(os.path.commonprefix(paths).rpartition("/")[0])  # noqa: RUF071
    return distinct([path[shared:].strip("/") for path in paths])


def _series(
    source: str, family: dict[ParsedTable, str], layout: Layout, warnings: list[str]
) -> tuple[dict[str, list[ParsedTable]], bool | None]:
    """Sort a family into the fewest series whose parts follow each other, each in time order."""
    whole = stack(list(family), source)
    timeline = find_timeline(whole, layout.day_first)  # All the dates settle which comes first.
    ends = np.cumsum([len(table.lines) for table in family])[:-1]
    times = dict(zip(family, np.split(timeline.seconds, ends), strict=True))
    rows = dict(zip(family, np.split(_row_keys(whole, timeline), ends), strict=True))
    is_dated = timeline.basis == "dates"
    tables = sorted(family, key=lambda table: times[table].min() if is_dated else 0)

    def follows(before: ParsedTable, after: ParsedTable) -> bool:
        shared = rows[after][times[after] <= times[before].max()]
        is_apart = times[after].min() >= times[before].max() > times[before].min()
        return bool(is_apart or 2 * np.isin(shared, rows[before]).sum() >= len(shared))

    def in_turn(parts: list[ParsedTable]) -> bool:
        return all(follows(*pair) for pair in pairwise(parts))

    numbered = {re.sub(r"\d+", "", family[table]) for table in tables}
    are_numbered = len(numbered) == 1 and not node_words(min(numbered) + " ")
    are_sessions = are_numbered or not timeline.basis
    if layout.parts == "stacked" or (layout.parts is None and are_sessions and not is_dated):
        series = {"": tables}
    else:
        patterns = _NOT_SHARED[bool(layout.parts) :] if is_dated else _NOT_SHARED[-1:]
        options = (_grouped(tables, family, pattern) for pattern in patterns)
        fitting = (one for one in options if all(map(in_turn, one.values())))
        series = min(fitting, key=lambda one: (len(one), sum(map(len, one))))
    if len(tables) > 1 and not is_dated and layout.parts is None:
        how, key = (
            ("side by side", "stacked") if len(series) > 1 else ("one after another", "joined")
        )
        warnings.append(
            f"The parts of {source} have no dates, and were put {how}. "
            f'If that is wrong, set data.parts = "{key}".'
        )
    for own in series.values() if is_dated else ():  # Exports may overlap.
        own[1:] = [b.at(np.flatnonzero(~np.isin(rows[b], rows[a]))) for a, b in pairwise(own)]
    if repeats := len(whole.lines) - sum(len(one.lines) for own in series.values() for one in own):
        warnings.append(f"{source}: left out {repeats:,} rows that an earlier part has too.")
    is_settled = len(series) > 1 and timeline.order in ("day first", "month first")
    warnings += timeline.warnings * is_settled
    return series, timeline.order == "day first" if is_settled else layout.day_first


def _grouped(
    tables: list[ParsedTable], labels: dict[ParsedTable, str], unshared: str
) -> dict[str, list[ParsedTable]]:
    groups: dict[str, list[ParsedTable]] = {}
    for table in tables:
        groups.setdefault(re.sub(unshared, "", labels[table]).strip("/"), []).append(table)
    return groups


def _contents(table: ParsedTable) -> int:
    """Return a number that is the same for the same rows, in any order and under any names."""
    cells = [np.sort(one.values).tobytes() for one in table.columns]
    cells += [str(one.stamps.sort()).encode() for one in table.columns if one.stamps is not None]
    labels = (one.labels[1] for one in table.columns if one.kind is Kind.TEXT)
    return hash((*cells, *map(frozenset, labels)))


def _row_keys(table: ParsedTable, timeline: TimeColumns) -> FloatArray:
    """Return a number for each row that is the same for rows with the same time and cells."""
    import pandas as pd

    cells = {
        at: one.values if one.words is None else one.labels[0]
        for at, one in enumerate(table.columns)
        if at not in timeline.columns
    }
    frame = pd.DataFrame({**cells, -1: timeline.seconds}, copy=False)
    return np.asarray(pd.util.hash_pandas_object(frame, index=False))


def _joined(source: str, logs: list[tuple[str, SensorLog]]) -> SensorLog:
    """Put logs side by side. Columns that have one name each take their part's."""
    first = logs[0][1]
    times = [np.arange(0.0, log.size) if log.times_s is None else log.times_s for _, log in logs]
    moments = np.unique(np.concatenate(times))
    counts = Counter(signal.name for _, log in logs for signal in log.signals)
    limits.check_shape(source, 1, counts.total())
    signals = []
    for (label, log), own in zip(logs, times, strict=True):
        rows = np.searchsorted(moments, own)
        readings = [signal for signal in log.signals if signal.other is None]
        node = label if len(readings) > 1 and log.signals[0].rows is None else ""
        for signal in (signal for signal in log.signals if signal.other != "a time"):
            name = signal.name
            if counts[name] > 1:
                name = label if readings == [signal] else f"{label} {name}"
            places = rows if signal.rows is None else rows[signal.rows]
            signals.append(replace(signal, name=name, rows=places, node=signal.node or node))
    if len(names := [signal.name for signal in signals]) > len(set(names)):
        raise InputError(f"The parts of {source} would give two columns one name. Rename a part.")
    found = f"{len(logs)} parts side by side; the first is {first.found}"
    warnings = [warning for _, log in logs for warning in log.warnings]
    times_s = None if first.times_s is None else moments
    return SensorLog(source, found, True, signals, len(moments), times_s, first.basis, warnings)
