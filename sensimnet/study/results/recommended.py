"""The one plan to deploy: a whole row of the first repeat, with the reason for it."""

from typing import Any, Literal

from sensimnet.core.plan import Plan
from sensimnet.study.results.parts import Figure, Interval, Record
from sensimnet.study.results.rows import PlanRow, RunRow

Aim = Literal["target", "match", "noise", "tolerance"]


class Reasons(Record):
    """What the recommendation has beyond a row."""

    why: str
    """The reason, in a sentence."""
    aim: Aim
    """To reach a `target`, `match` a given plan, or be within the log's `noise` or `tolerance`."""
    aim_mse: float
    """The expected error that this asks for."""
    aim_met: bool = True
    """False where no plan is expected to reach it, and this is the nearest."""
    matched: str | None = None
    """The given plan that it is to match."""
    saving: Figure = None
    """The share of `baseline`'s energy that it saves; null where no baseline has its error."""
    saving_ci95: Interval | None = None
    """In a run, the savings against the baselines whose error the test rows cannot tell from it."""
    plan: dict[str, Any] | None = None
    """The plan, as `Plan.save` writes it; null where its model cannot be saved."""
    _unsaved_plan: Plan | None = None  # That plan, until this process ends.


class PlanRecommendation(Reasons, PlanRow):
    baseline: PlanRow | None = None
    """The cheapest baseline plan of the same expected error, or else the most accurate."""


class RunRecommendation(Reasons, RunRow):
    baseline: RunRow | None = None
    """The cheapest baseline plan of the same error on the test rows, or else the most accurate."""
