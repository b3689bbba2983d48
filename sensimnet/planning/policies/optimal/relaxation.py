"""A lower bound on the error in each box, from letting each item take a mix of its options.

For any weights w and any prices λ ≥ 0 on the rows, with z = b − G w, no plan in a box has an
error below

    Var(y) − wᵀG w − λ·capacity + Σ over items of the least, over its options, of (λ·use − p z²).

With several targets, w and z have a row for each, and wᵀG w and z² are summed over them.
An interior-point method looks for the best w and λ. The bound is always worked out from that
formula, so it holds however far the method got.

It is a primal-dual method, and takes Newton steps for many boxes at once.
Each item takes a mix x of its options. With P its mean precision, z = b − G w, prices λ on the
rows, and an option's value λ·use − p z², the central path at barrier μ is where

    w = P z,    x × (value − the item's level) = μ × pull,    Σ x = 1,    λ × slack = μ.

The pull of an item's i-th option is 1 / i; were it 1, hundreds of hopeless options would outweigh
the few that matter, and the steps would be short. Eliminating x leaves one linear system for
each box, in the changes of w and λ alone.
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from sensimnet.core.arrays import ArrayPair, BoolArray, FloatArray, IntArray
from sensimnet.planning.policies.gains import Standardised
from sensimnet.planning.policies.optimal.options import Effort

_TO_THE_BOUNDARY = 0.99
_LEAST_CENTRING = 0.1
_MOST_CENTRING = 0.7

_MOST_STEPS = 60
_STALLED = 1e-8
_ROUNDING = 4e-16  # Of the size of a bound's terms.


@dataclass(frozen=True, eq=False)
class Knapsacks:
    """For each box: pick an option of each item, within rows that are linear in the options.

    Options count from each item's `low`; one that is not open repeats the last that is. Boxes
    are the last axis, since NumPy is slow along a short one.
    """

    open: BoolArray  # (options, items, boxes)
    features: FloatArray  # (3, options, items, boxes): precision, replicas, and 1 if awake
    per_replica: FloatArray  # (rows, items)
    per_awake: FloatArray  # (rows, items)
    capacity: FloatArray  # (rows, boxes)
    resources: int  # The rows after these are links.

    def use(self, mean: FloatArray) -> FloatArray:
        """Return (rows, boxes), given each item's mean features as (3, items, boxes)."""
        use: FloatArray = self.per_replica @ mean[1] + self.per_awake @ mean[2]
        return use

    def worth(self, per_precision: FloatArray, prices: FloatArray) -> FloatArray:
        """Return (3, items, boxes): what a unit of each feature adds to an option's value."""
        worth = np.zeros((3, self.per_awake.shape[1], prices.shape[1]))
        worth[0, : len(per_precision)] = per_precision
        worth[1] = self.per_replica.T @ prices
        worth[2] = self.per_awake.T @ prices
        return worth


@dataclass(eq=False)
class _Iterate:
    """The unknowns of the boxes that are still being worked on, which are the last axis."""

    boxes: IntArray
    pull: FloatArray  # 0 for an option that is not open
    features: FloatArray
    capacity: FloatArray
    weights: FloatArray  # w, (targets, sensors, boxes)
    missed: FloatArray  # z
    prices: FloatArray  # λ
    slack: FloatArray  # what each row has left
    mix: FloatArray  # x
    value: FloatArray  # λ·use − p z²
    excess: FloatArray  # value − level, once the equations hold
    infeasibility: FloatArray  # what is left of the start's distance from the equations
    last_step: FloatArray

    def only(self, kept: BoolArray) -> "_Iterate":
        """Return the point for some of the boxes."""
        return _Iterate(*(each.compress(kept, axis=-1) for each in vars(self).values()))

    def gap(self) -> FloatArray:
        """Return how far each box's bound would be from its best, if the equations held."""
        in_options = np.einsum("oib,oib->b", self.mix, self.excess)
        return np.asarray(in_options + (self.prices * self.slack).sum(axis=0))


def _starting_point(moments: Standardised, knapsacks: Knapsacks) -> _Iterate:
    """Start with the cheap options favoured, and with prices on the scale of what they gain."""
    features = knapsacks.features
    capacity = knapsacks.capacity
    sensors = len(moments.covariance)
    pull = knapsacks.open / (1.0 + np.arange(len(knapsacks.open)))[:, None, None]
    mix = pull**1.5
    mix /= mix.sum(axis=0)
    mean = _mean(mix, features)
    precision = mean[0, :sensors]
    above_least = mean - features[:, 0]
    missed = np.ascontiguousarray(np.moveaxis(moments.missed(precision.T), 0, -1))
    power = (missed**2).sum(axis=0)
    at_stake = (power * above_least[0, :sensors]).sum(axis=0) + 1e-14
    size = knapsacks.per_replica @ above_least[1] + np.abs(knapsacks.per_awake) @ above_least[2]
    slack = np.maximum(capacity - knapsacks.use(mean), size + 1e-3 * np.abs(capacity) + 1e-9)
    prices = 0.5 * at_stake / (slack * len(slack))
    value = _along(knapsacks.worth(-power, prices), features)
    barrier = 0.5 * at_stake * pull / (sensors * pull.sum(axis=0))
    closed = ~knapsacks.open
    return _Iterate(
        boxes=np.arange(len(at_stake)),
        pull=pull,
        features=features,
        capacity=capacity,
        weights=precision * missed,
        missed=missed,
        prices=prices,
        slack=slack,
        mix=mix,
        value=value,
        excess=value - value.min(axis=0) + (barrier + closed) / (mix + closed),
        infeasibility=at_stake,
        last_step=np.full(len(at_stake), 0.5),
    )


