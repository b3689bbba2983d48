"""The learner that estimates the covariance, a few pairs a round, and solves it on demand."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from sensimnet.core.aliases import Names
from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.core.covariance import solve_covariance
from sensimnet.core.model import LinearModel
from sensimnet.core.moments import Moments
from sensimnet.learning.setting import Setting

WARM_READINGS = 30
_DEAD_AFTER = 4 * WARM_READINGS  # A sensor that should have given this many is not waited for.
_ROUNDS_DRAWN_AT_ONCE = 256
_ROUNDS_ADDED_AT_ONCE = 1024
_SPARSE_SHARE = 0.03  # With fewer of the readings present than this, a sparse product is quicker.
_FEWEST_ROUNDS = 4  # A line through the target takes two of a pair's rounds.
_ROUNDING = 1e-12
_LEAST_RESIDUAL = 1e-9
_LEAST_EIGENVALUE = 1e-6
_UNSEEN_VARIANCE = 0.25  # Of a correlation that was never measured.


class PairwiseLearner:
    """Wakes distinct sensors at random. It needs no step, norm bound, calibration or loss rate."""

    def __init__(self, setting: Setting, rng: np.random.Generator) -> None:
        self.readings = 0
        self._setting = setting
        self._woken = min(setting.sensors_per_round, len(setting.reachable))
        self._choices = _random_subsets(setting.reachable, self._woken, rng)
        self._sums = PairSums(setting.names)

    def choose(self) -> IntArray | None:
        """Return the sensors to wake, or `None` when another round would pass the budget."""
        if not self._setting.affords(self.readings + self._woken):
            return None
        self.readings += self._woken
        return next(self._choices)

    def observe(self, sensors: IntArray, readings: FloatArray, target: float) -> None:
        """Take the round's target and the readings that arrived."""
        self._sums.add(sensors, readings, target)

    def model(self) -> LinearModel:
        """Solve for the regression, in O(sensors³)."""
        moments = self._sums.moments_pair_by_pair()
        return moments.unbiased(solve_covariance(moments.covariance, moments.cross))

    def true_moments(self) -> Moments:
        """Return the moments of the true values, without the readings' noise, to plan from."""
        moments = self._sums.moments_pair_by_pair()
        # A sensor that was never received brought no noise, whatever its link would have added.
        received = np.diag(moments.covariance) > 0
        return moments.less_noise(np.where(received, self._setting.noise_variance, 0.0))

    def warming_up(self) -> bool:
        """Say whether a live sensor has too few readings for the model to be trusted."""
        reachable = self._setting.reachable
        expected = self.readings / len(reachable) * self._setting.delivery[reachable]
        few = np.diag(self._sums.counts())[reachable] < WARM_READINGS
        return bool((few & (expected < _DEAD_AFTER)).any())


def _random_subsets(sensors: IntArray, size: int, rng: np.random.Generator) -> Iterator[IntArray]:
    while True:
        order = rng.random((_ROUNDS_DRAWN_AT_ONCE, len(sensors))).argpartition(size - 1, axis=1)
        yield from sensors[np.sort(order[:, :size], axis=1)]


