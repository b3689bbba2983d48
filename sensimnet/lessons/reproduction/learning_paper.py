"""The experiments of Kukliansky and Shamir (2015), and which of its claims they bear out.

"Attribute Efficient Linear Regression with Distribution-Dependent Sampling" builds on Hazan and
Koren's "Linear Regression with Limited Observation" (2012). The problems here are of the paper's
kind but not its size, and the step constants are ours, so its plots are no numbers to match. The
expected values come from a separate implementation of the same methods.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sensimnet.lessons.reproduction.learning_curves import Curve, budget_curve, learning_curve
from sensimnet.lessons.reproduction.learning_problems import LearningProblem, mnist, synthetic

MNIST_FILES = ("mnist/mnist_3_5.npz", "mnist_3_5.npz")  # where to look, in the data folder


class Family(NamedTuple):
    """The learners of one norm, by their part in the comparison."""

    offline: str
    online: str
    uniform: str
    dependent: str
    two_phase: str
    balanced: str


RIDGE = Family("erm", "full", "aerr", "ddaerr", "two-phase-ddaerr", "balanced-ddaerr")
LASSO = Family("erm-lasso", "full-lasso", "aelr", "ddaelr", "two-phase-ddaelr", "balanced-ddaelr")


class Expected(NamedTuple):
    """An error at the end of the budget: the mean over seeds, and their standard deviation."""

    mean: float
    spread: float


_EXPECTED = {
    "Ridge, decay 2, strong": {
        "full": Expected(0.0005, 0.0002),
        "aerr": Expected(0.047, 0.009),
        "ddaerr": Expected(0.025, 0.004),
        "two-phase-ddaerr": Expected(0.027, 0.005),
        "balanced-ddaerr": Expected(0.016, 0.003),
    },
    "Lasso, decay 2, strong": {
        "full-lasso": Expected(0.009, 0.002),
        "aelr": Expected(0.182, 0.021),
        "ddaelr": Expected(0.033, 0.004),
        "two-phase-ddaelr": Expected(0.054, 0.005),
        "balanced-ddaelr": Expected(0.020, 0.003),
    },
    "MNIST ridge": {
        "erm": Expected(0.286, 0.006),
        "full": Expected(0.299, 0.005),
        "aerr": Expected(0.486, 0.017),
        "ddaerr": Expected(0.458, 0.027),
        "two-phase-ddaerr": Expected(0.455, 0.029),
        "balanced-ddaerr": Expected(0.326, 0.008),
    },
    "MNIST lasso": {
        "erm-lasso": Expected(0.519, 0.080),
        "full-lasso": Expected(0.570, 0.027),
        "aelr": Expected(0.801, 0.020),
        "ddaelr": Expected(0.611, 0.027),
        "two-phase-ddaelr": Expected(0.723, 0.031),
        "balanced-ddaelr": Expected(0.604, 0.048),
    },
}


@dataclass(frozen=True)
class LearnerCurves:
    """Learners of one family on one problem."""

    title: str
    family: Family
    sensors: int
    sensors_per_round: int
    seeds: int
    curves: tuple[Curve, ...]

    def curve(self, learner: str) -> Curve:
        """Return one learner's curve."""
        return next(curve for curve in self.curves if curve.learner == learner)


class Check(NamedTuple):
    """A measured error, with its 95% interval, beside the expected one."""

    problem: str
    learner: str
    readings: int
    expected: Expected
    measured: float
    ci95: tuple[float, float]


class Claim(NamedTuple):
    """Something that the paper says, and what was measured."""

    statement: str
    holds: bool
    evidence: str


