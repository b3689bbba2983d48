"""The regression on what the fusion centre remembers, steadied by a ridge that a backtest picks."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray
from sensimnet.core.estimator import Estimator
from sensimnet.core.model import LinearModel
from sensimnet.core.moments import Moments
from sensimnet.planning.evaluate import Scores, Trial, block_edges, block_errors, folds
from sensimnet.planning.problem import Problem, once

# As shares of each variance. Before them all stands the regression of the true values.
_RIDGES = np.array([1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 1e-4, 1e-9])
# Leaning on a target's own sensor may always cost the first share of error, and never the second.
# Another sensor that fails later would spoil a target that did not need it. Where noise is added,
# others also average it out, which is a gain that lasts.
_OWN_WITH_NOISE = (0.05, 0.6)
_OWN = (0.3, 0.6)


class Regression:
    """Fits the targets to an estimator's estimates in a trial: on all rows, and without each block.

    The estimates are replayed once and summed by block, so each further fit is arithmetic. A
    `measured` target is taken from its own sensor alone, which is what bounds its miss. The fit
    without a block uses the sensors that `awake_by_block` marks for it, by default all the trial's.
    """

    def __init__(
        self,
        trial: Trial,
        memory: Estimator,
        measured: bool = False,
        awake_by_block: BoolArray | None = None,
    ) -> None:
        self.trial = trial
        self._memory = memory
        moments = trial.problem.moments
        rounds = len(trial.rows)
        self._awake = trial.replicas > 0
        answers, estimates, _ = trial.fused(memory)
        truth = trial.truth[0]
        self._table = np.vstack(
            [np.ones(rounds), estimates[self._awake] - moments.mean[self._awake, None]]
        )
        known = np.where(np.isnan(truth), answers, truth) - moments.target_means[:, None]
        both = np.vstack([self._table, known])
        both[:, np.isnan(truth).all(axis=0)] = 0
        self._blocks = [
            slice(*ends) for ends in pairwise(block_edges(rounds) or [0, rounds // 2, rounds])
        ]
        grams = np.array([both[:, block] @ both[:, block].T for block in self._blocks])
        others = [fold.moments for fold, _ in folds(trial.problem)] or [moments] * len(grams)
        used = np.tile(self._awake, (len(grams) + 1, 1))
        if awake_by_block is not None:
            used[:-1] = awake_by_block
        priors = np.array(list(map(self._of_true_values, (*others, moments), used)))
        kept = np.pad(
            used[:, None, self._awake], [(0, 0), (0, 0), (1, len(truth))], constant_values=1
        )
        total = grams.sum(axis=0)
        size = len(self._table)
        fits = _ridged(np.concatenate([total - grams, total[None]]) * kept * kept.mT, priors)

        # The errors of (blocks, ridges, targets), each block under the fit that lacks it.
        unseen = fits[:-1]
        grams = grams[:, None] / grams[:, None, :1, :1].clip(1)
        errors = (unseen * (grams[..., :size, :size] @ unseen - 2 * grams[..., :size, size:])).sum(
            2
        )
        errors += grams.diagonal(0, 2, 3)[..., size:]
        single = _from_one_sensor(priors[-1], total.diagonal()[:size])
        # One choice for many targets is steadier than one for each.
        own, inferred = (errors @ (moments.target_weights * group) for group in (single, ~single))
        if trial.rows.persistence is None:
            # Later rows may be like any block, so each block's best ridge has an equal say.
            votes = 1 + inferred[:, 1:].argmin(axis=1)
            caution = _OWN_WITH_NOISE if trial.replay.reading_variance.any() else _OWN
            ridge = _most_cautious(own, caution)
        else:  # Drawn rows do not drift.
            votes = inferred.mean(axis=0, keepdims=True).argmin(axis=1)
            ridge = own.mean(axis=0).argmin()
        self._fits = np.where(single, fits[:, ridge], fits[:, votes].mean(axis=1))
        for target, sensor in moments.sensor_targets.items() if measured else ():
            if self._awake[sensor]:
                self._fits[..., target] = priors[..., target]
        self._loosest = fits[-1, -1]
        self.errors = block_errors(list(map(self.unseen, range(len(grams)))))  # (blocks, targets)

    def unseen(self, block: int) -> FloatArray:
        """Return a block's squared misses under the fit to the other blocks."""
        return self._squares(self._fits[block], self._blocks[block])

    def fitted_mse(self, ridged: bool) -> float:
        """Return the error of a fit to all the rows, on those rows."""
        squares = self._squares(self._fits[-1] if ridged else self._loosest, slice(None))
        return Scores.of([squares], self.trial.problem.moments.target_weights).mse

    @cached_property
    def estimator(self) -> Estimator:
        """The estimator, running the fit to all the rows."""
        moments = self.trial.problem.moments
        offset = self._fits[-1, 0]
        coefficients = np.zeros(moments.cross_matrix.shape)
        coefficients[self._awake] = self._fits[-1, 1:]
        model = moments.unbiased(coefficients.reshape(moments.cross.shape).T)
        intercept = model.intercept + (offset if len(offset) > 1 else offset.item())
        return self._memory.model_copy(update={"model": replace(model, intercept=intercept)})

    def _squares(self, fit: FloatArray, rounds: slice) -> FloatArray:
        answers = fit.T @ self._table[:, rounds] + self.trial.problem.moments.target_means[:, None]
        return self.trial.squared_misses(answers, rounds)

    def _of_true_values(self, fold: Moments, used: BoolArray) -> FloatArray:
        """Return least squares as (1 + awake sensors, targets), for values less their means."""
        problem = self.trial.problem
        model = true_regression(problem, fold, used)
        offset = model.predict(problem.moments.mean) - problem.moments.target_means
        return np.vstack([offset, model.matrix.T[self._awake]])


