"""The best plan within limits, or the cheapest that reaches an error, with a bound."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from sensimnet.core.arrays import IntArray
from sensimnet.core.moments import Moments
from sensimnet.planning.arguments import MOST_REPLICAS
from sensimnet.planning.limits import Constraints, Limits
from sensimnet.planning.policies.gains import Standardised
from sensimnet.planning.policies.optimal.branching import branch_and_bound
from sensimnet.planning.policies.optimal.local_search import (
    Goal,
    LeastError,
    LeastPrice,
    LocalSearch,
)
from sensimnet.planning.policies.optimal.options import Effort, OptionTable, movable_diagonal
from sensimnet.planning.problem import DEFAULT_MAX_REPLICAS


@dataclass(frozen=True, eq=False)
class Found:
    """A plan, and a bound on what any plan can score: an error, or a price."""

    replicas: IntArray
    bound: float
    proved: bool


class Search:
    """Searches on one set of moments. Making it is work that all budgets share.

    A search returns no worse a plan than any of its `rivals`. It draws on them only if it ends
    without a proof, so they may be costly to make.
    """

    def __init__(self, moments: Moments) -> None:
        self._moments = Standardised.of(moments)
        self._diagonal = movable_diagonal(self._moments.covariance)

    def least_error(
        self, limits: Limits, rivals: Iterable[IntArray], effort: Effort, most: int = MOST_REPLICAS
    ) -> Found:
        """Return the most accurate plan found within the limits, and `most` replicas a sensor."""
        table = self._table(limits, most)
        goal = LeastError(table, limits.constraints, effort)
        # More precision never raises the error, so all that there is may settle the matter.
        if limits.constraints.fit(table.replicas(table.last)):
            goal.offer(table.last[None])
            bound = goal.threshold
        else:
            bound = _pursue(goal, rivals)
        mse_bound = (bound - table.resolution) * self._moments.error_unit
        return Found(table.replicas(goal.without_waste()), mse_bound, bound >= goal.threshold)

    def least_price(
        self, limits: Limits, target_mse: float, rivals: Iterable[IntArray], effort: Effort
    ) -> Found | None:
        """Return the cheapest plan found that reaches the target, if any is."""
        target = target_mse / self._moments.error_unit
        constraints = limits.constraints
        # Long curves are costly: go beyond the usual only as far as a first plan's price allows.
        table = self._table(limits, DEFAULT_MAX_REPLICAS)
        most = int(limits.most.max())
        if most > DEFAULT_MAX_REPLICAS:
            first = _cheapest_steps(table, constraints, target, replace(effort))
            if first is not None:
                no_dearer = constraints.priced_at_most(constraints.use(table.replicas(first))[0])
                most = int(min(no_dearer.reach(limits.problem.min_replicas).max() + 1, most))
            table = self._table(limits, most)
        if table.error(table.last) > target:
            return None
        start = _cheapest_steps(table, constraints, target, effort)
        if start is None:
            # The cheapest steps ran into another limit, so look for any plan that reaches it.
            rivals = list(rivals)
            start = table.within(self.least_error(limits, rivals, replace(effort), most).replicas)
            if table.error(start) > target:
                return None
        goal = LeastPrice(table, constraints, effort, target, start)
        bound = _pursue(goal, rivals)
        return Found(table.replicas(goal.most_accurate()), max(bound, 0.0), bound >= goal.threshold)

    def _table(self, limits: Limits, most: int) -> OptionTable:
        return OptionTable(limits, self._moments, self._diagonal, most)


def _cheapest_steps(
    table: OptionTable, constraints: Constraints, target: float, effort: Effort
) -> IntArray | None:
    """Return what adding the best value for its price leads to, if that reaches the target."""
    local = LocalSearch(table, constraints, np.zeros_like(table.last), effort)
    local.fill(enough=target)
    return local.choice if table.reaches(local.choice, target, constraints) else None


def _pursue(goal: Goal, rivals: Iterable[IntArray]) -> float:
    """Search for the goal, fall back on the rivals if nothing is proved, and return the bound."""
    bound = branch_and_bound(goal) if goal.effort.bounds else -np.inf
    if bound < goal.threshold:
        for replicas in rivals:
            goal.offer(goal.table.within(replicas)[None])
        goal.search_from(goal.choice)
    return min(bound, goal.threshold)
