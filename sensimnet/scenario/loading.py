"""From a file and its overrides to checked scenarios, one for each point of the sweep."""

import contextlib
import itertools
import math
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sensimnet.core.aliases import Fields, Overrides
from sensimnet.core.errors import InputError, listed
from sensimnet.core.files import refuse_newer
from sensimnet.network import PRESETS
from sensimnet.scenario.messages import Key, dotted, explain
from sensimnet.scenario.objects import ScenarioObject, as_text, objects_in, plain
from sensimnet.scenario.overrides import RIVALS, parse_key, with_changes
from sensimnet.scenario.schema import BUDGET_TERMS, FORMAT, Scenario
from sensimnet.scenario.source import SHIPPED_FOLDER, locate, read_toml
from sensimnet.scenario.values import (
    MAX_CELLS,
    any_of,
    check_limit,
)

Source = str | os.PathLike[str] | Mapping[str, Any]
# A report has 42 bytes above the MAC: headers for the network, security, application and cluster.
_ZIGBEE_DEFAULTS: Fields = {"link.kind": "packet", "radio.payload_bytes": 42}
_PATH_KEYS = (("data", "file"), ("network", "positions"), ("network", "links"))


@dataclass(frozen=True)
class SweepPoint:
    """One combination of the sweep's values, and the scenario that has them."""

    sweep: Fields
    scenario: Scenario


@dataclass(frozen=True)
class Loaded:
    """A checked scenario. Without a sweep it has one point."""

    name: str
    origin: str  # What messages call it: its path, or its shipped name.
    scenario: Scenario
    points: tuple[SweepPoint, ...]
    objects: dict[str, ScenarioObject]  # By key.


@contextlib.contextmanager
def blaming(origin: str) -> Iterator[None]:
    """Name the scenario in any complaint about its contents."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


def load(scenario: Source, overrides: Overrides = None) -> Loaded:
    """Check a scenario file, a shipped scenario or a dict of tables, with overrides by key."""
    dotted_keys = isinstance(scenario, Mapping) and any("." in str(key) for key in scenario)
    known = isinstance(scenario, str | os.PathLike | Mapping)
    if dotted_keys or not known or not isinstance(overrides or {}, Mapping):
        raise InputError(
            'Give a scenario\'s name, its path or its tables, as in {"run": {"rounds": 500}, ...}, '
            'and then any overrides as a dictionary: ("power-plant", {"run.rounds": 500}).'
        )
    path = Path("scenario") if isinstance(scenario, Mapping) else locate(scenario)
    is_shipped = path.parent == SHIPPED_FOLDER
    origin = path.stem if is_shipped else str(path)
    changes = {parse_key(key): value for key, value in (overrides or {}).items()}
    with blaming(origin):
        tables = plain(scenario) if isinstance(scenario, Mapping) else read_toml(path)
        refuse_newer("it", tables.get("format"), FORMAT)
        # The files of a shipped scenario are not shipped, so they are looked for in the shell's.
        tables = _overridden(tables, Path() if is_shipped else path.parent, changes)
        base = _validate(tables, changes)
        if is_shipped:
            _check_files(base, path.stem, changes)
        return Loaded(path.stem, origin, base, _points(base, tables), dict(objects_in(tables)))


def checked_keys(overrides: Mapping[str, Any]) -> Scenario:
    """Return a scenario of these keys alone, for a log that has no scenario yet."""
    changes = {parse_key(key): value for key, value in overrides.items()}
    return _validate(with_changes({}, changes), changes)


def _check_files(scenario: Scenario, name: str, changed: Collection[Key]) -> None:
    """Say where a shipped scenario's files come from, if this folder lacks them."""
    paths = [attrgetter(dotted(key))(scenario) for key in _PATH_KEYS if key not in changed]
    if lacking := [path for path in paths if isinstance(path, str) and not Path(path).exists()]:
        raise InputError(
            f"this folder lacks {listed(lacking)}. `sensimnet init --from {name}` prints the "
            "scenario, which says where its files come from."
        )


