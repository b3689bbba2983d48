"""A budget as a policy meets it: rows of resources that no plan may overdraw."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sensimnet.allocation import arguments
from sensimnet.allocation.arguments import PerSensor
from sensimnet.allocation.budget import Budget
from sensimnet.allocation.constraints import Constraints
from sensimnet.allocation.problem import Problem, read_only
from sensimnet.core.arrays import IntArray
from sensimnet.core.errors import Infeasible

ROUNDING = 1e-12  # A budget copied from a plan's own figure must still admit that plan.


@dataclass(frozen=True, eq=False)
class Limits:
    """What a policy is handed as its `budget`.

    It holds the budget, any further limit, each sensor's least and most replicas, and the frames
    that fit in a period.
    """

    problem: Problem
    budget: Budget

    def __repr__(self) -> str:
        return f"<Budget: {self.budget}>"

    @property
    def kind(self) -> str:
        """`replicas`, `energy_mj` or `lifetime_days`; only `optimal` meets `target_mse`."""
        return self.budget.kind

    @property
    def value(self) -> float:
        """The budget's number, in the unit of its kind."""
        return self.budget.value

    def allows(self, replicas: PerSensor) -> bool:
        """Return whether this plan keeps within every limit."""
        names = self.problem.names
        plan = arguments.per_sensor(replicas, "replicas", names, signed=True)
        within = (self.problem.min_replicas <= plan) & (plan <= self.problem.max_replicas)
        whole = plan == np.round(plan)
        return bool((within & whole).all()) and self._all_constraints.fit(plan.astype(np.int64))

    def objection(self, replicas: IntArray) -> str | None:
        """Return the first limit that this plan breaks, in words that follow "the plan"."""
        problem, days = self.problem, self.budget.least_days
        for j in np.flatnonzero(
            replicas != replicas.clip(problem.min_replicas, problem.max_replicas)
        ):
            return (
                f'gives "{problem.names[j]}" {replicas[j]} replicas, outside its min_replicas and '
                f"max_replicas of {problem.min_replicas[j]} and {problem.max_replicas[j]}"
            )
        over = self._all_constraints.use(replicas) > self._all_constraints.capacity
        if over[0] and self.kind == "replicas":
            return f"takes {replicas.sum()} replicas, and the budget is {self.value}"
        if over[0]:
            energy_mj = problem.energy_mj(replicas)
            return f"takes {energy_mj:.7g} mJ a round, and the budget is {self.value:.7g} mJ"
        if over[1]:
            return channel_objection(problem, replicas)
        if over.any():
            costs = problem.costs
            lasts = costs.node_lifetime_days(costs.node_energy_mj(replicas))
            return (
                f'empties the battery of node "{costs.nodes[lasts.argmin()]}" in '
                f"{lasts.min():.7g} days, and it must last {days:.7g}"
            )
        return None

    def require(self, replicas: IntArray, described: str) -> None:
        """Raise `Infeasible` unless the least plan of a policy, so `described`, is allowed."""
        if objection := self.objection(replicas):
            raise Infeasible(f"Even {described}, the network {objection}.")

    def require_any_plan(self) -> None:
        """Raise `Infeasible` unless some plan is allowed."""
        least = self.problem.min_replicas
        self.require(least, "at min_replicas" if least.any() else "with every sensor asleep")

    @cached_property
    def most(self) -> IntArray:
        """The most replicas that each sensor has in any plan that is allowed."""
        reach = self._all_constraints.reach(self.problem.min_replicas)
        return read_only(np.minimum(reach, self.problem.max_replicas).astype(np.int64))

    @cached_property
    def constraints(self) -> Constraints:
        """The price, and those other rows that a plan within `most` can overdraw."""
        constraints = self._all_constraints
        kept = constraints.use(self.most) > constraints.capacity
        kept[0] = True
        return constraints.only(kept)

    @cached_property
    def _all_constraints(self) -> Constraints:
        """The price, the channel's time and, for a lifetime, each node's energy."""
        costs, days = self.problem.costs, self.budget.least_days
        served = costs.serves.sum(axis=1)
        shared = np.flatnonzero((served > 1) & (costs.wake_mj > 0))
        own_wake_mj = np.where(served == 1, costs.wake_mj, 0.0)[:, None] * costs.serves
        wake_mj = (np.arange(len(served))[:, None] == shared) * costs.wake_mj[shared]
        nodes = [costs.replica_mj, costs.awake_mj + own_wake_mj, wake_mj]
        price = [each.sum(axis=0) for each in nodes]
        spendable = np.inf
        if self.kind == "replicas":
            price = [np.ones_like(price[0]), 0 * price[1], 0 * price[2]]
            spendable = self.value
        elif self.kind == "energy_mj":
            spendable = self.value * (1 + ROUNDING) - costs.sleep_mj.sum()
        channel = [costs.replica_us, costs.awake_us, np.zeros(len(shared))]
        capacity = np.array([spendable, costs.available_us * (1 + ROUNDING)])
        blocks = [price, channel]
        if days is not None:
            allowance_mj = costs.node_allowance_mj(days * (1 - ROUNDING))
            capacity = np.append(capacity, allowance_mj - costs.sleep_mj)
            blocks.append(nodes)
        per_replica, per_awake, per_group = (np.vstack(part) for part in zip(*blocks, strict=True))
        return Constraints(per_replica, per_awake, per_group, costs.serves[shared], capacity)


def channel_objection(problem: Problem, replicas: IntArray) -> str | None:
    """Say that a plan's frames do not fit in a period, if so."""
    needed_us, available_us = problem.costs.channel_us(replicas), problem.costs.available_us
    if needed_us <= available_us * (1 + ROUNDING):
        return None
    return (
        f"needs {needed_us / 1000:.7g} ms on the channel, and a period of "
        f"{problem.costs.period_s:g} s has room for {available_us / 1000:.7g} ms"
    )
