"""A policy's cheapest plan whose error, on rows that it was not planned from, meets an aim."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from sensimnet.allocation import Budget, Policy, Problem, allocate_each
from sensimnet.core.plan import Plan
from sensimnet.core.streams import Streams
from sensimnet.study.cells import PlannedCell

_ROUNDING = 1e-9
_NEAR = 1.1  # Such errors do not fall evenly with the budget, so a near miss ends no search.
_RESOLUTION = 1.03
_MOST_STEPS = 30


@dataclass(frozen=True, eq=False)
class Candidate:
    """A planned cell, and the error by which it is judged."""

    cell: PlannedCell
    plan: Plan
    mse: float

    @property
    def energy_mj(self) -> float:
        return self.plan.predicted_energy_mj

    def reaches(self, aim_mse: float) -> bool:
        return self.mse <= aim_mse * (1 + _ROUNDING)


Judge = Callable[[Policy, PlannedCell], Candidate | None]


def cheapest_of(candidates: Iterable[Candidate], aim_mse: float) -> Candidate | None:
    """Return the one of least energy that reaches the aim; of equals, a proved one or the first."""
    return min(
        (each for each in candidates if each.reaches(aim_mse)),
        key=lambda each: (_rounded(each.energy_mj), _rounded(each.mse), not each.plan.proved),
        default=None,
    )


def spending(plan: Plan, kind: str) -> float:
    """Return what a plan takes of a budget of "replicas", "frames" or "energy_mj"."""
    if kind == "energy_mj":
        return plan.predicted_energy_mj
    return float(plan.replicas.sum()) if kind == "replicas" else plan.predicted_frames_per_round


class CheapestSearch:
    """Tries one policy at budgets of one kind. With no `judge`, the prediction is the error.

    Each plan keeps the lifetime and the nodes of `limits`. At most `effort` plans are judged.
    """

    def __init__(
        self,
        problem: Problem,
        streams: Streams,
        policy: Policy,
        judge: Judge | None,
        effort: int,
        known: Iterable[Candidate] = (),
        limits: Budget | None = None,
        kind: str = "energy_mj",
    ) -> None:
        self._problem, self._streams, self._policy = problem, streams, policy
        self._judge, self.effort, self._limits, self._kind = judge, effort, limits, kind
        self.candidates = [each for each in known if each.cell.policy == policy.name]
        # Steps are ratios of what is spent above sleep, which may be nearly all of the energy.
        asleep = kind == "energy_mj" and not (limits and limits.most_nodes is not None)
        self._floor = problem.energy_mj(np.zeros_like(problem.min_replicas)) if asleep else 0.0
        self._tried = [self._cost(each) for each in self.candidates]

    def run(self, aim_mse: float, to_beat: Candidate | None = None, thorough: bool = True) -> None:
        """Add candidates, for the cheapest that reaches the aim and costs less than `to_beat`.

        A search that is not `thorough` ends at the first sign that this policy cannot do that.
        """
        predicted = self._judge is None and self._kind == "energy_mj"
        start = cheapest_of(self.candidates, aim_mse)
        if not (predicted and thorough):
            near = aim_mse * (_NEAR if thorough else 1)
            if to_beat and (start is None or start.energy_mj > to_beat.energy_mj):
                dearer = [each for each in self.candidates if each.energy_mj >= to_beat.energy_mj]
                if dearer and not cheapest_of(dearer, near):
                    return
                start = self._at(self._cost(to_beat) * (1 - 1e-6))
            start = start or (None if to_beat else self._climb(aim_mse))
            if start is None or not start.reaches(near):
                return
            if not predicted:
                self._descend(start, aim_mse, near)
                self._bisect(aim_mse)
                return
        self._add(self._budget("target_mse", aim_mse))

    def around(self, candidate: Candidate, factors: Iterable[float]) -> None:
        """Add the candidates at multiples of what this one costs, whatever effort is left."""
        for factor in factors:
            self._at(self._cost(candidate) * factor)

    def _climb(self, aim_mse: float) -> Candidate | None:
        """Spend more until the aim is reached, or more can no longer be spent."""
        prices = self._problem.replica_mj if self._kind == "energy_mj" else [1.0]
        cost = max([*self._tried, float(np.max(prices)), _ROUNDING])
        for _ in range(_MOST_STEPS):
            cost *= 3
            found = self._at(cost)
            if found and found.reaches(aim_mse):
                return found
            if self.effort <= 0 or (found and 0 < self._cost(found) < cost / 3):
                break
        return None

    def _descend(self, start: Candidate, aim_mse: float, near_mse: float) -> None:
        """Spend less until the error is clearly too large."""
        found: Candidate | None = start
        factor = 2
        while found and found.reaches(near_mse) and self._cost(found) > 0 and self.effort > 0:
            cost = self._cost(found)
            found = self._at(cost / factor)
            if found and self._cost(found) >= cost:
                return
            factor = 4 if found and found.reaches(aim_mse) else 2

    def _bisect(self, aim_mse: float) -> None:
        """Narrow the gap between the cheapest that reaches the aim and the budget below it."""
        for _ in range(_MOST_STEPS):
            costs = [self._cost(each) for each in self.candidates if each.reaches(aim_mse)]
            high = min(costs, default=0.0)
            low = max((cost for cost in self._tried if cost < high), default=0.0)
            if self.effort <= 0 or high <= low * _RESOLUTION:
                return
            self._at(math.sqrt(low * high) or high / 2)

    def _at(self, cost: float) -> Candidate | None:
        self._tried.append(cost)
        value = self._floor + cost
        return self._add(
            self._budget(self._kind, int(value) if self._kind == "replicas" else value)
        )

    def _add(self, budget: Budget) -> Candidate | None:
        [plan] = allocate_each(self._problem, [budget], self._policy, self._streams, brief=True)
        if not isinstance(plan, Plan):
            return None
        for known in self.candidates:
            if _alike(known.plan, plan):
                return known
        self.effort -= 1
        # The budget that the row names is what the plan spends, and not where the search was.
        spent = spending(plan, self._kind)
        budget = self._budget(self._kind, spent if self._kind == "replicas" else _above(spent))
        plan = replace(plan, mse_lower_bound=None, energy_lower_bound_mj=None, proved=False)
        cell = PlannedCell(self._policy.name, budget, 0, plan)
        judge = self._judge
        found = judge(self._policy, cell) if judge else Candidate(cell, plan, plan.predicted_mse)
        self.candidates += [found] if found else []
        return found

    def _budget(self, kind: str, value: float) -> Budget:
        return self._limits.instead(kind, value) if self._limits else Budget(kind, value)

    def _cost(self, candidate: Candidate) -> float:
        above = spending(candidate.plan, self._kind) - self._floor
        return above if above > _ROUNDING * self._floor else 0.0


def _alike(one: Plan, other: Plan) -> bool:
    same_error = _rounded(one.predicted_mse) == _rounded(other.predicted_mse)
    return same_error and one.rules == other.rules


def _rounded(value: float) -> float:
    return float(f"{value:.10g}")


def _above(value: float) -> float:
    """Round up to six figures.

    >>> _above(0.12345611)
    0.123457
    """
    return float(f"{value + 10 ** (math.floor(math.log10(value)) - 5) / 2:.6g}") if value else 0.0
