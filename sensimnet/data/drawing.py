"""Drawing Gaussian rows, alone or as a series in time."""

from collections.abc import Callable

import numpy as np

from sensimnet.core.arrays import ArrayPair, FloatArray
from sensimnet.core.covariance import covariance_root
from sensimnet.core.moments import Moments
from sensimnet.core.series import Series
from sensimnet.core.streams import Streams

RowSource = Callable[[int], ArrayPair]
"""Gives the next `count` rounds, whatever the counts.

x is (count, sensors), and y is (count,) or (count, targets).
"""

# A training series is about this many times as long as a value is remembered, within limits.
_MEMORIES = 400
_FEWEST_ROWS = 4_000
_MOST_ROWS = 40_000
_MOST_VALUES = 4_000_000


def gaussian_rows(
    moments: Moments, streams: Streams, name: str, persistence: float = 0.0
) -> RowSource:
    """Draw x from its covariance, then y as its regression plus an independent residual."""
    variance = np.diag(moments.covariance)
    targets = len(moments.target_names)
    root = np.sqrt(variance) if moments.independent else covariance_root(moments.covariance)
    regression = moments.least_squares()
    residual_root = _residual_root(moments, regression.matrix)
    normals = _normals(streams.get(name), targets + len(variance), persistence)
    gaps = streams.get(name, "gaps")

    def take(count: int) -> ArrayPair:
        draws = normals(count)
        by_sensor = draws[:, targets:].T  # That is how the engines work through it.
        if moments.independent:
            x = np.multiply(by_sensor, root[:, None], order="C")
        else:
            x = root @ by_sensor
        x += moments.mean[:, None]
        y = regression.predict(x.T)
        y += (draws[:, :targets] @ residual_root.T).reshape(y.shape)
        if moments.presence is not None:
            x.T[gaps.random(x.T.shape) >= moments.presence] = np.nan
        return x.T, y

    return take


def gaussian_series(moments: Moments, persistence: float, streams: Streams) -> Series:
    """Return consecutive training rows, enough to fit a timed plan to."""
    wanted = min(_MEMORIES / (1 - persistence), _MOST_ROWS, _MOST_VALUES / len(moments.names))
    rows = max(round(wanted), _FEWEST_ROWS)
    x, y = gaussian_rows(moments, streams, "training series", persistence)(rows)
    return Series(x, y, np.zeros(rows, dtype=int), persistence=persistence)


def _residual_root(moments: Moments, weights: FloatArray) -> FloatArray:
    left = moments.target_covariance - weights @ moments.cross_matrix
    real = left.diagonal() > 1e-12 * moments.target_covariance.diagonal()  # Not mere rounding.
    return covariance_root((left + left.T) / 2 * np.outer(real, real))


def _normals(
    rng: np.random.Generator, width: int, persistence: float
) -> Callable[[int], FloatArray]:
    """Return a source of rows of standard normals: z(t) = ρ z(t - 1) + √(1 - ρ²) e(t)."""
    if not persistence:
        return lambda count: rng.standard_normal((count, width))
    from scipy.linalg.lapack import dtbtrs

    last = rng.standard_normal(width)

    def take(count: int) -> FloatArray:
        nonlocal last
        steps = np.sqrt(1 - persistence**2) * rng.standard_normal((count, width))
        steps[0] += persistence * last
        # The recursion is a system with two diagonals.
        draws: FloatArray = dtbtrs(np.outer([1, -persistence], np.ones(count)), steps, uplo="L")[0]
        last = draws[-1]
        return draws

    return take
