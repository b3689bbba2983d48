"""Columns that say which sensor, node or site each row is from."""

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.data.cells import Kind
from sensimnet.data.names import is_list_entry, node_words
from sensimnet.data.tables.columns import ParsedColumn
from sensimnet.data.tables.table import ParsedTable
from sensimnet.data.tables.timeline import TimeColumns


def label_columns(table: ParsedTable, timeline: TimeColumns) -> list[int]:
    """Return the columns that may name a sensor or a node in each row, the likeliest first."""
    ranks = {}
    for at, column in enumerate(table.columns):
        is_label = column.kind is Kind.TEXT or _is_numbered(column, timeline.seconds)
        if is_label and at not in timeline.columns and not is_list_entry(column.name):
            codes, names = column.labels
            if 2 <= len(names) <= len(codes) / 2 and (codes >= 0).mean() > 0.9:
                ranks[at] = (not node_words(column.name), -len(names))
    return sorted(ranks, key=ranks.__getitem__)


def node_column(table: ParsedTable, timeline: TimeColumns, labels: list[int]) -> int | None:
    """Find labels that take turns or share moments, or that change where the times start again."""
    moments, turns = timeline.seconds[:100_000], timeline.turns
    for at in labels:
        column = table.columns[at]
        changes = (np.diff(column.labels[0][:5_000]) != 0).mean()
        takes_turns = changes > (0.1 if node_words(column.name) == 1 else 0.9)
        if takes_turns or len(np.unique(moments)) < 0.6 * len(moments):
            return at
    for at, column in enumerate(table.columns):
        if at in timeline.columns:
            continue
        if _goes_round(table, at, moments):
            return at
        changed = np.flatnonzero(np.diff(column.labels[0])) + 1 if len(turns) else turns
        if len(changed) and np.isin(changed, turns).mean() > 0.8:
            return at
    return None


def follow_each_other(inner: IntArray, outer: IntArray, seconds: FloatArray) -> bool:
    """Tell whether the `inner` labels of some `outer` one change, and none ever comes back."""
    import pandas as pd

    spans = pd.Series(seconds).groupby([outer, inner]).agg(["min", "max"]).sort_values("min")
    before = spans["max"].groupby(level=0).shift()
    return bool(before.notna().any() and not (spans["min"] <= before).any())


def _is_numbered(column: ParsedColumn, seconds: FloatArray) -> bool:
    """Tell a sensor's number from a reading: by its name, or as it tells a moment's rows apart."""
    values, moments = column.values[:2_000], seconds[:2_000]
    if not np.isfinite(values).all() or (values != np.round(values)).any():
        return False
    pairs, per_moment = len(np.unique(moments + 1j * values)), len(values) / len(set(moments))
    tells_apart = pairs > 0.99 * len(values) and len(set(values)) < 2 * per_moment
    return node_words(column.name) == 1 or (per_moment > 1.5 and tells_apart)


def _goes_round(table: ParsedTable, at: int, seconds: FloatArray) -> bool:
    """Tell whether whole numbers take turns as nodes do: in bursts, or with readings that jump."""
    values = table.columns[at].values[:2_000]
    if (values != np.round(values)).any() or not 2 <= (count := len(set(values))) < len(values) / 4:
        return False
    order = np.argsort(values, kind="stable")
    again = np.diff(values[order]) == 0
    before, after = order[:-1][again], order[1:][again]
    if (after - before <= count / 2).mean() > 0.15:
        return False
    own_s = np.median(np.abs(seconds[after] - seconds[before]))
    if 0 < 2 * count * np.median(np.abs(np.diff(seconds[:2_000]))) < own_s:
        return True
    jumps = [
        np.nansum(np.abs(np.diff(x))) > 2 * np.nansum(np.abs(x[after] - x[before]))
        for x in (column.values[:2_000] for column in table.columns)
        if (np.modf(x)[0] > 0).any()
    ]
    return bool(not table.has_header and sum(jumps) > len(jumps) / 2)
