"""The ways in which a gradient learner picks the sensors of a round, each with its step size.

A round's gradient, (w·x - y) x, is estimated from two sets of draws. The n *direction* draws, with
chances q, stand for the last x. The h *prediction* draws, with chances p, stand for w·x.

A sensor's *strength* is nu = (mu + s²) / r: the mean square of its noisy reading, over its chance
of arriving. Its part in the gradient's variance is nu / q.
"""

import math
from collections.abc import Iterator

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.learning.scaling import Scaling
from sensimnet.learning.setting import Setting

# Whom a round wakes, by sensor, with the factors that make those few stand for all. For the
# direction a = (times drawn) / (n q), with mean 1. For the prediction b = w (times drawn) / (h p),
# with mean w.
Draw = tuple[dict[int, float], dict[int, float]]

PARTIAL_STEP_CONSTANT = 2.0
FULL_STEP_CONSTANT = 16.0
_UNIFORM_SHARE = 0.1  # Mixed into q, so that a sensor whose moment was underestimated still wakes.
_BLOCK_ROUNDS = 512
_SMALLEST_TOTAL = 1e-290  # Below this, a product with a random number could round to 0.


class Sampler:
    """Picks each round's sensors, and sizes the step for the `budget` that is left.

    | method | q | p |
    |---|---|---|
    | "full" | every sensor wakes, as under any method where a round may wake them all | |
    | "uniform" | equal | ∝ w² (ridge) or abs(w) (lasso), with h = 1 |
    | "dependent" | by the strengths | the same |
    | "two-phase" | equal for a tenth of the rounds, and then by the strengths seen | the same |
    | "balanced" | by the strengths and the costs c | ∝ abs(w) sqrt(nu / c), with half the draws |

    Only the balanced method looks at costs, because avoiding a dear sensor in q alone makes its
    weight noisy, and p then wakes it all the more.
    """

    def __init__(
        self,
        norm: str,
        method: str,
        setting: Setting,
        scaling: Scaling,
        budget: float,
        rng: np.random.Generator,
    ) -> None:
        self._ridge = norm == "ridge"
        self._setting = setting
        self._scaling = scaling
        self._budget = budget
        self._rng = rng
        self._usable: list[int] = np.flatnonzero(scaling.usable).tolist()
        sensors = len(self._usable)
        self._uniform = scaling.usable / sensors
        self._cost_mj = np.where(scaling.usable, setting.cost_mj, 1.0)
        if setting.sensors_per_round >= sensors:
            method = "full"
        self._full = method == "full"
        self._balanced = method == "balanced"
        # The readings that a round is charged, repeats included.
        self.draws = sensors if self._full else setting.sensors_per_round
        self._predictions = self.draws // 2 if self._balanced else 1

        strength = self._strength(scaling.mean_square)
        self._preference = np.sqrt(strength / self._cost_mj)
        chances = self._uniform
        if method in ("dependent", "balanced"):
            chances = self._best_chances(strength, estimated=scaling.centred)
        rounds = self._aim(chances, strength)

        self._rounds_to_watch = rounds // 10 if method == "two-phase" else 0
        self._squares, self._counts = np.zeros((2, len(strength)))

    def draw(self, weights: FloatArray) -> Draw:
        """Pick this round's sensors: independently, and with replacement."""
        if self._full:
            all_weights = weights.tolist()
            return dict.fromkeys(self._usable, 1.0), {j: all_weights[j] for j in self._usable}
        self._drawn, uniforms = next(self._random_draws)
        direction: dict[int, float] = {}
        for sensor in self._drawn:
            direction[sensor] = direction.get(sensor, 0.0) + self._factors[sensor]

        if self._balanced:
            mass = np.abs(weights * self._preference)
        else:
            mass = weights * weights if self._ridge else np.abs(weights)
        cumulative = np.add.accumulate(mass)
        total = cumulative.item(-1)
        prediction: dict[int, float] = {}
        if total > _SMALLEST_TOTAL:
            for sensor in cumulative.searchsorted(uniforms * total).tolist():
                factor = weights.item(sensor) / self._predictions * (total / mass.item(sensor))
                prediction[sensor] = prediction.get(sensor, 0.0) + factor
        return direction, prediction

    def note(self, received: dict[int, float]) -> None:
        """Take the scaled readings that the last draw brought. Only a first phase needs them.

        When that phase ends, each mean square is estimated as if the sensor had one more reading,
        of the common mean square.
        """
        if not self._rounds_to_watch:
            return
        for sensor in self._drawn:
            if sensor in received:
                self._squares[sensor] += received[sensor] ** 2
                self._counts[sensor] += 1
        self._rounds_to_watch -= 1
        if not self._rounds_to_watch and self._squares.any():
            common = self._squares.sum() / self._counts.sum()
            strength = self._strength((self._squares + common) / (self._counts + 1))
            self._aim(self._best_chances(strength, estimated=True), strength)

    def _strength(self, mean_square: FloatArray) -> FloatArray:
        """Return nu, which is 0 for a sensor that is not usable."""
        usable = self._scaling.usable
        return mean_square * usable / np.where(usable, self._setting.delivery, 1.0)

    def _best_chances(self, strength: FloatArray, estimated: bool) -> FloatArray:
        """Return the q that makes the gradient's variance times its cost, sum(q c), least.

        For ridge the variance is sum(nu / q), and q ∝ sqrt(nu / c). For lasso it is max(nu / q),
        and q ∝ nu whatever the costs.
        """
        merit = strength
        if self._ridge:
            merit = np.sqrt(strength / self._cost_mj if self._balanced else strength)
        hedge = _UNIFORM_SHARE * estimated
        return (1 - hedge) * merit / float(merit.sum()) + hedge * self._uniform

    def _aim(self, chances: FloatArray, strength: FloatArray) -> int:
        """Draw directions with these chances from now on, and size the step eta to suit.

        Return m, the rounds that the budget buys. With S and V the sum of nu and of nu / (n q), M
        and W their maxima, and d usable sensors, the published bounds are least for

            ridge:  eta = min(1 / S, C sqrt(h / (m S (V + S))))
            lasso:  eta = C sqrt(h ln(2d) / (m M (W + M))) / B
        """
        setting = self._setting
        directions = self.draws - self._predictions
        factors = np.zeros(len(chances))
        if not self._full:
            np.divide(1, directions * chances, out=factors, where=chances > 0)
            self._factors: list[float] = factors.tolist()
            self._random_draws = self._draw_ahead(chances, directions)
        round_mj = self.draws * chances @ self._cost_mj + setting.round_mj
        rounds = max(int(self._budget / (self.draws if setting.readings else round_mj)), 1)

        default = FULL_STEP_CONSTANT if self._full else PARTIAL_STEP_CONSTANT
        combine = np.sum if self._ridge else np.max
        size = float(combine(strength))
        spread = combine(strength * factors)
        step = (setting.step_constant or default) * math.sqrt(
            self._predictions / (rounds * (spread / size + 1))
        )
        if self._ridge:
            self.step = min(step, 1.0) / size
        else:
            step *= math.sqrt(math.log(2 * len(self._usable)))
            self.step = step / size / self._scaling.norm_bound
        return rounds

    def _draw_ahead(
        self, chances: FloatArray, directions: int
    ) -> Iterator[tuple[list[int], FloatArray]]:
        """Yield each round's direction draws, and numbers in (0, 1] for its prediction draws."""
        while True:
            drawn = self._rng.choice(len(chances), (_BLOCK_ROUNDS, directions), p=chances)
            uniforms = 1 - self._rng.random((_BLOCK_ROUNDS, self._predictions))
            yield from zip(drawn.tolist(), uniforms, strict=True)
