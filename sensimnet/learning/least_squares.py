"""The exact minimiser of w·Gw / 2 - b·w within a norm ball."""

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.core.covariance import RANK_TOLERANCE


def ridge_minimiser(gram: FloatArray, cross: FloatArray, bound: float) -> FloatArray:
    """Return (G + λI)⁻¹ b, for the least λ ≥ 0 that brings its 2-norm within `bound`.

    >>> ridge_minimiser(np.eye(2), np.array([6.0, 8.0]), bound=5).round(9)
    array([3., 4.])
    """
    values, vectors = _spectrum(gram)
    along = cross @ vectors

    def excess(penalty: float) -> float:
        return float(np.linalg.norm(along / (values + penalty))) - bound

    penalty = 0.0
    if excess(0.0) > 0:
        from scipy.optimize import brentq

        enough = 2 * float(np.linalg.norm(along)) / bound
        penalty = brentq(excess, 0.0, enough, xtol=1e-13 * values.min(), maxiter=500)
    weights: FloatArray = vectors @ (along / (values + penalty))
    return weights


def lasso_minimiser(gram: FloatArray, cross: FloatArray, bound: float) -> FloatArray:
    """Return the best weights whose 1-norm is within `bound`.

    Write the loss as |Rw - c|² / 2. The ball is the convex hull of the corners ±B e_i, so the
    answer is the point nearest 0 in the hull of their residuals P. Non-negative least squares
    finds it exactly: minimise |Pu|² + (sum(u) - 1)², and divide u by its sum.

    >>> lasso_minimiser(np.eye(3), np.array([3.0, -2.0, 0.5]), bound=3).round(9)
    array([ 2., -1.,  0.])
    """
    values, vectors = _spectrum(gram)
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


def _spectrum(gram: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the eigenvalues that are more than rounding, and their vectors as columns."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > RANK_TOLERANCE * values.max(initial=0.0)
    return values[kept], vectors[:, kept]
