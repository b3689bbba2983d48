"""A run's errors and their 95% interval, in memory that does not grow with the run's length."""

import math

import numpy as np

from sensimnet.core.aliases import ByName, Interval
from sensimnet.core.arrays import FloatArray, IntArray, divided
from sensimnet.core.estimator import Fused
from sensimnet.core.intervals import student_95
from sensimnet.core.model import LinearModel
from sensimnet.core.moments import Moments
from sensimnet.data.world import Passes
from sensimnet.simulation.sensing import RoundBlock

_FEW_ROUNDS = 100
_FEW_BATCHES = 8
_MOST_CORRELATION = 0.55  # Of neighbouring batches. Independent ones pass it 1 time in 10,000.
_LONG_SILENCE = 0.1  # As a share of the run.
BATCHES = 40
HISTORY_POINTS = 200


class Silences:
    """The most rounds for which the fusion centre went on with one frame of each sensor."""

    def __init__(self, sensors: int) -> None:
        self._last_heard = np.full(sensors, -1)
        self._longest = np.zeros(sensors, dtype=int)

    def add(self, first_round: int, rounds: int, frames: IntArray) -> None:
        for sensor in np.flatnonzero(frames.any(axis=1)):
            heard = first_round + np.flatnonzero(np.broadcast_to(frames[sensor], rounds))
            held = np.diff(heard, prepend=max(self._last_heard[sensor], 0)).max()
            self._longest[sensor] = max(self._longest[sensor], held)
            self._last_heard[sensor] = heard[-1]

    def longest(self, rounds: int) -> IntArray:
        """Return them for a run that has ended. A sensor that was never heard has 0."""
        until_end = np.maximum(self._longest, rounds - self._last_heard)
        return np.where(self._last_heard < 0, 0, until_end)


def independent_margin(rounds: int, spread: float) -> float:
    """Return the margin, as a share of the MSE, where squares have this relative variance.

    A short run is given no less spread than Gaussian errors have.
    """
    return _student_margin(rounds, max(spread, 2.0 if rounds < _FEW_ROUNDS else 0.0))


def batch_margin(batches: FloatArray) -> float:
    """Return the margin from the means of consecutive batches, each as a share of the MSE.

    Errors that outlast a batch show in longer ones, so a few long batches count too.
    """
    long = np.array(
        [part.mean() for part in np.array_split(batches, min(_FEW_BATCHES, len(batches)))]
    )
    return max(_student_margin(len(means), means.var()) for means in (batches, long))


def _student_margin(count: int, variance: float) -> float:
    freedom = max(count - 1, 1)
    return student_95(freedom) * math.sqrt(variance / freedom)


def outlasts_batches(batches: FloatArray) -> bool:
    """Tell whether neighbouring batches are so alike that the run holds few independent errors."""
    centred = batches - batches.mean()
    return bool(centred[1:] @ centred[:-1] > _MOST_CORRELATION * (centred @ centred) + 1e-12)


def rests_on_few_frames(silence: FloatArray, error: FloatArray, margin: float) -> bool:
    """Tell whether values that were held for long could move the MSE by much of its margin.

    By sensor, `silence` is its longest as a share of the run, and `error` its share of the MSE.
    """
    hidden = np.where(silence > _LONG_SILENCE, silence * np.minimum(error, 1), 0.0)
    return bool(np.linalg.norm(hidden) > min(margin, 1.0) / 4)


def too_short(rounds: int, persistence: float, slow_error: float, margin: float) -> bool:
    """Tell whether drawn rows move so slowly that the run misses much of what its MSE could be.

    `slow_error` is the share of the MSE that moves with them.
    """
    independent_rows = max(rounds * (1 - persistence), 1.0)
    spread = slow_error * math.sqrt(2 / independent_rows)
    return independent_rows < 2 * _FEW_BATCHES and spread > min(margin, 1.0) / 2


class Bins:
    """Sums of a value a round, over contiguous blocks of rounds of nearly equal length.

    Each value is a number, or an array of `shape`. Rounds and blocks are the first axis.
    """

    def __init__(self, rounds: int, most: int, shape: tuple[int, ...] = ()) -> None:
        count = min(most, rounds)
        self.edges = np.arange(count + 1) * rounds // count
        self.sums = np.zeros((count, *shape))

    def add(self, first_round: int, values: FloatArray | IntArray) -> slice:
        """Add consecutive rounds, and return the blocks that they fall in."""
        low, high = self.edges.searchsorted([first_round, first_round + len(values) - 1], "right")
        blocks = slice(low - 1, high)
        starts = np.maximum(self.edges[blocks] - first_round, 0)
        self.sums[blocks] += np.add.reduceat(values, starts)
        return blocks

    def means(self) -> FloatArray:
        return self.sums / np.diff(self.edges)


