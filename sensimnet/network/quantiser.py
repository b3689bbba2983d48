"""Readings as whole numbers of a few bits."""

import math
from dataclasses import dataclass

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray

DEFAULT_BITS = 16
RANGE_DEVIATIONS = 6


@dataclass(frozen=True)
class Quantiser:
    """2^bits evenly spaced levels that include both ends of the range.

    >>> two_bits = Quantiser(bits=2, low=0, high=30)
    >>> two_bits.decode(two_bits.encode(np.array([-5.0, 14.0, 16.0, 99.0])))
    array([ 0., 10., 20., 30.])
    """

    bits: int
    low: float
    high: float

    @classmethod
    def around(cls, bits: int, mean: float, variance: float) -> "Quantiser":
        """Return the default for readings of this mean and variance."""
        reach = max(RANGE_DEVIATIONS * math.sqrt(max(variance, 0.0)), 1e-9 * abs(mean), 1e-30)
        return cls(bits, float(mean - reach), float(mean + reach))

    @property
    def top(self) -> int:
        """The highest level."""
        return (1 << self.bits) - 1

    @property
    def step(self) -> float:
        return (self.high - self.low) / self.top

    @property
    def rounding_variance(self) -> float:
        """That of an error which is spread evenly within a step."""
        return self.step**2 / 12

    def encode(self, readings: FloatArray) -> IntArray:
        """Return the nearest level of each reading."""
        return np.clip(np.rint((readings - self.low) / self.step), 0, self.top).astype(np.int64)

    def decode(self, levels: IntArray | FloatArray) -> FloatArray:
        """Return the value that each level stands for."""
        return np.asarray(self.low + self.step * levels, dtype=np.float64)
