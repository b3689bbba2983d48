"""What the tables of a scenario share."""

from collections.abc import Callable, Collection
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic_core import PydanticKnownError, core_schema

from sensimnet.scenario import limits
from sensimnet.scenario.objects import ScenarioObject
from sensimnet.scenario.values import (
    ONE,
    TABLE,
    Whole,
    shape,
)

ReplicaCount = Whole[Annotated[int, Field(ge=0, le=limits.REPLICAS)]]


def table_or_not(value: Any) -> str:
    return TABLE if shape(value) == TABLE else ONE


class NameIn:
    """Marks a string as a name in a table, as the table stands when the scenario is read."""

    def __init__(self, table: Collection[str]) -> None:
        self._table = table

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(self._check)

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        return {"enum": list(self._table), "type": "string"}

    def _check(self, name: Any) -> str:
        if isinstance(name, str) and name in self._table:
            return name
        raise PydanticKnownError("literal_error", {"expected": ", ".join(map(repr, self._table))})


class Keys(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _let_objects_pass(cls, value: Any, check: Callable[[Any], Any]) -> Any:
        return value if isinstance(value, ScenarioObject) else check(value)
