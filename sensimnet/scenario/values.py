"""The kinds of value in a scenario, and spreading one over the sensors or the nodes."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, Discriminator, Field, Tag

from sensimnet.core.errors import InputError, listed, suggestion

T = TypeVar("T")
Default = TypeVar("Default")

ONE, LIST, TABLE = "<one>", "<list>", "<table>"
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


class _OrOne:
    """Tells editors, through the JSON Schema, that a lone value will do for a list."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        several = handler(schema)
        return {"anyOf": [several, several["items"]]}


Number = Annotated[float, Field(ge=-_LARGEST, le=_LARGEST)]
NotNegative = Annotated[float, Field(ge=0, le=_LARGEST)]
Positive = Annotated[float, Field(gt=0, le=_LARGEST)]
Probability = Annotated[float, Field(ge=0, le=1)]
Decibels = Annotated[float, Field(ge=-300, le=300)]
Whole = Annotated[T, BeforeValidator(_whole)]  # 1e4 will do for 10000.
Count = Whole[Annotated[int, Field(ge=0)]]
Name = Annotated[str, Field(min_length=1), BeforeValidator(_name)]  # Node 7 is node "7".
Word = Annotated[T, BeforeValidator(_word)]  # In any letter case.
Several = Annotated[list[T], Field(min_length=1), BeforeValidator(as_list), _OrOne()]
Each = Annotated[
    Annotated[T, Tag(ONE)] | Annotated[list[T], Tag(LIST)] | Annotated[dict[str, T], Tag(TABLE)],
    Discriminator(shape),
]


def find_name(name: str, known: Sequence[str], key: str, what: str) -> str:
    """Return the known name that `name` stands for, whatever its case and outer spaces."""
    if name in known:
        return name
    alike = [other for other in known if other.strip().casefold() == name.strip().casefold()]
    if len(alike) != 1:
        raise InputError(f'{key}: there is no {what} "{name}". {suggestion(name, known)}')
    return alike[0]


def spread(
    value: T | list[T] | dict[str, T] | None,
    names: Sequence[str],
    key: str,
    default: Default,
    what: str = "sensor",
) -> list[T | Default]:
    """Return a value for each name, from one for all, a list in order, or a table by name.

    >>> spread({"b": 5, "default": 1}, ["a", "b", "c"], "sensors.reading_mj", default=0)
    [1, 5, 1]
    """
    if isinstance(value, list):
        if len(value) != len(names):
            raise InputError(
                f"{key} has {len(value)} values for {len(names)} {what}s ({listed(names)}). "
                "Give one for each, one for all, or a table by name."
            )
        return list(value)
    if not isinstance(value, Mapping):
        return [default if value is None else value] * len(names)
    given = {
        find_name(name, names, key, what): entry
        for name, entry in value.items()
        if name != "default"
    }
    return [given.get(name, value.get("default", default)) for name in names]


def spread_key(table: BaseModel, key: str, names: Sequence[str], what: str = "sensor") -> list[Any]:
    """Like `spread`, for a dotted key of this table, with the default that the schema gives it."""
    name = key.rpartition(".")[2]
    return spread(getattr(table, name), names, key, type(table).model_fields[name].default, what)


def spread_all(value: T | list[T] | dict[str, T], names: Sequence[str], key: str) -> list[T]:
    """Like `spread`, for a key that has no default of its own."""
    entries = spread(value, names, key, None)
    lacking = [name for name, entry in zip(names, entries, strict=True) if entry is None]
    if lacking:
        raise InputError(f"{key} has no value for {listed(lacking)}. Add them, or a `default`.")
    return [entry for entry in entries if entry is not None]
