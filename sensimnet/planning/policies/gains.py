"""What a change to one sensor's replicas gains, for all the sensors at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray, divided
from sensimnet.core.covariance import is_diagonal
from sensimnet.core.moments import Moments
from sensimnet.planning import closed_form
from sensimnet.planning.closed_form import Delivered
from sensimnet.planning.problem import Problem, once

LEAST_VARIANCE = 1e-12  # Of a sensor's own variance: it keeps a noiseless precision finite.
NOTHING = 1e-15  # A gain below this share of the target's variance is rounding.


@dataclass(frozen=True, eq=False)
class Standardised:
    """The moments in units where each sensor and the target have variance 1.

    Several targets are scaled by the roots of their weights, so that their errors add up.
    """

    covariance: FloatArray
    cross: FloatArray  # (targets, sensors)
    sensor_variance: FloatArray  # 0 for a constant column
    error_unit: float  # the target's variance, or 1 if it is constant
    target_variance: float  # 1, or 0 if it is constant

    @classmethod
    def of(cls, moments: Moments) -> "Standardised":
        """Rescale these moments."""
        variance = np.diag(moments.covariance)
        inverse = divided(1, np.sqrt(variance.clip(0)))
        unit = moments.target_variance if moments.target_variance > 0 else 1.0
        covariance = moments.covariance * np.outer(inverse, inverse)
        cross = moments.cross_matrix.T * inverse / np.sqrt(unit)
        cross *= np.sqrt(moments.target_weights)[:, None]
        if len(cross) > len(variance):  # Only crossᵀ cross matters, and fewer rows can give it.
            cross = np.linalg.qr(cross, mode="r")
        return cls(covariance, cross, variance, unit, float(moments.target_variance > 0))

    @cached_property
    def independent(self) -> bool:
        """Whether G is diagonal. Then nothing need take more than linear time."""
        return is_diagonal(self.covariance)

    @cached_property
    def all_noise(self) -> bool:
        """Whether G is 0, as it is once independent sensors' variances are counted as noise."""
        return not self.covariance.any()

    def times(self, weights: FloatArray) -> FloatArray:
        """Return G w, for w of shape (..., sensors, any)."""
        if self.independent:
            return self.covariance.diagonal()[:, None] * weights
        return self.covariance @ weights

    def missed(self, precision: FloatArray) -> FloatArray:
        """Return z = (I + G diag p)⁻¹ b as (..., targets, sensors), for p of (..., sensors)."""
        if self.independent:
            return self.cross / (1 + self.covariance.diagonal() * precision[..., None, :])
        system = np.eye(len(self.covariance)) + self.covariance * precision[..., None, :]
        return np.asarray(np.linalg.solve(system, self.cross.T).mT, dtype=float)

    def noise(self, variance: FloatArray) -> FloatArray:
        """Rescale a table of v, (sensors, counts). A constant column tells nothing at any count."""
        return divided(variance, self.sensor_variance[:, None], np.inf)


def precision_of(noise: FloatArray) -> FloatArray:
    """Return p = 1 / v for standardised noise: 0 for a silent sensor, and never infinite."""
    return 1 / np.maximum(noise, LEAST_VARIANCE)


class Posterior:
    """The refitted error f(p) = 1 − bᵀ(p∘z) around one vector of precisions, in standard units.

    With R = (I + G diag p)⁻¹, z = R b is each sensor's covariance with what the prediction
    misses, and C = R G is what is still unknown of the sensors. Moving one precision by δ lowers
    the error by δ z² / (1 + δ C_jj), and changes z and C by rank one. With several targets z is a
    row for each, and z² is summed over them.
    """

    def __init__(self, moments: Standardised, precision: FloatArray) -> None:
        self._moments = moments
        self.precision = precision.copy()
        self._solve()

    def _solve(self) -> None:
        moments = self._moments
        precision = self.precision
        count = len(precision)
        # `_rest` is R_jj = 1 − p_j C_jj, kept apart because that cancels for a precise sensor.
        if moments.independent:
            self._rest = 1 / (1 + moments.covariance.diagonal() * precision)
            self.missed: FloatArray = moments.cross * self._rest
            self.unknown: FloatArray = np.diag(moments.covariance.diagonal() * self._rest)
            return
        # Solved for, since a product with R loses every digit where noiseless sensors are alike.
        sides = np.column_stack([np.eye(count), moments.covariance, moments.cross.T])
        solved = np.linalg.solve(np.eye(count) + moments.covariance * precision, sides)
        inverse, unknown, missed = np.split(solved, [count, 2 * count], axis=1)
        self._rest = inverse.diagonal().copy()
        self.missed = missed.T.copy()
        self.unknown = unknown.copy()

    def step(self, sensors: IntArray, precision: FloatArray) -> FloatArray:
        """Return δ / (1 + δ C_jj) for moving each of these sensors, alone, to a new precision."""
        damping = self._rest[sensors] + precision * self.unknown.diagonal()[sensors]
        return (precision - self.precision[sensors]) / np.maximum(damping, NOTHING)

    def gain(self, sensors: IntArray, precision: FloatArray) -> FloatArray:
        """Return the fall in error from moving each of these sensors, alone."""
        return self.step(sensors, precision) * self.power[sensors]

    @property
    def power(self) -> FloatArray:
        """z² for each sensor."""
        power: FloatArray = np.einsum("ts,ts->s", self.missed, self.missed)
        return power

    def pair_gain(self, first: IntArray, steps: FloatArray, precision: FloatArray) -> FloatArray:
        """Return (first, sensors): the gain of one of these `steps` and then a second move.

        The second sensor goes to the `precision` in that row and column.
        """
        columns = self.unknown[first]
        scaled = columns * steps[:, None]
        power = self.power
        if len(self.missed) == 1:  # This form keeps its digits beside a noiseless sensor.
            after = (self.missed - scaled * self.missed[0, first, None]) ** 2
        else:
            shared = self.missed[:, first].T @ self.missed
            after = (power - scaled * (2 * shared - scaled * power[first, None])).clip(0)
        change = precision - self.precision
        damping = self._rest + precision * self.unknown.diagonal() - change * scaled * columns
        second = change * after / np.maximum(damping, NOTHING)
        return (steps * power[first])[:, None] + second

    def move(self, sensor: int, precision: float) -> float:
        """Give one sensor a new precision, and return the gain."""
        column = self.unknown[sensor].copy()
        own_rest = self._rest[sensor]
        damping = max(own_rest + precision * column[sensor], NOTHING)
        step = (precision - self.precision[sensor]) / damping
        scaled = column * step
        own_missed = self.missed[:, sensor].copy()
        self.missed -= scaled * own_missed[:, None]
        if not self._moments.independent:
            self.unknown -= scaled[:, None] * column
        self._rest += self.precision * scaled * column
        self._rest[sensor] = own_rest / damping
        self.missed[:, sensor] = own_missed / damping
        self.unknown[sensor] = self.unknown[:, sensor] = column / damping
        self.precision[sensor] = precision
        if self.unknown.diagonal().min() < -LEAST_VARIANCE / 10:  # Rounding has built up.
            self._solve()
        return float(step * (own_missed @ own_missed))


