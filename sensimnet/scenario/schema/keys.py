"""What the tables of a scenario share."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from sensimnet.scenario import limits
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
