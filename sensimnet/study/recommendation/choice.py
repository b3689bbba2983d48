"""Choosing the one plan to deploy, and its alternatives, with no look at the test rows."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

import numpy as np

from sensimnet.core.aliases import AIMS, Fields
from sensimnet.core.arrays import FloatArray
from sensimnet.core.errors import Infeasible
from sensimnet.planning.budget import Budget, tightest_first
from sensimnet.planning.evaluate import folds, guaranteed_targets
from sensimnet.planning.frontier import Frontier, Point, cost
from sensimnet.planning.policies.control import Controller
from sensimnet.planning.policy import Policy
from sensimnet.planning.problem import Problem
from sensimnet.planning.solve import frontier_of
from sensimnet.study.aims import USEFUL, Aim, mean_only_mse, rounded_up
from sensimnet.study.cells import PlannedCell
from sensimnet.study.experiment import Experiment
from sensimnet.study.jobs import PROGRESS
from sensimnet.study.planning import aim_of

_FACTORS = (1 / 3, 3, 1 / 9, 9, 1 / 27, 27, 1 / 2, 2, 2 / 3)  # Of the cost, in order of preference.
_ALTERNATIVES, _FEWEST_ALTERNATIVES = 4, 3  # Further factors are tried only to reach the second.
_MOST_TRIES = 13  # Every factor for its own policy, and the first few for the next.
_SPENDING = ("replicas", "frames", "energy_mj")


@dataclass(frozen=True)
class Chosen:
    """The recommended cell, the reason for it, and the plans that stand beside it."""

    cell: PlannedCell
    reasons: Fields  # Fields of the recommendation's row.
    alternatives: list[PlannedCell]
    live: PlannedCell | None


class Chooser:
    """Searches the policies' frontiers, starting from the rows of the first repeat."""

    def __init__(self, experiment: Experiment, cells: Sequence[PlannedCell]) -> None:
        self.experiment = experiment
        self.rows = [cell for cell in cells if cell.plan]
        self.problem = experiment.problem_in(0)
        # The loosest budget is the one that no recommendation may pass.
        self.limits = next(reversed(tightest_first(experiment.budgets)), Budget("target_mse", 0))

    def choose(self) -> Chosen | str:
        """Return the cheapest plan found that meets the aim, or the nearest, or why none is."""
        found = [cell for cell in self.rows if self.allows(cell)]
        for aim in self._aims():  # Of several, the strictest that can be met.
            # Under `match` the rows are the cheapest already, but a limit may leave only near ones.
            settled = self.limits.kind == "match" and _cheapest(self.problem, aim, found)
            if not (settled or aim.within):
                found += self._searched(aim, found)
            if best := _cheapest(self.problem, aim, found):
                break
        useful_mse = USEFUL * mean_only_mse(self.problem)
        # A plan that is no better than the mean is of use only if it meets the user's own figure.
        asked = best and aim.name in ("target", "within")
        found = [cell for cell in found if asked or cell.expected.mse < useful_mse]
        if not (found and (aim.within or self._tells(useful_mse))):
            return self._why_none(useful_mse, aim)
        met = best in found
        if not (met or aim.within):
            best = _cheapest(self.problem, self._tolerance(found), found)
        if best is None:
            return self._why_none(useful_mse, aim)
        best, others = self._with_alternatives(best, aim)
        at_once = [cell for cell in found if not cell.made.delay and not cell.given]
        reasons = {"aim": aim.name, "aim_mse": aim.mse, "aim_met": met, "matched": aim.matched}
        live = None
        if best.made.delay and at_once:
            live = _cheapest(self.problem, aim, at_once) or min(
                at_once, key=lambda cell: cell.expected.mse
            )
        return Chosen(best, reasons | {"why": self._why(aim, met, best)}, others, live)

    def allows(self, cell: PlannedCell, spending: bool = True) -> bool:
        """Tell whether a plan sends something, and keeps to the budget and the limits beside it."""
        plan = cell.made
        limits = self.limits
        nodes = (self.problem.costs.serves @ (plan.replicas > 0)).sum()
        spent = cost(plan, limits.kind) if spending and limits.kind in _SPENDING else None
        return bool(
            0 < nodes <= (math.inf if limits.most_nodes is None else limits.most_nodes)
            and plan.predicted_lifetime_days >= (limits.least_days or 0) * (1 - 1e-9)
            and (plan.delay <= limits.delay or not self.experiment.budgets)
            and (spent is None or spent <= limits.value * (1 + 1e-9))
        )

    def frontier(self, policy: Policy) -> Frontier:
        brief = replace(policy, brief=not policy.timed and bool(folds(self.problem)))
        return frontier_of(self.problem, brief, self.experiment.streams(0), self.limits)

    def _aims(self) -> list[Aim]:
        experiment = self.experiment
        if experiment.budgets and self.limits.kind in AIMS:
            return [aim_of(experiment, 0, budget) for budget in tightest_first(experiment.budgets)]
        given = [cell for cell in self.rows if cell.given]
        if own := next(
            (c for c in given if c.policy == experiment.baseline), next(iter(given), None)
        ):
            return [Aim.of_match(self.problem, own)]
        return [self._tolerance(self.rows)]

    def _tolerance(self, cells: Sequence[PlannedCell]) -> Aim:
        mse = (1 + self.experiment.scenario.run.tolerance) * min(c.expected.mse for c in cells)
        return Aim("tolerance", mse, min(mse, USEFUL * mean_only_mse(self.problem)))

    def _policies(self) -> list[Policy]:
        """Return those that plan beforehand, the one with the most accurate row first."""

        def error(policy: Policy) -> tuple[float, bool]:
            own = [cell.expected.mse for cell in self.rows if cell.policy == policy.name]
            return min(own, default=math.inf), policy.name not in ("optimal", "on-change")

        return sorted(
            (p for p in self.experiment.policies if not isinstance(p, Controller)), key=error
        )

    def _searched(self, aim: Aim, known: list[PlannedCell]) -> list[PlannedCell]:
        """Return each policy's cheapest plan that meets the aim, if that beats those before it."""
        found = list[PlannedCell]()
        limits = self.limits
        for done, policy in enumerate(policies := self._policies()):
            PROGRESS.get()(f'Choosing among the plans of "{policy.name}"', done / len(policies) / 2)
            best = _cheapest(self.problem, aim, known + found)
            own = [cell for cell in known if cell.policy == policy.name]
            if limits.kind not in AIMS and not _cheapest(self.problem, aim, own):
                continue  # It misses the aim even with the whole budget.
            with suppress(Infeasible):
                below = best.made.predicted_energy_mj if best else math.inf
                point = aim.cheapest(self.frontier(policy), limits, below=below)
                # The least energy may take more replicas or frames than the budget has.
                if (
                    point
                    and limits.kind in ("replicas", "frames")
                    and point.cost(limits.kind) > limits.value
                ):
                    point = aim.cheapest(self.frontier(policy), limits, limits.kind, limits.value)
                found += filter(self.allows, [spent_cell(policy, point)] if point else [])
        return found

    def _tells(self, useful_mse: float) -> bool:
        """Tell whether any plan, at any cost, is expected to do clearly better than the mean."""
        if any(cell.expected.mse < useful_mse for cell in self.rows):
            return True
        with suppress(Infeasible, IndexError):
            frontier = self.frontier(self._policies()[0])
            ample = Budget(
                "energy_mj", self.problem.energy_mj(self.problem.max_replicas.clip(max=16))
            )
            return frontier.at(ample).expected.mse < useful_mse
        return False

    def _why_none(self, useful_mse: float, aim: Aim) -> str:
        if aim.within:
            return (
                "No plan within the limits is expected to keep each target within its allowed miss."
            )
        tells = self._tells(useful_mse)
        target = self.experiment.data.target
        if tells and not any(self.allows(c) or not c.made.replicas.any() for c in self.rows):
            return "No plan that was found keeps to the limits of the budget."
        return (
            f"These sensors do not tell {target}{' within this budget' * tells}: no plan is "
            f"expected to have under {USEFUL:g} of the error of always answering its mean."
        )

    def _with_alternatives(
        self, best: PlannedCell, aim: Aim
    ) -> tuple[PlannedCell, list[PlannedCell]]:
        """Return the recommendation, and cheaper and dearer plans of which none beats another."""
        # Where its own policy has too few, the others have their turn, the most flexible first.
        policies = sorted(
            self._policies(), key=lambda each: (each.name != best.policy, each.name != "on-change")
        )
        others: list[PlannedCell] = []
        futile: dict[str, float] = {}  # By policy, a factor from which more buys nothing.
        for tried, (policy, factor) in enumerate(islice(product(policies, _FACTORS), _MOST_TRIES)):
            # Nine times the replicas gain little, and take as long to run as all the rows.
            if len(others) >= (
                _ALTERNATIVES if policy.timed and tried < _ALTERNATIVES else _FEWEST_ALTERNATIVES
            ):
                break
            if factor > futile.get(policy.name, math.inf):
                continue
            PROGRESS.get()("Choosing the alternatives", (1 + tried / _MOST_TRIES) / 2)
            with suppress(Infeasible):
                cell = self._scaled(self.frontier(policy), best, factor)
                if factor > 1 and _beats(best, cell):
                    futile[policy.name] = factor
                if not self.allows(cell, spending=False) or any(
                    _beats(o, cell) for o in (best, *others)
                ):
                    continue
                if not _beats(cell, best):
                    shown = np.array([_figures(each) for each in (best, *others)])
                    if np.isclose(shown, _figures(cell), rtol=0.05, atol=0).all(axis=1).any():
                        continue  # It is too like another to be worth a choice.
                    others = [other for other in others if not _beats(cell, other)] + [cell]
                elif (
                    self.limits.kind != "match"
                    and self.allows(cell)
                    and aim.excess(cell.expected) <= 1
                ):
                    best = cell
        others = [cell for cell in others if not _beats(best, cell)]
        return best, sorted(others, key=lambda cell: cell.made.predicted_energy_mj)

    def _scaled(self, frontier: Frontier, best: PlannedCell, factor: float) -> PlannedCell:
        """Return the plan with a multiple of the frames, or of the allowed miss."""
        if self.limits.kind != "within":
            kind = "frames" if frontier.policy.timed else "replicas"
            value: Any = cost(best.made, kind) * factor
            budget = self.limits.instead(
                kind, rounded_up(value, 2) if frontier.policy.timed else math.ceil(value)
            )
            return PlannedCell.of(
                frontier.policy, frontier.near(budget, best.made.replicas, factor), budget, 0
            )
        scale = float(f"{factor**-0.63:.2g}")  # A third of the cost buys about twice the miss.
        asked = self.limits if best.given else best.budget
        value = (
            {name: miss * scale for name, miss in asked.value.items()}
            if isinstance(asked.value, dict)
            else asked.value * scale
        )
        budget = replace(
            asked, value=value, within=tuple(miss * scale for miss in asked.within or ())
        )
        aim = Aim("within", within=budget.within)
        point = aim.cheapest(frontier, budget)
        if point is None or aim.excess(point.expected) > 1:
            raise Infeasible
        return PlannedCell.of(frontier.policy, point, budget, 0)

    def _why(self, aim: Aim, met: bool, best: PlannedCell) -> str:
        if not met:
            return f"No plan within the limits is expected {aim}. This one comes nearest."
        if aim.name == "tolerance":
            tolerance = self.experiment.scenario.run.tolerance
            return (
                f"It is the cheapest plan found within {100 * tolerance:g}% "
                "of the least error that the budgets allow."
            )
        if best.policy == aim.matched:
            return (
                "It is your own plan: no cheaper one was found that is expected to be as accurate."
            )
        return f"It is the cheapest plan found that is expected {aim}."


