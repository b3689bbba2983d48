"""The keys of `[model]` and `[fusion]`."""

from typing import Annotated, Literal

from pydantic import Field

from sensimnet.scenario import limits
from sensimnet.scenario.schema.keys import Keys
from sensimnet.scenario.values import (
    Each,
    Name,
    Number,
    Whole,
    Word,
)


class ModelKeys(Keys):
    kind: Word[Literal["linear", "boosting"]] = "linear"
    """`boosting` answers with gradient-boosted trees. For an alarm, `linear` is logistic."""
    estimator: Name | None = None
    """From Python only: a scikit-learn estimator to answer with."""
    coefficients: Each[Number] | None = None
    """The regression that the fixed policies protect. By default, least squares."""
    intercept: Number | None = None
    """By default, the one that makes the prediction unbiased."""


class FusionKeys(Keys):
    fill: Word[Literal["mean", "last", "refit", "kalman"]] = "mean"
    """For a silent sensor: `mean`, `last` (the default in a timed plan), `refit` or `kalman`."""
    combine: Word[Literal["mean", "median"]] = "mean"
    """How a sensor's frames of a round become one value. From Python, also any function of them."""
    replan: bool = False
    """Plan again when a node dies."""
    recalibrate_rounds: Whole[Annotated[int, Field(ge=1, le=limits.ROUNDS)]] | None = None
    """The true target is measured once in this many rounds, and corrects later answers."""
    screen: bool = False
    """Set aside a sensor that stops agreeing with the rest, until it agrees again."""
