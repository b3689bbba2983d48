"""Controllers: policies that choose the replicas anew as the network runs.

Each request is checked as it is made. The budget need only hold on average, so it is checked at
the end of the run.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Integral
from typing import Any, ClassVar, NoReturn
from weakref import WeakKeyDictionary

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.core.errors import Infeasible, InputError
from sensimnet.core.plan import Plan
from sensimnet.core.protocols import Seen
from sensimnet.core.streams import Streams
from sensimnet.core.text import brief
from sensimnet.core.user_code import UserCode
from sensimnet.planning import arguments
from sensimnet.planning.budget import Budget
from sensimnet.planning.evaluate import under_load
from sensimnet.planning.fit import drafted, fit
from sensimnet.planning.frontier import Frontier
from sensimnet.planning.limits import Limits, range_violation
from sensimnet.planning.policy import Policy
from sensimnet.planning.problem import Problem
from sensimnet.rules.kinds import sending_rule

_KEPT_REQUESTS = 1024
_ROUNDING = 1e-9
# A request's first figures, by the kind of budget that limits each.
_TOTALS = {
    "replicas": "replicas a round",
    "frames": "frames a round",
    "energy_mj": "mJ a round, hearing the requests included",
    "target_mse": "as its MSE",
}


class _NoFrontier(Frontier):
    def at(self, budget: Budget) -> NoReturn:
        raise Infeasible(
            f'"{self.policy.name}" is a controller, which decides as the network runs, so it has '
            "no plan beforehand. Simulate it, with `sensimnet run` or sensimnet.run."
        )


@dataclass(frozen=True)
class Controller(Policy):
    """Its function returns `step`, a function from what is `Seen` to a round's replicas."""

    frontier: Callable[[Problem, Policy, Streams], Any] | None = _NoFrontier
    asks_every: int = 1  # Its requests stand for this many rounds, so it plans for less hearing.

    role: ClassVar[str] = "Controller"


@dataclass(frozen=True, eq=False)
class _Request:
    """One round's plan, with the closed form's figures for it.

    The figures are the `_TOTALS`, each sensor's replicas, each node's energy, and then the use of
    each of the network's limits. Row 1 is for a round in which the nodes hear the request.
    """

    plan: Plan
    figures: FloatArray


class _Spending:
    """Sums of the figures over the rounds of a run, in memory that does not grow with them."""

    def __init__(self, first: _Request) -> None:
        self.rounds = 0
        self.sums = np.zeros(first.figures.shape[1])
        self.least = self.sums + np.inf
        self.most = self.sums - np.inf
        self.usual = first  # The request that has stood for the most rounds.
        self.stood: WeakKeyDictionary[_Request, int] = WeakKeyDictionary()

    def add(self, request: _Request, heard: bool, rounds: int) -> None:
        figures = request.figures[int(heard)]
        self.rounds += rounds
        self.sums += rounds * figures
        self.least = np.minimum(self.least, figures)
        self.most = np.maximum(self.most, figures)
        self.stood[request] = self.stood.get(request, 0) + rounds
        self.usual = max(self.usual, request, key=self.stood.__getitem__)


