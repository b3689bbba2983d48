"""The keys of a scenario file. Each docstring is also the key's help in the JSON Schema.

This file has the tables that say what to compare, and the whole.
"""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Discriminator, Field, Tag

from sensimnet.scenario.schema.data import DataKeys, FusionKeys, ModelKeys
from sensimnet.scenario.schema.network import (
    FaultKeys,
    LinkKeys,
    NetworkKeys,
    NodeKeys,
    RadioKeys,
    SensorKeys,
)
from sensimnet.scenario.values import (
    ONE,
    TABLE,
    AtLeastOne,
    Count,
    Each,
    Keys,
    Name,
    NotEmpty,
    NotNegative,
    OneListOrTable,
    Period,
    Positive,
    ReplicaCount,
    RunLength,
    Several,
    SomeShare,
    Whole,
    Word,
)

RoundCount = Whole[Annotated[int, Field(ge=1, lt=2**31)]]


class StepKeys(Keys):
    start: NotNegative
    """The first value."""
    stop: NotNegative
    """The last value, included."""
    step: Positive = 1.0
    """The distance between values."""


Amounts = OneListOrTable[NotNegative, NotEmpty[NotNegative], StepKeys]
Misses = OneListOrTable[Positive, NotEmpty[Positive], dict[str, Positive]]
BUDGET_TERMS = ("within_share", "delay_s")  # These qualify a budget, and are none themselves.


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
    match: Name | None = None
    """The name of one of `[plans]`. It asks for the least energy that is as accurate as that plan,
    to within a tenth in every block of the backtest."""
    within: Misses | None = None
    """The miss to stay within, in the target's unit, for the least energy: a number, a list of
    numbers to compare, or a table by target."""
    within_share: SomeShare = 0.99
    """The share of the rounds in which the answer must be `within`."""
    delay_s: Annotated[float, Field(ge=0, le=1e9)] = 0.0
    """Beside another budget: a round's answer is due this long after the round, and is scored as
    it then stands."""


class PlanKeys(Keys):
    replicas: Each[ReplicaCount]
    """Readings a round for each sensor."""
    refit: bool = False
    """Refit the coefficients to these replicas."""
    rule: Each[Name] | None = None
    """The kind of sending rule: `batched`, or one of your own. Its settings stand beside this key,
    each as one value, a list or a table by sensor. `replicas` is then 1 by default."""
    every: Each[RoundCount] = 1
    """A sensor reads once in this many rounds."""
    phase: Each[Whole[Annotated[int, Field(ge=0, lt=2**31)]]] = 0
    """The first round in which it reads."""
    smoothing: Each[SomeShare] = 1.0
    """The share of the way that its level moves towards each round's readings."""
    threshold: Each[NotNegative] | None = None
    """It sends only when its level is more than this from the level last sent."""
    heartbeat: Each[RoundCount] | None = None
    """With a `threshold` or a `rule`, it sends anyway after this many rounds with no frame."""


class RulePlanKeys(PlanKeys):
    """A plan that names its rule. Any further key is a setting of that rule."""

    model_config = ConfigDict(extra="allow")

    replicas: Each[ReplicaCount] = 1
    smoothing: Any = 1.0
    threshold: Any = None


_NAMED = "<rule>"


def _plan_shape(value: Any) -> str:
    # A sensor may be named "rule", and then has a number.
    if isinstance(value, RulePlanKeys) or (
        isinstance(value, dict) and not isinstance(value.get("rule", 0), int)
    ):
        return _NAMED
    whole = isinstance(value, PlanKeys) or (isinstance(value, dict) and "replicas" in value)
    return TABLE if whole else ONE


TypedPlan = Annotated[
    Annotated[Each[ReplicaCount], Tag(ONE)]
    | Annotated[PlanKeys, Tag(TABLE)]
    | Annotated[RulePlanKeys, Tag(_NAMED)],
    Discriminator(_plan_shape),
]


POLICIES = ("uniform", "uniform-refit", "lagrange", "greedy", "joint", "optimal")
TIMED_POLICIES = ("periodic", "staggered", "on-change-uniform", "on-change")


class RunKeys(Keys):
    policies: Several[Name] = list(POLICIES)
    """The policies to compare. By default the timed ones under `budget.frames`, and also under
    `match`, `within` or `delay_s` where the rows run in the order of time. Beside a plan called
    `as-logged`, as `init` writes it, any other budget but `replicas` gets them and `optimal`."""
    rounds: RunLength | None = None
    """The length of a run. By default 10,000."""
    days: Positive | None = None
    """The length of a run, in place of `rounds`."""
    period_s: Period = 1.0
    """The time from one round to the next. For a log with timestamps, by default its step."""
    repeats: AtLeastOne = 1
    """Each repeat has its own layout, shadowing and noise, the same for all policies."""
    seed: Count = 0
    """The source of all randomness."""
    engine: Word[Literal["auto", "events", "batch"]] = "auto"
    """`events` is SimPy, `batch` is NumPy, and `auto` takes `batch`."""
    tolerance: Annotated[float, Field(ge=0, le=1e6)] = 0.01
    """The share of error that the recommendation may give up to save energy."""
    baseline: Name | None = None
    """The policy or plan that paired differences and the conclusion are measured against."""


class LearningKeys(Keys):
    learners: Several[Word[Name]] = ["full", "erm", "aerr", "balanced-ddaerr", "pairwise"]
    """The learners to compare."""
    sensors_per_round: Count = 2
    """The most sensors that a round may wake."""
    readings: RunLength | None = None
    """The budget for learning. By default 20,000."""
    total_energy_mj: Positive | None = None
    """The budget for learning, in place of `readings`."""
    scale: Word[Literal["standard", "centre", "none"]] = "standard"
    """What calibration does to each sensor's readings."""
    norm_bound: Positive | None = None
    """The largest norm of the weights. By default, worked out from the data."""
    repeats: AtLeastOne = 10
    """How often each learner starts afresh."""


FORMAT = 1


class Scenario(Keys):
    """A sensimnet scenario."""

    format: Literal[1] = 1
    """The version of this file's format."""
    title: str | None = None
    """The heading of the output."""
    data: DataKeys = DataKeys()
    """The true values: rows from a file, or drawn."""
    model: ModelKeys | None = None
    """What answers: a regression that is already in use, or another kind of model."""
    sensors: SensorKeys = SensorKeys()
    """What is measured, and how well."""
    nodes: NodeKeys = NodeKeys()
    """Batteries."""
    link: LinkKeys = LinkKeys()
    """What a hop does to a frame."""
    radio: RadioKeys = RadioKeys()
    """The transceiver of every node."""
    network: NetworkKeys = NetworkKeys()
    """The MAC, positions and routes."""
    fusion: FusionKeys = FusionKeys()
    """What the fusion centre does about silence."""
    faults: list[FaultKeys] = []
    """Things that go wrong during the run."""
    budget: BudgetKeys = BudgetKeys()
    """One kind: a number, a list or `{start, stop, step}`."""
    plans: dict[str, TypedPlan] = {}
    """Given replicas by name, compared like policies. With no budget, only they run."""
    run: RunKeys = RunKeys()
    """What to compare, and for how long."""
    learning: LearningKeys = LearningKeys()
    """What `sensimnet learn` compares."""
    sweep: dict[str, NotEmpty[Any]] = {}
    """Lists of values by dotted key. Every combination runs."""
