"""A table's signals: a column each or, in a long table, the rows that bear one label."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.errors import InputError, listed
from sensimnet.data import limits
from sensimnet.data.cells import Kind
from sensimnet.data.layout import Layout
from sensimnet.data.names import about_link, distinct, matches, node_words, words_of
from sensimnet.data.tables.columns import ParsedColumn
from sensimnet.data.tables.labels import follow_each_other, label_columns, node_column
from sensimnet.data.tables.sensor_log import (
    SensorLog,
    counts_rows,
    is_named_counter,
    place_of,
    to_signal,
)
from sensimnet.data.tables.table import ParsedTable
from sensimnet.data.tables.timeline import TimeColumns, find_timeline, order_warnings

_MOST_TAGS = 12  # A column with more values, one after another, is a date or a payload.
_VALUE_WORDS = {"value", "val", "state", "reading", "wert", "messwert", "valeur", "valor", "result"}


def table_log(table: ParsedTable, layout: Layout, wanted: Collection[str]) -> SensorLog:
    """Return a table's signals. Where it reads in several ways, the `wanted` names settle it."""
    given = [place_of(name, table.names, table) for name in layout.long or ()]
    if len(set(given)) < len(given):
        raise InputError("data.long names one column twice. Give three different columns.")
    timeline = find_timeline(table, layout.day_first, given[0] if given else None)
    if given and not (timeline.basis and given[0] in timeline.columns):
        raise InputError(
            f'data.long names "{table.names[given[0]]}" as the time, but {table.source} has no '
            "times there. Name the column of times, or write them as 2024-03-05 14:30:00."
        )
    if not timeline.basis:
        return _wide(table, timeline, [], None)
    labels = label_columns(table, timeline)
    if given:
        return _long(table, timeline, given[1:2], given[2:], labels)
    node = node_column(table, timeline, labels)
    if not labels and node is None:
        return _wide(table, timeline, [], None)
    places = (at for at in range(len(table.names)) if at not in timeline.columns)
    numeric = [at for at in places if _holds_readings(table.columns[at])]
    named = [at for at in numeric if _is_value_name(table.names[at])]
    values = named if len(named) == 1 else [at for at in numeric if at not in labels]
    labels = [at for at in labels if at not in values]
    in_header = [bool(matches(name, table.names)) for name in wanted]
    has_others = len(set(numeric) - set(labels)) > 1 and all(in_header)
    is_long = len(values) == 1 and bool(labels) and not (has_others and (wanted or node is None))
    if not is_long and node is not None and not any(in_header) and (wanted or table.has_header):
        values = _quantities(table, node, values)
        labels, is_long = list(dict.fromkeys([node, *labels])), bool(values)
    keys = _fewest(table, timeline.seconds, labels) if is_long else []
    lasting = [_lasting(table, timeline.seconds, at, labels) for at in keys]
    link = about_link([table.names[at] for at in values])
    measured = [at for at in values if table.names[at] not in link] or values
    if is_long:
        log = _long(table, timeline, lasting, measured, labels)
    else:
        log = _wide(table, timeline, labels, node)
    if all(map(log.has, wanted)) or not values:
        return log
    # The names may go by an id that changes, or tell apart what a tag does.
    options = filter(None, [lasting, keys, *([*keys, at] for at in labels if at not in keys)])
    logs = (
        _long(table, timeline, one, own, labels)
        for one in options
        for own in (measured, values)
        if _count(table, one) <= limits.MAX_COLUMNS / len(own)
    )
    return next((other for other in logs if all(map(other.has, wanted))), log)


def _wide(
    table: ParsedTable, timeline: TimeColumns, labels: list[int], node: int | None
) -> SensorLog:
    others = dict[int, str]()
    warnings, one_node = order_warnings(table, timeline) if timeline.basis else [], None
    codes = np.zeros(len(table.lines), dtype=int) if node is None else table.columns[node].labels[0]
    # Labels whose rows each fill other columns, as a database's measurements do, pool nothing.
    if node is not None and any(
        len(set(codes[:5_000][np.isfinite(one.values[:5_000])])) > 1
        for at, one in enumerate(table.columns)
        if at not in timeline.columns
    ):
        name, time = table.names[node], table.names[min(timeline.dated or timeline.columns)]
        first = table.columns[node].labels[1][0]
        one_node = np.flatnonzero(codes == np.bincount(codes + 1).argmax() - 1)
        others = _bookkeeping(table, node)
        warnings = [
            f'The rows of {table.source} seem to come from several nodes, named in "{name}", and '
            f'are pooled. To keep them apart, put the node before each name ("{first} ..."), '
            "or give data.long = "
            f'{{time = "{time}", sensor = "{name}", value = "..."}}.'
        ]
    signals = []
    for at, column in enumerate(table.columns):
        is_index = column.name == "c1" and table.has_header and (np.diff(column.values) > 0).all()
        other = "a counter" if is_index or is_named_counter(column.name, column.values) else None
        other = "text" if column.kind is Kind.TEXT else others.get(at, other)
        other = "a time" if at in timeline.columns else other
        signals.append(to_signal(column, table.lines, other))
    found = ", ".join(filter(None, [table.found, timeline.found]))
    warnings = [*timeline.warnings, *warnings, *_tag_warnings(table, timeline, labels, codes)]
    times = len(codes), timeline.running if timeline.basis else None, timeline.basis
    return SensorLog(table.source, found, table.has_header, signals, *times, warnings, one_node)


