"""The 95% interval of a run's MSE, and whether one run can give one."""

import math
from typing import NamedTuple

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.intervals import student_95

_FEW_ROUNDS = 100
_FEW_BATCHES = 8
_MOST_CORRELATION = 0.55  # Of neighbouring batches. Independent ones pass it 1 time in 10,000.
_LONG_SILENCE = 0.1  # As a share of the run.


class MseInterval(NamedTuple):
    mse_ci95: tuple[float, float]
    mse_ci_reliable: bool


class Silences:
    """The most rounds for which the fusion centre went on with one frame of each sensor."""

    def __init__(self, sensors: int) -> None:
        self._last_heard = np.full(sensors, -1)
        self._longest = np.zeros(sensors, dtype=np.int64)

    def add(self, first_round: int, rounds: int, frames: IntArray) -> None:
        for sensor in np.flatnonzero(frames.any(axis=1)):
            heard = first_round + np.flatnonzero(np.broadcast_to(frames[sensor], rounds))
            held = np.diff(heard, prepend=max(self._last_heard[sensor], 0)).max()
            self._longest[sensor] = max(self._longest[sensor], held)
            self._last_heard[sensor] = heard[-1]

    def longest(self, rounds: int) -> IntArray:
        """Return them for a run that has ended. A sensor that was never heard has 0."""
        until_end = np.maximum(self._longest, rounds - self._last_heard)
        return np.where(self._last_heard < 0, 0, until_end)


def independent_margin(rounds: int, spread: float) -> float:
    """Return the margin, as a share of the MSE, where squares have this relative variance.

    A short run is given no less spread than Gaussian errors have.
    """
    freedom = max(rounds - 1, 1)
    spread = max(spread, 2.0 if rounds < _FEW_ROUNDS else 0.0)
    return student_95(freedom) * math.sqrt(spread / freedom)


def batch_margin(batches: FloatArray) -> float:
    """Return the margin from the means of consecutive batches, each as a share of the MSE.

    Errors that outlast a batch show in longer ones, so a few long batches count too.
    """
    long = np.array(
        [part.mean() for part in np.array_split(batches, min(_FEW_BATCHES, len(batches)))]
    )
    margins = []
    for means in batches, long:
        freedom = max(len(means) - 1, 1)
        margins.append(student_95(freedom) * math.sqrt(means.var() / freedom))
    return max(margins)


def outlasts_batches(batches: FloatArray) -> bool:
    """Tell whether neighbouring batches are so alike that the run holds few independent errors."""
    centred = batches - batches.mean()
    return bool(centred[1:] @ centred[:-1] > _MOST_CORRELATION * (centred @ centred) + 1e-12)


def rests_on_few_frames(silence: FloatArray, error: FloatArray, margin: float) -> bool:
    """Tell whether values that were held for long could move the MSE by much of its margin.

    By sensor, `silence` is its longest as a share of the run, and `error` its share of the MSE.
    """
    hidden = np.where(silence > _LONG_SILENCE, silence * np.minimum(error, 1), 0.0)
    return bool(np.linalg.norm(hidden) > min(margin, 1.0) / 4)


def too_short(rounds: int, persistence: float, slow_error: float, margin: float) -> bool:
    """Tell whether drawn rows move so slowly that the run misses much of what its MSE could be.

    `slow_error` is the share of the MSE that moves with them.
    """
    independent_rows = max(rounds * (1 - persistence), 1.0)
    spread = slow_error * math.sqrt(2 / independent_rows)
    return independent_rows < 2 * _FEW_BATCHES and spread > min(margin, 1.0) / 2
