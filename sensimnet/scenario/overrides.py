"""Changing a scenario's keys: from `--set`, from Python, and for each point of a sweep."""

import copy
import re
import tomllib
from collections.abc import Mapping
from typing import Any

from sensimnet.core.aliases import Fields
from sensimnet.core.errors import InputError
from sensimnet.scenario.messages import Key, dotted
from sensimnet.scenario.objects import plain
from sensimnet.scenario.source import parse_toml

# Keys that stand in for one another: setting one drops the others.
RIVALS = (
    ("data", ("file", "synthetic")),
    ("data", ("target", "targets")),
    ("sensors", ("noise_variance", "noise_std")),
    ("link", ("noise_variance", "snr_db", "bit_error_rate")),
    ("budget", ("replicas", "energy_mj", "target_mse", "frames", "match", "within")),
    ("run", ("rounds", "days")),
    ("learning", ("readings", "total_energy_mj")),
)
_SETTING = re.compile(r"""((?:"(?:[^"\\]|\\.)*"|'[^']*'|[^="'])+)=(.*)""", re.DOTALL)


def parse_key(text: str) -> Key:
    """Split a key that is dotted and quoted as in TOML.

    >>> parse_key('sweep."link.loss"')
    ('sweep', 'link.loss')
    """
    try:
        level: Any = parse_toml(f"{text} = 0")
    except tomllib.TOMLDecodeError:
        level = None
    key: Key = ()
    while isinstance(level, dict) and len(level) == 1:
        [(name, level)] = level.items()
        key += (name,)
    if level != 0:
        raise InputError(
            f"{text} is not a key. Join its parts with dots, and put a name with spaces or "
            'signs in quotes: sensors.noise_variance."Temp (C)".'
        )
    return key


def parse_setting(text: str) -> tuple[str, Any]:
    """Split `KEY=VALUE`. The value is TOML, but plain text needs no quotes.

    >>> parse_setting("budget.replicas=[4, 8]"), parse_setting("link.kind=packet")
    (('budget.replicas', [4, 8]), ('link.kind', 'packet'))
    """
    match = _SETTING.fullmatch(text)
    if not match:
        raise InputError(f"--set {text} has no value. Write KEY=VALUE, as in run.seed=1.")
    key = match[1].strip()
    value = match[2].strip()
    try:
        return key, parse_toml(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError as error:
        if value.startswith(("[", "{")):
            raise InputError(
                f"--set {key}: {value} is not valid TOML. Close each bracket, put text in double "
                "quotes, and wrap the whole setting in single quotes for the shell."
            ) from error
        return key, value


def with_changes(tables: Fields, changes: Mapping[Key, Any]) -> Fields:
    """Return a copy of the tables with these keys set; `None` removes a key."""
    tables = copy.deepcopy(tables)
    for table, names in RIVALS:
        chosen = {key[1] for key in changes if key[:1] == (table,) and key[1:2]} & set(names)
        if chosen and isinstance(tables.get(table), dict):
            for name in set(names) - chosen:
                tables[table].pop(name, None)
    for key, value in changes.items():
        _put(tables, key, plain(value, key))
    return tables


def _put(tables: Fields, key: Key, value: Any) -> None:
    level: Any = tables
    for depth, name in enumerate(key[:-1], start=1):
        if isinstance(level, list):
            level = level[_fault_index(level, key[:depth])]
            continue
        inner = level.setdefault(name, {})
        if not isinstance(inner, dict) and key[:depth] != ("faults",):
            inner = level[name] = _by_name(tables, key[:depth], inner)
        level = inner
    if isinstance(level, list):
        level[_fault_index(level, key)] = value
    elif not isinstance(level, dict):
        raise InputError(f"{dotted(key[:-1])} is not a table, so {dotted(key)} cannot be set.")
    elif value is None:
        level.pop(key[-1], None)
    else:
        level[key[-1]] = value


def _fault_index(entries: list[Any], key: Key) -> int:
    """Return the index in `[[faults]]` that a key such as `faults.1` names."""
    number = key[-1]
    if not (number.isdecimal() and 1 <= int(number) <= len(entries)):
        raise InputError(
            f"{dotted(key)}: faults are numbered from 1 to {len(entries)}, as in faults.1.start_s."
        )
    return int(number) - 1


def _by_name(tables: Fields, key: Key, value: Any) -> Fields:
    """Rewrite a value for all sensors, or a list of them, as a table, so that one can change."""
    if not isinstance(value, list):
        has_names = key[0] not in ("budget", "network") or key == ("budget", "within")
        return {"default": value} if has_names else {}
    if key[0] in ("budget", "sweep"):
        return {}
    sensors = tables.get("sensors")
    sensors = sensors if isinstance(sensors, dict) else {}
    names = sensors.get("names")
    by_node = key[0] in ("nodes", "link") and key[-1] != "noise_variance" and "node" in sensors
    if by_node or not isinstance(names, list) or len(names) != len(value):
        raise InputError(f"{dotted(key)} is a list, so one name of it cannot be set. Set it whole.")
    return dict(zip(map(str, names), value, strict=True))