def _advance(moments: Standardised, knapsacks: Knapsacks, point: _Iterate) -> None:
    """Step towards the central path, at a barrier that is lower the better the last step went."""
    centring = ((1 - point.last_step) ** 2).clip(_LEAST_CENTRING, _MOST_CENTRING)
    barrier = centring * point.gap() / (point.pull.sum(axis=(0, 1)) + len(point.prices))
    weights, prices, mix = _direction(moments, knapsacks, point, barrier)
    # From here the changes are relative. The product of each pair aims at its barrier.
    is_open = point.pull > 0
    safe_mix = point.mix + ~is_open
    mix /= safe_mix
    excess = barrier * point.pull / (safe_mix * point.excess) - is_open - mix
    prices /= point.prices
    slack = barrier / (point.prices * point.slack) - 1 - prices
    primal = _longest_step(mix, slack)
    dual = _longest_step(excess, prices)
    point.mix *= 1 + primal * mix
    point.slack *= 1 + primal * slack
    point.weights += dual * weights
    point.excess *= 1 + dual * excess
    point.prices *= 1 + dual * prices
    point.last_step = np.minimum(primal, dual)
    point.infeasibility *= 1 - point.last_step
    point.missed = moments.cross[..., None] - moments.times(point.weights)
    power = (point.missed**2).sum(axis=0)
    point.value = _along(knapsacks.worth(-power, point.prices), point.features)


def _longest_step(of_options: FloatArray, of_rows: FloatArray) -> FloatArray:
    """Return how much of these relative changes each box can take, and keep all above 0."""
    fall = -np.minimum(of_options.min(axis=(0, 1)), of_rows.min(axis=0))
    step: FloatArray = _TO_THE_BOUNDARY / np.maximum(fall, _TO_THE_BOUNDARY)
    return step


