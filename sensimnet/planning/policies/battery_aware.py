"""The controller that moves replicas off the nodes that will die first.

It shares the rounds out among a few plans. With t rounds for each, the rounds until a battery is
empty and the mean error are both linear in t, so a linear programme finds the best shares. It also
puts a price on each node's charge. Local search then looks for plans that are a better buy at those
prices, and they join the programme. That is column generation.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import compress, product

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.errors import Infeasible
from sensimnet.core.protocols import Seen
from sensimnet.core.streams import Streams
from sensimnet.core.units import SECONDS_PER_DAY
from sensimnet.network.costs import Limit
from sensimnet.planning.evaluate import predicted, under_load
from sensimnet.planning.fit import Draft
from sensimnet.planning.limits import Constraints, Limits
from sensimnet.planning.policies.control import Controller
from sensimnet.planning.policies.gains import Standardised
from sensimnet.planning.policies.heuristics import JOINT
from sensimnet.planning.policies.optimal.local_search import LocalSearch
from sensimnet.planning.policies.optimal.options import Effort, OptionTable
from sensimnet.planning.policies.untimed import ReplicaFrontier
from sensimnet.planning.problem import Problem

_MORE_ERROR = 0.05  # On average, above joint's. Each 1% of it must buy at least 1% more life.
_WORST_ROUND = 2.0  # No plan that it uses has more than this many times joint's error.
_FIRST_SEARCHES = 40
_LATER_SEARCHES = 3
_PLANS_A_SEARCH = 3
_COST_FACTORS = (0, 0.5, 0.8, 0.999, 1.1, 1.25, 2)  # New plans may cost this many times an old one.
_LOOK_AGAIN = 0.2  # The shares are worked out anew when a battery has lost this much of its rest.
_NEARLY_FLAT = 1e-3  # But not once it is down to this share.
_HOLD = 0.01  # A request stands for this share of the time so far, or of the life.
_LEAST_HOLD = 20  # Rounds.


class BatteryAware:
    """The `step` of the controller."""

    _looked_at: FloatArray  # Each battery's share when the plans' shares were last worked out.
    _life: float  # In rounds, as it was first expected.

    def __init__(self, problem: Problem, budget: Limits) -> None:
        self._problem = problem
        self._budget = budget.budget
        self._flat = np.zeros(len(problem.costs.nodes), dtype=bool)
        self._begin(problem)

    def __call__(self, seen: Seen) -> tuple[IntArray, int]:
        """Ask for the plan that is furthest behind its share of the rounds."""
        problem = self._problem
        left = np.array(list(seen.battery.values()))
        if ((flat := left <= 0) != self._flat).any():
            self._flat = flat
            with suppress(Infeasible):  # Then the plans that it has are the best that it knows.
                self._begin(problem.without(flat @ problem.costs.carries, problem.network))
        charge_mj = np.where(flat, np.inf, left * problem.costs.battery_mj)
        fallen = (left < (1 - _LOOK_AGAIN) * self._looked_at) & (self._looked_at > _NEARLY_FLAT)
        if not len(self._shares) or fallen.any():
            self._share_out(charge_mj)
            self._looked_at = left
        index = int(np.where(self._shares > 0, self._owed + self._shares, -np.inf).argmax())
        # It asks again before half of any battery's charge is gone.
        fastest = max((self._drain_mj(self._plans[index]) / charge_mj).max(), 1e-100)
        hold = max(_HOLD * min(seen.round, self._life), _LEAST_HOLD)
        rounds = max(int(min(hold, 0.5 / fastest)), 1)
        self._owed += rounds * self._shares
        self._owed[index] -= rounds
        return self._plans[index].replicas, rounds

    def _begin(self, problem: Problem) -> None:
        """Start from joint's plan."""
        budget = self._budget
        costs = problem.costs
        joint = ReplicaFrontier(problem, JOINT, Streams()).at(budget).forecast
        self._allowed_mse = (1 + _MORE_ERROR) * joint.predicted_mse
        if budget.kind == "target_mse":
            self._allowed_mse = max(budget.value, joint.predicted_mse)
            budget = budget.instead("energy_mj", joint.predicted_energy_mj)
        # The harvest that each node can count on in a round, over a life as long as joint's.
        self._income_mj = np.zeros(len(costs.nodes))
        life_s = joint.predicted_lifetime_days * SECONDS_PER_DAY
        for node, harvest in costs.harvests.items():
            store_mj = costs.battery_mj[node]
            allowed_mw = harvest.allowance_mw(store_mj, costs.period_s, life_s)
            self._income_mj[node] = (allowed_mw - store_mj / life_s) * costs.period_s
        self._plans = [joint]
        self._tried = {joint.replicas.tobytes()}
        self._limits = Limits(under_load(problem, joint.replicas), budget)
        self._shares, self._owed = np.zeros((2, 0))  # By plan; the second is in rounds.
        self._looked_at = np.zeros(len(costs.nodes))
        self._life = np.inf

    def _drain_mj(self, plan: Draft) -> FloatArray:
        assert plan.predicted_node_energy_mj is not None
        return plan.predicted_node_energy_mj + self._problem.costs.self_discharge_mj

    def _share_out(self, charge_mj: FloatArray) -> None:
        """Find the share of the rounds for each plan that puts the next death off longest."""
        joint = self._plans[0]
        searches = _LATER_SEARCHES if len(self._shares) else _FIRST_SEARCHES
        # The largest share of a charge that a round of joint's plan takes.
        pace = ((self._drain_mj(joint) - self._income_mj) / charge_mj).max()
        if pace > 0 and joint.predicted_mse > 0:
            times = self._best_times(1 / (charge_mj * pace), searches)
        else:
            times = np.eye(len(self._plans))[0]
        self._shares = times / times.sum()
        self._owed = np.pad(self._owed, (0, len(times) - len(self._owed)))
        if self._life == np.inf and pace > 0:
            self._life = times.sum() / pace

    def _best_times(self, per_mj: FloatArray, searches: int) -> FloatArray:
        """Return each plan's time, in lives of joint's. A node may spend 1 / `per_mj` in each."""
        from scipy.optimize import linprog

        unit = self._plans[0].predicted_mse

        def column(plan: Draft) -> FloatArray:
            """Return minus the worth of a unit of time on a plan, and then its use of each row."""
            error = plan.predicted_mse / unit
            drain = per_mj * (self._drain_mj(plan) - self._income_mj).clip(0)
            # Less error than joint's is worth no life, but it may make up for another plan's.
            return np.hstack([max(error, 1) - 2, drain, error - self._allowed_mse / unit])

        capacity = np.append(np.ones(len(per_mj)), 0.0)
        while True:
            columns = np.column_stack([column(plan) for plan in self._plans])
            solved = linprog(columns[0], columns[1:], capacity, bounds=(0, 1e3))
            times: FloatArray = np.where(solved.x > 1e-9, solved.x, 0.0)
            prices = np.append(1.0, -solved.ineqlin.marginals)
            in_use = list(compress(self._plans, times))
            near = self._neighbours(in_use, prices[1:-1] * per_mj)
            ranked = sorted(near if searches else (), key=lambda plan: prices @ column(plan))
            better = [plan for plan in ranked[:_PLANS_A_SEARCH] if prices @ column(plan) < -1e-4]
            if not better:
                return times
            searches -= 1
            for plan in better:
                self._admit(plan.replicas)

    def _admit(self, replicas: IntArray) -> None:
        """Keep a plan if it is within the budget under its own load."""
        self._tried.add(replicas.tobytes())
        loaded = under_load(self._limits.problem, replicas)
        plan = predicted(loaded, replicas, refit=True)
        bearable = plan.predicted_mse <= _WORST_ROUND * self._plans[0].predicted_mse
        if bearable and Limits(loaded, self._limits.budget).allows(replicas):
            self._plans.append(plan)

    def _neighbours(self, plans: list[Draft], node_price: FloatArray) -> Iterator[Draft]:
        """Yield the most accurate plans near these, at a few other costs in priced charge."""
        limits = self._limits
        problem = limits.problem
        priced = Limit(problem.costs.priced_energy(node_price), np.zeros(1))
        rows = Constraints.stacked(
            [Constraints.of(priced, problem.costs), *limits.untimed.values()]
        )
        table = OptionTable(limits, Standardised.of(problem.moments), np.zeros(len(problem.names)))
        met = set(self._tried)
        for plan, factor in product(plans, _COST_FACTORS):
            within = rows.priced_at_most(factor * rows.use(plan.replicas)[0])
            search = LocalSearch(table, within, table.within(plan.replicas), Effort(np.inf))
            replicas = table.replicas(search.polish())
            if replicas.tobytes() not in met:
                met.add(replicas.tobytes())
                yield predicted(problem, replicas, refit=True)


BATTERY_AWARE = Controller(
    "battery-aware",
    BatteryAware,
    True,
    "Moves replicas off the nodes that will die first",
    asks_every=_LEAST_HOLD,
)
