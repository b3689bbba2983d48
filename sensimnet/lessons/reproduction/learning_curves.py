"""Error against readings, with intervals: along one run, and at each learner's best step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.core.intervals import margin_95
from sensimnet.lessons.reproduction.learning_problems import LearningProblem

STEP_CONSTANTS = (1, 2, 4, 8, 16, 32, 64)
_POINTS = 5
_FIRST_TUNING_SEED = 1000  # Far from the seeds on which the chosen step is then scored.


@dataclass(frozen=True)
class Curve:
    """A learner's mean error at each number of readings, and the 95% interval of that mean."""

    learner: str
    readings: tuple[int, ...]
    error: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    step_constants: tuple[float, ...] = ()  # the best at each budget, where it was tuned

    @classmethod
    def of(
        cls,
        learner: str,
        readings: Sequence[int],
        errors: FloatArray,
        step_constants: Sequence[float] = (),
    ) -> "Curve":
        """Sum up `errors`, of shape (seeds, readings), by Student's t."""
        mean, half = errors.mean(axis=0), margin_95(errors)
        rows = mean, np.maximum(mean - half, 0), mean + half
        error, low, high = (tuple(row.tolist()) for row in rows)
        return cls(learner, tuple(readings), error, low, high, tuple(step_constants))


def learning_curve(problem: LearningProblem, learner: str, seeds: int) -> Curve:
    """Score a learner along the way, at its default step, doubling the readings each time."""
    budget = problem.setting.readings or 0
    marks = [budget >> halvings for halvings in reversed(range(_POINTS))]
    errors = np.array([problem.errors(learner, seed, marks) for seed in range(seeds)])
    return Curve.of(learner, marks, errors)


def budget_curve(
    problem: LearningProblem,
    learner: str,
    budgets: Sequence[int],
    seeds: int,
    tuning_readings: int = 0,
) -> Curve:
    """Score a learner afresh on each budget; with `tuning_readings`, at the best step for it."""
    sized = [problem.changed(readings=budget) for budget in budgets]
    constants = []
    if tuning_readings:
        constants = [best_step_constant(one, learner, tuning_readings) for one in sized]
        sized = [one.changed(step_constant=c) for one, c in zip(sized, constants, strict=True)]
    errors = np.array([one.final_errors(learner, range(seeds)) for one in sized])
    return Curve.of(learner, budgets, errors.T, constants)


def best_step_constant(problem: LearningProblem, learner: str, tuning_readings: int) -> float:
    """Return the constant with the least mean error, trying each for this many readings in all.

    A small budget gives a noisier error, and so gets more seeds.
    """
    runs = math.ceil(tuning_readings / (problem.setting.readings or tuning_readings))
    seeds = range(_FIRST_TUNING_SEED, _FIRST_TUNING_SEED + runs)
    return min(
        STEP_CONSTANTS,
        key=lambda c: float(problem.changed(step_constant=c).final_errors(learner, seeds).mean()),
    )
