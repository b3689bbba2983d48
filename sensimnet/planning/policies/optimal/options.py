"""What every part of the search shares: each sensor's options, and the work that is left."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.planning.arguments import MOST_REPLICAS
from sensimnet.planning.limits import Constraints, Limits
from sensimnet.planning.policies.gains import LEAST_VARIANCE, Standardised, precision_of

_USUAL_WORK = 220_000
_FEW_SENSORS = 12
_USUAL_SENSORS = 30

_PADDING = 1e-10  # Gives a singular matrix an interior to start from.
_BARRIERS = (1.0, 0.2, 0.04, 0.008)
_MOST_NEWTON_STEPS = 12


@dataclass
class Effort:
    """How long a search may go on, counted in work so that every machine gives the same plan.

    A unit is roughly a thousand simple operations on array entries.
    """

    left: float
    bounds: bool = True  # Without, there is only local search.

    @classmethod
    def for_proof(cls, sensors: int) -> "Effort":
        """Allow more for few sensors, where a proof is in reach, and for many, where steps cost."""
        return cls(
            _USUAL_WORK * (10 if sensors <= _FEW_SENSORS else max(1, sensors / _USUAL_SENSORS))
        )

    @classmethod
    def brief(cls, sensors: int, local: bool = False) -> "Effort":
        """Allow enough to find a good plan; if `local`, by bounds only among few sensors."""
        work = _USUAL_WORK / 12 * max(1, sensors / _USUAL_SENSORS)
        return cls(work, bounds=not local or sensors <= _FEW_SENSORS)

    def charge(self, calls: int, entries: float = 0, solves: int = 0, unknowns: int = 0) -> None:
        """Count NumPy calls, the array entries that they pass over, and linear systems solved."""
        system = unknowns**2 / 100 + unknowns**3 / 30_000
        self.left -= 3 * calls + entries / 600 + solves * system


class OptionTable:
    """Each sensor's options, in standard units, with `diagonal` moved from signal to noise.

    An option is a number of replicas that is more precise than every smaller one allowed. The
    others cost more and give no more, so no best plan needs them, whatever the curves' shape.
    A choice is an option's index for each sensor; methods take one, or a stack of them.
    """

    def __init__(
        self, limits: Limits, moments: Standardised, diagonal: FloatArray, cap: int = MOST_REPLICAS
    ) -> None:
        least = limits.problem.min_replicas[:, None]
        most = np.minimum(limits.most[:, None], np.maximum(least, cap))
        counts = np.arange(most.max() + 1)
        variance = limits.problem.curves(int(most.max())).variance[:, : len(counts)]
        noise = moments.noise(variance) + diagonal[:, None]
        precision = np.where((least <= counts) & (counts <= most), precision_of(noise), -1.0)
        useful = np.diff(np.maximum.accumulate(precision, axis=1), axis=1, prepend=-1.0) > 0

        self.moments = replace(moments, covariance=moments.covariance - np.diag(diagonal))
        self.sensors = np.arange(len(diagonal))
        self._option_within = useful.cumsum(axis=1).clip(1) - 1
        self.last: IntArray = self._option_within[:, -1]
        options = np.minimum(np.arange(max(self.last.max() + 1, 2)), self.last[:, None])
        rows = self.sensors[:, None]
        # (sensors, options); a short row repeats its last option.
        self.counts = np.argsort(~useful, axis=1, kind="stable")[rows, options]
        self.precision = precision[rows, self.counts]
        self._noise = np.where(self.precision > 0, noise[rows, self.counts], 0.0)
        # Errors closer than this are not told apart: rounding, or the variance lent to the exact.
        self.resolution = (
            10 * LEAST_VARIANCE if self.precision.max() >= 1 / LEAST_VARIANCE else 1e-14
        )

    def replicas(self, choice: IntArray) -> IntArray:
        """Return the plan that a choice stands for."""
        replicas: IntArray = self.counts[self.sensors, choice]
        return replicas

    def within(self, replicas: IntArray | FloatArray) -> IntArray:
        """Return the best choice that takes no more than these replicas."""
        width = self._option_within.shape[1]
        counts = np.minimum(replicas, width - 1).astype(int)
        choice: IntArray = self._option_within.take(self.sensors * width + counts)
        return choice

    def reaches(self, choice: IntArray, error: float, constraints: Constraints) -> bool:
        """Return whether a choice is within the constraints, and has at most this error."""
        return bool(constraints.fit(self.replicas(choice)) and self.error(choice) <= error)

    def error(self, choice: IntArray) -> FloatArray:
        """Return the refitted error, as a share of the target's variance."""
        precision = self.precision[self.sensors, choice]
        weights = precision[..., None, :] * self.moments.missed(precision)
        # The quadratic form, so that rounding in the weights counts only to second order.
        slope = (
            self.moments.times(weights.mT).mT
            + weights * self._noise[self.sensors, choice][..., None, :]
            - 2 * self.moments.cross
        )
        error: FloatArray = self.moments.target_variance + (weights * slope).sum(axis=(-2, -1))
        return error