def spent_cell(policy: Policy, point: Point) -> PlannedCell:
    """Return a point's cell, whose budget is what it spends and not where the search was."""
    kind = point.budget.kind if point.budget.kind in _SPENDING else "energy_mj"
    spent = point.cost(kind) if kind == "replicas" else rounded_up(point.cost(kind), 8)
    return PlannedCell.of(policy, point, point.budget.instead(kind, spent), 0)


def _cheapest(problem: Problem, aim: Aim, cells: Iterable[PlannedCell]) -> PlannedCell | None:
    """Return the one of least energy that meets the aim; of equals, a proved one or the first.

    An allowed miss that is guaranteed comes before one that is only expected.
    """

    def rank(cell: PlannedCell) -> tuple[float, ...]:
        figures = cell.made.predicted_energy_mj, cell.expected.mse
        certain = guaranteed_targets(problem, cell.made, aim.within) if not cell.given else ()
        return -len(certain), *(float(f"{figure:.10g}") for figure in figures), not cell.made.proved

    return min((c for c in cells if aim.excess(c.expected) <= 1), key=rank, default=None)


def _figures(cell: PlannedCell) -> FloatArray:
    """Return a plan's error, its energy, the inverse of its life and its frames."""
    plan = cell.made
    return np.array(
        [
            cell.expected.mse,
            plan.predicted_energy_mj,
            1 / plan.predicted_lifetime_days,
            plan.predicted_frames_per_round,
        ]
    )


def _beats(one: PlannedCell, other: PlannedCell) -> bool:
    """Tell whether a plan is at least as good as another in its error, energy and life."""
    return bool((_figures(one) <= _figures(other) * (1 + 1e-9))[:3].all())