def _direction(
    moments: Standardised, knapsacks: Knapsacks, point: _Iterate, barrier: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return Newton's changes to w, λ and x."""
    sensors = len(moments.covariance)
    # The new mix is `base`, less `give` times the change in an option's value against its item's.
    give = point.mix / point.excess
    share = give / give.sum(axis=0)
    centred = point.features - _mean(share, point.features)[:, None]
    base = barrier * point.pull / point.excess + point.mix
    base -= give * (point.value - (share * point.value).sum(axis=0))
    base += share * (1 - base.sum(axis=0))
    mean = _mean(base, point.features)
    off_weights = point.missed * mean[0, :sensors] - point.weights
    off_prices = knapsacks.use(mean) + barrier / point.prices - point.capacity
    spread = np.einsum("foib,goib->fgbi", centred * give, centred)
    weights, prices = _newton_step(moments, knapsacks, point, spread, off_weights, off_prices.T)
    per_precision = 2 * (point.missed * moments.times(weights)).sum(axis=0)
    worth = knapsacks.worth(per_precision, prices)
    return weights, prices, base - give * _along(worth, centred) - point.mix


def _newton_step(
    moments: Standardised,
    knapsacks: Knapsacks,
    point: _Iterate,
    spread: FloatArray,
    off_weights: FloatArray,
    off_prices: FloatArray,
) -> ArrayPair:
    """Return the changes to w and λ. `spread` is how features covary, (3, 3, boxes, items).

    Several targets meet only in the change of each sensor's mean precision. So that change is
    solved for in place of w, and the system is no larger than for one target.
    """
    covariance = moments.covariance
    per_replica = knapsacks.per_replica
    per_awake = knapsacks.per_awake
    sensors = len(covariance)
    # (3, boxes, rows, items): how each row's use covaries with each feature.
    varying = per_replica * spread[1, :, :, None] + per_awake * spread[2, :, :, None]
    coupling = varying[0, ..., :sensors]
    response = 2 * spread[0, 0, :, :sensors]
    among_rows = varying[1] @ per_replica.T + varying[2] @ per_awake.T
    among_rows += np.eye(len(per_replica)) * (point.slack / point.prices).T[:, None]
    precision = (point.mix * point.features[0]).sum(axis=0)[:sensors].T
    missed = point.missed.T  # (boxes, sensors, targets)
    off = off_weights.T
    if moments.all_noise:  # G is 0, so z stays b, and the prices are all there is to solve for.
        prices: FloatArray = np.linalg.solve(among_rows, off_prices[..., None])
        return (off - coupling.mT @ prices * missed).T, prices[..., 0].T
    if len(point.missed) == 1:
        stiffness = precision + missed[..., 0] ** 2 * response
        coupling = coupling * missed.mT
        weights, prices = _solve(covariance, stiffness, coupling, among_rows, off, off_prices)
        return weights.T, prices
    inverse = np.linalg.inv(np.eye(sensors) + precision[..., None] * covariance)
    unknown = covariance @ inverse
    drift = (missed * (unknown @ off)).sum(axis=2, keepdims=True)
    change, prices = _solve(
        unknown * (missed @ missed.mT),
        response,
        coupling,
        among_rows,
        -response[..., None] * drift,
        off_prices - 2 * (coupling @ drift)[..., 0],
    )
    return (inverse @ (off + change * missed)).T, prices


def _solve(
    matrix: FloatArray,
    stiffness: FloatArray,
    coupling: FloatArray,
    among_rows: FloatArray,
    by_sensor: FloatArray,
    by_row: FloatArray,
) -> ArrayPair:
    """Solve [[I + diag(stiffness) M, couplingᵀ], [2 coupling M, among_rows]] for each box."""
    sensors = coupling.shape[-1]
    own = np.eye(sensors) + stiffness[..., None] * matrix
    system = np.block([[own, coupling.mT], [2 * coupling @ matrix, among_rows]])
    right = np.concatenate([by_sensor, by_row[..., None]], axis=1)
    solution: FloatArray = np.linalg.solve(system, right)
    return solution[:, :sensors], solution[:, sensors:, 0].T


def _along(worth: FloatArray, features: FloatArray) -> FloatArray:
    value: FloatArray = np.einsum("fib,foib->oib", worth, features)
    return value


def _mean(shares: FloatArray, features: FloatArray) -> FloatArray:
    mean: FloatArray = np.einsum("oib,foib->fib", shares, features)
    return mean


@dataclass(frozen=True, eq=False)
class Relaxed:
    """The relaxation of each box, at the best bound that was met."""

    bound: FloatArray  # (boxes,)
    prices: FloatArray  # (rows, boxes)
    penalty: FloatArray  # (options, items, boxes): what insisting on an option adds to the bound
    mix: FloatArray  # (options, items, boxes): the share of each option, at the last step


def relax(moments: Standardised, knapsacks: Knapsacks, cutoff: float, effort: Effort) -> Relaxed:
    """Bound each box, until that passes `cutoff` or has little left to gain."""
    point = _starting_point(moments, knapsacks)
    best = Relaxed(
        np.full(len(point.boxes), -np.inf), 0 * point.prices, 0 * point.mix, 0 * point.mix
    )
    systems = 1 if len(moments.cross) == 1 else 6  # An inverse and its products come on top.
    # A box whose numbers stop being finite fails every comparison, and so keeps the bound it had.
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        for _ in range(_MOST_STEPS):
            bound = _record(best, moments, point)
            little = np.minimum(0.1 * (cutoff - bound), 2e-3 * np.maximum(bound, 1e-3 * cutoff))
            going = (bound < cutoff) & (
                point.gap() + point.infeasibility > np.maximum(little, _ROUNDING)
            )
            going &= point.last_step > _STALLED
            if not going.any():
                break
            if not going.all():
                point = point.only(going)
            count = len(point.boxes)
            unknowns = len(moments.covariance) + len(point.prices)
            entries = 70 * point.mix.size + 16 * count * knapsacks.per_awake.size
            effort.charge(calls=110, entries=entries, solves=count * systems, unknowns=unknowns)
            _advance(moments, knapsacks, point)
    return best


def _record(best: Relaxed, moments: Standardised, point: _Iterate) -> FloatArray:
    """Work out the bound at this point, keep it where it is the best yet, and return the best."""
    least = point.value.min(axis=0)
    explained = (moments.times(point.weights) * point.weights).sum(axis=(0, 1))
    paid = (point.prices * point.capacity).sum(axis=0)
    size = (point.weights**2).sum(axis=(0, 1)) + np.abs(least).sum(axis=0) + np.abs(paid)
    bound = moments.target_variance - explained - paid + least.sum(axis=0) - _ROUNDING * size
    better = bound > best.bound[point.boxes]
    sound = np.isfinite(bound)
    boxes = point.boxes[better]
    best.bound[boxes] = bound[better]
    best.prices[:, boxes] = point.prices[:, better]
    best.penalty[..., boxes] = (point.value - least)[..., better]
    best.mix[..., point.boxes[sound]] = point.mix[..., sound]
    return best.bound[point.boxes]
