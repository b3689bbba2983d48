"""Learning by stochastic gradient steps: calibrate, descend within a norm ball, and average."""

import math
from collections.abc import Sequence

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.core.errors import InputError
from sensimnet.core.model import LinearModel
from sensimnet.core.moments import Moments
from sensimnet.learning.samplers import Draw, Sampler
from sensimnet.learning.scaling import Scaling, marginal_moments
from sensimnet.learning.setting import Setting

CALIBRATION_ROUNDS = 50
_FEWEST_READINGS = 5  # A spread from fewer readings can be far too small to divide by.
# Weights whose terms w_i x_i dwarf the target by this factor have diverged. Within the default
# norm bound the factor is at most about 2, as long as the scaling is right.
_DIVERGED = 100.0


class GradientLearner:
    """AERR, AELR and their relatives. They differ only in the norm and in the sampling method.

    Unless the scale is "none", its first rounds are a calibration: every sensor wakes, so that its
    mean and spread can be measured. After that it works in the scaled units.
    """

    def __init__(self, norm: str, method: str, setting: Setting, rng: np.random.Generator) -> None:
        self.readings = 0
        self._norm = norm
        self._method = method
        self._setting = setting
        self._rng = rng
        self._sampler: Sampler | None = None  # None while calibrating, or with nothing to learn.
        self._calibration = np.full((CALIBRATION_ROUNDS, len(setting.names) + 1), np.nan)
        self._rounds_to_calibrate = 0 if setting.scale == "none" else CALIBRATION_ROUNDS
        self._calibration_cost = self._rounds_to_calibrate * setting.full_round_cost()
        if setting.budget <= self._calibration_cost:
            raise InputError(
                f"{setting.key_prefix}{'readings' if setting.readings else 'total_energy_mj'} is "
                f"{setting.budget:,.7g}, but the calibration alone takes "
                f"{self._calibration_cost:,.7g}: it wakes all {len(setting.reachable)} sensors for "
                f"{CALIBRATION_ROUNDS} rounds. Give more than that, or choose the learner "
                '"pairwise", which needs no calibration.'
            )
        if not self._rounds_to_calibrate:
            self._start_descent()

    def choose(self) -> IntArray | None:
        """Return the sensors to wake. One that is drawn twice is charged twice, and wakes once."""
        if self._rounds_to_calibrate:
            self.readings += len(self._setting.reachable)
            return self._setting.reachable
        sampler = self._sampler
        if sampler is None or not self._setting.affords(self.readings + sampler.draws):
            return None
        self.readings += sampler.draws
        self._draw = direction, prediction = sampler.draw(self.ball.weights)
        return np.array(sorted(direction | prediction))

    def observe(self, sensors: IntArray, readings: FloatArray, target: float) -> None:
        """Take the round's target and the readings that arrived, and make one step."""
        if self._sampler is None:
            row = self._calibration[-self._rounds_to_calibrate]
            row[sensors], row[-1] = readings, target
            self._rounds_to_calibrate -= 1
            if not self._rounds_to_calibrate:
                self._start_descent()
            return
        received = {}
        for sensor, reading in zip(sensors.tolist(), readings.tolist(), strict=True):
            received[sensor] = scaled = (reading - self._offset[sensor]) / self._unit[sensor]
            self._squares[sensor] += scaled * scaled
            self._counts[sensor] += 1
        centred = float(target) - self._scaling.target_offset
        gradient = estimate_gradient(self._draw, received, centred, self._delivery)
        self._sum_of_weights += self.ball.weights
        self._steps += 1
        try:
            self.ball.step(gradient, self._sampler.step)
            self._sampler.note(received)
        except OverflowError:
            raise self._divergence() from None

    def model(self) -> LinearModel:
        """Return the mean of all the weights so far, which is far steadier than the last.

        Until it starts its descent, it predicts the target's mean.
        """
        if self._sampler is None:
            return self._calibration_moments().unbiased(np.zeros(len(self._setting.names)))
        scaling = self._scaling
        weights = self._sum_of_weights / max(self._steps, 1)
        terms = math.hypot(*(weights * np.sqrt(np.divide(self._squares, self._counts))))
        if not terms <= _DIVERGED * math.sqrt(scaling.usable.sum()) * scaling.target_rms:
            raise self._divergence()
        return scaling.restore(weights)

    def _calibration_moments(self) -> Moments:
        return marginal_moments(self._setting.names, self._calibration, _FEWEST_READINGS)

    def _start_descent(self) -> None:
        setting = self._setting
        self._scaling = scaling = Scaling(setting, self._calibration_moments())
        if not scaling.learnable:
            return
        left = setting.budget - self._calibration_cost
        self._sampler = Sampler(self._norm, self._method, setting, scaling, left, self._rng)
        ball = RidgeBall if self._norm == "ridge" else LassoBall
        self.ball: RidgeBall | LassoBall = ball(scaling.usable, scaling.norm_bound)
        self._sum_of_weights = np.zeros(len(setting.names))
        self._steps = 0
        # These are lists because a round touches a few items, and an array is slow to index.
        self._offset = scaling.offset.tolist()
        self._unit = scaling.unit.tolist()
        self._delivery = setting.delivery.tolist()
        # Divergence is judged by the mean squares as they turn out, since a calibration can miss
        # a rare event.
        self._squares = scaling.mean_square.tolist()
        self._counts = [1] * len(setting.names)

    def _divergence(self) -> InputError:
        return InputError(
            f"The model diverged within {self._steps:,} rounds. Lower {self._setting.key_prefix}"
            f"norm_bound (it is {self._scaling.norm_bound:.3g}) or leave it out, look for wild "
            'values in the data, or choose the learner "pairwise", which takes no steps.'
        )


