"""From sending rules to a whole plan, and to its backtest. Every plan is made here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.errors import Infeasible
from sensimnet.core.estimator import Estimator
from sensimnet.core.plan import Forecast, Plan, forecast_fields
from sensimnet.core.sending import Rule, any_timed, replicas_of
from sensimnet.core.streams import Streams
from sensimnet.estimators import FILLS, filled
from sensimnet.estimators.recalibration import RecalibratingEstimator
from sensimnet.estimators.screening import ScreeningEstimator
from sensimnet.network.costs import Traffic
from sensimnet.planning.budget import Budget
from sensimnet.planning.evaluate import (
    Allocation,
    Scores,
    Trial,
    block_errors,
    evaluate,
    folds,
    pooled,
    predicted,
    spending,
    under_load,
)
from sensimnet.planning.formulas import estimates_moments
from sensimnet.planning.limits import Limits
from sensimnet.planning.problem import Problem, once
from sensimnet.planning.regression import Regression, true_regression
from sensimnet.planning.trained import with_model, without_model
from sensimnet.rules.kinds import ASLEEP


class Memory(NamedTuple):
    """What the fusion centre does about a silent sensor: `fusion.fill`, and how it is tuned."""

    fill: str
    tuned: bool = False  # See `filled`.
    measured: bool = False  # A target that is an awake sensor is taken from that sensor alone.


@dataclass(frozen=True, eq=False)
class Choice(Forecast):
    """Rules and an estimator that were tried on the training rows. `fit` makes a plan of it."""

    replicas: IntArray
    rules: tuple[Rule, ...]
    memory: Memory | None
    estimator: Estimator
    unseen: FloatArray  # (blocks, targets) The errors of regressions that lacked each block.
    unridged_mse: float = 0.0  # On the training rows.


Draft = Allocation | Choice


def require_room(problem: Problem, rules: Sequence[Rule], streams: Streams) -> None:
    """Raise `Infeasible` unless the network can carry these rules."""
    load: IntArray | Traffic
    if any_timed(rules):
        trial = Trial(problem, rules, streams)
        loaded = trial.loaded
        load = trial.sent.traffic
    else:
        load = replicas_of(rules)
        overfull = problem.costs.channel_us(load) > problem.costs.available_us
        loaded = problem if overfull else under_load(problem, load)
    limits = Limits(loaded)
    if violation := limits.violation(load):
        raise Infeasible(f"The plan {violation}. {limits.hint}")


def drafted(
    problem: Problem,
    rules: Sequence[Rule],
    refit: bool,
    streams: Streams,
    memory: Memory | None = None,
) -> Choice:
    """Return the rules with their regression, and with the problem's own model if it has one."""
    replicas = replicas_of(rules)
    if memory := memory or _memory(problem, rules):
        choice = remembered(Trial(problem, rules, streams), memory, refit)
    else:
        line = predicted(under_load(problem, replicas), replicas, refit)
        fill = problem.fusion.fill or "mean"
        estimator = filled(fill, line.model, rules, problem.moments, problem.network)
        choice = Choice(
            replicas, tuple(rules), None, estimator, np.zeros((0, 0)), **forecast_fields(line)
        )
    if problem.fusion.model is None or not (problem.fusion.model.alarm or replicas.any()):
        return choice
    estimator, mse = with_model(problem, choice.rules, choice.estimator, refit)
    return replace(choice, estimator=estimator, predicted_mse=mse, prediction_exact=False)


def remembered(trial: Trial, memory: Memory, refit: bool) -> Choice:
    """Return the trial's rules with an estimator that remembers, and its error."""
    loaded = trial.loaded
    moments = trial.problem.moments
    estimator = _estimator(trial, memory, refit)
    exact = estimates_moments(trial, estimator)
    unridged_mse = None
    if exact:
        model = exact.least_squares() if refit and memory.fill == "last" else estimator.model
        estimator = estimator.model_copy(update={"model": model})
        mse = exact.mse(model)
        unseen = exact.error_variance(model.matrix)[None]
    elif refit and FILLS[memory.fill]:
        regression = Regression(trial, estimator, memory.measured)
        estimator = regression.estimator
        mse = regression.fitted_mse(ridged=True)
        unridged_mse = regression.fitted_mse(ridged=False)
        unseen = regression.errors
    else:
        unseen = block_errors([trial.squared_misses(trial.fused(estimator).answers)])
        mse = float(pooled(unseen, moments.target_weights)[0])
    # Clipping also shrinks a value, which no formula follows.
    is_exact = bool(exact) and np.allclose(
        loaded.curves(1).gain[:, 1], loaded.network.noise.delivery
    )
    return Choice(
        trial.replicas,
        trial.rules,
        memory,
        estimator,
        unseen,
        unridged_mse or mse,
        predicted_mse=mse,
        prediction_exact=is_exact and loaded.network.exact,
        **spending(loaded, trial.sent.traffic),
    )


