"""What the tables of a scenario share."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from sensimnet.scenario import limits
from sensimnet.scenario.objects import ScenarioObject
from sensimnet.scenario.values import (
    ONE,
    TABLE,
    Whole,
    shape,
)

Replicas = Whole[Annotated[int, Field(ge=0, le=limits.REPLICAS)]]


def table_or_not(value: Any) -> str:
    return TABLE if shape(value) == TABLE else ONE


class Keys(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _let_objects_pass(cls, value: Any, check: Callable[[Any], Any]) -> Any:
        return value if isinstance(value, ScenarioObject) else check(value)
