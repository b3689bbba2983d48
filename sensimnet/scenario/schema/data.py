"""The keys of `[data]`, `[model]` and `[fusion]`: the rows, and how the answer is made."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag

from sensimnet.scenario.values import (
    LIST,
    ONE,
    BelowOne,
    Count,
    Each,
    Keys,
    Name,
    NotEmpty,
    NotNegative,
    Number,
    OneOrTable,
    Period,
    RunLength,
    Several,
    T,
    Word,
    as_list,
)

MissingCode = Annotated[float | str, Field(union_mode="left_to_right")]
MissingCodes = Annotated[list[MissingCode], BeforeValidator(as_list)]
OneOrMore = Annotated[
    Annotated[T, Tag(ONE)] | Annotated[NotEmpty[T], Tag(LIST)],
    Discriminator(lambda value: LIST if isinstance(value, list) else ONE),
]
MATRIX = "<matrix>"


def _covariance_shape(value: Any) -> str:
    nested = isinstance(value, list) and any(isinstance(row, list) for row in value)
    return MATRIX if nested else ONE


class MeanTargetKeys(Keys):
    mean: Several[Name]
    """The columns whose mean is the target, for a log with no reference column."""


class LongKeys(Keys):
    time: Name
    """The column of timestamps."""
    sensor: Name
    """The column of sensor names."""
    value: Name
    """The column of readings."""


class SyntheticKeys(Keys):
    coefficients: Each[Number]
    """The true weight of each sensor in the target."""
    intercept: Number = 0.0
    """The target when every sensor is 0."""
    mean: Each[Number] = 0.0
    """Each sensor's mean."""
    covariance: Annotated[
        Annotated[Each[NotNegative], Tag(ONE)] | Annotated[list[list[Number]], Tag(MATRIX)],
        Discriminator(_covariance_shape),
    ] = 1.0
    """Each sensor's variance, or the whole matrix."""
    residual_variance: NotNegative = 0.0
    """The part of the target's variance that no sensor explains."""
    persistence: BelowOne = 0.0
    """The correlation of each value with that of the round before."""


class DataKeys(Keys):
    file: OneOrMore[Name] | None = None
    """The log to replay: a file, a folder, a zip, a pattern, or a list of them."""
    target: OneOrTable[Name, MeanTargetKeys] | None = None
    """The column to predict, or `{mean = [...]}` of some columns. For drawn rows, a label."""
    unit: str | None = None
    """The target's unit, for display."""
    alarm_above: Number | None = None
    """The target becomes whether it is above this, and the answer a probability."""
    alarm_below: Number | None = None
    """The same for a lower limit."""
    targets: Several[Name] | None = None
    """Several columns to predict, or `"all"` the sensors. A target may be a sensor too."""
    target_weights: Each[NotNegative] = 1.0
    """Each target's weight in the mean of their errors."""
    gaps: Word[Literal["drop", "keep"]] = "drop"
    """`drop` uses complete rows; with `keep`, a missing reading is a frame that never came."""
    missing: OneOrTable[MissingCodes, dict[str, MissingCodes]] = []
    """Codes that mean "no value": a list, or lists by column."""
    test_fraction: BelowOne = 0.25
    """The share of rows that policies never see. 0 trains and tests on all."""
    split: Word[Literal["auto", "time", "random"]] = "auto"
    """Which rows are held out. `auto` takes the last, unless the rows have no timestamps and do not
    run in order: then it takes random ones."""
    noise_included: bool = False
    """The rows already hold the sensors' noise. It is taken off their moments and rows are drawn;
    a timed study replays them instead, as each round's one reading."""
    columns: Several[Name] | None = None
    """Names for a file with no header. By default c1, c2, ..."""
    sheet: OneOrMore[Annotated[int | str, Field(union_mode="left_to_right")]] | None = None
    """A workbook's sheet, by name or by number from 1; a list of them; or `"all"`."""
    table: Name | None = None
    """A table or view of a SQLite file, or `"all"` its tables."""
    parts: Word[Literal["stacked", "joined"]] | None = None
    """Whether files or sheets follow each other (`stacked`) or run side by side (`joined`)."""
    angles: Several[Name] | None = None
    """Columns in degrees that wrap round, such as wind directions."""
    totals: Annotated[list[Name], BeforeValidator(as_list)] | None = None
    """Columns that are running totals. Each is read as its increase in a round."""
    hold: bool = False
    """The log was written on change: a value stands until the next, or until it is unavailable."""
    step_s: Period | None = None
    """The grid of rounds that irregular rows are put on. Under `hold`, by default from the log."""
    delimiter: Name | None = None
    """What separates the fields. Detected."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Detected."""
    encoding: Name | None = None
    """The text encoding. Detected."""
    header_line: Count | None = None
    """The line of column names, from 1; 0 for none. Detected."""
    day_first: bool | None = None
    """Whether 01/02/2024 is the first of February. Detected, where some date settles it."""
    long: LongKeys | None = None
    """The columns of a table with one reading a row. Detected."""
    synthetic: SyntheticKeys | None = None
    """Gaussian rows, in place of a file."""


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
    recalibrate_rounds: RunLength | None = None
    """The true target is measured once in this many rounds, and corrects later answers."""
    screen: bool = False
    """Set aside a sensor that stops agreeing with the rest, until it agrees again."""
