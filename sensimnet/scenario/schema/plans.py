"""The keys of `[budget]` and `[plans]`."""

from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag

from sensimnet.scenario.schema.keys import Keys, ReplicaCount
from sensimnet.scenario.values import (
    LIST,
    ONE,
    TABLE,
    Each,
    NotNegative,
    Positive,
    Whole,
    shape,
)

RoundCount = Whole[Annotated[int, Field(ge=1, lt=2**31)]]


class StepKeys(Keys):
    start: NotNegative
    """The first value."""
    stop: NotNegative
    """The last value, included."""
    step: Positive = 1.0
    """The distance between values."""


Amounts = Annotated[
    Annotated[NotNegative, Tag(ONE)]
    | Annotated[list[NotNegative], Field(min_length=1), Tag(LIST)]
    | Annotated[StepKeys, Tag(TABLE)],
    Discriminator(shape),
]


class BudgetKeys(Keys):
    replicas: Amounts | None = None
    """Readings a round, over all sensors."""
    energy_mj: Amounts | None = None
    """Energy a round, over all nodes, sleep included."""
    target_mse: Amounts | None = None
    """The error to reach, with the least energy."""
    lifetime_days: Amounts | None = None
    """No battery is empty sooner. One value may also stand beside another kind of budget."""
    frames: Amounts | None = None
    """The mean frames a round that sensors make. Only a timed policy can keep under 1."""
    nodes: Amounts | None = None
    """The most nodes to install, relays included; alone, or one value beside another budget."""


class PlanKeys(Keys):
    replicas: Each[ReplicaCount]
    """Readings a round for each sensor."""
    refit: bool = False
    """Refit the coefficients to these replicas."""
    every: Each[RoundCount] = 1
    """A sensor reads once in this many rounds."""
    phase: Each[Whole[Annotated[int, Field(ge=0, lt=2**31)]]] = 0
    """The first round in which it reads."""
    smoothing: Each[Annotated[float, Field(gt=0, le=1)]] = 1.0
    """The share of the way that its level moves towards each round's readings."""
    threshold: Each[NotNegative] | None = None
    """It sends only when its level is more than this from the level last sent."""
    heartbeat: Each[RoundCount] | None = None
    """With a `threshold`, it sends anyway after this many rounds with no frame."""


def _plan_shape(value: Any) -> str:
    whole = isinstance(value, PlanKeys) or (isinstance(value, dict) and "replicas" in value)
    return TABLE if whole else ONE


TypedPlan = Annotated[
    Annotated[Each[ReplicaCount], Tag(ONE)] | Annotated[PlanKeys, Tag(TABLE)],
    Discriminator(_plan_shape),
]
