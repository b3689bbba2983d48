"""The stored rows, gathered by policy or learner, budget and sweep point."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from sensimnet.core.intervals import interval_95
from sensimnet.core.plan import RULE_KEYS
from sensimnet.study.results import Interval, LearnRow, PlanRow, RunRow, StoredResults

_ERROR_FIELDS = (
    *("mse", "mse_ci95", "mse_batches"),
    *("predicted_mse", "expected_mse", "expected_mse_range"),
)
_ROUNDING = 1e-14  # Of the target's variance.


@dataclass(frozen=True, eq=False)
class Entry:
    """One policy or learner at one budget and sweep point. Figures are means over its repeats."""

    name: str  # As tables and legends show it.
    stored: Mapping[int | str, PlanRow | LearnRow]  # Every repeat, by its place in the results.

    @cached_property
    def cell(self) -> PlanRow | LearnRow:
        """A row to take the budget and the sweep point from, feasible or not."""
        return next(iter(self.stored.values()))

    @cached_property
    def feasible(self) -> list[PlanRow | LearnRow]:
        """The repeats that have figures."""
        return [_without_rounding(row) for row in self.stored.values() if _has_figures(row)]

    @cached_property
    def rows(self) -> list[PlanRow]:
        return [row for row in self.feasible if isinstance(row, PlanRow)]

    @cached_property
    def runs(self) -> list[RunRow]:
        return [row for row in self.feasible if isinstance(row, RunRow)]

    @property
    def first(self) -> PlanRow:
        return self.rows[0]

    @property
    def readings(self) -> Sequence[float]:
        return readings_of(self.first)

    @property
    def given(self) -> bool:
        return isinstance(self.cell, PlanRow) and self.cell.given

    @property
    def reason(self) -> str | None:
        """Why the first infeasible repeat is."""
        return next((row.reason for row in self.stored.values() if not _has_figures(row)), None)

    def mean(self, field: str) -> float | None:
        """Return a stored field's mean over the feasible repeats, if they all have it."""
        values: list[Any] = [getattr(row, field, None) for row in self.feasible]
        return fmean(values) if values and None not in values else None

    @property
    def timed(self) -> bool:
        return any(any(getattr(row, field) or ()) for row in self.rows for field in RULE_KEYS)

    @property
    def exact(self) -> bool:
        """Whether the prediction is the network's own, and not an approximation."""
        return all(row.prediction_exact is not False for row in self.rows)

    @property
    def deaths(self) -> list[float]:
        """The days on which batteries emptied."""
        nodes = (node for row in self.runs for node in (row.nodes or {}).values())
        return [node.death_day for node in nodes if node.death_day is not None]

    @cached_property
    def errors(self) -> dict[int, "Error"]:
        """The error that each repeat is judged by."""
        return {getattr(row, "repeat", 0): _error(row) for row in self.feasible}

    @cached_property
    def mse(self) -> float:
        """The simulated error; where nothing was simulated, the forecast."""
        return fmean(error.mse for error in self.errors.values())

    @cached_property
    def mse_ci95(self) -> Interval | None:
        errors = list(self.errors.values())
        return errors[0].interval if len(errors) == 1 else interval_95([one.mse for one in errors])

    @property
    def expected_mse(self) -> float | None:
        return self.mean("expected_mse")

    @property
    def expected_range(self) -> Interval | None:
        ends = [row.expected_mse_range for row in self.rows if row.expected_mse_range]
        return (fmean(end[0] for end in ends), fmean(end[1] for end in ends)) if ends else None

    @property
    def forecast_mse(self) -> float:
        """The error as it could be known without the test rows."""
        return _known(self.expected_mse, self.mean("predicted_mse"), self.mse)

    @cached_property
    def energies_mj(self) -> dict[int, float]:
        """By repeat, the cost of a round while every node lives; of a learner, its whole cost."""
        return {getattr(row, "repeat", 0): _energy_mj(row) for row in self.feasible}

    @property
    def energy_mj(self) -> float:
        return fmean(self.energies_mj.values())

    @property
    def frames(self) -> float:
        """The frames that sensors make in a round."""
        made = [(row.frames or 0) / row.rounds for row in self.runs if row.rounds]
        replicas = fmean(sum(readings_of(row)) for row in self.rows)
        planned = _known(self.mean("predicted_frames_per_round"), replicas)
        return fmean(made) if made and not self.deaths else planned

    @property
    def lifetime_days(self) -> float | None:
        return self.mean("lifetime_days" if self.runs else "predicted_lifetime_days")

    @property
    def at_shelf_life(self) -> bool:
        """Whether it is a cell's shelf life, and not its charge, that ends the life."""
        nodes = (self.first.nodes or {}).values()
        return any(node.shelf_days and node.shelf_days == self.lifetime_days for node in nodes)

    @property
    def seeks_energy(self) -> bool:
        """Whether the error is given, so that the policies compete on energy."""
        return bool(self.rows) and self.cell.budget_kind == "target_mse"

    @property
    def score(self) -> float:
        """What is competed on. Less is better."""
        return self.energy_mj if self.seeks_energy else self.mse

    @property
    def score_ci95(self) -> Interval | None:
        return interval_95(list(self.energies_mj.values())) if self.seeks_energy else self.mse_ci95

    @property
    def forecast_score(self) -> float:
        return _known(self.mean("predicted_energy_mj")) if self.seeks_energy else self.forecast_mse


