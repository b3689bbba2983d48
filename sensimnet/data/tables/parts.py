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
from sensimnet.data.tables.timeline import find_timeline
from sensimnet.data.tables.wide_or_long import table_log

# What the parts of one series may share: nothing, their name but for dates, their folder, their
# name but for its last number, their file's name, or all of it.
_NOT_SHARED = (
    ".*",
    r"[-_ /]*\d{4}[-_./]?\d\d[-\d_.T]*",
    "/[^/]*$",
    r"[-_ ]*\d+(?=\D*$)",
    ".*/",
    "$",
)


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
            renamed = [
                replace(one, name=name) for one, name in zip(table.columns, head.names, strict=True)
            ]
            table = replace(table, columns=renamed, has_header=True)  # A file that was split.
        head = table
        own = frozenset(one.name for one in table.columns if one.notation.kind is Kind.NUMBER)
        kin = (names for names in families if 2 * len(own & names) > min(len(own), len(names)))
        families.setdefault(next(kin, own), {})[table] = label
    logs = []
    for family in families.values():
        series, day_first = _series(source, family, layout, warnings)
        for label, parts in series.items():
            log = table_log(stack(parts, source), replace(layout, day_first=day_first), wanted)
            logs.append((label or family[next(iter(family))], log))
    best = max(
        (log for _, log in logs),
        key=lambda log: (sum(map(log.has, wanted)), bool(log.basis), log.size),
    )
    fits = [
        (label, log)
        for label, log in logs
        if (log.basis == "dates", bool(log.basis) or log.size)
        == (best.basis == "dates", bool(best.basis) or best.size)
    ]
    if unread := [label for label, log in logs if (label, log) not in fits]:
        warnings.append(
            f"Left unread, with no times that fit the rest of {source}: {listed(unread, 4)}."
        )
    log = _joined(source, fits) if len(fits) > 1 else best
    return replace(log, warnings=warnings + log.warnings)


def _labels(sources: list[str]) -> list[str]:
    """Name each part by what sets it apart: "a/hall.csv" and "a/loft.csv" are hall and loft."""
    paths = [
        re.sub(r'(?:\.[A-Za-z]\w{0,6})*(?:, \w+ "(.*)")?$', r"/\1", one, count=1)
        .rstrip("/")
        .replace(os.sep, "/")
        for one in sources
    ]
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
    rows = dict(
        zip(
            family,
            np.split(_row_keys(whole, timeline.columns, timeline.seconds), ends),
            strict=True,
        )
    )
    is_dated = timeline.basis == "dates"
    tables = sorted(family, key=lambda table: times[table].min() if is_dated else 0)

    def follows(before: ParsedTable, after: ParsedTable) -> bool:
        shared = rows[after][times[after] <= times[before].max()]
        is_apart = times[after].min() >= times[before].max() > times[before].min()
        return bool(is_apart or 2 * np.isin(shared, rows[before]).sum() >= len(shared))

    numbered = {re.sub(r"\d+", "", family[table]) for table in tables}
    are_sessions = not timeline.basis or (
        len(numbered) == 1 and not node_words(min(numbered) + " ")
    )
    if layout.parts == "stacked" or (layout.parts is None and are_sessions and not is_dated):
        series = {"": tables}
    else:
        patterns = _NOT_SHARED[bool(layout.parts) :] if is_dated else _NOT_SHARED[-1:]
        options = (_grouped(tables, family, pattern) for pattern in patterns)
        series = min(
            (
                one
                for one in options
                if all(follows(*pair) for own in one.values() for pair in pairwise(own))
            ),
            key=lambda one: (len(one), sum(map(len, one))),
        )
    if len(tables) > 1 and not is_dated and layout.parts is None:
        how, key = (
            ("one after another", "joined") if len(series) == 1 else ("side by side", "stacked")
        )
        warnings.append(
            f"The parts of {source} have no dates, and were put {how}. "
            f'If that is wrong, set data.parts = "{key}".'
        )
    repeats = 0
    for own in series.values() if is_dated else ():  # Exports may overlap.
        for at, (before, after) in enumerate(pairwise(own.copy()), 1):
            new = np.flatnonzero(~np.isin(rows[after], rows[before]))
            if len(new) < len(after.lines):
                repeats += len(after.lines) - len(new)
                own[at] = replace(
                    after, columns=[one.at(new) for one in after.columns], lines=after.lines[new]
                )
    warnings += [f"{source}: left out {repeats:,} rows that an earlier part has too."] * bool(
        repeats
    )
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
    labels = (one.labels[1] for one in table.columns if one.notation.kind is Kind.TEXT)
    return hash((*cells, *map(frozenset, labels)))


def _row_keys(table: ParsedTable, times: Collection[int], seconds: FloatArray) -> FloatArray:
    """Return a number for each row that is the same for rows with the same time and cells."""
    import pandas as pd

    cells = {
        at: one.values if one.words is None else one.labels[0]
        for at, one in enumerate(table.columns)
        if at not in times
    }
    frame = pd.DataFrame({**cells, -1: seconds}, copy=False)
    return np.asarray(pd.util.hash_pandas_object(frame, index=False))


def _joined(source: str, logs: list[tuple[str, SensorLog]]) -> SensorLog:
    """Put logs side by side. Columns that have one name each take their part's."""
    first = logs[0][1]
    times = [
        np.arange(log.size, dtype=float) if log.times_s is None else log.times_s for _, log in logs
    ]
    moments = np.unique(np.concatenate(times))
    counts = Counter(signal.name for _, log in logs for signal in log.signals)
    limits.check_shape(source, 1, counts.total())
    signals = []
    for (label, log), own in zip(logs, times, strict=True):
        rows = np.searchsorted(moments, own)
        readings = [signal for signal in log.signals if signal.other is None]
        for signal in (signal for signal in log.signals if signal.other != "a time"):
            name = signal.name
            if counts[name] > 1:
                name = label if readings == [signal] else f"{label} {name}"
            places = rows if signal.rows is None else rows[signal.rows]
            signals.append(
                replace(
                    signal,
                    name=name,
                    rows=places,
                    node=signal.node
                    or (label if len(readings) > 1 and log.signals[0].rows is None else ""),
                )
            )
    if len(names := [signal.name for signal in signals]) > len(set(names)):
        raise InputError(f"The parts of {source} would give two columns one name. Rename a part.")
    found = f"{len(logs)} parts side by side; the first is {first.found}"
    warnings = [warning for _, log in logs for warning in log.warnings]
    times_s = None if first.times_s is None else moments
    return SensorLog(source, found, True, signals, len(moments), times_s, first.basis, warnings)
