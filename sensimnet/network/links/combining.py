"""In place of the mean of a sensor's replicas: their median, or a user's function."""

from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from numbers import Real

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray, divided
from sensimnet.core.errors import Infeasible
from sensimnet.core.streams import Streams
from sensimnet.core.text import brief
from sensimnet.core.user_code import UserCode
from sensimnet.network.links.response import Response, interpolated, is_fine, mean_response
from sensimnet.network.spec import NOISE_SHAPES, Sensor

_MOST_COUNT = 255  # From here on the variance falls as 1 / n.

OfRows = Callable[[FloatArray], FloatArray]  # From (points, replicas) to (points,).
_COUNTS = (1, 2, 3, 4, 5, 6, 7, 9, 12, 16, 32, 64)
_POINTS = 2000
_PROBES = 32
_row_medians = partial(np.median, axis=1)  # One object, so that its trials are remembered.


class Median:
    """The median. Its variance comes from order statistics, unless the quantiser distorts it."""

    def combine(self, values: FloatArray, frames: IntArray) -> FloatArray:
        """Return each round's median. `values` holds the `frames` of one round after another."""
        ordered = np.append(values[np.lexsort((values, np.arange(len(frames)).repeat(frames)))], 0)
        first = np.cumsum(frames) - frames
        medians: FloatArray = (
            ordered[first + (frames - 1) // 2] + ordered[first + frames // 2]
        ) / 2
        return medians

    def response(self, sensor: Sensor, link_variance: float, most: int) -> Response:
        mean = mean_response(sensor, link_variance, most)
        fresh = sensor.noise_variance + link_variance
        if sensor.averaging == "node" or not fresh:
            return mean
        if not is_fine(sensor):
            return sampled_response(_row_medians, sensor, link_variance, most)
        counts = np.arange(1, most + 1)
        table = median_variance(sensor.noise_shape, link_variance / fresh)
        known = np.minimum(counts, len(table))
        shared = sensor.offset_variance + sensor.rounding_variance
        scatter = shared + fresh * table[known - 1] * known / counts
        return replace(mean, scatter=np.where(counts > 2, scatter, mean.scatter))


@lru_cache(maxsize=1024)
def median_variance(shape: str, gaussian_share: float) -> FloatArray:
    """Return the variance of the median of 1, 2, ... draws of variance 1, by order statistics.

    Each is noise of this shape, plus a Gaussian with the given share of the variance. For an even
    count it is E[X²] - E[D²] / 4, where X is a middle draw and D the gap to the other.

    >>> median_variance("gaussian", 0.0)[:4].round(4)
    array([1.    , 0.5   , 0.4487, 0.2982])
    """
    from scipy.integrate import cumulative_simpson
    from scipy.special import gammaln, ndtr

    multiples = weights = np.ones(1)
    if tails := NOISE_SHAPES[shape]:
        multiples = np.exp(np.linspace(-16, 20, 109))
        weights = tails.density(multiples) * multiples
    std = np.sqrt(gaussian_share + (1 - gaussian_share) * multiples)
    weights = weights / weights.sum()
    grid, step = np.linspace(-9, 9, 721, retstep=True)
    x = 0.05 * np.sinh(grid)
    dx = 0.05 * np.cosh(grid) * step
    z = x[:, None] / std
    density = np.exp(-(z**2) / 2) @ (weights / std) / np.sqrt(2 * np.pi)
    below = 2 * ndtr(z) @ weights  # Twice the chance, which keeps its powers in range.
    above = below[::-1]

    n = np.arange(1, _MOST_COUNT + 1)
    fewer, more = (n - 1) // 2, n // 2  # The draws on each side of the lower middle one.
    ways = np.exp(gammaln(n + 1) - gammaln(fewer + 1) - gammaln(more + 1) - (n - 1) * np.log(2))
    over = above ** more[:, None]
    variance: FloatArray = ways * ((below ** fewer[:, None] * over) @ (x**2 * density * dx))
    under = cumulative_simpson(below ** more[:, None] * dx, initial=0)
    variance -= np.where(n % 2, 0, ways / n * ((under * over) @ dx) / 2)
    variance[:2] = 1, 0.5
    return variance


@dataclass(frozen=True)
class AnyFunction:
    """A user's function. Plans learn what it does by trying it on drawn readings."""

    code: UserCode

    def combine(self, values: FloatArray, frames: IntArray) -> FloatArray:
        """Return each round's value. `values` holds the `frames` of one round after another."""
        rounds = np.split(values, np.cumsum(frames)[:-1])
        with np.errstate(all="ignore"):
            return np.array([self._number(each) if len(each) else 0.0 for each in rounds])

    def response(self, sensor: Sensor, link_variance: float, most: int) -> Response:
        return sampled_response(self._of_rows, sensor, link_variance, most)

    def _of_rows(self, rows: FloatArray) -> FloatArray:
        return self.combine(rows.ravel().copy(), np.full(len(rows), rows.shape[1]))

    def _number(self, replicas: FloatArray) -> float:
        returned = self.code(replicas)
        if isinstance(returned, np.ndarray) and returned.size == 1:
            returned = returned.item()
        if not (isinstance(returned, Real) and abs(float(returned)) < 1e100):
            raise self.code.failure(
                f"returned {brief(returned)} for {len(replicas)} replica"
                f"{'s' * (len(replicas) > 1)}. Return one finite number."
            )
        return float(returned)


def sampled_response(of_rows: OfRows, sensor: Sensor, link_variance: float, most: int) -> Response:
    """Return a function's response from trials at some counts, and interpolate in 1 / n.

    Where the function fails it is taken for the mean: only a run that meets that count fails.
    """
    counts = _COUNTS[: bisect_left(_COUNTS, most) + 1]
    mean = mean_response(sensor, link_variance, counts[-1])
    rows = []
    for count in counts:
        row = mean.bias[count - 1], mean.slope[count - 1], mean.scatter[count - 1]
        with suppress(Infeasible):
            case = of_rows, sensor, link_variance, count
            row = _scaled_trial(*case) or _trial(*case)
        rows.append(row)
    bias, slope, scatter = rows[-1]
    shared = min(mean_response(sensor, link_variance, 10_000).scatter[-1] * slope**2, scatter)
    rows.append((bias, slope, shared))
    return interpolated([*counts, np.inf], rows, most)


@lru_cache(maxsize=8192)
def _scaled_trial(
    of_rows: OfRows, sensor: Sensor, link_variance: float, count: int
) -> tuple[float, float, float] | None:
    """Return `_trial`'s figures from one trial for all sensors, if the function has no own scale.

    That is so of most: shift and stretch the replicas, and the result moves with them.
    """
    fresh = sensor.noise_variance + link_variance
    if not fresh or sensor.averaging == "node" or not is_fine(sensor):
        return None
    rng = Streams().get("probes of a function")
    std = np.sqrt(fresh)
    errors = rng.standard_t(2, (_PROBES, count))
    x = rng.normal(sensor.mean, np.sqrt(sensor.variance + sensor.offset_variance), _PROBES)
    stretch = np.resize([std, 3 * std], _PROBES)
    with suppress(Infeasible):
        moved = of_rows(x[:, None] + stretch[:, None] * errors) - x
        if np.allclose(moved, stretch * of_rows(errors), rtol=0, atol=1e-6 * std):
            share = round(link_variance / fresh, 1) if NOISE_SHAPES[sensor.noise_shape] else 0.0
            bias, _, scatter = _trial(of_rows, _standard(sensor.noise_shape, share), share, count)
            shared = sensor.offset_variance + sensor.rounding_variance
            return std * bias, 1.0, fresh * scatter + shared
    return None


@cache
def _standard(shape: str, link_share: float) -> Sensor:
    return Sensor("", "", mean=0, variance=0, noise_variance=1 - link_share, noise_shape=shape)


@lru_cache(maxsize=8192)
def _trial(
    of_rows: OfRows, sensor: Sensor, link_variance: float, count: int
) -> tuple[float, float, float]:
    """Return the bias, slope and scatter for this many readings.

    The result is regressed on the true value and on the mean error, whose variances are known. So
    only the function's departure from the mean is left to chance.
    """
    rng = Streams().get("trials of a function")
    tails = NOISE_SHAPES[sensor.noise_shape]
    x = rng.normal(sensor.mean, np.sqrt(sensor.variance), _POINTS)
    if (values := sensor.typical_values) is not None:
        x = values[(2 * np.arange(_POINTS) + 1) * len(values) // (2 * _POINTS)]
    offset = rng.normal(0, np.sqrt(sensor.offset_variance), _POINTS)
    multiples = tails.draw(rng, (_POINTS, count)) if tails else 1.0
    errors = rng.normal(0, np.sqrt(sensor.noise_variance * multiples), (_POINTS, count))
    if sensor.averaging == "node":
        errors = errors.mean(axis=1, keepdims=True)
    errors += rng.normal(0, np.sqrt(link_variance), errors.shape)
    result = of_rows(sensor.decode(sensor.encode((x + offset)[:, None] + errors)))

    error_variance = sensor.noise_variance / count + link_variance / errors.shape[1]
    std = np.sqrt([1, sensor.variance, sensor.offset_variance, error_variance])
    terms = np.column_stack([np.ones(_POINTS), x - sensor.mean, offset, errors.mean(axis=1)])
    terms = divided(terms, std)
    fitted = np.linalg.lstsq(terms, result - sensor.mean)[0]
    scatter = fitted[2:] @ fitted[2:] + np.var(result - terms @ fitted)
    return float(fitted[0]), float(fitted[1] / std[1] if std[1] else 1.0), float(scatter)