class Score:
    """The squared errors of a run. Each target is scored in the rounds in which it is known."""

    def __init__(
        self, rounds: int, moments: Moments, within: tuple[float, ...] | None = None
    ) -> None:
        self.rounds = rounds
        self._weights = moments.target_weights
        self.batches = Bins(rounds, BATCHES)
        self.history = Bins(rounds, HISTORY_POINTS)
        self.live_nodes = np.zeros(len(self.history.edges) - 1, dtype=int)
        self.noise_mse = 0.0
        self.sensor_mse = np.zeros(len(moments.names))
        self.silences = Silences(len(moments.names))
        by_target = np.zeros((6, len(self._weights)))
        self._squares, self._known, self.worst_miss, self._rounds_outside = by_target[:4]
        # A miss of exactly the allowed size is within it, whatever the arithmetic's rounding.
        self._allowed_miss = None if within is None else np.array(within)[:, None] * (1 + 1e-9)
        self._mean_fourth_power = 0.0
        self._moments = moments
        # By target, sums of its distance from its mean: times the miss, and times itself.
        self._miss_by_distance, self._distance_squared = by_target[4:]

    @property
    def target_mse(self) -> FloatArray:
        return divided(self._squares, self._known)

    @property
    def share_within_by_target(self) -> ByName | None:
        """The share of each target's known rounds in which it was within its allowed miss."""
        shares = self.by_target(1 - divided(self._rounds_outside, self._known))
        return None if self._allowed_miss is None else shares

    def by_target(self, values: FloatArray) -> ByName:
        """Name the values of the targets that were ever known."""
        named = zip(self._moments.target_names, values.tolist(), self._known, strict=True)
        return {target: value for target, value, known in named if known}

    @property
    def mse(self) -> float:
        weights = self._weights * (self._known > 0)
        return float(weights @ self.target_mse / (weights.sum() or 1.0))

    def add(self, block: RoundBlock, model: LinearModel, fused: Fused, live: int) -> None:
        """Score consecutive rounds, after which `live` nodes are left."""
        unknown = np.isnan(block.truth)
        misses = fused.answers - block.truth
        distances = block.truth - self._moments.target_means[:, None]
        misses[unknown] = distances[unknown] = 0.0
        # An answer that is off only by the arithmetic's rounding is exact.
        misses[np.abs(misses).max(axis=1) <= 1e-12 * np.abs(self._moments.target_means)] = 0.0
        self._miss_by_distance += np.vecdot(misses, distances)
        self._distance_squared += np.vecdot(distances, distances)
        sizes = np.abs(misses)
        self.worst_miss = np.maximum(self.worst_miss, sizes.max(axis=1))
        if self._allowed_miss is not None:
            self._rounds_outside += (sizes > self._allowed_miss).sum(axis=1)
        squares = misses**2
        self._squares += squares.sum(axis=1)
        self._known += len(block) - unknown.sum(axis=1)
        squared = self._weights @ squares
        if unknown.any():
            squared /= np.maximum(self._weights @ ~unknown, 1e-300)
        self._mean_fourth_power += float(squared @ squared) / self.rounds
        self.batches.add(block.first_round, squared)
        self.live_nodes[self.history.add(block.first_round, squared)] = live

        x = block.x
        errors = fused.estimates - x
        if np.isnan(errors.sum()):  # Where the log has no reading, nothing says what was missed.
            x = np.where(np.isnan(x), fused.estimates, x)
            errors = fused.estimates - x
        from_noise = fused.answers - np.atleast_2d(model.predict(x.T).T)
        self.noise_mse += float(self._weights @ np.vecdot(from_noise, from_noise)) / self.rounds
        stakes = self._weights @ model.matrix**2
        self.sensor_mse += stakes * np.vecdot(errors, errors) / self.rounds

    def interval(self, carried: bool, passes: Passes) -> tuple[Interval, bool]:
        """Return a 95% interval for the MSE, and whether it can be relied on.

        It is Student's, on the log scale since squares are skewed.

        Where a round's error is `carried` into the next, the spread of the batches counts if it is
        the larger. On a file's rows, batches also differ in ways that every run would repeat, which
        only widens the interval.
        """
        mse = self.mse
        batches = self.batches.means()
        level = float(batches @ np.diff(self.batches.edges)) / self.rounds
        if level**2 == 0:
            return (mse, mse), True
        margin = independent_margin(self.rounds, self._mean_fourth_power / level**2 - 1)
        reliable = True
        if carried:
            margin = max(margin, batch_margin(batches / level))
            silence = self.silences.longest(self.rounds) / self.rounds
            reliable = not rests_on_few_frames(silence, self.sensor_mse / level, margin)
            if passes.rounds is None:
                slow = self._level_error() / level
                reliable &= not outlasts_batches(batches / level)
                reliable &= not too_short(self.rounds, passes.persistence, slow, margin)
        return (mse * math.exp(-margin), mse * math.exp(margin)), reliable

    def _level_error(self) -> float:
        """Return the part of the long-run MSE that follows the targets' level."""
        slope = self._miss_by_distance / np.maximum(self._distance_squared, 1e-300)
        return float(self._weights @ (slope**2 * self._moments.target_covariance.diagonal()))
