"""How the fusion centre's estimate follows a sensor's true value.

A `Response` says so for each number of readings that arrive. `Curves` then allow for the frames
that never do.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.streams import Streams
from sensimnet.network.curves import Curves
from sensimnet.network.spec import NOISE_SHAPES, Sensor

# Where no formula exists, the response is integrated numerically at these counts.
_COUNTS = np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 15, 21, 31, 45, 63])
_POINTS = 16_384

_LEAST_SLOPE = 1e-9


@dataclass(frozen=True, eq=False)
class Response:
    """The estimate is `mean + bias + slope * (x - mean)` plus an error of variance `scatter`.

    Entry n - 1 of each array is for n readings: those that arrived, or those averaged on the node.
    """

    bias: FloatArray
    slope: FloatArray
    scatter: FloatArray


def is_exact(sensor: Sensor, averaged: bool) -> bool:
    """Tell whether the response is a formula, with an error that is the sensor's own.

    A coarse or clipping quantiser distorts correlated sensors alike, which no curve can hold.
    """
    values = sensor.typical_values
    if values is None:
        return True
    if sensor.noise_variance == sensor.offset_variance == 0:
        error = np.abs(sensor.decode(sensor.encode(values)) - values).max()
        return bool(error <= 0.25 * np.sqrt(sensor.variance) + 1e-9 * sensor.quantiser.step)
    if NOISE_SHAPES[sensor.noise_shape]:  # Any range clips a heavy tail.
        return False
    return is_fine(sensor) and (averaged or not _replicas_differ(sensor))


def mean_response(sensor: Sensor, link_variance: float, most: int) -> Response:
    """Return the response of averaging, on links whose frames arrive as they were sent."""
    counts = np.arange(1, most + 1)
    quantiser = sensor.quantiser
    on_node = sensor.averaging == "node"
    shared = sensor.offset_variance
    fresh = sensor.noise_variance
    if not sensor.quantised and is_fine(sensor):
        if on_node:
            shared += link_variance
        else:
            fresh += link_variance
    elif fresh + shared > 0 and is_fine(sensor):
        rounding = quantiser.rounding_variance
        alike = rounding if on_node else _shared_rounding(quantiser.step, fresh)
        shared += alike
        fresh = fresh + rounding - alike
    else:
        own = interpolated(*_integrate(sensor, None), most)
        return replace(own, scatter=own.scatter + link_variance / (1 if on_node else counts))
    return Response(np.zeros(most), np.ones(most), shared + fresh / counts)


def majority_response(sensor: Sensor, flip: float, most: int) -> Response:
    """Return the response of deciding each bit by majority, where bits flip with this chance."""
    quantiser = sensor.quantiser
    if _replicas_differ(sensor):
        return interpolated(*_integrate(sensor, flip), most)
    # Every frame holds the same word, so each of its bits ends up wrong with one known chance.
    sent = mean_response(sensor, 0.0, most)
    frames = np.ones(most, dtype=int) if sensor.averaging == "node" else np.arange(1, most + 1)
    wrong = outvoted(frames, flip)
    centre = (quantiser.low + quantiser.high) / 2
    kept = 1 - 2 * wrong
    return Response(
        bias=kept * sent.bias + 2 * wrong * (centre - sensor.mean),
        slope=kept * sent.slope,
        scatter=kept**2 * sent.scatter
        + wrong * (1 - wrong) * quantiser.step**2 * (4.0**quantiser.bits - 1) / 3,
    )


def outvoted(copies: IntArray, flip: float) -> FloatArray:
    """Return the chance that a majority of this many copies of a bit is wrong.

    A tie is broken at random, which is as good as one copy fewer.
    """
    from scipy.special import bdtrc

    odd = copies - (copies + 1) % 2
    return np.asarray(bdtrc(odd // 2, odd, flip))


def _replicas_differ(sensor: Sensor) -> bool:
    return sensor.averaging == "fusion" and sensor.noise_variance > 0


def is_fine(sensor: Sensor) -> bool:
    """Tell whether readings stay in range, and noise spreads them evenly within a step."""
    noise = sensor.noise_variance
    quantiser = sensor.quantiser
    values = sensor.typical_values
    if values is None:
        return True
    spread = np.sqrt(noise + sensor.offset_variance)
    inside = quantiser.low <= values[0] - 4 * spread and values[-1] + 4 * spread <= quantiser.high
    dither = sensor.offset_variance + noise / (_COUNTS[-1] if sensor.averaging == "node" else 1)
    # A step of under a hundredth of the values' own spread needs no noise to spread them.
    even = quantiser.step**2 <= max(4 * dither, 1e-4 * sensor.variance)
    return bool(inside and (even or not sensor.quantised))


def _shared_rounding(step: float, noise_variance: float) -> float:
    """Return the part of the rounding error's variance that all of a round's replicas share."""
    if noise_variance == 0:
        return step**2 / 12
    harmonics = np.arange(1, 200)
    damping = np.exp(-((2 * np.pi * harmonics / step) ** 2) * noise_variance)
    return float(step**2 / (2 * np.pi**2) * (damping / harmonics**2).sum())


def interpolated(counts: ArrayLike, rows: ArrayLike, most: int) -> Response:
    """Interpolate in 1 / n between rows of bias, slope and scatter, one for each of `counts`.

    Past the last count, more readings are taken to gain nothing.
    """
    known = np.divide(-1, counts)
    wanted = -1 / np.arange(1, most + 1)
    return Response(*(np.interp(wanted, known, column) for column in np.transpose(rows)))


@lru_cache(maxsize=256)  # It is slow, and every policy, repeat and refit asks again.
def _integrate(sensor: Sensor, flip: float | None) -> tuple[IntArray, FloatArray]:
    """Return some counts of readings, and a row of bias, slope and scatter for each.

    They are means over fixed, evenly spread points of true value and noise; flips are summed
    exactly.
    """
    values = sensor.typical_values
    assert values is not None
    x = np.tile(values, -(-_POINTS // len(values)))
    centred = x - x.mean()
    counts = _COUNTS if sensor.noise_variance > 0 else _COUNTS[:1]
    rows = []
    for estimate, flip_variance in _estimates(sensor, x, flip, counts.tolist()):
        slope = estimate @ centred / (centred @ centred) if centred.any() else 1.0
        scatter = (estimate - slope * centred).var() + flip_variance
        rows.append((estimate.mean() - x.mean(), slope, scatter))
    return counts, np.array(rows)


def _estimates(
    sensor: Sensor, x: FloatArray, flip: float | None, counts: list[int]
) -> Iterator[tuple[FloatArray, float]]:
    """Yield, for each count, the expected estimate at each point and the variance of flips."""
    from scipy.special import ndtri

    quantiser = sensor.quantiser
    rng = Streams().get("integration points")
    normals = ndtri((np.arange(len(x)) + 0.5) / len(x))
    shifted = x + np.sqrt(sensor.offset_variance) * rng.permutation(normals)
    indices = np.arange(quantiser.bits)
    on_node = sensor.averaging == "node"
    tails = NOISE_SHAPES[sensor.noise_shape]
    total = np.zeros_like(x)
    ones = np.zeros((len(x), quantiser.bits), dtype=int)
    for count in range(1, counts[-1] + 1):
        variance = sensor.noise_variance * (tails.draw(rng, x.shape) if tails else 1.0)
        readings = shifted + np.sqrt(variance) * rng.permutation(normals)
        if flip is None:
            total += readings if on_node else quantiser.apply(readings, sensor.quantised)
            if count in counts:
                mean = total / count
                yield quantiser.apply(mean, sensor.quantised) if on_node else mean, 0.0
        else:
            ones += quantiser.encode(readings)[:, None] >> indices & 1
            if count in counts:
                one = _chance_of_one(count, flip)[ones]
                flips = float((one * (1 - one)).mean(axis=0) @ 4.0**indices) * quantiser.step**2
                yield quantiser.decode(one @ 2.0**indices), flips


def _chance_of_one(frames: int, flip: float) -> FloatArray:
    """Return the chance that a majority reads 1, by how many of the frames were sent as 1.

    >>> _chance_of_one(2, flip=0.1)
    array([0.1, 0.5, 0.9])
    """
    zeros_sent = [np.ones(1)]
    for _ in range(frames):
        zeros_sent.append(np.convolve(zeros_sent[-1], [1 - flip, flip]))
    vote = (1 + np.sign(2 * np.arange(frames + 1) - frames)) / 2
    heard = [np.convolve(zeros_sent[n][::-1], zeros_sent[frames - n]) for n in range(frames + 1)]
    chance: FloatArray = np.array(heard) @ vote
    return chance


def moments_of(responses: Sequence[Response]) -> FloatArray:
    """Return bias, slope, scatter, bias² and slope² as (5, sensors, readings), all 0 for none."""
    bias, slope, scatter = np.stack(
        [(each.bias, each.slope, each.scatter) for each in responses], 1
    )
    # Pure noise is not silence: a gain of 0 would hide what it adds under fixed coefficients.
    slope[(np.abs(slope) < _LEAST_SLOPE) & (scatter > 0)] = _LEAST_SLOPE
    return np.pad([bias, slope, scatter, bias**2, slope**2], ((0, 0), (0, 0), (1, 0)))


def curves_of_moments(sensors: Sequence[Sensor], moments: FloatArray) -> Curves:
    """Return curves from the means of `moments_of` over all rounds, silent ones included."""
    bias, gain, scatter, bias_squared, gain_squared = moments
    signal = np.array([[sensor.variance] for sensor in sensors])
    error = (
        scatter
        + np.maximum(bias_squared - bias**2, 0)
        + np.maximum(gain_squared - gain**2, 0) * signal
    )
    heard = np.abs(gain) > 1e-100
    variance = np.divide(error, gain**2, out=np.full_like(error, np.inf), where=heard)
    return Curves(gain=np.where(heard, gain, 0.0), variance=variance, bias=bias)