class RefittedGains:
    """Follows the error of the best coefficients, as a plan grows."""

    def __init__(self, problem: Problem, replicas: IntArray) -> None:
        self._problem = problem
        self._moments = once(problem, Standardised, lambda: Standardised.of(problem.moments))
        self._table = np.zeros((len(replicas), 0))
        precision = self._precision(int(replicas.max()))[np.arange(len(replicas)), replicas]
        self._posterior = Posterior(self._moments, precision)

    def gain(self, sensors: IntArray, counts: IntArray) -> FloatArray:
        """Return the share of the target's variance gained by giving each sensor its count."""
        return self._posterior.gain(sensors, self._precision(int(counts.max()))[sensors, counts])

    def move(self, sensor: int, count: int) -> bool:
        """Give one sensor this many replicas, and return whether the others' gains change."""
        self._posterior.move(sensor, self._precision(count)[sensor, count])
        return not self._moments.independent

    def _precision(self, most: int) -> FloatArray:
        if self._table.shape[1] <= most:
            variance = self._problem.curves(most).variance[:, : 2 * most + 8]
            self._table = precision_of(self._moments.noise(variance))
        return self._table


class FixedGains:
    """Follows the error of the fixed coefficients, as a plan grows.

    That error is quadratic in the sensors' gains and in their biases, so two slopes are kept.
    """

    def __init__(self, problem: Problem, replicas: IntArray) -> None:
        self._curves = problem.curves
        self._moments = moments = problem.moments
        model = problem.fit(replicas)[0]
        delivered = Delivered.at(self._curves(int(replicas.max())), replicas)
        self._replicas = replicas.copy()
        self._coefficients = model.matrix
        unit = moments.target_variance if moments.target_variance > 0 else 1.0
        self._weighted = model.matrix * moments.target_weights[:, None] / unit
        self._square = (self._weighted * model.matrix).sum(axis=0)
        missed = (model.matrix * delivered.gain) @ moments.covariance - moments.cross_matrix.T
        self._gain_slope = (self._weighted * missed).sum(axis=0)
        self._bias_slope = closed_form.prediction_bias(moments, delivered, model) @ self._weighted
        # An intercept that is set for the plan takes any bias away.
        self._keeps_bias = problem.keep_intercept and problem.model is not None

    def gain(self, sensors: IntArray, counts: IntArray) -> FloatArray:
        """Return the share of the target's variance gained by giving each sensor its count."""
        new = (sensors, counts)
        old = (sensors, self._replicas[sensors])
        curves = self._curves(int(counts.max()))
        after = curves.gain[new]
        before = curves.gain[old]
        change = after - before
        square = self._square[sensors]
        own = change**2 * self._moments.covariance[sensors, sensors] + (
            closed_form.noise_power(after, curves.variance[new])
            - closed_form.noise_power(before, curves.variance[old])
        )
        gain: FloatArray = -(2 * change * self._gain_slope[sensors] + square * own)
        if self._keeps_bias:
            shift = curves.bias[new] - curves.bias[old]
            gain -= shift * (2 * self._bias_slope[sensors] + square * shift)
        return gain

    def move(self, sensor: int, count: int) -> bool:
        """Give one sensor this many replicas, and return whether the others' gains change."""
        new = (sensor, count)
        old = (sensor, self._replicas[sensor])
        curves = self._curves(count)
        self._replicas[sensor] = count
        change = curves.gain[new] - curves.gain[old]
        shift = (curves.bias[new] - curves.bias[old]) * self._keeps_bias
        if change or shift:
            overlap = self._coefficients[:, sensor] @ self._weighted
            self._gain_slope += overlap * self._moments.covariance[sensor] * change
            self._bias_slope += overlap * shift
        return bool(shift or (change and not self._moments.independent))
