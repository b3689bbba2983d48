"""Running any policy for a model other than the line, on a linear problem that stands for it.

Let g be the model's slopes at a row, measured by moving each sensor up and down by about its
noise. An error e in the estimates then costs E[(g · e)²] = eᵀ M e, where M = E[g gᵀ]. With
RᵀR = M that is the error of the linear targets R x. The slopes are squared before their mean is
taken, so a sensor counts even where its effect bends back on itself and a line sees none.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from sensimnet.core.arrays import FloatArray, divided
from sensimnet.core.errors import Infeasible
from sensimnet.core.moments import Moments
from sensimnet.core.sending import Rule
from sensimnet.estimators import FusionSettings
from sensimnet.planning.budget import Budget
from sensimnet.planning.fit import Choice, drafted
from sensimnet.planning.frontier import Frontier, Point, accuracy
from sensimnet.planning.policies.heuristics import HEURISTICS
from sensimnet.planning.policies.optimal.planner import OPTIMAL
from sensimnet.planning.policies.untimed import ReplicaFrontier
from sensimnet.planning.policy import Policy
from sensimnet.planning.problem import Problem, once
from sensimnet.planning.trained import fixed_predictor, noiseless_rows

_FEWEST_ROWS = 100
_MOST_ROWS = 1500
_MOST_MOVES = 30_000
_LEAST_STEP, _GREATEST_STEP = 0.1, 1.0  # In standard deviations.
_REFITTING = [each for each in HEURISTICS if each.refit]
_NEGLIGIBLE = 1e-5  # Of M's greatest eigenvalue.


class ModelFrontier(Frontier):
    """The policy spends by the measured slopes, and then the model is fitted."""

    dips = False

    def spend(self, budget: Budget) -> Choice:
        """The slopes only approximate, so `optimal` also measures the plans of its rivals."""
        drafts = [self._drafted(self.policy, budget)]
        if self.policy == OPTIMAL:
            for rival in _REFITTING:
                with suppress(Infeasible):
                    drafts.append(self._drafted(rival, budget))
        return min(drafts, key=accuracy)

    def rules_for(self, fold: Problem, point: Point) -> tuple[Rule, ...]:
        """Spend by the fold's own slopes, on about as many sensors. That fits no further model."""
        budget = replace(point.budget, within=None)
        like = point.forecast.replicas
        return self._linear(fold, self.policy).near(budget, like, 1).forecast.rules

    def _drafted(self, policy: Policy, budget: Budget) -> Choice:
        spent = self._linear(self.problem, policy).at(replace(budget, within=None)).forecast
        return drafted(self.problem, spent.rules, policy.refit, self.streams, spent.memory)

    def _linear(self, problem: Problem, policy: Policy) -> Frontier:
        """Return a policy's frontier on the linear problem that stands for this one."""
        # A user's function is shown one coefficient a sensor, as it is for a line.
        ours = policy.frontier is not None or replace(policy, brief=False) in _REFITTING
        seen = once(problem, (_linearised, ours), partial(_linearised, problem, not ours))
        brief = replace(policy, brief=True)
        make = partial(policy.frontier or ReplicaFrontier, seen, brief, self.streams)
        return once(seen, (brief, self.streams), make)


def _linearised(problem: Problem, one_target: bool) -> Problem:
    """Return the linear problem in which replicas gain what they gain the problem's model.

    With `one_target`, its coefficients are the slopes' root mean squares: all that a fixed model
    feels of independent noise.
    """
    std = np.sqrt(problem.covariance.diagonal().clip(0))
    slopes = once(problem, _slopes, lambda: _slopes(problem, std))
    power = slopes.T @ slopes
    if one_target:
        root = np.copysign(np.sqrt(power.diagonal()), slopes.sum(axis=0))[None]
    else:
        sizes, directions = np.linalg.eigh(power)
        kept = slice(-max(int(np.sum(sizes > _NEGLIGIBLE * sizes[-1])), 1), None)
        root = (directions * np.sqrt(sizes.clip(0)))[:, kept].T
    weights = divided(root, std)
    return _with_targets(problem, weights * len(weights) ** 0.5)


def _slopes(problem: Problem, std: FloatArray) -> FloatArray:
    """Return S, in standard deviations of the sensors, such that SᵀS is M."""
    predictor = fixed_predictor(problem)
    x, _ = noiseless_rows(problem)
    count = np.clip(_MOST_MOVES // len(std), _FEWEST_ROWS, _MOST_ROWS)
    x = x[:: -(-len(x) // count)]
    steps = divided(np.sqrt(problem.noise_variance), std).clip(_LEAST_STEP, _GREATEST_STEP)
    shares = np.sqrt(problem.moments.target_weights / len(x))[:, None]
    columns = []
    for step, move in zip(steps, np.diag(steps * std), strict=True):
        up, down = np.hsplit(predictor.predict(np.vstack([x + move, x - move])), 2)
        columns.append((shares * (up - down) / (2 * step)).ravel())
    return np.column_stack(columns)


def _with_targets(problem: Problem, weights: FloatArray) -> Problem:
    """Return the problem whose targets are these sums of the sensors, (targets, sensors)."""
    old = problem.moments
    both = np.vstack([np.eye(len(problem.names)), weights])
    targets = [f"slope {number}" for number in range(len(weights))]
    moments = Moments.from_joint(
        old.names, both @ old.mean, both @ old.covariance @ both.T, targets
    )
    rows = problem.rows
    if rows is not None:
        y = noiseless_rows(problem)[0] @ weights.T
        rows = replace(rows, y=y if len(weights) > 1 else y[:, 0])
    return replace(
        problem,
        moments=replace(moments, presence=old.presence),
        model=None,
        keep_intercept=False,
        rows=rows,
        log=None,
        steadied=False,
        fusion=FusionSettings(problem.fusion.fill),
    )
