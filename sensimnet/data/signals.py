"""A column for each sensor: a wide table has one already, and a long table is taken apart."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.core.errors import InputError, listed
from sensimnet.data import limits
from sensimnet.data.cells import Kind
from sensimnet.data.clock import Clock, find_clock, order_warnings
from sensimnet.data.frame import Column, Columns, Frame, finite, quoted
from sensimnet.data.layout import Layout
from sensimnet.data.names import about_link, distinct, is_list_entry, node_words, words_of

_MOST_TAGS = 12  # A column with more values than this, one after another, is a date or a payload.
_SAMPLE_ROWS = 2_000
_VALUE_NAME = re.compile(
    "value( .*)?|(.* )?(value|val|state|reading|(mess)?wert|valeur|valor|result)"
)
_COUNTER_NAME = re.compile(
    r"#|no\.?|nr\.?|n°|id|idx|index|row|line|record|rec|seq(?:uence)?|sample|scan|counter|epoch"
    r"|unnamed: ?\d+|.*[ _.](?:id|no\.?|nr\.?|num|number|#)|(?:mote|node|sensor|device|entry)id",
    re.IGNORECASE,
)
_TRUTHS = dict.fromkeys(["true", "wahr", "vrai", "on", "yes"], 1.0)
_TRUTHS |= dict.fromkeys(["false", "falsch", "faux", "off", "no"], 0.0)


def find_signals(table: Frame, layout: Layout, wanted: Collection[str]) -> Frame:
    """Return the table with its times, and with a column for each sensor.

    Where a table can be read in several ways, the `wanted` names settle which is meant.
    """
    given = list(map(table.column, layout.long))
    if len(set(given)) < len(given):
        raise InputError("data.long names one column twice. Give three different columns.")
    clock = find_clock(table, layout.day_first, *given[:1])
    if given and not (clock.basis and given[0] in clock.columns):
        raise InputError(
            f'data.long names "{given[0].name}" as the time, but {table.source} has no '
            "times there. Name the column of times, or write them as 2024-03-05 14:30:00."
        )
    found = f"{table.found}, {clock.found}".removesuffix(", ")
    table = replace(
        table, found=found, times_s=clock.seconds, basis=clock.basis, warnings=[*clock.warnings]
    )
    rest = [column for column in table.columns if clock.basis and column not in clock.columns]
    labels = [column for column in rest if _may_be_label(column, clock.seconds)]
    labels.sort(key=lambda column: (not node_words(column.name), -_count(column)))
    if given:
        return _long(table, given[1:2], given[2:], labels)
    node = _node_column(table, clock, labels, rest)
    if not (labels or node):
        return _wide(table, clock, [], None)
    numeric = list(filter(_holds_readings, rest))
    named = list(filter(_has_value_name, numeric))
    measures = [column for column in numeric if column not in labels]
    values = named if len(named) == 1 else measures
    labels = [column for column in labels if column not in values]
    in_header = list(map(table.has, wanted))
    has_others = len({*measures, *values}) > 1 and all(in_header) and (wanted or not node)
    is_long = len(values) == 1 and labels and not has_others
    if not is_long and node and not any(in_header) and (wanted or table.has_header):
        # Each row has several quantities of one node. Flags among them are no readings.
        values = [column for column in values if not _bookkeeping(column, node)]
        values = is_long = [column for column in values if _count(column) > 2] or values
        labels = list(dict.fromkeys([node, *labels]))
    keys = _key_columns(table, labels) if is_long else []
    lasting = [_lasting(table, key, labels) for key in keys]
    link = about_link([column.name for column in values])
    measured = [column for column in values if column.name not in link] or values
    log = _long(table, lasting, measured, labels) if is_long else _wide(table, clock, labels, node)
    if all(map(log.has, wanted)) or not values:
        return log
    # The wanted names may go by an id that changes, or may hold a tag as well.
    more = ([*start, label] for start in (keys, []) for label in labels if label not in keys)
    others = (
        _long(table, option, own, labels)
        for option in filter(None, [lasting, keys, *more])
        for own in (measured, values)
        if _grouped(table, option).ngroups * len(own) <= limits.MAX_COLUMNS
    )
    return next((other for other in others if all(map(other.has, wanted))), log)


def counts_rows(values: FloatArray) -> bool:
    """Tell whether a column goes up or down by much the same step from each row to the next.

    >>> counts_rows(np.array([7.0, 8, 9, 10, 11, 12])), counts_rows(np.array([1.0, 2, 4, 8, 9, 12]))
    (True, False)
    """
    steps = np.diff(finite(values[:10_000]))
    if len(steps) < 5 or (step := np.median(steps)) == 0:
        return False
    slack = 0.05 if _is_whole(steps) else 1e-6  # A timer's count jitters.
    return bool((np.abs(steps / step - 1) <= slack).mean() >= 0.9)


def _wide(table: Frame, clock: Clock, labels: Columns, node: Column | None) -> Frame:
    """Give each column its role. If a `node` column says whose each row is, warn of the pooling."""
    log = replace(table, times_s=clock.running_on())
    warnings = order_warnings(table, clock)
    keys = [node] if node else []
    # Labels whose rows each fill other columns, as a database's measurements do, pool nothing.
    if node and any(
        len(set(node.labels.codes[np.isfinite(one.values)][:5000])) > 1
        for one in table.columns
        if one not in clock.columns
    ):
        time = (*clock.dated, clock)[0].columns[0]
        log.one_node = max(_grouped(table, keys).indices.values(), key=len)
        warnings = [
            f'The rows of {table.source} seem to come from several nodes, named in "{node.name}", '
            "and are pooled. To keep them apart, put the node before each name "
            f'("{node.label(0)} ..."), or give data.long = '
            f'{{time = "{time.name}", sensor = "{node.name}", value = "..."}}.'
        ]
    log.columns = []
    log.warnings = table.warnings + warnings + _tag_warnings(table, labels, keys)
    for column in table.columns:
        if column in clock.columns:
            log.columns.append(replace(column, role="a time"))
            continue
        role = _bookkeeping(column, node) if node and log.one_node is not None else ""
        is_index = column.name == "c1" and table.has_header and (np.diff(column.values) > 0).all()
        if column.kind is Kind.TEXT:
            role = "text"
        elif not role and (is_index or _is_named_counter(column)):
            role = "a counter"
        log.columns.append(_signal(column, role))
    return log


def _long(table: Frame, keys: Columns, values: Columns, labels: Columns) -> Frame:
    """Make a column for each of the `values` and each label that the `keys` give together."""
    keys = sorted(set(keys), key=table.columns.index)
    groups = _grouped(table, keys).indices.values()
    groups = [rows for rows in groups if keys[0].label(rows[0])]
    limits.check_shape(table.source, 1, len(groups) * len(values))
    names = distinct([" ".join(key.label(rows[0]) for key in keys).strip() for rows in groups])
    units = [label for label in labels if re.search("(?i)(^|[ ._])units?($|_of)", label.name)]
    columns = []
    firsts = {}
    lasts = {}
    for name, rows in zip(names, groups, strict=True):
        rows = rows[np.argsort(table.times_s[rows], kind="stable")]
        if len(rows) > 2:
            firsts[name], lasts[name] = table.times_s[rows[[0, -1]]]
        for column in values:
            signal = replace(_signal(column.at(rows)), name=name, rows=rows)
            if len(values) == 1:
                unit = units[0].label(rows[0]) if units else signal.unit
                node = keys[0].label(rows[0]) if len(keys) > 1 else ""
                # Here an empty cell is a report that the sensor has no value.
                columns.append(
                    replace(signal, unit=unit, node=node).without(np.isnan(signal.values))
                )
            elif not signal.is_empty:
                columns.append(replace(signal, name=f"{name} {column.name}", node=name))
    warnings = table.warnings + _tag_warnings(table, labels, keys)
    if unnamed := table.row_count - sum(map(len, groups)):
        warnings.append(f"{table.source}: left out {unnamed:,} rows that name no sensor.")
    if firsts and min(lasts.values()) < max(firsts.values()):
        warnings.append(
            f'In {table.source}, "{min(lasts, key=lasts.__getitem__)}" stops before '
            f'"{max(firsts, key=firsts.__getitem__)}" starts. If it is one sensor with '
            "a new name, name a column that stays the same in data.long."
        )
    sensors, readings = (quoted((column.name for column in own), 2) for own in (keys, values))
    found = (
        f"{table.found}, a long table of {table.row_count:,} rows with sensors in {sensors} "
        f"and values in {readings}"
    )
    return replace(table, found=found, columns=columns, has_header=True, warnings=warnings)


def _signal(column: Column, role: str = "") -> Column:
    """Give a column its role. TRUE and FALSE become 1 and 0, but are a reading only if named."""
    if column.is_empty and len(column.words):
        role = "text"
        truths = column.words.str.lower().map(_TRUTHS)
        if truths.notna().all():
            values = truths.reindex(range(len(column.values))).to_numpy()
            return replace(column, values=values, role="true or false")
    return replace(column, role=role)


def _tag_warnings(table: Frame, labels: Columns, keys: Columns) -> list[str]:
    """Warn of a label, such as the site, that changes part-way within the rows of a sensor."""
    return [
        f'In {table.source}, "{column.name}" changes part-way '
        f"({listed(map(column.label, np.unique(column.labels.codes, True)[1]), 3)}), and "
        "the readings before and after are pooled. To keep them apart, put its value into each "
        "name that you ask for, with a space, in the order of the columns."
        for column in labels
        if column not in keys
        and (column.kind is Kind.TEXT or node_words(column.name) == 1)
        and _count(column) < _MOST_TAGS + _grouped(table, keys).ngroups
        and _changes_for_good(table, column, keys)
    ][:2]


def _may_be_label(column: Column, times_s: FloatArray) -> bool:
    """Tell whether a column may name the sensor or the node of each row.

    Whole numbers count as names if the header says so, or if they tell a moment's rows apart.
    """
    if column.kind is not Kind.TEXT:
        values = column.values[:_SAMPLE_ROWS]
        moments = times_s[:_SAMPLE_ROWS]
        if not _is_whole(values):
            return False
        rows_a_moment = len(values) / len(set(moments))
        is_unique = len(set(moments + 1j * values)) > 0.99 * len(values)
        tells_apart = is_unique and rows_a_moment > max(1.5, len(set(values)) / 2)
        if node_words(column.name) < 1 and not tells_apart:
            return False
    is_filled = column.labels.notna().mean() > 0.9 and not is_list_entry(column.name)
    return bool(is_filled and 2 <= _count(column) <= len(times_s) / 2)


def _node_column(table: Frame, clock: Clock, labels: Columns, columns: Columns) -> Column | None:
    """Find labels that take turns or share moments, or that change where the times start again."""
    moments = clock.seconds[:100_000]
    for column in labels:
        changes = (np.diff(column.labels.codes[:5_000]) != 0).mean()
        takes_turns = changes > (0.1 if node_words(column.name) == 1 else 0.9)
        if takes_turns or len(np.unique(moments)) < 0.6 * len(moments):
            return column
    for column in columns:
        if _goes_round(table, column):
            return column
        if len(clock.turns):
            changed = np.flatnonzero(np.diff(column.labels.codes)) + 1
            if len(changed) and np.isin(changed, clock.turns).mean() > 0.8:
                return column
    return None


def _goes_round(table: Frame, column: Column) -> bool:
    """Tell whether whole numbers take turns as nodes do: in bursts, or with readings that jump."""
    values = column.values[:_SAMPLE_ROWS]
    times_s = table.times_s[:_SAMPLE_ROWS]
    if not (_is_whole(values) and 2 <= (count := len(set(values))) < len(values) / 4):
        return False
    order = np.argsort(values, kind="stable")
    again = np.diff(values[order]) == 0
    before = order[:-1][again]
    after = order[1:][again]  # For each row, the next one with its number.
    if (after - before <= count / 2).mean() > 0.15:
        return False
    own_step_s = np.median(np.abs(times_s[after] - times_s[before]))
    if 0 < 2 * count * np.median(np.abs(np.diff(times_s))) < own_step_s:
        return True
    jumps = [
        np.nansum(np.abs(np.diff(x))) > 2 * np.nansum(np.abs(x[after] - x[before]))
        for x in (other.values[:_SAMPLE_ROWS] for other in table.columns)
        if (np.modf(x)[0] > 0).any()
    ]
    return not table.has_header and sum(jumps) > len(jumps) / 2


def _key_columns(table: Frame, labels: Columns) -> Columns:
    """Return the labels that name a sensor together, such as a device and a quantity.

    A label is needed if it tells readings of one moment apart, or if it is named as a sensor's or
    a quantity's name and takes turns within the rows that the earlier keys pick.
    """
    keys = labels[:1]
    for label in labels[1:]:
        fewer = _grouped(table, keys)
        more = _grouped(table, [*keys, label])
        if more.ngroups > fewer.ngroups and (
            more.nunique().sum() > 1.2 * fewer.nunique().sum()
            or (node_words(label.name) == 1 and not _changes_for_good(table, label, keys))
        ):
            keys.append(label)
    return keys


def _lasting(table: Frame, key: Column, labels: Columns) -> Column:
    """Prefer a name that stays to an id that changes, as some do with each new battery."""
    for label in labels:
        is_coarser = _count(label) < _count(key) == _grouped(table, [key, label]).ngroups
        if is_coarser and node_words(label.name) and _changes_for_good(table, key, [label]):
            return label
    return key


def _changes_for_good(table: Frame, label: Column, keys: Columns) -> bool:
    """Tell whether a label changes within the rows of some sensor, and never changes back."""
    spans = _grouped(table, [*keys, label]).agg(["min", "max"]).sort_values("min")
    ends_before = spans["max"].groupby(level=list(range(len(keys) + 1))).shift()
    return bool(ends_before.notna().any() and not (spans["min"] <= ends_before).any())


def _bookkeeping(column: Column, node: Column) -> str:
    """Return the role of a column that only describes each row's node or counts its frames."""
    import pandas as pd

    by_node = pd.Series(column.values[:100_000]).groupby(node.labels.codes[:100_000])
    steps = by_node.diff().dropna()
    if len(steps) and not steps.any():
        return "fixed for each node"
    return "a counter" if len(steps) > 4 and _is_whole(steps) and (steps > 0).mean() > 0.9 else ""


