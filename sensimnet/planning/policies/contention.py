"""Planning where a plan's own frames change the curves and costs that it was made from."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import numpy as np

from sensimnet.core.arrays import IntArray
from sensimnet.core.errors import Infeasible
from sensimnet.planning.budget import Budget
from sensimnet.planning.evaluate import Allocation, is_contended, predicted, under_load
from sensimnet.planning.limits import Limits
from sensimnet.planning.problem import Problem

_MOST_ROUNDS = 8
_BRIEF_ROUNDS = 2


def under_own_load(problem: Problem, budget: Budget, replicas: IntArray, refit: bool) -> Allocation:
    """Return the plan of these replicas, if it keeps the limits that stand beside the budget."""
    limits = Limits(under_load(problem, replicas), budget.instead("target_mse", 0))
    if violation := limits.violation(replicas):
        raise Infeasible(f"With its frames contending for the channel, the plan {violation}.")
    return predicted(limits.problem, replicas, refit)


def fixed_point_plans(
    limits: Limits,
    choose: Callable[[Limits], IntArray],
    refit: bool,
    also: Iterable[IntArray] = (),
    brief: bool = False,
) -> list[Allocation]:
    """Plan, plan again under that plan's load, and so on until a load comes round again.

    Returns those plans met, or given in `also`, that are within the limits under their own load,
    as predicted under it. Without contention that is the first plan alone.
    """
    problem, first = limits.problem, choose(limits)
    if not is_contended(problem):
        return [predicted(problem, first, refit)]
    by_load: dict[bytes, Limits] = {}

    def under(load: IntArray) -> Limits:
        if load.tobytes() not in by_load:
            by_load[load.tobytes()] = Limits(under_load(problem, load), limits.budget)
        return by_load[load.tobytes()]

    later = islice(_replanned(first, under, choose), _BRIEF_ROUNDS if brief else None)
    met = list({each.tobytes(): each for each in chain([first], later, also)}.values())
    plans = [
        predicted(under(each).problem, each, refit) for each in met if under(each).allows(each)
    ]
    if not plans:
        lightest = min(met, key=lambda each: int(each.sum()))
        raise Infeasible(
            "With its frames contending for the channel, even the lightest plan found "
            f"{under(lightest).violation(lightest)}."
        )
    return plans


def _replanned(
    load: IntArray, under: Callable[[IntArray], Limits], choose: Callable[[Limits], IntArray]
) -> Iterator[IntArray]:
    """Yield the plan for each load in turn.

    A heavy load makes a light plan, and a light load a heavy one. Where they swing so, the next
    load is taken halfway.
    """
    assumed = set[bytes]()
    last_change = int(load.sum())
    while load.tobytes() not in assumed and len(assumed) < _MOST_ROUNDS:
        assumed.add(load.tobytes())
        try:
            under(load).require_any_plan()
            plan = choose(under(load))
        except Infeasible:  # Nothing is possible under so heavy a load.
            load = (load + 1) // 2
            continue
        yield plan
        change = int(plan.sum() - load.sum())
        # Halving the running total shares the odd replicas out among the sensors.
        halfway = np.diff((load + plan).cumsum() // 2, prepend=0)
        swings = change * last_change < 0 and halfway.tobytes() not in assumed
        load = halfway if swings else plan
        last_change = change