def movable_diagonal(correlation: FloatArray) -> FloatArray:
    """Return a large d ≥ 0 that leaves `correlation − diag(d)` positive semidefinite.

    The error depends on G + diag v alone, so counting d of each sensor's variance as noise changes
    no plan's error. But it takes away most of what a relaxation gains by waking a fraction of a
    sensor, and so tightens the bound. That stays valid while G − diag(d) is semidefinite.

    >>> movable_diagonal(np.array([[1, 0.6, 0], [0.6, 1, 0], [0, 0, 1]])).round(2)
    array([0.4, 0.4, 1. ])
    """
    diagonal = correlation.diagonal().copy()  # All of it, for a sensor that is like no other.
    linked = np.count_nonzero(correlation, axis=0) > 1
    if linked.any():
        block = correlation[np.ix_(linked, linked)]
        moved = _largest_product(block + _PADDING * np.eye(len(block)))
        moved = np.where(moved > 1e3 * _PADDING, moved * (1 - 1e-4), 0.0)
        lowest = np.linalg.eigvalsh(block - np.diag(moved))[0]
        diagonal[linked] = moved if lowest > -1e-14 * len(block) else 0.0
    return diagonal


def _largest_product(matrix: FloatArray) -> FloatArray:
    """Maximise Σ log d + μ log det(matrix − diag d) by Newton's method, for ever smaller μ."""
    if np.linalg.eigvalsh(matrix)[0] < _PADDING / 2:
        return np.zeros(len(matrix))
    inverse = np.asarray(np.linalg.inv(matrix), dtype=float)
    diagonal: FloatArray = 1 / inverse.diagonal()
    diagonal *= 0.5 * _room(inverse, diagonal)
    for barrier in _BARRIERS:
        for _ in range(_MOST_NEWTON_STEPS):
            root = np.sqrt(diagonal)
            scaled = np.linalg.inv(matrix - np.diag(diagonal)) * np.outer(root, root)
            slope = 1 - barrier * scaled.diagonal()
            step = np.linalg.solve(np.eye(len(matrix)) + barrier * scaled**2, slope)
            diagonal = _stepped(matrix, diagonal, step)
            if slope @ step < 0.1 * barrier * len(matrix) ** 0.5:
                break
    return diagonal * _room(inverse, diagonal)


def _stepped(matrix: FloatArray, diagonal: FloatArray, step: FloatArray) -> FloatArray:
    """Take as much of a relative step as leaves both d and the matrix well inside their cones."""
    for length in 0.6 ** np.arange(40):
        beyond = diagonal * (1 + 1.2 * length * step)
        if (beyond > 0).all():
            with suppress(np.linalg.LinAlgError):
                np.linalg.cholesky(matrix - np.diag(beyond))  # It raises unless that is definite.
                stepped: FloatArray = diagonal * (1 + length * step)
                return stepped
    return diagonal


def _room(inverse: FloatArray, diagonal: FloatArray) -> float:
    """Return the largest multiple of this diagonal that can be taken from a matrix."""
    root = np.sqrt(diagonal)
    return 1 / float(np.linalg.eigvalsh(inverse * np.outer(root, root))[-1])