def _is_named_counter(column: Column) -> bool:
    """Tell whether a column of whole numbers is named as a record number or an identifier."""
    if not _COUNTER_NAME.fullmatch(column.name):
        return False
    known = finite(column.values)
    if len(known) < 2 or not _is_whole(known):
        return False
    # The name alone would also fit the gas NO, and a particle number.
    in_order = (np.diff(known) >= 0).mean() > 0.9
    one_each = np.ptp(known) < 1.1 * len(known) and len(np.unique(known)) == len(known)
    return bool(column.name.lower().endswith("id") or in_order or one_each)


def _holds_readings(column: Column) -> bool:
    is_text = column.kind is Kind.TEXT and not _has_value_name(column)
    return not (
        is_text or column.is_empty or _is_named_counter(column) or counts_rows(column.values)
    )


def _has_value_name(column: Column) -> bool:
    return bool(_VALUE_NAME.fullmatch(" ".join(words_of(column.name))))


def _is_whole(values: Any) -> bool:
    return bool((np.isfinite(values) & (values == np.round(values))).all())


def _count(column: Column) -> int:
    return len(column.labels.categories)


def _grouped(table: Frame, keys: Columns) -> Any:
    """Group the rows' times by the labels of the `keys`. With no keys, all are in one group."""
    import pandas as pd

    everything = np.zeros(table.row_count, dtype=np.int8)
    return pd.Series(table.times_s).groupby([everything, *(key.labels.codes for key in keys)])