@dataclass(frozen=True)
class Experiments:
    """Each field has a ridge and a lasso comparison. `mnist` is empty where there was no file."""

    synthetic: tuple[LearnerCurves, ...]  # along one run, at the default steps
    mnist: tuple[LearnerCurves, ...]
    tuned: tuple[LearnerCurves, ...]  # a run for each budget, each learner at its best step

    def checks(self) -> tuple[Check, ...]:
        """Return each final error beside the expected one."""
        return tuple(
            Check(
                comparison.title,
                curve.learner,
                curve.readings[-1],
                _EXPECTED[comparison.title][curve.learner],
                curve.error[-1],
                (curve.low[-1], curve.high[-1]),
            )
            for comparison in self.synthetic + self.mnist
            for curve in comparison.curves
        )

    def claims(self) -> tuple[Claim, ...]:
        """Judge the paper's claims by the mean errors."""
        return (
            _claim(
                "Where second moments differ, sampling by them beats sampling uniformly.",
                [(one, one.family.dependent, one.family.uniform, -1) for one in self.synthetic],
            ),
            _claim(
                "It still does when the moments must first be estimated.",
                [(one, one.family.two_phase, one.family.uniform, -1) for one in self.synthetic],
            ),
            _claim(
                "On a budget of a few full rows, it beats a tuned online learner that sees all.",
                [(one, one.family.dependent, one.family.online, 0) for one in self.tuned],
            ),
            _claim(
                "It needs fewer readings than learners that see all, on a larger budget too.",
                [
                    (one, one.family.dependent, rival, -1)
                    for one in self.tuned
                    for rival in (one.family.online, one.family.offline)
                ],
            ),
        )


def experiments(data_dir: Path | None) -> Experiments:
    """Run the synthetic experiments, and MNIST's if `data_dir` holds one of `MNIST_FILES`."""
    families = (RIDGE, LASSO)
    problems = [synthetic(norm, decay=2, signal="strong") for norm in ("ridge", "lasso")]
    pairs = list(zip(problems, families, strict=True))
    paths = [data_dir / name for name in MNIST_FILES] if data_dir else []
    path = next((path for path in paths if path.exists()), None)
    digits = list(zip(mnist(path), families, strict=True)) if path else []
    return Experiments(
        synthetic=tuple(compare(problem, family, seeds=3) for problem, family in pairs),
        mnist=tuple(compare(problem, family, seeds=10) for problem, family in digits),
        tuned=tuple(
            compare_tuned(problem, family, (300, 1000, 3000, 10_000), seeds=8, tuning_readings=5000)
            for problem, family in pairs
        ),
    )


def compare(problem: LearningProblem, family: Family, seeds: int) -> LearnerCurves:
    """Follow the learners along one budget, less the offline one where it is simply exact."""
    learners = [name for name in family if name in _EXPECTED[problem.title]]
    curves = [learning_curve(problem, name, seeds) for name in learners]
    return _comparison(problem, family, seeds, curves)


def compare_tuned(
    problem: LearningProblem,
    family: Family,
    budgets: Sequence[int],
    seeds: int,
    tuning_readings: int,
) -> LearnerCurves:
    """Set partial waking against full information on equal budgets, tuning both alike."""
    curves = [
        budget_curve(problem, family.offline, budgets, seeds),
        budget_curve(problem, family.online, budgets, seeds, tuning_readings),
        budget_curve(problem, family.dependent, budgets, seeds, tuning_readings),
    ]
    return _comparison(problem, family, seeds, curves)


def _comparison(
    problem: LearningProblem, family: Family, seeds: int, curves: Sequence[Curve]
) -> LearnerCurves:
    setting = problem.setting
    return LearnerCurves(
        problem.title,
        family,
        len(setting.names),
        setting.sensors_per_round,
        seeds,
        tuple(curves),
    )


def _claim(statement: str, contests: Sequence[tuple[LearnerCurves, str, str, int]]) -> Claim:
    """A claim holds if, in each comparison, the first learner beats the second at that point."""
    wins, sentences = [], []
    for comparison, learner, rival, point in contests:
        ours, theirs = comparison.curve(learner), comparison.curve(rival)
        wins.append(ours.error[point] < theirs.error[point])
        sentences.append(
            f"At {ours.readings[point]:,} readings {learner} has an error of "
            f"{ours.error[point]:.3f}, and {rival} {theirs.error[point]:.3f}."
        )
    return Claim(statement, all(wins), " ".join(sentences))