def estimate_gradient(
    draw: Draw, received: dict[int, float], target: float, delivery: Sequence[float]
) -> dict[int, float]:
    """Return g, whose mean over draws and losses is the squared loss's gradient (w·z - y) z.

    With z a reading, r its chance of arriving, u = z / r (or 0, if it was lost), and a and b the
    draw's factors:

        g_i = a_i [u_i (sum over j ≠ i of b_j u_j - y) + b_i z_i² / r_i]

    A sensor drawn on both sides sends one frame, so its own term is divided by r once and not
    twice. The noise stays in z², so what is learnt is the best predictor from noisy readings.

    >>> estimate_gradient(({0: 2.0}, {1: 0.5}), {0: 3.0, 1: 4.0}, target=1.0, delivery=[1, 1])
    {0: 6.0}
    """
    direction, prediction = draw
    residual = -target
    for sensor, factor in prediction.items():
        if sensor in received:
            residual += factor * received[sensor] / delivery[sensor]
    gradient = {}
    for sensor, factor in direction.items():
        if sensor in received:
            reading = received[sensor]
            chance = delivery[sensor]
            own_term = prediction.get(sensor, 0.0) * reading * (1 - 1 / chance)
            gradient[sensor] = factor * reading * (residual + own_term) / chance
    return gradient


class RidgeBall:
    """Projected gradient descent, within a 2-norm of `bound`.

    >>> ball = RidgeBall(np.ones(2, dtype=bool), bound=1.0)
    >>> ball.step({0: -6.0, 1: 8.0}, size=0.5)
    >>> ball.weights
    array([ 0.6, -0.8])
    """

    def __init__(self, usable: BoolArray, bound: float) -> None:
        self.weights = np.zeros(len(usable))
        self._bound = bound

    def step(self, gradient: dict[int, float], size: float) -> None:
        """Step, and shrink back to the ball's surface if that left it.

        The gradient is 0 for the sensors that it leaves out. For both kinds of ball, a step that
        leaves the finite numbers raises `OverflowError`.
        """
        weights = self.weights
        for sensor, slope in gradient.items():
            weight = weights.item(sensor) - size * slope
            if not -1e140 < weight < 1e140:  # Beyond this, sums of squares overflow.
                raise OverflowError
            weights[sensor] = weight
        norm = math.sqrt(weights.dot(weights))
        if norm > self._bound:
            weights *= self._bound / norm


class LassoBall:
    """Exponentiated gradient, within a 1-norm of `bound`: w = B sinh(theta) / sum(cosh(theta))."""

    def __init__(self, usable: BoolArray, bound: float) -> None:
        self.weights = np.zeros(len(usable))
        self._usable = usable
        self._bound = bound
        self._theta = np.zeros(len(usable))

    def step(self, gradient: dict[int, float], size: float) -> None:
        """Move each theta by at most 1, and share the bound out again."""
        for sensor, slope in gradient.items():
            if not math.isfinite(slope):
                raise OverflowError
            self._theta[sensor] -= min(max(size * slope, -1), 1)
        # Both functions are multiplied by 2 exp(-largest), so that they never overflow.
        away = np.abs(self._theta)
        larger = np.exp(away - away.max()) * self._usable
        gap = np.expm1(-2 * away)  # Exact for a tiny theta, where exp(...) - 1 is not.
        self.weights = np.copysign(larger * gap, self._theta) * (self._bound / (larger @ (2 + gap)))