def gather(results: StoredResults) -> list[Entry]:
    """Return the entries, in the order of their rows."""
    cells: dict[tuple[Any, ...], dict[int | str, PlanRow | LearnRow]] = defaultdict(dict)
    for place, row in enumerate(results.results):
        if isinstance(row, PlanRow):
            key = row.policy, point_key(row.sweep), row.given, row.budget_kind, row.budget
            cells[key][place] = row
        elif isinstance(row, LearnRow):  # A cold start repeats it for each budget.
            cells.setdefault((row.learner, point_key(row.sweep)), {place: row})
    return [Entry(key[0], stored) for key, stored in cells.items()]


def readings_of(row: PlanRow) -> Sequence[float]:
    """Return each sensor's readings in a round in which it reads; of a controller, the mean."""
    return [round(mean, 2) for mean in row.mean_replicas or ()] or row.replicas or []


def point_key(sweep: Mapping[str, Any]) -> str:
    """Return a key for a point of a sweep, whose values may be lists or tables."""
    return json.dumps(sweep, sort_keys=True)


class Error(NamedTuple):
    mse: float
    interval: Interval | None = None
    blocks: Sequence[float] = ()  # The error on blocks of rounds that all cells share.


def asked_days(row: RunRow) -> float | None:
    """Return the life that was asked of a plan, if its run goes on past it."""
    days = row.asked_days or (row.budget if row.budget_kind == "lifetime_days" else None)
    ends = row.history.day if row.history else []
    return days if days and ends and ends[0] <= days < 0.999 * ends[-1] else None


def _error(row: PlanRow | LearnRow) -> Error:
    if isinstance(row, LearnRow):
        return Error(row.mse or 0.0, row.mse_ci95)
    if not isinstance(row, RunRow) or row.mse is None:
        return Error(_known(row.expected_mse, row.predicted_mse))
    if row.history and (days := asked_days(row)):
        blocks = row.history.mse[: np.searchsorted(row.history.day, days, "right")]
        mse = _known(row.asked_life_mse, fmean(blocks))
        return Error(mse, interval_95(blocks, mse), blocks)
    return Error(row.mse, row.mse_ci95, row.mse_batches or ())


def _energy_mj(row: PlanRow | LearnRow) -> float:
    if isinstance(row, LearnRow):
        return row.total_energy_mj or 0.0
    if not isinstance(row, RunRow):
        return row.predicted_energy_mj or 0.0
    died = row.history and min(row.history.live_nodes) < max(row.history.live_nodes)
    return _known(row.live_energy_mj, None if died else row.energy_mj, row.predicted_energy_mj)


def _without_rounding(row: PlanRow | LearnRow) -> PlanRow | LearnRow:
    """Make 0 of an error that is only the arithmetic's, as when a target is its own sensor."""
    least = _ROUNDING * (row.mean_only_mse or 0.0)
    cleaned = {
        name: np.where(np.abs(value) < least, 0.0, value).tolist()
        for name in _ERROR_FIELDS
        if (value := getattr(row, name, None)) and np.abs(value).min() < least
    }
    return row.model_copy(update=cleaned) if cleaned else row


def _has_figures(row: PlanRow | LearnRow) -> bool:
    return row.mse is not None if isinstance(row, LearnRow) else row.feasible


def _known(*values: float | None) -> float:
    return next((value for value in values if value is not None), 0.0)
