"""The keys of a scenario file. Each docstring is also the key's help in the JSON Schema."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from sensimnet.scenario.schema.data import DataKeys
from sensimnet.scenario.schema.fusion import FusionKeys, ModelKeys
from sensimnet.scenario.schema.keys import Keys
from sensimnet.scenario.schema.network import LinkKeys, NetworkKeys
from sensimnet.scenario.schema.nodes import NodeKeys, RadioKeys
from sensimnet.scenario.schema.plans import BudgetKeys, TypedPlan
from sensimnet.scenario.schema.run import TIMED_POLICIES, LearningKeys, RunKeys
from sensimnet.scenario.schema.sensors import FaultKeys, SensorKeys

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
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    """Lists of values by dotted key. Every combination runs."""

    @model_validator(mode="before")
    @classmethod
    def _time_under_frames(cls, tables: Any) -> Any:
        """Under a budget of frames the default policies are the timed ones."""
        match tables:
            case {"budget": {"frames": frames}} if frames is not None:
                run = tables.get("run", {})
                if isinstance(run, dict):
                    return {**tables, "run": {"policies": list(TIMED_POLICIES), **run}}
        return tables
