"""Means and intervals over repeats."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from sensimnet.core.intervals import margin_95
from sensimnet.study.results import Cell, Interval, PlanRow, RunRow, Summary

_MEANS = [
    name
    for name, field in Summary.model_fields.items()
    if field.annotation == float | None and name in RunRow.model_fields
]


def interval(values: Sequence[float]) -> Interval | None:
    """Return Student's 95% interval for the mean of values that are never negative.

    >>> [round(end, 2) for end in interval([9.0, 10.0, 11.0])]
    [7.52, 12.48]
    """
    if len(values) < 2:
        return None
    mean, reach = float(np.mean(values)), float(margin_95(values))
    return max(mean - reach, 0.0), mean + reach


def summarise(rows: Sequence[PlanRow]) -> list[Summary]:
    """Pool each cell's repeats."""
    cells: dict[tuple[str, str, float, str], list[PlanRow]] = {}
    for row in rows:
        key = (row.policy, row.budget_kind, row.budget, json.dumps(row.sweep))
        cells.setdefault(key, []).append(row)
    return [_pooled(repeats) for repeats in cells.values()]


def _pooled(repeats: list[PlanRow]) -> Summary:
    feasible = [row for row in repeats if row.feasible]

    def column(name: str) -> list[float]:
        values = [getattr(row, name, None) for row in feasible]
        return [] if None in values else [value for value in values if value is not None]

    def mean(name: str) -> float | None:
        return float(np.mean(values)) if (values := column(name)) else None

    alone = feasible[0] if len(feasible) == 1 else None
    ranges = [row.expected_mse_range for row in feasible]
    means: dict[str, Any] = {name: mean(name) for name in _MEANS}
    return Summary(
        **{name: getattr(repeats[0], name) for name in Cell.model_fields},
        **means,
        repeats=len(repeats),
        infeasible=len(repeats) - len(feasible),
        expected_mse_range=np.mean(np.array(ranges), axis=0).tolist()
        if ranges and all(ranges)
        else None,
        mse_ci95=alone.mse_ci95 if isinstance(alone, RunRow) else interval(column("mse")),
        energy_ci95_mj=interval(column("energy_mj")),
        lifetime_ci95_days=interval(column("lifetime_days")),
    )
