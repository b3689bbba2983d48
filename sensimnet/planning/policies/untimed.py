"""The frontier of a policy that hands out replicas, which are then sent in every round."""

import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from sensimnet.core.streams import Streams
from sensimnet.planning.budget import Budget
from sensimnet.planning.evaluate import Allocation, is_contended
from sensimnet.planning.fit import Draft
from sensimnet.planning.frontier import Excess, Frontier, Point, accuracy
from sensimnet.planning.limits import Limits
from sensimnet.planning.policies.contention import fixed_point_plans
from sensimnet.planning.policy import Policy
from sensimnet.planning.problem import Problem


class ReplicaFrontier(Frontier):
    """Calls the policy's function, and under contention calls it again under its plan's load."""

    quick = True

    def __init__(self, problem: Problem, policy: Policy, streams: Streams) -> None:
        super().__init__(problem, policy, streams)
        self.contended = is_contended(problem)
        self.exact = not (self.contended or policy.brief)

    def reaching(self, mse: float, beside: Budget, by: str = "energy_mj") -> Point | None:
        if self.contended and not self.policy.brief:  # Each new load is costly to work out.
            return self._brief.reaching(mse, beside, by)
        return super().reaching(mse, beside, by)

    def cheapest(
        self,
        excess: Excess,
        beside: Budget,
        by: str = "energy_mj",
        exact: bool = False,
        below: float = math.inf,
    ) -> Point | None:
        """Optional nodes' sleep hides what replicas cost, so then seek fewer on as many nodes."""
        point = super().cheapest(excess, beside, by, exact, below)
        costs = self.problem.costs
        if not (
            point
            and by == "energy_mj"
            and not exact
            and np.all(costs.optional)
            and excess(point) <= 1
        ):
            return point
        nodes = int(costs.installed(point.forecast.replicas > 0).sum())
        fewer = super().cheapest(
            excess, replace(beside.instead("replicas", 0), nodes=nodes), "replicas"
        )
        return fewer if fewer and excess(fewer) <= 1 and fewer.cost() < point.cost() else point

    def reach(self, budget: Budget) -> Draft | Point:
        Limits(self.problem, budget).require_any_plan()
        return super().reach(budget)

    @cached_property
    def _brief(self) -> Frontier:
        return ReplicaFrontier(self.problem, replace(self.policy, brief=True), self.streams)

    def spend(self, budget: Budget) -> Allocation:
        limits = Limits(self.problem, budget)
        limits.require_any_plan()
        choose = partial(self.policy.replicas, streams=self.streams)
        return min(
            fixed_point_plans(limits, choose, self.policy.refit, brief=self.policy.brief),
            key=accuracy,
        )
