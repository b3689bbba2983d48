"""The rules that one sensor could follow: each is replayed once, for its noise and its traffic."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.compiled import compiled
from sensimnet.core.sending import Rule
from sensimnet.core.streams import Streams
from sensimnet.planning.evaluate import block_edges, idle, training_rows
from sensimnet.planning.problem import Problem
from sensimnet.planning.replay import Replay

AMOUNTS = ("readings", "frames", "bytes", "slots", "width", "sends", "reads")
_PRICES = 3.0 ** np.arange(
    -16, 8
)  # The noise, in variances, that a sensor's whole traffic is worth.
_WORTH_A_READING = 0.01  # Each e-fold of readings must remove this share of the noise.
_ADDED_NOISE = 0.4


class Option(NamedTuple):
    """A way to run one sensor."""

    rule: Rule
    noise: float  # The held value is as good as the truth with this much noise, in variances.
    amounts: FloatArray  # What it uses of each of `AMOUNTS` in a mean round.
    share: float  # Of rounds within the sensor's allowed miss, in the block where that is least.


@dataclass(frozen=True, eq=False)
class Grid:
    """A family's settings for one sensor. The first axis says how often it sends.

    Each other axis starts with its plainest value. `rule` takes a value from each.
    """

    axes: Sequence[Sequence[Any]]
    rule: Callable[..., Rule]


class Options:
    """Measures rules on the training rows, one sensor at a time."""

    def __init__(self, problem: Problem, streams: Streams) -> None:
        rows = training_rows(problem)
        self._problem = problem
        network = idle(problem).network
        # Following a log's own noise is no gain, unless the sensor is a target. So a draw is added
        # to the readings and taken off the truth, in shares that leave the two independent noise.
        scored = np.isin(problem.names, problem.moments.target_names)
        self._logged = network.noise.reading_variance * rows.noisy * ~scored
        draws = np.zeros(rows.x.T.shape)
        for sensor in np.flatnonzero(self._logged):
            normals = streams.get("logged noise", problem.names[sensor]).standard_normal(len(rows))
            draws[sensor] = np.sqrt(self._logged[sensor]) * _unrelated(normals, rows.x[:, sensor])
        self.replay = Replay(replace(rows, x=rows.x + _ADDED_NOISE * draws.T), network, streams)
        self._truth = np.ascontiguousarray(rows.x.T - draws / _ADDED_NOISE)
        self._variance = np.ma.masked_invalid(rows.x).var(axis=0).filled(0) - self._logged
        self._edges = np.array(block_edges(len(rows)) or [0, len(rows)])
        self.measure = cache(self._measure)

    def _measure(self, sensor: int, rule: Rule, miss: float = math.inf) -> Option:
        held, sends, size_bytes = self.replay.alone(sensor, rule)
        centre = self._problem.moments.mean[sensor]
        costs = self._problem.costs
        true, mean, square, cross, share = compiled(_held_moments)(
            held, self._truth[sensor], centre, miss, self._edges
        )
        variance = self._variance[sensor]
        shared = cross - true * mean
        noise = 1e6
        if min(variance, shared) > 0:
            noise = min(max((square - mean**2) * variance / shared**2 - 1, 1e-9), noise)
        width = 1 if rule.one_frame or costs.one_frame[sensor] else rule.replicas
        sent = np.count_nonzero(sends) / len(sends)
        reads = 1 / rule.every
        further_bytes = (size_bytes - costs.payload_bytes) * sent * width
        amounts = (
            rule.replicas * reads,
            sent * width,
            further_bytes,
            reads * width,
            width,
            sent,
            reads,
        )
        noise *= 1 + _WORTH_A_READING * math.log(rule.replicas)
        return Option(rule, noise, np.array(amounts), share)


def explored(
    grid: Grid, measure: Callable[[Rule], Option | None], prices: FloatArray
) -> list[Option]:
    """Return the options found on a grid, from cheap to dear at these prices of their amounts.

    It starts along the first axis. Then it tries the neighbours of the best option at each of many
    prices for noise, until none is new.
    """
    sizes = tuple(map(len, grid.axes))
    seen: set[tuple[int, ...]] = set()
    found: dict[tuple[int, ...], tuple[float, Option]] = {}
    todo = {(first, *[0] * len(sizes[1:])) for first in range(0, sizes[0], 1 + (len(sizes) > 1))}
    while todo:
        for at in sorted(todo):
            if option := measure(
                grid.rule(*(axis[i] for axis, i in zip(grid.axes, at, strict=True)))
            ):
                found[at] = float(option.amounts @ prices), option
        seen |= todo
        if not found:
            break
        cost, noise = np.array([(cost, option.noise) for cost, option in found.values()]).T
        best = set((noise + _PRICES[:, None] * cost / cost.max()).argmin(axis=1).tolist())
        places = list(found)
        todo = {near for index in best for near in _neighbours(places[index], sizes)} - seen
    return [
        option for _, option in sorted(found.values(), key=lambda each: (each[0], each[1].noise))
    ]


@cache
def _neighbours(at: tuple[int, ...], sizes: tuple[int, ...]) -> set[tuple[int, ...]]:
    """Return the settings a step away along the first axis, along one other, or along both."""
    found = set()
    for axis, first, step in product(range(1, len(at)), (-1, 0, 1), (-1, 0, 1)):
        near = list(at)
        near[0] += first
        near[axis] += step
        if 0 <= near[0] < sizes[0] and 0 <= near[axis] < sizes[axis]:
            found.add(tuple(near))
    return found


def _unrelated(normals: FloatArray, values: FloatArray) -> FloatArray:
    """Return normal draws less their chance relation to these values, and 0 where one is NaN."""
    known = ~np.isnan(values)
    basis = np.column_stack([known, np.nan_to_num(values)])
    left: FloatArray = normals * known - basis @ np.linalg.lstsq(basis, normals)[0]
    return left / max(math.sqrt(left @ left / max(known.sum(), 1)), 1e-9)


def _held_moments(
    held: FloatArray, truth: FloatArray, centre: float, miss: float, edges: IntArray
) -> tuple[float, float, float, float, float]:
    """Return the means of the truth, the held value, its square and their product, about `centre`.

    Last is the share of rounds within `miss`, in the block where that is least.
    """
    count = 1e-9
    true = 0.0
    mean = 0.0
    square = 0.0
    cross = 0.0
    least = 1.0
    for block in range(len(edges) - 1):
        known = 1e-9
        outside = 0
        for now in range(edges[block], edges[block + 1]):
            if not math.isnan(truth[now]):
                value = 0.0 if math.isnan(held[now]) else held[now] - centre
                real = truth[now] - centre
                known = known + 1
                true = true + real
                mean = mean + value
                square = square + value * value
                cross = cross + value * real
                outside += abs(value - real) > miss
        count = count + known
        least = min(least, 1 - outside / known)
    return true / count, mean / count, square / count, cross / count, least
