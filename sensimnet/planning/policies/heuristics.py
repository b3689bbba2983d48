"""The policies of Kabir, Sala, Van den Broeck and Dolecek.

Each wakes every sensor that can, or as many as a budget of nodes allows. All but `uniform` end by
adding the replica with the best gain for its cost, again and again.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray, divided, largest_that
from sensimnet.planning.limits import Limits
from sensimnet.planning.policies.gains import NOTHING, FixedGains, RefittedGains
from sensimnet.planning.policy import Policy
from sensimnet.planning.problem import Problem

_LONGEST_STRIDE = 4
_AHEAD = np.arange(_LONGEST_STRIDE + 1)
_UNHEARD = 1e300  # Stands for an infinite variance, in differences.
_TIE = 1e-9  # Ratios this close are equal, and the first sensor wins.
_FREE = 1e-30  # The price of a replica that costs nothing: it is bought first.

_Step = tuple[int, int, float]  # a sensor, its new replicas, and the plan's price after that


def uniform(problem: Problem, budget: Limits) -> IntArray:
    """Give all sensors the same; what is left goes one each to the first that it can pay for."""
    least = _one_each(problem, budget)
    constraints = budget.constraints
    most = problem.max_replicas * (least > 0)

    def too_many(level: int) -> bool:
        replicas = np.clip(level, least, most)
        return bool((replicas > budget.most).any()) or not constraints.fit(replicas)

    level = bisect_left(range(int(most.max()) + 1), True, key=too_many) - 1
    replicas: IntArray = np.clip(level, least, most)
    used = constraints.use(replicas)
    for sensor in np.flatnonzero((replicas == level) & (replicas < budget.most) & (least > 0)):
        after = used + constraints.per_replica[:, sensor]
        if (after <= constraints.capacity).all():
            replicas[sensor] += 1
            used = after
    return replicas


def lagrange(problem: Problem, budget: Limits) -> IntArray:
    """Floor the shares k ∝ |a| √(s / cost), held at 1 or more, and spend the rest by best gain.

    Those shares minimise Σ a² s / k when k need not be whole.
    """
    least = _one_each(problem, budget)
    constraints = budget.constraints
    size = np.sqrt(problem.moments.target_weights @ np.atleast_2d(problem.coefficients) ** 2)
    price = constraints.per_replica[0]
    spare = constraints.capacity - constraints.use(least)
    most = np.maximum(least, _last_useful(problem, budget.most * (least > 0)))
    weight = size * np.sqrt(np.where(most > least, problem.noise_variance, 0.0))
    merit = divided(weight, np.sqrt(price))

    def shares_at(scale: float) -> FloatArray:
        return np.minimum(np.maximum(scale * merit, least), most)

    def affordable(scale: float) -> bool:
        return bool((constraints.per_replica @ (shares_at(scale) - least) <= spare).all())

    shares = shares_at(largest_that(affordable))
    floors = np.floor(shares + 1e-9).astype(int)
    if not constraints.fit(floors):  # A share just under a whole number really was under it.
        floors = np.maximum(least, np.floor(shares - 1e-9).astype(int))
    return _grown(budget, floors, refit=False)


def greedy(problem: Problem, budget: Limits) -> IntArray:
    """From one each, add the replica that lowers the fixed model's error most for its cost."""
    return _grown(budget, _one_each(problem, budget), refit=False)


def joint(problem: Problem, budget: Limits) -> IntArray:
    """Do as `greedy`, but judge each candidate with the coefficients refitted."""
    return _grown(budget, _one_each(problem, budget), refit=True)


JOINT = Policy("joint", joint, True, "As greedy, refitting for every candidate")
HEURISTICS = (
    Policy("uniform", uniform, False, "Equal replicas; fixed coefficients"),
    Policy("uniform-refit", uniform, True, "Equal replicas; refitted coefficients"),
    Policy("lagrange", lagrange, False, "Square-root shares, floored; fixed coefficients"),
    Policy("greedy", greedy, False, "The best replica for its cost; fixed coefficients"),
    JOINT,
)


def _one_each(problem: Problem, budget: Limits) -> IntArray:
    """Return one replica for each sensor that may wake, if the limits allow so many."""
    wanted = np.where(problem.costs.futile, 0, 1)
    least = _within_nodes(budget, np.clip(wanted, problem.min_replicas, problem.max_replicas))
    budget.require(least, "at min_replicas" if least.max() > 1 else "with one replica a sensor")
    return least


def _last_useful(problem: Problem, most: IntArray) -> IntArray:
    """Return the fewest replicas that give each sensor its least variance within `most`."""
    variance = problem.curves(int(most.max())).variance[:, : most.max() + 1]
    within = np.arange(variance.shape[1]) <= most[:, None]
    fewest: IntArray = np.where(within, variance, np.inf).argmin(axis=1)
    return fewest