def fit(problem: Problem, choice: Choice, streams: Streams) -> Plan:
    """Return the whole plan, with any screening and recalibration round its estimator."""
    estimator = choice.estimator
    rules = choice.rules
    fusion = problem.fusion
    if fusion.screen:
        received = Trial(problem, rules, streams).received if problem.rows or problem.log else None
        estimator = ScreeningEstimator.fit(
            estimator, rules, problem.moments, problem.network, received
        )
    if rounds := fusion.recalibrate_rounds:
        fused = Trial(problem, rules, streams).fused(estimator) if problem.rows else None
        estimator = RecalibratingEstimator.fit(estimator, rules, rounds, fused, problem.rows)
        choice = replace(choice, prediction_exact=False)
    return Plan(
        problem.names, rules, problem.network.quantisers, estimator, **forecast_fields(choice)
    )


def backtest(
    problem: Problem,
    rules_by_fold: Sequence[Sequence[Rule]],
    refit: bool,
    streams: Streams,
    budget: Budget,
    memory: Memory | None = None,
) -> Scores:
    """Score each block of the training rows under rules, and an estimator, that never saw it."""
    fusion = problem.fusion
    memory = memory or _memory(problem, rules_by_fold[0])
    alone = not (fusion.model or fusion.screen or fusion.recalibrate_rounds)
    if memory and FILLS[memory.fill] and refit and alone:
        return _backtest_of_regression(problem, rules_by_fold, streams, budget, memory)
    scores = []
    linear_mse = None
    for (fold, block), rules in zip(folds(problem), rules_by_fold, strict=True):
        plan = fit(fold, drafted(fold, rules, refit, streams, memory), streams)
        scores.append(evaluate(fold, plan, streams, block, budget.share))
    if fusion.model:
        line = once(problem, without_model, partial(without_model, problem))
        linear_mse = backtest(line, rules_by_fold, refit, streams, budget, memory).mse
    kept = np.max([each.kept_miss for each in scores], axis=0)
    return Scores(np.hstack([each.errors for each in scores]), kept, linear_mse)


def _backtest_of_regression(
    problem: Problem,
    rules_by_fold: Sequence[Sequence[Rule]],
    streams: Streams,
    budget: Budget,
    memory: Memory,
) -> Scores:
    """Backtest an estimator that is a regression alone. One `Regression` has every block's fit."""
    share = budget.share
    # A held value owes nothing to other sensors. So where the folds differ only in who
    # sleeps, one replay of all their sensors serves them all, unless they might overfill a
    # node's batched frame.
    crowded = budget.delay and problem.costs.carries.sum(axis=1).max() > 1
    awake = None
    waking = [
        {rule for rule in rules if rule.replicas} for rules in zip(*rules_by_fold, strict=True)
    ]
    if memory.fill == "last" and not crowded and max(map(len, waking)) == 1:
        awake = np.array(list(map(replicas_of, rules_by_fold))) > 0
        rules_by_fold = [[next(iter(rules), ASLEEP) for rules in waking]] * len(awake)

    @cache
    def regression(rules: tuple[Rule, ...], perfect_links: bool) -> Regression:
        trial = Trial(problem, rules, streams, perfect_links=perfect_links)
        return Regression(trial, _estimator(trial, memory, True), memory.measured, awake)

    def scored(share: FloatArray | float | None, perfect_links: bool) -> Scores:
        squares = [
            regression(tuple(rules), perfect_links).unseen(block)
            for block, rules in enumerate(rules_by_fold)
        ]
        return Scores.of(squares, problem.moments.target_weights, share)

    drawn = scored(share, False)
    if not (share and budget.within) or memory.fill != "last":
        return drawn
    # A rare loss, above all of a frame with many rounds, fails the one block that it happens
    # to hit. It is enough to keep the share with no loss, and with room for what losses spoil.
    first = regression(tuple(rules_by_fold[0]), False)
    needed = share + first.trial.spoilt_share(first.estimator.model)
    rare = (share < needed) & (needed <= 1) & (drawn.kept_miss > budget.within)
    if not rare.any():
        return drawn
    kept_miss = np.where(rare, scored(needed.clip(max=1), True).kept_miss, drawn.kept_miss)
    return replace(drawn, kept_miss=np.minimum(kept_miss, drawn.kept_miss))


def _memory(problem: Problem, rules: Sequence[Rule]) -> Memory | None:
    """Return what the fusion centre remembers, unless the untimed closed form describes it."""
    fill = problem.fusion.fill
    steadied = problem.steadied and fill in (None, "last")
    if steadied or any_timed(rules) or problem.fusion.filters:
        return Memory(fill or "last")
    return None


def _estimator(trial: Trial, memory: Memory, refit: bool) -> Estimator:
    """Return the estimator with the regression of the true values, or the problem's own model."""
    problem = trial.loaded
    moments = trial.problem.moments
    if not FILLS[memory.fill]:
        model = problem.fit(trial.replicas, refit)[0]
    elif refit:
        model = true_regression(trial.problem, moments, trial.replicas > 0)
    else:
        model = (problem.keep_intercept and problem.model) or moments.unbiased(problem.coefficients)
    return filled(
        memory.fill,
        model,
        trial.rules,
        moments,
        problem.network,
        trial.rows,
        trial.sent.shares,
        memory.tuned,
    )
