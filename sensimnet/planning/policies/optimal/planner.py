"""Running the search under each kind of budget, and saying what it proved."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from sensimnet.core.arrays import IntArray
from sensimnet.core.errors import Infeasible
from sensimnet.core.streams import Streams
from sensimnet.planning.budget import Budget
from sensimnet.planning.evaluate import Allocation, predicted, under_load
from sensimnet.planning.frontier import Point, accuracy, cost, tolerated
from sensimnet.planning.limits import Limits
from sensimnet.planning.policies.contention import fixed_point_plans, under_own_load
from sensimnet.planning.policies.heuristics import HEURISTICS
from sensimnet.planning.policies.optimal.options import Effort
from sensimnet.planning.policies.optimal.search import Search
from sensimnet.planning.policies.untimed import ReplicaFrontier
from sensimnet.planning.policy import Policy
from sensimnet.planning.problem import Problem, once

_LIGHT_PLANS = 16
_BRIEF_LIGHT_PLANS = 4
_LOADS_FOR_A_TARGET = 6
_NEAR = 0.99  # A plan whose error is this near its target has little left to save.


class OptimalFrontier(ReplicaFrontier):
    """Plans by search. Under contention nothing can be proved, so each search is brief."""

    def __init__(self, problem: Problem, policy: Policy, streams: Streams) -> None:
        super().__init__(problem, policy, streams)
        self.exact = False
        self._rivals = [
            ReplicaFrontier(problem, replace(each, refit=True, brief=policy.brief), streams)
            for each in HEURISTICS[1:]
        ]
        self._earlier: list[IntArray] = []
        self._sensors = len(problem.names)

    def reaching(self, mse: float, beside: Budget, by: str = "energy_mj") -> Point | None:
        found = self._cheapest(beside.instead("target_mse", mse), by)
        if found is None:
            return None
        spent = cost(found, by) * (1 if by == "replicas" else 1 + 1e-9)
        return Point(self, beside.instead(by, spent), found)

    def _cheapest(self, budget: Budget, by: str) -> Allocation | None:
        """Return the cheapest plan that a brief search finds to reach a `target_mse`."""
        reach = tolerated(self.problem, budget.value)
        limits = self._ample(budget, by)
        aim = reach
        reaching = []
        with suppress(Infeasible):
            # Under contention, search again under the last plan's load. A plan that misses the
            # target under its own load makes the next aim lower by as much.
            for turn in range(_LOADS_FOR_A_TARGET):
                limits.require_any_plan()
                plan = under_own_load(self.problem, budget, self._briefly(limits, aim), True)
                if reached := plan.predicted_mse <= reach:
                    reaching.append(plan)
                if not self.contended or (reached and plan.predicted_mse > _NEAR * reach):
                    break
                if turn >= 2 and reaching:
                    break
                aim = reach if reached or not turn else aim * reach / plan.predicted_mse
                limits = Limits(under_load(self.problem, plan.replicas), limits.budget)
        if not reaching and self.contended:
            reaching = self._rival_cheapest(budget, by)
        return self._cheapest_of(reaching, by)

    def reach(self, budget: Budget) -> Allocation:
        limits = Limits(self.problem, budget)
        limits.require_any_plan()
        if self.contended:
            rivals = [] if self.policy.brief else self._rival_cheapest(budget, "energy_mj")
            plan = self._cheapest_of([self._cheapest(budget, "energy_mj"), *rivals], "energy_mj")
        else:
            plan = self._proved_cheapest(limits)
        if plan is None:
            raise self.out_of_reach(budget, self.spend(self._ample(budget, "replicas").budget))
        return plan

    def _proved_cheapest(self, limits: Limits) -> Allocation | None:
        problem = self.problem
        reach = tolerated(problem, limits.value)
        rivals = self._rival_plans(limits.budget)
        found = self._search.least_price(limits, reach, rivals, self._effort())
        if found is None:
            return None
        plan = self._kept(predicted(problem, found.replicas, refit=True))
        if self.policy.brief or not plan.prediction_exact:
            return plan
        bound_mj = min(found.bound + float(problem.costs.idle_mj.sum()), plan.predicted_energy_mj)
        return replace(plan, energy_lower_bound_mj=bound_mj, proved=found.proved)

    def spend(self, budget: Budget) -> Allocation:
        limits = Limits(self.problem, budget)
        rivals = self._rival_plans(budget)
        limits.require_any_plan()
        if self.contended:
            also = chain(
                rivals, once(self.problem, ("light plans", self.policy.brief), self._light)
            )
            met = fixed_point_plans(limits, self._briefly, True, also, self.policy.brief)
            return self._kept(min(met, key=accuracy))
        found = self._search.least_error(limits, rivals, self._effort())
        plan = self._kept(predicted(self.problem, found.replicas, refit=True))
        if self.policy.brief or not plan.prediction_exact:
            return plan
        bound = min(max(found.bound, self.problem.floor), plan.predicted_mse)
        return replace(plan, mse_lower_bound=bound, proved=found.proved)

    def _effort(self) -> Effort:
        if not self.policy.brief:
            return Effort.for_proof(self._sensors)
        effort = Effort.brief(self._sensors, local=True)
        effort.bounds &= not self.problem.seldom  # It only ranks nodes for a timed policy.
        return effort

    def _briefly(self, limits: Limits, target_mse: float | None = None) -> IntArray:
        """Search briefly for the least error, or for the least price that reaches a target."""
        # A target is searched for under several loads, and no bound under one holds for the next.
        local = self.policy.brief or (self.contended and target_mse is not None)
        effort = Effort.brief(self._sensors, local)
        if target_mse is None:
            return self._search.least_error(limits, (), effort).replicas
        if found := self._search.least_price(limits, target_mse, self._earlier, effort):
            return found.replicas
        raise Infeasible

    def _light(self) -> list[IntArray]:
        """Plans of ever more replicas, each made under the load of the one before.

        Under contention every frame costs the other nodes too, which no search under one load can
        see. So the best plan may be far lighter than any that suits its own load.
        """
        count = _BRIEF_LIGHT_PLANS if self.policy.brief else _LIGHT_PLANS
        plans = [self.problem.min_replicas]
        least = int(self.problem.min_replicas.sum())
        for extra in np.unique(np.geomspace(1, 3 * self._sensors, count).round()):
            limits = Limits(under_load(self.problem, plans[-1]), Budget("replicas", least + extra))
            plans.append(self._briefly(limits))
        return plans

    def _rival_plans(self, budget: Budget) -> Iterator[IntArray]:
        """Yield the plans for earlier budgets, and those of the other policies for this one."""
        yield from self._earlier
        for rival in () if self.policy.brief else self._rivals:
            with suppress(Infeasible):
                yield rival.at(budget).forecast.replicas

    def _rival_cheapest(self, budget: Budget, by: str) -> list[Any]:
        return [
            point.forecast
            for rival in self._rivals
            if (point := rival.reaching(budget.value, budget, by))
        ]

    def _cheapest_of(self, plans: Iterable[Allocation | None], by: str) -> Allocation | None:
        cheapest = min(filter(None, plans), key=lambda plan: cost(plan, by), default=None)
        return cheapest and self._kept(cheapest)

    def _kept(self, plan: Allocation) -> Allocation:
        if not self.policy.brief:  # Brief searches are shared, and must not depend on their order.
            self._earlier.append(plan.replicas)
        return plan

    def _ample(self, budget: Budget, by: str) -> Limits:
        """Return the limits of a `target_mse`: none on the price, which is counted `by` a unit."""
        if by == "replicas":
            budget = budget.instead(by, int(self.problem.max_replicas.sum()))
        return Limits(self.problem, budget)

    @property
    def _search(self) -> Search:
        return once(self.problem, Search, lambda: Search(self.problem.moments))


def optimal(problem: Problem, budget: Limits) -> IntArray:
    """Return the replicas of the best plan, for a policy that builds on it."""
    return OptimalFrontier(problem, OPTIMAL, Streams()).at(budget.budget).forecast.replicas


OPTIMAL = Policy(
    "optimal", optimal, True, "The best plan, sleep allowed, with a proven bound", OptimalFrontier
)