def _long(
    table: ParsedTable, timeline: TimeColumns, keys: list[int], values: list[int], labels: list[int]
) -> SensorLog:
    """Make a signal of each value column's rows for each label that the `keys` give together."""
    moments, rows = np.unique(timeline.seconds, return_inverse=True)
    keys = sorted(set(keys))
    codes, names = _joined(table, keys)
    limits.check_shape(table.source, 1, len(names) * len(values))
    order = np.lexsort((rows, codes))
    unnamed, *groups = np.split(order, np.searchsorted(codes[order], np.arange(len(names))))
    device_of, devices = table.columns[keys[0]].labels
    signals = []
    for name, own in zip(distinct(names), groups, strict=True):
        node = name if len(values) > 1 else devices[device_of[own[0]]] if len(keys) > 1 else ""
        for column in (table.columns[at].at(own) for at in values):
            full = f"{name} {column.name}" if len(values) > 1 else name
            signal = to_signal(column, table.lines[own])
            if len(values) == 1 or not np.isnan(signal.values).all():
                signals.append(replace(signal, name=full, rows=rows[own], node=node))
    warnings = [*timeline.warnings, *_tag_warnings(table, timeline, labels, codes)]
    if len(unnamed):
        warnings.append(f"{table.source}: left out {len(unnamed):,} rows that name no sensor.")
    spans = {name: rows[own] for name, own in zip(names, groups, strict=True) if len(own) > 2}
    ended = min(spans, key=lambda name: spans[name][-1], default="")
    begun = max(spans, key=lambda name: spans[name][0], default="")
    if spans and spans[ended][-1] < spans[begun][0]:
        warnings.append(
            f'In {table.source}, "{ended}" stops before "{begun}" starts. If it is one sensor with '
            "a new name, name a column that stays the same in data.long."
        )
    sensor, value = (
        " and ".join(f'"{table.names[at]}"' for at in own[:2]) + " and more" * (len(own) > 2)
        for own in (keys, values)
    )
    found = f"{table.found}, {timeline.found}, a long table of {len(rows):,} rows with sensors in "
    found += f"{sensor} and values in {value}"
    return SensorLog(
        table.source, found, True, signals, len(moments), moments, timeline.basis, warnings
    )


def _tag_warnings(
    table: ParsedTable, timeline: TimeColumns, labels: list[int], codes: IntArray
) -> list[str]:
    return [
        f'In {table.source}, "{column.name}" changes part-way ({listed(column.labels[1], 3)}), and '
        "the readings before and after are pooled. To keep them apart, put its value into each "
        "name that you ask for, with a space, in the order of the columns."
        for column in (table.columns[at] for at in labels)
        if (column.kind is Kind.TEXT or node_words(column.name) == 1)
        and len(column.labels[1]) <= _MOST_TAGS + codes.max()
        and follow_each_other(column.labels[0], codes, timeline.seconds)
    ][:2]


def _holds_readings(column: ParsedColumn) -> bool:
    is_counter = is_named_counter(column.name, column.values) or counts_rows(column.values)
    is_text = column.kind is Kind.TEXT and not _is_value_name(column.name)
    return not (is_counter or is_text or np.isnan(column.values).all())


def _is_value_name(name: str) -> bool:
    words = words_of(name)
    return bool(words) and (words[-1] in _VALUE_WORDS or words[0] == "value")


def _bookkeeping(table: ParsedTable, node: int) -> dict[int, str]:
    """Find the columns that only name each row's node, or count its frames."""
    codes = table.columns[node].labels[0][:100_000]
    order, found = np.argsort(codes, kind="stable"), {}
    for at, column in enumerate(table.columns):
        steps = np.diff(column.values[order])[np.diff(codes[order]) == 0]
        if len(steps := steps[np.isfinite(steps)]) and not steps.any():
            found[at] = "fixed for each node"
        elif len(steps) > 4 and (steps % 1 == 0).all() and (steps > 0).mean() > 0.9:
            found[at] = "a counter"
    return found


def _quantities(table: ParsedTable, node: int, values: list[int]) -> list[int]:
    """Return the columns that the nodes measure, without flags if there are others."""
    bookkeeping = _bookkeeping(table, node)
    values = [at for at in values if at not in bookkeeping]
    return [at for at in values if len(table.columns[at].labels[1]) > 2] or values


def _fewest(table: ParsedTable, seconds: FloatArray, labels: list[int]) -> list[int]:
    """Add columns, such as the quantity to the device, while they tell more readings apart."""

    def apart(places: list[int]) -> int:
        return len(np.unique(seconds + 1j * _joined(table, places)[0]))

    chosen = labels[:1]
    for at in labels[1:]:
        if apart([*chosen, at]) > 1.2 * apart(chosen):
            chosen.append(at)
    return chosen


def _lasting(table: ParsedTable, seconds: FloatArray, at: int, labels: list[int]) -> int:
    """Prefer a name that stays to an id that changes, as one does with each new battery."""
    ids, names = table.columns[at].labels
    for other in labels:
        column = table.columns[other]
        is_coarser = len(column.labels[1]) < len(names) == _count(table, [at, other])
        is_name = is_coarser and node_words(column.name)
        if is_name and follow_each_other(ids, column.labels[0], seconds):
            return other
    return at


def _count(table: ParsedTable, places: Sequence[int]) -> int:
    return len(_joined(table, places)[1])


def _joined(table: ParsedTable, places: Sequence[int]) -> tuple[IntArray, list[str]]:
    codes, names = table.columns[places[0]].labels
    for at in places[1:]:
        more_codes, more = table.columns[at].labels
        more = ["", *more]
        pairs = np.where(codes < 0, -1, codes * len(more) + more_codes + 1)
        used = np.unique(pairs[pairs >= 0])
        names = [f"{names[pair // len(more)]} {more[pair % len(more)]}".strip() for pair in used]
        codes = np.where(pairs < 0, -1, np.searchsorted(used, pairs))
    return codes, names
