"""Giving each sensor, node or target its value: from one for all, a list, or a table by name."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from sensimnet.core.errors import InputError, listed, suggestion

T = TypeVar("T")
Default = TypeVar("Default")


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


def spread_all(
    value: T | list[T] | dict[str, T], names: Sequence[str], key: str, what: str = "sensor"
) -> list[T]:
    """Like `spread`, for a key that has no default of its own."""
    entries = spread(value, names, key, None, what)
    lacking = [name for name, entry in zip(names, entries, strict=True) if entry is None]
    if lacking:
        raise InputError(f"{key} has no value for {listed(lacking)}. Add them, or a `default`.")
    return [entry for entry in entries if entry is not None]
