"""Giving a plan the rules and the estimator that it lacks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sensimnet.core.errors import InputError, suggestion
from sensimnet.core.estimator import Estimator
from sensimnet.core.moments import Moments
from sensimnet.core.plan import Plan
from sensimnet.core.protocols import Network
from sensimnet.core.sending import SendingRule
from sensimnet.core.series import Series
from sensimnet.fusion.linear import LinearEstimator
from sensimnet.fusion.refit import Refit
from sensimnet.fusion.stopgap import _received
from sensimnet.sending import Replicas, sending_rule


@dataclass(frozen=True, eq=False)
class Training:
    """What an estimator may be fitted to."""

    moments: Moments
    network: Network
    rows: Series | None = None


def _refitting(plan: Plan, training: Training) -> Estimator:
    refit = Refit.fit(training.moments, _received(training.network, plan.replicas), plan.replicas)
    return LinearEstimator(plan.model, training.moments.mean, refit=refit)


# By `fusion.fill`: what fits the estimator of a plan that has its rules.
FILLS: dict[str, Callable[[Plan, Training], Estimator]] = {
    "mean": lambda plan, training: LinearEstimator(plan.model, training.moments.mean),
    "last": lambda plan, training: LinearEstimator(plan.model, training.moments.mean, hold=True),
    "refit": _refitting,
}


@dataclass(frozen=True)
class FusionSettings:
    """A scenario's `[fusion]`. With no `fill`, it is "last" for a timed plan and else "mean"."""

    fill: str | None = None
    recalibrate_rounds: int | None = None
    screen: bool = False

    def __post_init__(self) -> None:
        if self.fill is not None and self.fill not in FILLS:
            raise InputError(f'fusion.fill cannot be "{self.fill}". {suggestion(self.fill, FILLS)}')


def complete(plan: Plan, training: Training, settings: FusionSettings) -> Plan:
    """Return the plan with a rule for each sensor, and with its estimator.

    What it has is kept, unless its replicas or coefficients have since been replaced by hand.
    """
    replicas = np.asarray(plan.replicas).tolist()
    if [rule.replicas for rule in plan.rules] != replicas:
        old = plan.rules or (Replicas(0),) * len(replicas)
        rules = tuple(_with_replicas(*each) for each in zip(old, replicas, strict=True))
        plan = replace(plan, rules=rules, estimator=None if plan.rules else plan.estimator)
    estimator = plan.estimator
    if estimator is None or not _runs_model(estimator, plan):
        estimator = FILLS[settings.fill or ("last" if plan.timed else "mean")](plan, training)
    model = estimator.model
    return replace(
        plan, estimator=estimator, coefficients=model.coefficients, intercept=model.intercept
    )


def _with_replicas(rule: SendingRule, replicas: int) -> SendingRule:
    if not rule.timed:
        return Replicas(replicas)
    return sending_rule(
        replicas, rule.every, rule.phase, rule.smoothing, rule.threshold, rule.heartbeat
    )


def _runs_model(estimator: Estimator, plan: Plan) -> bool:
    model = estimator.model
    same = np.array_equal(model.coefficients, plan.coefficients)
    return same and np.array_equal(model.intercept, plan.intercept)