class RunningController:
    """A controller in one run. Each request becomes a plan, as a policy's replicas would."""

    _last: _Request

    def __init__(
        self,
        controller: Controller,
        problem: Problem,
        budget: Budget,
        streams: Streams,
        hearing_mj: float,
    ) -> None:
        name = f'"{controller.name}" is a controller'
        if budget.most_nodes is not None:
            raise Infeasible(
                f"{name}, which may wake any node, so it cannot keep to budget.nodes. Give another "
                "budget."
            )
        if budget.kind in ("match", "within"):
            raise Infeasible(
                f"{name}, which has no backtest, so it cannot keep to budget.{budget.kind}. Give "
                "another budget."
            )
        if problem.fusion.filters:
            raise Infeasible(
                f'{name}, and fusion.fill = "{problem.fusion.fill}" is fitted to one plan. Use '
                '"last" to remember.'
            )
        if model := problem.fusion.model:
            raise Infeasible(
                f'{name}, and the model "{model.name}" is trained for one plan. Controllers need '
                "a linear model, and no alarm."
            )
        self._controller = controller
        self._budget = budget
        self._streams = streams
        self._hearing_mj = hearing_mj
        self._first = problem
        self._spending: list[_Spending] = []  # In all the rounds, and in those with no node dead.
        self.start(problem)

    def start(self, problem: Problem) -> None:
        """Call the user's function for its `step`: at first, and to plan again after a death."""
        code = self._controller.code
        step = self._controller.called(Limits(problem, self._budget), self._streams)
        if not callable(step):
            raise code.failure(
                f"returned {brief(step)}. Return a function step(seen), which gives a "
                "round's replicas."
            )
        self._problem = problem
        self._step = UserCode(code.role, code.name, step)
        self._requests = lru_cache(maxsize=_KEPT_REQUESTS)(self._request)

    def ask(self, seen: Seen) -> tuple[Plan, int]:
        """Return the plan that the controller asks for next, and how many rounds it stands."""
        returned = self._step(seen)
        rounds = 1
        if isinstance(returned, tuple) and len(returned) == 2 and hasattr(returned[0], "__len__"):
            returned, rounds = returned
        try:
            if not isinstance(rounds, Integral) or rounds < 1:
                raise InputError(f"it is to stand for {brief(rounds)} rounds.")
            self._last = self._requests(self._counts(returned))
        except Infeasible:
            raise
        except InputError as error:
            raise self._step.failure(f"returned no plan in round {seen.round}: {error}") from None
        return self._last.plan, int(rounds)

    def played(self, rounds: int, heard: bool, whole: bool) -> None:
        """Count rounds of the last request. `whole` says that no node was dead in them."""
        if not self._spending:
            self._spending = [_Spending(self._last), _Spending(self._last)]
            whole = True
        for spending in self._spending if whole else self._spending[:1]:
            spending.add(self._last, heard, rounds)

    @property
    def mean_replicas(self) -> list[float]:
        """What it has asked of each sensor, as a mean over the rounds."""
        spending = self._spending[0]
        return list(self._parts(spending.sums / spending.rounds)[1].tolist())

    def usual_plan(self, mse: float, energy_mj: float, lifetime_days: float) -> Plan:
        """Return its commonest request, with the mean predictions of all before any death.

        The arguments are simulated. If the run did not keep the budget, that is a failure.
        """
        whole = self._spending[1]
        (_, frames, mean_mj, mean_mse), _, node_mj, *_ = self._parts(whole.sums / whole.rounds)
        days = self._first.costs.lifetime_days(node_mj)
        plan = whole.usual.plan
        if violation := self._violation(mse, energy_mj, max(lifetime_days, days)):
            raise self._controller.code.failure(f"{violation}.")
        return replace(
            plan,
            predicted_mse=float(mean_mse),
            predicted_energy_mj=float(mean_mj),
            predicted_frames_per_round=float(frames),
            predicted_node_energy_mj=node_mj,
            predicted_lifetime_days=days,
            prediction_exact=plan.prediction_exact and whole.stood[whole.usual] == whole.rounds,
        )

    def _violation(self, mse: float, energy_mj: float, days: float) -> str | None:
        """Return the first limit that the run broke, in words that follow the controller's name.

        Error and energy may keep to it by the closed form, as a policy's do, or as simulated. A run
        may end just after a dear round, so the step from the cheapest to that is not counted.
        """
        budget = self._budget
        costs = self._first.costs
        spent = self._spending[0]
        totals, _, _, *uses = self._parts((spent.sums - (spent.most - spent.least)) / spent.rounds)
        simulated = (np.inf, np.inf, energy_mj, mse)
        for index, (kind, unit) in enumerate(_TOTALS.items()):
            if kind == budget.kind and min(totals[index], simulated[index]) > budget.value * (
                1 + _ROUNDING
            ):
                mean = spent.sums[index] / spent.rounds
                return f"averages {mean:.7g} {unit}, and the budget is {budget.value:.7g}"
        if budget.least_days and days < budget.least_days * (1 - _ROUNDING):
            return f"empties a battery in {days:.7g} days, and it must last {budget.least_days:.7g}"
        for limit, used in zip(costs.limits, uses, strict=False):
            if violation := limit.violation(used, costs.nodes):
                return f"on average {violation}"
        return None

    def _parts(self, figures: FloatArray) -> list[FloatArray]:
        costs = self._first.costs
        rows = [len(limit.capacity) for limit in costs.limits]
        return np.split(figures, np.cumsum([len(_TOTALS), *costs.serves.T.shape, *rows]))

    def _counts(self, returned: object) -> tuple[int, ...]:
        names = self._problem.names
        if np.isscalar(returned) and len(names) > 1:
            raise InputError(f"it is {returned!r}. Return the replicas of each sensor.")
        return tuple(arguments.counts(returned, "its result", names).tolist())

    def _request(self, counts: tuple[int, ...]) -> _Request:
        problem = self._problem
        replicas = np.array(counts)
        if violation := range_violation(problem, replicas, self._first.max_replicas):
            raise InputError(f"it {violation}.")
        replicas = replicas.clip(max=problem.max_replicas)  # A sensor that is cut off has none.
        loaded = under_load(problem, replicas)
        if not (limits := Limits(loaded)).untimed["channel"].fit(replicas):
            raise InputError(f"it {limits.violation(replicas)}.")
        rules = [sending_rule(count) for count in replicas.tolist()]
        plan = fit(
            problem, drafted(problem, rules, self._controller.refit, self._streams), self._streams
        )
        costs = loaded.costs
        frames = plan.predicted_frames_per_round
        uses = [limit.use(costs.amounts(replicas)) for limit in costs.limits]
        # One round's own hearing takes the place of the mean that the problem's costs hold.
        hearing_mj = (costs.serves @ (replicas > 0)) * self._hearing_mj
        figures = []
        for heard in 0, 1:
            node_mj = plan.predicted_node_energy_mj + hearing_mj * (
                heard - 1 / self._controller.asks_every
            )
            totals = replicas.sum(), frames, node_mj.sum(), plan.predicted_mse
            figures.append(np.hstack([totals, replicas, node_mj, *uses]))
        return _Request(plan, np.array(figures))
