"""The best plan within limits, or the cheapest that reaches an error, with a bound."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from sensimnet.allocation.gains import Standardised
from sensimnet.allocation.limits import Limits
from sensimnet.allocation.optimal.branching import branch_and_bound
from sensimnet.allocation.optimal.diagonal import movable_diagonal
from sensimnet.allocation.optimal.effort import Effort
from sensimnet.allocation.optimal.goals import Goal, LeastError, LeastPrice
from sensimnet.allocation.optimal.local_search import LocalSearch
from sensimnet.allocation.optimal.options import OptionTable
from sensimnet.core.arrays import IntArray
from sensimnet.core.moments import Moments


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

    def least_error(self, limits: Limits, rivals: Iterable[IntArray], effort: Effort) -> Found:
        """Return the most accurate plan found within the limits."""
        table = OptionTable(limits, self._moments, self._diagonal)
        goal = LeastError(table, limits.constraints, effort)
        if limits.constraints.fit(
            table.replicas(table.last)
        ):  # More precision never raises the error.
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
        table = OptionTable(limits, self._moments, self._diagonal)
        target = target_mse / self._moments.error_unit
        if table.error(table.last) > target:
            return None
        local = LocalSearch(table, limits.constraints, np.zeros_like(table.last), effort)
        local.fill(enough=target)
        start = local.choice
        if table.error(start) > target or not limits.constraints.fit(table.replicas(start)):
            # The cheapest steps ran into another limit, so look for any plan that reaches it.
            rivals = list(rivals)
            start = table.within(self.least_error(limits, rivals, replace(effort)).replicas)
            if table.error(start) > target:
                return None
        goal = LeastPrice(table, limits.constraints, effort, target, start)
        bound = _pursue(goal, rivals)
        return Found(table.replicas(goal.most_accurate()), max(bound, 0.0), bound >= goal.threshold)


def _pursue(goal: Goal, rivals: Iterable[IntArray]) -> float:
    bound = branch_and_bound(goal)
    if bound < goal.threshold:
        for replicas in rivals:
            goal.offer(goal.table.within(replicas)[None])
        goal.search_from(goal.choice)
    return min(bound, goal.threshold)
