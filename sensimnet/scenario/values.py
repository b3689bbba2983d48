"""The kinds of value in a scenario, their limits, and spreading its keys over sensors or nodes."""

from collections.abc import Callable, Collection, Sequence
from operator import attrgetter
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    GetPydanticSchema,
    Tag,
    field_validator,
)
from pydantic_core import PydanticKnownError, core_schema

from sensimnet.core.aliases import Fields
from sensimnet.core.by_name import spread
from sensimnet.core.errors import InputError
from sensimnet.scenario.objects import ScenarioObject

# The most that a scenario may ask for. Each is far above real use, and is refused by name.
MAX_FILE_BYTES = 64 * 2**20
MAX_NESTING = 16
MAX_SENSORS = 2_000
MAX_NODES = 3_000
MAX_REPLICAS = 10_000
MAX_BUDGETS = 10_000
MAX_CELLS = 200_000
MAX_ROUNDS = 10**10


def check_limit(count: float, most: int, what: str, hint: str) -> None:
    """Refuse a count that is past its limit."""
    if count > most:
        raise InputError(f"{count:,.0f} {what} is past the limit of {most:,}. {hint}")


T = TypeVar("T")
Listed = TypeVar("Listed")
Table = TypeVar("Table")

ONE = "<one>"
LIST = "<list>"
TABLE = "<table>"
_LARGEST = 1e100  # Squares and sums of anything smaller stay finite.


def shape(value: Any) -> str:
    """Tell which form of a key was typed, so that only that form's mistake is reported."""
    if isinstance(value, list):
        return LIST
    return ONE if isinstance(value, str | int | float) else TABLE


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _name(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def as_list(value: Any) -> Any:
    """Take a lone value for a list of one."""
    return value if isinstance(value, list) else [value]


def any_of(value: Any) -> list[Any]:
    """List what a key by sensor or node holds, in whichever form it was given."""
    return list(value.values() if isinstance(value, dict) else as_list(value))


class _OrOne:
    """Tells editors, through the JSON Schema, that a lone value will do for a list."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Fields:
        several = handler(schema)
        return {"anyOf": [several, several["items"]]}


Number = Annotated[float, Field(ge=-_LARGEST, le=_LARGEST)]
NotNegative = Annotated[float, Field(ge=0, le=_LARGEST)]
Positive = Annotated[float, Field(gt=0, le=_LARGEST)]
Decibels = Annotated[float, Field(ge=-300, le=300)]
Whole = Annotated[T, BeforeValidator(_whole)]  # 1e4 will do for 10000.
Count = Whole[Annotated[int, Field(ge=0)]]
AtLeastOne = Whole[Annotated[int, Field(ge=1)]]
RunLength = Whole[Annotated[int, Field(ge=1, le=MAX_ROUNDS)]]
Size = Annotated[float, Field(gt=0, le=1e9)]
Period = Annotated[float, Field(ge=1e-6, le=1e8)]
SomeShare = Annotated[float, Field(gt=0, le=1)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
Name = Annotated[str, Field(min_length=1), BeforeValidator(_name)]  # Node 7 is node "7".
Word = Annotated[T, BeforeValidator(_word)]  # In any letter case.
NotEmpty = Annotated[list[T], Field(min_length=1)]
Several = Annotated[NotEmpty[T], BeforeValidator(as_list), _OrOne()]
Forms = Annotated[T, Tag(ONE)] | Annotated[Listed, Tag(LIST)] | Annotated[Table, Tag(TABLE)]
OneListOrTable = Annotated[Forms[T, Listed, Table], Discriminator(shape)]
Each = OneListOrTable[T, list[T], dict[str, T]]
# Here a list counts as one value.
OneOrTable = Annotated[
    Annotated[T, Tag(ONE)] | Annotated[Table, Tag(TABLE)],
    Discriminator(lambda value: TABLE if shape(value) == TABLE else ONE),
]


def is_set(table: BaseModel, name: str) -> bool:
    """Tell whether a key differs from its default."""
    return bool(getattr(table, name) != type(table).model_fields[name].default)


def spread_key(table: BaseModel, key: str, names: Sequence[str], what: str = "sensor") -> list[Any]:
    """Like `spread`, for a dotted key of this table, with the default that the schema gives it."""
    name = key.rpartition(".")[2]
    return spread(getattr(table, name), names, key, type(table).model_fields[name].default, what)


def spread_keys(
    scenario: BaseModel, keys: Sequence[str], names: Sequence[str], what: str = "sensor"
) -> list[Fields]:
    """Return, for each name, the values that it has of these dotted keys, by their last parts."""
    spread_out: list[Fields] = [{} for _ in names]
    for key in keys:
        table, _, last = key.rpartition(".")
        values = spread_key(attrgetter(table)(scenario), key, names, what)
        for own, value in zip(spread_out, values, strict=True):
            if value is not None:
                own[last] = value
    return spread_out


ReplicaCount = Whole[Annotated[int, Field(ge=0, le=MAX_REPLICAS)]]


def name_in(table: Collection[str]) -> GetPydanticSchema:
    """Mark a string as a name in a table, as the table stands when the scenario is read."""

    def check(name: Any) -> str:
        if isinstance(name, str) and name in table:
            return name
        raise PydanticKnownError("literal_error", {"expected": ", ".join(map(repr, table))})

    return GetPydanticSchema(
        lambda *_: core_schema.no_info_plain_validator_function(check),
        lambda *_: {"enum": list(table), "type": "string"},
    )


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _let_objects_pass(cls, value: Any, check: Callable[[Any], Any]) -> Any:
        return value if isinstance(value, ScenarioObject) else check(value)
