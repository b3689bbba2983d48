"""Step 6: the optimum, which may put a sensor to sleep, at each budget."""

from typing import Any

import numpy as np

from sensimnet.core.plan import Plan
from sensimnet.lessons.lesson.case import Case
from sensimnet.lessons.lesson.labels import against, short
from sensimnet.lessons.lesson.training import error_bar
from sensimnet.report.words import NO_VALUE, agreeing, counted, names, number

_RIVALS = ("uniform", "greedy", "joint")
_EVERY_BUDGET_UP_TO = 16
_LARGER_BUDGETS = 8
_NO_PLAN = {"plan": "too few replicas", "error": NO_VALUE, "size": 0}


def sleep(case: Case) -> dict[str, Any]:
    """Return a frame for each budget, and the one to start from: the lesson's own."""
    every = min(_EVERY_BUDGET_UP_TO, case.most_replicas)
    larger = np.linspace(every, case.most_replicas, _LARGER_BUDGETS + 1).round().astype(int)
    budgets = sorted({*range(1, every), *larger.tolist(), case.replicas})
    frames = [_frame(case, budget) for budget in budgets]
    start = budgets.index(case.replicas)
    return {"start": start, "frames": frames, "hint": _hint(budgets, frames, start)}


def _frame(case: Case, budget: int) -> dict[str, Any]:
    best = case.plan("optimal", budget)
    plans = {name: case.plan(name, budget) for name in _RIVALS if budget >= case.count}
    plans["optimal"] = best
    energy_mj = case.problem.costs.node_energy_mj(best.replicas)
    worst = max(plan.predicted_mse for plan in plans.values())
    return {
        "setting": counted(budget, "replica"),
        "sensors": [
            {
                "replicas": count,
                "asleep": count == 0,
                "weight": short(weight),
                "energy": _energy(used),
            }
            for count, weight, used in zip(
                best.replicas.tolist(), best.coefficients, energy_mj, strict=True
            )
        ],
        **dict.fromkeys(_RIVALS, _NO_PLAN),
        **{name: error_bar(plan, worst) for name, plan in plans.items()},
        "says": _says(case, best, plans.get("joint")),
    }


def _says(case: Case, best: Plan, joint: Plan | None) -> str:
    asleep = [name for name, count in zip(case.names, best.replicas, strict=True) if not count]
    who = "No sensor sleeps"
    if asleep:
        who = f"{names(asleep)} {agreeing(asleep, 'sleeps', 'sleep')}"
    if joint is None:
        return f"{who}: there are too few replicas for every sensor to have one."
    plan = "The optimal plan" if best.proved else "The best plan found"
    return (
        f"{who}. {plan} has {against(best.predicted_mse, joint.predicted_mse)} joint training, "
        f"and uses {_energy(best.predicted_energy_mj)} against "
        f"{number(joint.predicted_energy_mj, 3)}."
    )


def _energy(energy_mj: float) -> str:
    return f"{number(energy_mj, 3)} mJ a round"


def _hint(budgets: list[int], frames: list[dict[str, Any]], start: int) -> str:
    """Point the student to a budget at which something changes, if there is one."""
    asleep = [sum(sensor["asleep"] for sensor in frame["sensors"]) for frame in frames]
    if 0 < asleep[start] > min(asleep[start:]):
        return "Raise the budget. At what point is a sleeping sensor worth waking?"
    if max(asleep[:start], default=0) > asleep[start]:
        return "Lower the budget. Which sensor is the next to go to sleep?"
    return f"Move the budget from 1 to {budgets[-1]}, and watch the plan and its error."