class PairSums:
    """Running sums over the rounds in which each pair of sensors was received together.

    It takes rounds one at a time, and adds them up a block at a time, in O(sensors²) memory. The
    target is kept as one more sensor, the last, which is always received. Every column is measured
    from its first value, so that a large offset cannot cancel the digits of a variance.
    """

    def __init__(self, names: Names) -> None:
        self.rounds = self._rounds_in_block = 0
        self._names = names
        columns = len(names) + 1
        self._block = np.full((_ROUNDS_ADDED_AT_ONCE, columns), np.nan)
        self._origin = np.full(columns, np.nan)
        # With z the readings and y the target, entry (i, j) sums 1, z_i, z_i², z_i y, y, y² and
        # z_i z_j over the rounds that received both i and j.
        self._sums = np.zeros((7, columns, columns))

    def add(self, sensors: IntArray, readings: FloatArray, target: float) -> None:
        """Take one round."""
        row = self._block[self._rounds_in_block]
        row[sensors], row[-1] = readings, target
        self.rounds += 1
        self._rounds_in_block += 1
        if self._rounds_in_block == _ROUNDS_ADDED_AT_ONCE:
            self._add_block()

    def counts(self) -> FloatArray:
        """Return how often each pair has been received together."""
        self._add_block()
        counts: FloatArray = self._sums[0]
        return counts

    def moments_of_complete_rows(self) -> Moments:
        """Return the plain moments. They are right only if every round had the same sensors."""
        z, *_, product = self._means()
        mean = np.nan_to_num(self._origin) + np.diag(z)
        return Moments.from_joint(self._names, mean, product - z * z.T)

    def moments_pair_by_pair(self) -> Moments:
        """Return one consistent set of moments, from pairs that were each seen in other rounds.

        Covariances measured on different rounds do not fit together, and a regression magnifies the
        mismatch. But the target is known in every round. So each sensor is written as

            z_i = mean_i + slope_i (y - mean y) + residual_i

        and only the residuals' correlations, which are the smaller part, have to come from pairs.
        The target is taken out of each pair over that pair's own rounds. A sensor that was hardly
        received counts as a constant.
        """
        z, z_square, z_y, y, y_square, product = self._means()
        variance = z_square - z**2
        cross = z_y - z * y
        target_variance = (y_square - y**2).clip(0)
        varies = variance > _ROUNDING * z_square
        count = self.counts()
        usable = (count >= _FEWEST_ROUNDS) & varies & varies.T
        in_all_rounds = target_variance[-1, -1]
        sloped = usable & (target_variance > _ROUNDING * in_all_rounds)
        slope = np.divide(cross, target_variance, out=0 * cross, where=sloped)
        std = np.sqrt(np.maximum(variance - slope * cross, _LEAST_RESIDUAL * variance).clip(0))
        residual = product - z * z.T - slope * cross.T
        correlation = np.divide(residual, std * std.T, out=0 * cross, where=usable)

        slopes = np.append(np.diag(slope)[:-1], 1.0)
        joint = in_all_rounds * np.outer(slopes, slopes)
        live = np.flatnonzero(np.diag(usable)[:-1])
        pairs = np.ix_(live, live)
        own_std = std[live, live]
        steadied = _steadied(correlation[pairs], count[pairs], usable[pairs])
        joint[pairs] += steadied * np.outer(own_std, own_std)
        # A sensor's rounds had a mean target of their own: slide along its line to the true one.
        mean = np.nan_to_num(self._origin) + np.diag(z) + slopes * (y[-1, -1] - np.diag(y))
        return Moments.from_joint(self._names, mean, joint)

    def _means(self) -> FloatArray:
        """Return each sum over its count, which gives 0 for a pair never received together."""
        count = self.counts().clip(min=1)
        means: FloatArray = self._sums[1:] / count
        return means

    def _add_block(self) -> None:
        if not self._rounds_in_block:
            return
        block = self._block[: self._rounds_in_block]
        received = ~np.isnan(block)
        first = block[received.argmax(axis=0), np.arange(block.shape[1])]
        self._origin = np.where(np.isnan(self._origin), first, self._origin)
        z = np.where(received, block - self._origin, 0.0)
        present = received.astype(float)
        y = z[:, -1:]
        partner = _dense_or_sparse(present.T)
        for index, term in enumerate((present, z, z * z, z * y, present * y, present * y * y)):
            self._sums[index] += (partner @ term).T
        self._sums[-1] += _dense_or_sparse(z.T) @ z
        block.fill(np.nan)
        self._rounds_in_block = 0


def _dense_or_sparse(matrix: FloatArray) -> Any:
    """Return the matrix in the form that multiplies faster."""
    if len(matrix) < 200 or np.count_nonzero(matrix) > _SPARSE_SHARE * matrix.size:
        return matrix
    from scipy.sparse import csr_array

    return csr_array(matrix)


def _steadied(measured: FloatArray, count: FloatArray, usable: BoolArray) -> FloatArray:
    """Shrink correlations by the share that is sampling error, and lift the eigenvalues above it.

    A correlation P from N rounds has a variance of about T = (1 - P²)² / N, and errors of that
    size move the eigenvalues of a d by d matrix by about 2 sqrt(sum(T) / d).
    """
    identity = np.eye(len(measured))
    pairs = identity == 0
    correlation = np.where(pairs, measured.clip(-1, 1), 0.0)
    error = np.where(usable, (1 - correlation**2) ** 2 / count.clip(min=1), _UNSEEN_VARIANCE)
    size = float((correlation**2).sum())
    if size == 0:
        return identity
    kept = max(1 - float(error[pairs & usable].sum()) / size, 0.0)
    floor = max(2 * kept * math.sqrt(error[pairs].sum() / len(measured)), _LEAST_EIGENVALUE)
    values, vectors = np.linalg.eigh(identity + kept * correlation)
    lifted: FloatArray = (vectors * np.maximum(values, floor)) @ vectors.T
    return lifted
