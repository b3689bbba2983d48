"""Reading the log that a scenario names."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sensimnet.core.errors import InputError
from sensimnet.data.formats import Files
from sensimnet.data.layout import LAYOUT_KEYS, Layout
from sensimnet.data.names import repeated
from sensimnet.data.rows import Rows, Target, Targets, load_rows
from sensimnet.scenario.aims import alarm_of
from sensimnet.scenario.objects import ScenarioObject
from sensimnet.scenario.schema import Scenario
from sensimnet.scenario.schema.data import DataKeys, MeanTargetKeys
from sensimnet.scenario.values import (
    MAX_SENSORS,
    as_list,
    check_limit,
)


def read_rows(scenario: Scenario) -> Rows | None:
    """Read the scenario's data file, if it has one, into rows in the order of time."""
    data = scenario.data
    names = scenario.sensors.names
    check_sensor_names(names or [])
    if data.file is None:
        return None
    if scenario.fusion.recalibrate_rounds and data.target is None and data.targets is None:
        raise InputError(
            "fusion.recalibrate_rounds needs a true target to measure, but data.target is missing. "
            "Name the column to predict."
        )
    import pyarrow as pa

    rows = load_rows(
        log_files(data),
        file_layout(data),
        target=_file_target(data),
        sensors=tuple(names) if names else None,
        missing=data.missing,
        keep_gaps=data.gaps == "keep",
    )
    pa.default_memory_pool().release_unused()  # Arrow would keep what the columns took.
    check_sensor_names(rows.names)
    if rows.times_s is not None and (np.diff(rows.times_s) < 0).any():
        order = np.argsort(rows.times_s, kind="stable")
        rows = replace(rows, x=rows.x[order], y=rows.y[order], times_s=rows.times_s[order])
    if alarm := alarm_of(data):
        rows = replace(rows, y=alarm.fires(rows.y))
    return replace(rows, sha256=data.file.sha256) if isinstance(data.file, ScenarioObject) else rows


def log_files(data: DataKeys) -> Files:
    """Return the DataFrame of `data.file`, or its files, folders and patterns."""
    if isinstance(data.file, ScenarioObject):
        return data.file.value
    return [Path(name) for name in as_list(data.file or [])]


def file_layout(data: DataKeys) -> Layout:
    """Return what the scenario says of its file's layout."""
    keys = data.model_dump(include=set(LAYOUT_KEYS), exclude_none=True)
    keys["long"] = list(keys.get("long", {}).values())
    return Layout(**keys)


def targets_all_sensors(data: DataKeys) -> bool:
    """Tell whether every sensor is a target."""
    return [name.strip().lower() for name in data.targets or ()] == ["all"]


def check_sensor_names(names: Sequence[str]) -> None:
    check_limit(len(names), MAX_SENSORS, "sensors", "Name fewer in sensors.names.")
    if twice := repeated(names):
        raise InputError(f'sensors.names has "{twice[0]}" twice. Give each sensor once.')


def _file_target(data: DataKeys) -> Target:
    if data.targets is not None:
        return Targets(() if targets_all_sensors(data) else tuple(data.targets))
    if data.target is None:
        raise InputError("data.target is missing. Name the column to predict.")
    return tuple(data.target.mean) if isinstance(data.target, MeanTargetKeys) else data.target