def _grown(limits: Limits, start: IntArray, refit: bool) -> IntArray:
    """Add the best replica for its cost, again and again, until none both fits and gains.

    Every sensor that may wake is awake in `start`. Larger budgets take the same first steps as
    smaller ones, so the steps taken while any step was still affordable are kept and replayed.
    """
    key = _grown, refit, limits.priced_in, limits.budget.least_days, start.tobytes()
    walk: list[_Step] = limits.problem.shared.setdefault(key, [])
    constraints = limits.constraints
    replayed = bisect_right(walk, constraints.capacity[0], key=lambda step: step[2])
    replicas = start.copy()
    for sensor, count, _ in walk[:replayed]:
        replicas[sensor] = count
    any_step_fits = constraints.capacity[0] - _LONGEST_STRIDE * constraints.per_replica[0].max()
    price = constraints.use(replicas)[0]
    recording = replayed == len(walk)
    for step in _steps(limits, replicas.copy(), refit):
        if recording and price <= any_step_fits:
            walk.append(step)
        sensor, replicas[sensor], price = step
    return replicas


def _within_nodes(limits: Limits, one_each: IntArray) -> IntArray:
    """Wake as many of these sensors as the budget has nodes for, the best for its nodes first."""
    problem = limits.problem
    nodes = limits.untimed.get("nodes")
    if nodes is None or nodes.fit(one_each):
        return one_each
    replicas = problem.min_replicas.copy()
    sensors = np.arange(len(one_each))
    gains = RefittedGains(problem, replicas)
    while (fits := (replicas < one_each) & (nodes.reach(replicas) > 0)).any():
        ratio = gains.gain(sensors, one_each) / np.maximum(nodes.waking(replicas)[0], _FREE)
        sensor = int(np.where(fits, ratio, -np.inf).argmax())
        gains.move(sensor, 1)
        replicas[sensor] = 1
    return replicas


def _steps(limits: Limits, replicas: IntArray, refit: bool) -> Iterator[_Step]:
    constraints = limits.constraints
    problem = limits.problem
    ceiling = np.minimum(constraints.reach(replicas), limits.most * (replicas > 0)).astype(int)
    if (ceiling <= replicas).all():
        return
    gains = (RefittedGains if refit else FixedGains)(problem, replicas)
    used = constraints.use(replicas)
    price = np.maximum(constraints.per_replica[0], _FREE)[:, None]
    # Replicas that cost nothing, as readings averaged on a node may, are all taken in one step.
    if (free := ~constraints.per_replica.any(axis=0) & (ceiling > replicas)).any():
        useful = np.maximum(_last_useful(problem, ceiling * free), replicas)
        for sensor in np.flatnonzero(useful > replicas).tolist():
            if gains.gain(np.array([sensor]), useful[[sensor]]) > NOTHING:
                replicas[sensor] = count = int(useful[sensor])
                gains.move(sensor, count)
                yield sensor, count, used[0]
    # Two candidates for each sensor: one more replica, and a stride over a flat stretch.
    sensors = np.repeat(np.arange(len(replicas)), 2).reshape(-1, 2)
    strides = np.ones_like(sensors)
    ratio = np.zeros(sensors.shape)
    moved = stale = everyone = slice(None)
    while True:
        # Curves cost more the longer they are, so they are made only as far as the plan looks.
        ahead = np.minimum(replicas[moved, None] + _AHEAD, ceiling[moved, None])
        variance = problem.curves(int(ahead.max())).variance
        strides[moved, 1] = _strides(variance[sensors[moved, :1], ahead])
        counts = np.minimum(replicas[stale, None] + strides[stale], ceiling[stale, None])
        gain = gains.gain(sensors[stale], counts)
        ratio[stale] = np.where(gain > NOTHING, gain / (strides[stale] * price[stale]), 0.0)
        if not (best := ratio.max()):
            return
        sensor, column = divmod(int((ratio >= best * (1 - _TIE)).argmax()), 2)
        count = int(replicas[sensor] + strides[sensor, column])
        after = used + strides[sensor, column] * constraints.per_replica[:, sensor]
        if (after <= constraints.capacity).all():
            replicas[sensor] = count
            used = after
            moved = slice(sensor, sensor + 1)
            stale = everyone if gains.move(sensor, count) else moved
            yield sensor, count, used[0]
        else:
            ceiling = np.minimum(constraints.reach(replicas), ceiling).astype(int)
            ceiling[sensor] = min(ceiling[sensor], count - 1)
            moved = stale = everyone


def _strides(variance: FloatArray) -> IntArray:
    """Return the short step along each curve that lowers it most for each replica.

    It is 1 on a convex curve. A majority vote gains nothing from a second replica and much from
    a third, and steps of one would stop there for good.

    >>> _strides(np.array([[6.0, 3, 2, 2, 2], [6, 6, 2, 2, 2]]))
    array([1, 2])
    """
    finite = np.minimum(variance, _UNHEARD)
    fall = np.maximum((finite[:, :1] - finite[:, 1:]) / _AHEAD[1:], 0.0)
    strides: IntArray = 1 + (fall >= fall.max(axis=1, keepdims=True) * (1 - _TIE)).argmax(axis=1)
    return strides
