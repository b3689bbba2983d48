"""The offline baseline: wake every sensor, and solve least squares exactly within a norm ball."""

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.covariance import spectrum
from sensimnet.core.model import LinearModel
from sensimnet.learning.pairwise import PairSums
from sensimnet.learning.scaling import Scaling
from sensimnet.learning.setting import Setting

_ROWS_PER_SENSOR = 20  # With this many, least squares is within about 5% of its floor.


class OfflineLearner:
    """Empirical risk minimisation, in the same norm ball as the gradient learners.

    It scales by all its rows, and so needs no calibration. Rows with a lost reading are left out,
    as long as that leaves half of them, or 20 for each sensor. Otherwise it takes the moments
    pair by pair, since among many lossy sensors hardly any row is complete.
    """

    def __init__(self, norm: str, setting: Setting) -> None:
        self.readings = 0
        self._minimiser = ridge_minimiser if norm == "ridge" else lasso_minimiser
        self._setting = setting
        self._sensors = setting.reachable
        self._all_rows = PairSums(setting.names)
        self._complete_rows = PairSums(setting.names)

    def choose(self) -> IntArray | None:
        """Return every reachable sensor, or `None` when another round would pass the budget."""
        if not self._setting.affords(self.readings + len(self._sensors)):
            return None
        self.readings += len(self._sensors)
        return self._sensors

    def observe(self, sensors: IntArray, readings: FloatArray, target: float) -> None:
        """Take the round's target and the readings that arrived."""
        self._all_rows.add(sensors, readings, target)
        if len(sensors) == len(self._sensors):
            self._complete_rows.add(sensors, readings, target)

    def model(self) -> LinearModel:
        """Solve for the regression, in O(sensors³)."""
        enough = min(self._all_rows.rounds / 2, _ROWS_PER_SENSOR * len(self._sensors))
        if self._complete_rows.rounds < enough:
            sample = self._all_rows.moments_pair_by_pair()
        else:
            sample = self._complete_rows.moments_of_complete_rows()
        scaling = Scaling(self._setting, sample)
        mean = sample.mean - scaling.offset
        gram = (sample.covariance + np.outer(mean, mean)) / np.outer(scaling.unit, scaling.unit)
        cross = (sample.cross + mean * (sample.target_mean - scaling.target_offset)) / scaling.unit
        weights = np.zeros(len(mean))
        seen = np.diag(gram) > 0
        if scaling.learnable:
            among = np.ix_(seen, seen)
            weights[seen] = self._minimiser(gram[among], cross[seen], scaling.norm_bound)
        return scaling.restore(weights)


def ridge_minimiser(gram: FloatArray, cross: FloatArray, bound: float) -> FloatArray:
    """Minimise w·Gw / 2 - b·w, for G the Gram matrix and b the cross moments, within a 2-norm.

    The answer is (G + λI)⁻¹ b, for the least λ ≥ 0 that brings its norm within `bound`.

    >>> ridge_minimiser(np.eye(2), np.array([6.0, 8.0]), bound=5).round(9)
    array([3., 4.])
    """
    values, vectors = spectrum(gram)
    along = cross @ vectors

    def excess(penalty: float) -> float:
        return float(np.linalg.norm(along / (values + penalty))) - bound

    penalty = 0.0
    if excess(0.0) > 0:
        from scipy.optimize import brentq

        enough = 2 * float(np.linalg.norm(along)) / bound
        penalty = brentq(excess, 0.0, enough, xtol=1e-13 * values.min(), maxiter=500)
    return vectors @ (along / (values + penalty))


def lasso_minimiser(gram: FloatArray, cross: FloatArray, bound: float) -> FloatArray:
    """Minimise the same loss as `ridge_minimiser`, within a 1-norm of `bound`.

    Write the loss as |Rw - c|² / 2. The ball is the convex hull of the corners ±B e_i, so the
    answer is the point nearest 0 in the hull of their residuals P. Non-negative least squares
    finds it exactly: minimise |Pu|² + (sum(u) - 1)², and divide u by its sum.

    >>> lasso_minimiser(np.eye(3), np.array([3.0, -2.0, 0.5]), bound=3).round(9)
    array([ 2., -1.,  0.])
    """
    values, vectors = spectrum(gram)
    along = cross @ vectors
    free: FloatArray = vectors @ (along / values)
    if np.abs(free).sum() <= bound:
        return free
    from scipy.optimize import nnls

    corners = bound * (vectors * np.sqrt(values)).T
    goal = along / np.sqrt(values)
    residuals = (np.hstack([corners, -corners]) - goal[:, None]) / np.linalg.norm(goal)
    system = np.vstack([residuals, np.ones(residuals.shape[1])])
    shares, _ = nnls(system, np.eye(len(system))[-1], maxiter=50 * system.shape[1])
    up, down = np.split(shares / shares.sum(), 2)
    weights: FloatArray = bound * (up - down)
    return weights
