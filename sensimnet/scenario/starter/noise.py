"""Each sensor's noise, estimated from its own log.

Noise is what changes from one row to the next and shows in no other column. Differences of
neighbouring rows measure the first part, and the columns' covariance limits the second.
"""

import math
from dataclasses import dataclass

import numpy as np

from sensimnet.core.arrays import FloatArray, divided
from sensimnet.core.moments import Moments
from sensimnet.data.frame import finite
from sensimnet.data.rows import Rows
from sensimnet.scenario.world import row_clock

GUESSED_SHARE = 0.01  # of a column's variance, where the rows cannot show the noise

_LEAST_ROWS = 20
_MOST_ROWS = 100_000
_JUMP_DEVIATIONS = 5
# Noise may be at most this share of what the other columns leave unexplained. At 1, enough
# replicas would seem to predict the target perfectly, which a rough figure cannot promise.
_SHARE_IF_ROUGH = 0.5
_SHARE_IF_GUESSED = 0.25

# How a figure was reached, in the words that the scenario uses.
GUESS = "a guess, not an estimate: neighbouring rows are unrelated, or too few"
_LOWERED = "rough estimate from differences, lowered as other columns share them"
_ROUNDING = "estimate from the step that readings are rounded to"
_DIFFERENCES = "estimate from row-to-row differences"


@dataclass(frozen=True, eq=False)
class NoiseEstimate:
    """A variance for each sensor, and what the rows say about it."""

    variance: FloatArray
    methods: list[str]
    included: bool  # False where the target follows the readings as they were logged
    is_series: bool  # neighbouring rows are alike, as in a log in time order


