"""How far each sensor is from what the others say that it should read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray

# On a correlation matrix: a sensor is never expected to agree to better than 1% of its spread.
_RIDGE = 1e-4


@dataclass(frozen=True, eq=False)
class Agreement:
    """The mean and covariance of the values that the fusion centre has, noise and all."""

    mean: FloatArray
    covariance: FloatArray

    @cached_property
    def _std(self) -> FloatArray:
        variance = self.covariance.diagonal()
        return np.sqrt(np.where(variance > 0, variance, 1.0))

    @cached_property
    def _correlation(self) -> FloatArray:
        correlation = self.covariance / np.outer(self._std, self._std)
        np.fill_diagonal(correlation, 1 + _RIDGE)
        return correlation

    def check(self, values: FloatArray, trusted: BoolArray) -> tuple[FloatArray, FloatArray]:
        """Return each value's distance from what the other trusted ones say, and what they say.

        All are (sensors, rounds). A distance is in standard deviations of that regression's miss.

        >>> pair = Agreement(np.zeros(2), np.array([[1.0, 0.8], [0.8, 1.0]]))
        >>> distance, said = pair.check(np.array([[1.0], [2.0]]), np.array([[True], [False]]))
        >>> distance.round(2).tolist(), said.round(2).tolist()
        ([[1.0], [2.0]], [[0.0], [0.8]])
        """
        standard = (values - self.mean[:, None]) / self._std[:, None]
        said, spread = np.zeros_like(standard), np.ones_like(standard)
        packed = np.ascontiguousarray(np.packbits(trusted, axis=0).T)
        _, pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)
        order = np.argsort(pattern, kind="stable")
        for rounds in np.split(order, np.flatnonzero(np.diff(pattern[order])) + 1):
            used = np.flatnonzero(trusted[:, rounds[0]])
            weights, variance = self._regressions(used)
            said[:, rounds] = weights @ standard[np.ix_(used, rounds)]
            spread[:, rounds] = np.sqrt(variance)[:, None]
        return np.abs(standard - said) / spread, self.mean[:, None] + self._std[:, None] * said

    def _regressions(self, used: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return each sensor's regression on those used, less itself, and its miss's variance."""
        shared = self._correlation[:, used]
        precision = np.linalg.inv(shared[used])
        weights = shared @ precision
        variance = 1 + _RIDGE - (weights * shared).sum(axis=1)
        variance[used] = 1 / precision.diagonal()
        weights[used] = np.eye(len(used)) - precision * variance[used, None]
        return weights, np.maximum(variance, _RIDGE)
