"""The shapes of a sensor's noise. Each is a Gaussian whose variance is drawn anew for each reading.

An exponential variance gives Laplace's distribution, and the inverse of a χ² gives Student's.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sensimnet.core.arrays import FloatArray


class Tails(NamedTuple):
    """The distribution of a reading's variance, as a multiple of its mean."""

    draw: Callable[[np.random.Generator, tuple[int, ...]], FloatArray]
    density: Callable[[FloatArray], FloatArray]  # Up to a constant.


NOISE_SHAPES: dict[str, Tails | None] = {
    "gaussian": None,
    "laplace": Tails(lambda rng, shape: rng.standard_exponential(shape), lambda w: np.exp(-w)),
    "student": Tails(
        lambda rng, shape: 1 / rng.chisquare(3, shape), lambda w: w**-2.5 * np.exp(-0.5 / w)
    ),
}