def true_regression(problem: Problem, moments: Moments, awake: BoolArray) -> LinearModel:
    """Return least squares on the awake sensors' true values, by these moments."""
    return once(problem, (moments, awake.tobytes()), lambda: moments.least_squares(awake))


def _from_one_sensor(fit: FloatArray, squares: FloatArray) -> BoolArray:
    """Tell, for each target, whether a fit takes it from a single sensor."""
    parts = (np.abs(fit) * np.sqrt(squares)[..., None])[..., 1:, :]
    single: BoolArray = parts.max(axis=-2, initial=0) >= 0.999 * parts.sum(axis=-2)
    return single


def _ridged(grams: FloatArray, priors: FloatArray) -> FloatArray:
    """Return fits of (grams, ridges, 1 + sensors, targets). The first ridge is the prior itself.

    A gram has the products of 1, the values and the targets. A ridge pulls towards 0 or, for a
    target that one sensor gives alone, towards that sensor: the others then only correct it.
    """
    sensors = priors.shape[1] - 1
    grams = grams / grams[:, :1, :1].clip(1)
    means = grams[:, 0, 1:, None]
    joint = grams[:, 1:, 1:] - means * means.mT
    covariance = joint[:, :sensors, :sensors]
    cross = joint[:, :sensors, sensors:]
    variance = covariance.diagonal(0, 1, 2)[..., None]
    moves = variance > 1e-10 * means[:, :sensors] ** 2
    scale = np.where(moves, np.sqrt(variance.clip(1e-300)), np.inf)
    values, vectors = np.linalg.eigh(covariance / scale / scale.mT)
    single = _from_one_sensor(priors, grams.diagonal(0, 1, 2)[:, : 1 + sensors])
    start = priors[:, 1:] * single[:, None]
    along = vectors.mT @ ((cross - covariance @ start) / scale)
    shrunk = along / (values[..., None].clip(0) + _RIDGES[:, None, None, None])
    slopes = start + vectors @ shrunk / scale
    offsets = means[:, sensors:].mT - means[:, :sensors].mT @ slopes
    return np.concatenate([priors[None], np.concatenate([offsets, slopes], axis=2)]).swapaxes(0, 1)


def _most_cautious(errors: FloatArray, caution: tuple[float, float]) -> int:
    """Return the strongest ridge within two standard errors of the best, from (blocks, ridges).

    It is for targets that one sensor gives alone, where the first is that sensor and no other.
    """
    means = errors.mean(axis=0)
    doubt = 2 * (errors - errors[:, [means.argmin()]]).std(axis=0, ddof=1) / len(errors) ** 0.5
    close = means - means.min() <= doubt.clip(*np.multiply(caution, abs(means.min())))
    return int(close.argmax())
