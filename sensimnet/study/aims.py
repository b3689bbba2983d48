"""What "accurate enough" means in a study, and a policy's cheapest plan that is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_UP, Context

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.planning.budget import Budget
from sensimnet.planning.evaluate import Scores, folds
from sensimnet.planning.frontier import Frontier, Point
from sensimnet.planning.problem import Problem
from sensimnet.study.cells import PlannedCell
from sensimnet.study.jobs import STEP

MARGIN = 1.1  # A plan may have this many times the error that it aims at, in any one block.
USEFUL = 0.9  # A plan tells something only with under this share of the mean's error.
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Aim:
    """Bounds on the errors that are expected of a plan.

    One bad block can raise a mean so far that any plan passes, so each block has its own bound.
    """

    name: str
    mse: float | None = None  # What it asks for, as the results give it.
    most_mean: float = math.inf
    most_by_block: FloatArray | float = math.inf
    within: tuple[float, ...] | None = None
    matched: str | None = None

    @classmethod
    def of_match(cls, problem: Problem, given: PlannedCell) -> "Aim":
        """Return the aim to be as accurate as a given plan.

        A plan that sends every reading is scored against those same readings, and seems to have
        no error. So no less is asked than the noise in the targets that are a log's own readings.
        """
        moments = problem.moments
        noise = 0.0
        if problem.log and problem.log.replayed and problem.log.rows.noisy:
            own = dict(zip(moments.names, problem.network.noise.reading_variance, strict=True))
            noise = float(
                moments.target_weights @ [own.get(name, 0) for name in moments.target_names]
            )
        theirs = given.expected
        floor = max(noise, 1e-14 * moments.target_variance)
        by_block = np.maximum(theirs.errors * (MARGIN if given.backtest else 1), floor)
        name = "noise" if theirs.mse < noise else "match"
        useful_mse = USEFUL * mean_only_mse(problem)
        return cls(name, max(theirs.mse, noise), useful_mse, by_block, matched=given.policy)

    def excess(self, scores: Scores) -> float:
        """Return how many times too large these errors are. At most 1 meets the aim."""
        if self.within:
            return float(np.max(np.divide(scores.kept_miss, self.within))) ** 2 / (1 + _ROUNDING)
        worst = np.max(scores.errors / np.maximum(self.most_by_block, 1e-300))
        return float(max(worst, scores.mse / max(self.most_mean, 1e-300))) / (1 + _ROUNDING)

    def cheapest(
        self, frontier: Frontier, beside: Budget, by: str = "energy_mj", below: float = math.inf
    ) -> Point | None:
        """Return the cheapest point found that sends something and meets it, or the nearest."""

        def excess(point: Point) -> float:
            if not point.forecast.replicas.any():
                return math.inf
            STEP.get()(f", trying {point.cost('frames'):.3g} frames a round")
            # A plan that fails on the rows that its sensors were picked on needs no backtest.
            hopeful = 0.0 if self.within or not point.hoped else self.excess(point.hoped)
            return hopeful if hopeful > 1 else self.excess(point.expected)

        if not (self.within or folds(frontier.problem) or frontier.policy.timed):
            most = min(self.most_mean, np.min(self.most_by_block))
            if (point := frontier.reaching(most, beside, by)) and excess(point) <= 1:
                return point if point.cost(by) < below else None
        return frontier.cheapest(excess, beside, by, below=below)

    def missed(self, policy: str, nearest: Point, targets: Sequence[str]) -> str:
        """Say that a policy cannot meet it, and how near it comes."""
        scores = nearest.expected
        if self.within:
            worst = int(np.argmax(np.divide(scores.kept_miss, self.within)))
            return (
                f'{policy} cannot keep "{targets[worst]}" within {self.within[worst]:g}. Its '
                f"nearest plan keeps to {rounded_up(scores.kept_miss[worst], 3):g} in "
                f"{100 * nearest.budget.within_share:g}% of the rounds. Raise budget.within or "
                "lower budget.within_share. If frames are lost, try network.acks; if they are held "
                "back, allow more time on the air."
            )
        if scores.mse > self.most_mean:
            return f"No plan of {policy} is expected to do clearly better than the target's mean."
        return (
            f"No plan of {policy} is expected {self} in every block of the backtest. The nearest "
            f"has {MARGIN * self.excess(scores):.3g} times its error in one."
        )

    def __str__(self) -> str:
        """Return words that follow "is expected"."""
        return {
            "match": f'to be as accurate as "{self.matched}"',
            "noise": "to be within the noise of the logged readings",
            "within": "to keep each target within its allowed miss",
        }.get(self.name) or f"to reach an MSE of {self.mse:g}"


def mean_only_mse(problem: Problem) -> float:
    """Return the error to expect of always answering the mean of the training rows."""
    squares = [(block.targets - fold.moments.target_means).T ** 2 for fold, block in folds(problem)]
    moments = problem.moments
    return Scores.of(squares, moments.target_weights).mse if squares else moments.target_variance


def rounded_up(value: float, figures: int) -> float:
    """Round up to so many significant figures.

    >>> rounded_up(0.1234567811, 8)
    0.12345679
    """
    return float(Context(prec=figures, rounding=ROUND_UP).create_decimal(value * (1 + 1e-12)))
