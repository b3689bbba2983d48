"""What k replicas of a sensor deliver to the fusion centre."""

from dataclasses import dataclass

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.core.spells import Spells


@dataclass(frozen=True, eq=False)
class Curves:
    """The fusion centre's estimate of each sensor, against its number of replicas.

    With k replicas, the estimate of sensor j is

        mean_j + bias[j, k] + gain[j, k] * (x_j - mean_j + e),   Var(e) = variance[j, k]

    where e has mean 0 and is uncorrelated with everything else. Each table is (sensors, most + 1).
    Where nothing arrives, as at k = 0, the gain is 0 and the variance is infinite.
    """

    gain: FloatArray
    variance: FloatArray
    bias: FloatArray


@dataclass(frozen=True, eq=False)
class Noise:
    """What lies between a true value and a frame that is heard. Each array is (sensors,)."""

    reading_variance: FloatArray  # Fresh in each reading, so a node can average it away.
    offset_variance: FloatArray  # Shared by a round's readings.
    frame_variance: FloatArray  # What links and rounding add to each frame.
    delivery: FloatArray  # The chance that a frame arrives.
    spells: Spells  # How the losses come together.

    def heard(self, frames: IntArray) -> FloatArray:
        """Return the chance that any of each sensor's frames in a round arrives."""
        silence = self.spells.silence(self.delivery, int(frames.max()))
        heard: FloatArray = 1 - silence[np.arange(len(frames)), frames]
        return heard

    def arrivals(
        self, sensor: int, frames: int, sends: BoolArray, rng: np.random.Generator
    ) -> IntArray:
        """Draw how many of a sensor's frames arrive, in those consecutive rounds that it sends."""
        return self.spells.arrivals(sensor, float(self.delivery[sensor]), frames, sends, rng)


def averaging_curves(
    signal_variance: FloatArray,
    noise_variance: FloatArray,
    offset_variance: FloatArray,
    delivery: FloatArray,
    most: int,
) -> Curves:
    """Return the curves of averaging the M of k replicas that arrive, each with chance `delivery`.

    The gain is g = P(M > 0), and the variance is
    (signal (1 - g) + offset) / g + noise E[1/M; M > 0] / g².

    >>> one = np.ones(1)
    >>> averaging_curves(one, 6 * one, offset_variance=one, delivery=one, most=3).variance
    array([[inf,  7.,  4.,  3.]])
    """
    replicas = np.arange(1, most + 1)
    with np.errstate(divide="ignore"):
        gain = -np.expm1(np.log1p(-delivery)[:, None] * replicas)
    inverse_count = np.empty_like(gain)
    running = np.zeros_like(delivery)
    for k in range(1, most + 1):  # E[1/M; M > 0] obeys h(k) = (1 - p) h(k - 1) + g(k) / k.
        running = inverse_count[:, k - 1] = (1 - delivery) * running + gain[:, k - 1] / k
    heard = gain > 1e-100
    safe = np.where(heard, gain, 1.0)
    variance = (
        signal_variance[:, None] * (1 - gain)
        + offset_variance[:, None]
        + noise_variance[:, None] * inverse_count / safe
    ) / safe
    asleep = ((0, 0), (1, 0))
    return Curves(
        gain=np.pad(np.where(heard, gain, 0.0), asleep),
        variance=np.pad(np.where(heard, variance, np.inf), asleep, constant_values=np.inf),
        bias=np.zeros((len(delivery), most + 1)),
    )