def estimate_noise(rows: Rows) -> NoiseEstimate:
    """Estimate the noise in each sensor's column, or guess it where the rows cannot show it."""
    order = np.argsort(row_clock(rows), kind="stable")[:_MOST_ROWS]
    x = rows.x[order]
    # A target that is a sensor, or one of several, says nothing more about the noise.
    has_target = rows.y.ndim == 1 and rows.targets[0] not in rows.names
    y = rows.y[order] if has_target else np.zeros(len(x))
    moments = Moments.from_rows(rows.names, x, y)
    spread = moments.covariance.diagonal()
    # The rows on either side of a lost one are no neighbours.
    lost = np.flatnonzero(np.diff(row_clock(rows)[order]) > 1.5) + 1
    rough, white = np.array([roughness(np.insert(column, lost, np.nan)) for column in x.T]).T
    # Unrelated rows have differences as large as the column's spread, give or take chance.
    smooth = rough < spread * min(0.8, 1 - 3 / math.sqrt(len(y)))
    # Rows with no times that were sorted by the target are alike too, but are no series.
    is_sorted = has_target and rows.times_s is None and np.ptp(np.sign(np.diff(y))) < 2
    smooth &= len(y) >= _LEAST_ROWS and not is_sorted
    rounding = np.array([_rounding_variance(column) for column in x.T])
    first = np.where(smooth, np.maximum(rough, rounding), GUESSED_SHARE * spread)

    def fits(covariance: FloatArray) -> bool:
        """Tell whether the covariance has room for this much independent noise."""
        return _crowding(first * smooth, _precision(covariance))[0] <= _chance(*x.shape)

    # Where the target repeats even the finest changes, they cannot be taken off the rows.
    is_exact = has_target and moments.floor() < 1e-6 * moments.target_variance
    is_noise = bool((smooth & (white > 0)).all()) and fits(moments.covariance)
    included = not is_exact and (fits(moments.joint_covariance) or not is_noise)
    covariance = moments.joint_covariance if included else moments.covariance
    if fits(covariance):
        variance = _lowered(first * ~smooth, covariance, _SHARE_IF_GUESSED) + first * smooth
    else:
        variance = _lowered(first, covariance, _SHARE_IF_ROUGH)
        # The noise is also taken off the latest rows alone, and they may be calmer.
        if included and (latest := len(y) // 4) > 10 * len(first):
            held_out = Moments.from_rows(rows.names, x[-latest:], y[-latest:])
            variance = _lowered(variance, held_out.joint_covariance, _SHARE_IF_ROUGH)
    cases = [~smooth, variance < 0.9 * first, rounding > rough]
    methods = np.select(cases, [GUESS, _LOWERED, _ROUNDING], _DIFFERENCES).tolist()
    return NoiseEstimate(variance, methods, included, bool(smooth.mean() >= 0.5))


def roughness(values: FloatArray) -> tuple[float, bool]:
    """Return the variance of the noise on a smooth series, and whether it is white.

    The k-th differences of white noise of variance s have variance s * C(2k, k), while those of
    a smooth signal shrink as k grows. So k goes up until the estimate stops falling. Jumps, such
    as gaps in the log, are left out.

    >>> wave = np.sin(np.arange(5000) / 5) + np.random.default_rng(0).normal(0, 0.1, 5000)
    >>> round(roughness(wave)[0], 3)
    0.01
    """
    if np.isfinite(np.diff(values, 5)).sum() < len(values) / 10:  # Gaps leave too few neighbours.
        values = finite(values)
    if len(values) < 8:
        return float(values.var()) if len(values) else 0.0, False
    estimates = [_mean_square(np.diff(values, k)) / math.comb(2 * k, k) for k in range(1, 6)]
    at = next((at for at in range(1, 4) if estimates[at + 1] > 0.97 * estimates[at]), 4)
    return estimates[at], estimates[-1] >= (0.97 - 1 / math.sqrt(len(values))) * estimates[2]


def _mean_square(differences: FloatArray) -> float:
    differences = finite(differences)
    squares = differences**2
    for _ in range(5):
        ordinary = squares[squares <= _JUMP_DEVIATIONS**2 * squares.mean()]
        if ordinary.any() and len(ordinary) > 0.9 * len(differences):
            squares = ordinary
    return float(squares.mean())


def _rounding_variance(values: FloatArray) -> float:
    """Return step² / 12, where the smallest step between readings recurs as a grid's would."""
    steps = np.diff(np.unique(finite(values)))
    if len(steps) < 5 or (steps < 1.5 * steps.min()).mean() < 0.3:
        return 0.0
    return float(steps.min() ** 2 / 12)


def _precision(covariance: FloatArray) -> FloatArray:
    """Invert a covariance, also with a constant column or one that others determine."""
    scale = divided(1, np.sqrt(np.diag(covariance)))
    scales = scale[:, None] * scale
    return np.linalg.inv(covariance * scales + 1e-10 * np.eye(len(scale))) * scales


def _crowding(variance: FloatArray, precision: FloatArray) -> tuple[float, FloatArray]:
    """Return the largest eigenvalue of S^½ C⁻¹ S^½, and each sensor's part in it.

    Independent noise S can be part of a covariance C only if that is at most 1.
    """
    size = len(variance)
    root = np.sqrt(variance)
    values, vectors = np.linalg.eigh(precision[:size, :size] * np.outer(root, root))
    return float(values[-1]), vectors[:, -1] ** 2


def _chance(rows: int, sensors: int) -> float:
    """Return the crowding that true noise reaches in a sample: the Marchenko-Pastur edge."""
    return 1 / max(1 - math.sqrt((sensors + 1) / rows) - 2 / math.sqrt(rows), 0.7) ** 2


def _lowered(variance: FloatArray, covariance: FloatArray, most: float) -> FloatArray:
    """Lower the variances that crowd the covariance, until the crowding is at `most`."""
    precision = _precision(covariance)
    for _ in range(40 * len(variance)):
        crowding, parts = _crowding(variance, precision)
        if crowding <= most:
            break
        blame = parts / parts.max()
        variance = variance / min(1.05 * crowding / most, 4) ** np.where(blame > 0.1, blame, 0)
    return variance