def _flat(table: Fields, within: Key = ()) -> Iterator[tuple[str, Any]]:
    """Yield the values of `[sweep]` by dotted key, which may stand with or without its quotes."""
    for name, values in table.items():
        key = (*within, name) if within else parse_key(name)
        if isinstance(values, dict):
            yield from _flat(values, key)
        else:
            yield dotted(key), values


def _anchored(value: Any, folder: Path) -> Any:
    """Return a file's path, or a list of them, as the shell's folder needs it."""
    if isinstance(value, list):
        return [_anchored(each, folder) for each in value]
    if type(value) is not str or not value:  # An object stands in for a file, or this is a mistake.
        return value
    return str(folder / os.path.expanduser(value.replace("\\", "/")))  # noqa: PTH111


def _overridden(tables: Fields, folder: Path, changes: dict[Key, Any]) -> Fields:
    """Return the tables of a file in this folder, with the overrides applied.

    A budget replaces the file's, and a key that is set is no longer swept.
    """
    for table, name in _PATH_KEYS:
        if isinstance(tables.get(table), dict) and name in tables[table]:
            tables[table][name] = _anchored(tables[table][name], folder)
    if isinstance(tables.get("sweep"), dict):
        tables["sweep"] = {
            key: _anchored(values, folder) if parse_key(key) in _PATH_KEYS else values
            for key, values in _flat(tables["sweep"])
            if parse_key(key) not in changes
        }
    given = [key for key, value in changes.items() if key[0] == "budget" and value is not None]
    if any(key[-1] not in BUDGET_TERMS for key in given) and isinstance(tables.get("budget"), dict):
        kept = {*BUDGET_TERMS, *(key[1] for key in given if len(key) > 2)}
        tables["budget"] = {key: value for key, value in tables["budget"].items() if key in kept}
    tables = with_changes(tables, changes)
    if isinstance(tables.get("sweep"), dict):
        tables["sweep"] = dict(_flat(tables["sweep"]))
    return tables


def _validate(tables: Fields, changed: Collection[Key], by: str = "as set") -> Scenario:
    try:
        scenario = Scenario.model_validate(tables)
    except ValidationError as error:
        key, message = explain(error)
        was_changed = any(key[: len(other)] == other[: len(key)] for other in changed)
        raise InputError(f"{by}, {message}" if was_changed else message) from None
    for table, names in RIVALS:
        values = getattr(scenario, table).model_dump(exclude_defaults=True)
        given = [name for name in names if name in values]
        if len(given) > 1:
            raise InputError(
                f"{table}.{given[0]} and {table}.{given[1]} stand in for each other. Keep one."
            )
    return _with_hardware_defaults(scenario)


def _with_hardware_defaults(scenario: Scenario) -> Scenario:
    """Fill in the keys whose defaults go with the radio or the device. They count as not typed."""
    zigbee = _ZIGBEE_DEFAULTS if "zigbee" in any_of(scenario.nodes.device) else {}
    for key, value in (zigbee | PRESETS[scenario.radio.preset].radio.defaults).items():
        table, name = key.split(".")
        keys = getattr(scenario, table)
        if name not in keys.model_fields_set:
            filled = keys.model_construct(keys.model_fields_set, **dict(keys) | {name: value})
            scenario = scenario.model_copy(update={table: filled})
    return scenario


def _points(base: Scenario, tables: Fields) -> tuple[SweepPoint, ...]:
    count = math.prod(map(len, base.sweep.values()))
    check_limit(count, MAX_CELLS, "cells", "Sweep fewer values.")
    keys = [parse_key(name) for name in base.sweep]
    if any(key[0] in ("sweep", "format") for key in keys):
        raise InputError("sweep: `sweep` and `format` cannot be swept. Remove that key.")
    unswept = {name: table for name, table in tables.items() if name != "sweep"}
    # By scenario, since the identical rows of a repeated value would be pooled as if repeats.
    points: dict[str, SweepPoint] = {}
    for values in itertools.product(*base.sweep.values()):
        changes = dict(zip(keys, values, strict=True))
        scenario = _validate(with_changes(unswept, changes), keys, "in [sweep]")
        sweep = as_text(dict(zip(base.sweep, values, strict=True)))
        points.setdefault(repr(scenario), SweepPoint(sweep, scenario))
    return tuple(points.values())
