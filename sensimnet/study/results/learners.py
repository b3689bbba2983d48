"""The rows of `learn`."""

from typing import Any

from sensimnet.study.results.parts import BudgetKind, Figure, Interval, Record


class CurvePoint(Record):
    """Means over the repeats, at one share of a learner's budget."""

    readings: float
    """Taken so far."""
    total_energy_mj: float
    """Spent so far."""
    mse: float
    """Of the model so far."""
    mse_ci95: Interval | None
    """Null with one repeat."""


class LearnRow(Record):
    """One learner, over all repeats. With a `[budget]`, `pairwise` has a row for each budget."""

    learner: str
    """Its name."""
    sweep: dict[str, Any] = {}
    """The swept keys' values."""
    feasible: bool = True
    """False where the learner failed."""
    reason: str | None = None
    """Why it failed, or why a cold start found no plan."""
    repeats: int
    """How often it started afresh."""
    engine: str
    """As run."""
    mse: Figure = None
    """The learnt model's error on noiseless test rows."""
    mse_ci95: Interval | None = None
    """Student's interval over the repeats."""
    total_energy_mj: Figure = None
    """What learning took, the network's sleep included."""
    readings: int | float | None = None
    """What learning took."""
    curve: list[CurvePoint] = []
    """The same along the way."""
    sensors: list[str]
    """The order of every list by sensor."""
    coefficients: list[float] | None = None
    """Of the first repeat's model."""
    intercept: Figure = None
    """Of the first repeat's model."""
    warming_up: bool = False
    """Some sensor has too few readings for `pairwise` to be trusted."""
    test_mse_floor: float
    """The error of the best regression."""
    mean_only_mse: float
    """The error of always answering the training mean."""
    rho_ridge: float
    """The improvement ratio for ridge: at 1, sampling by the moments gains nothing."""
    rho_lasso: float
    """The same for lasso."""
    budget_kind: BudgetKind | None = None
    """For a cold start, the key of `[budget]`."""
    budget: int | float | None = None
    """Its value."""
    replicas: list[int] | None = None
    """The first repeat's `optimal` plan for what was learnt."""
    plan_mse: Figure = None
    """The error of such plans on the true moments, learnt coefficients included."""
    clean_plan_mse: Figure = None
    """That of the plan made from clean training rows."""
