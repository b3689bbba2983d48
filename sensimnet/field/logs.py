"""A log, read for a stored plan: its sensors in the plan's order, and the truth if it is there."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.core.errors import InputError, listed, suggestion
from sensimnet.core.installation import Installation
from sensimnet.core.plan import Plan, installation_of
from sensimnet.core.series import Series
from sensimnet.data.layout import LAYOUT_KEYS
from sensimnet.data.rows import LogReadings, read_readings
from sensimnet.scenario.loading import checked_keys
from sensimnet.scenario.log import file_layout
from sensimnet.scenario.world import PERIOD_TOLERANCE, missing_rounds


@dataclass(frozen=True, eq=False)
class PlanLog:
    """The rows in the order of time. `series` has a column for each sensor, of NaN if it sleeps."""

    series: Series
    times_s: FloatArray | None
    dated: bool  # The times count from 1970, and not from the log's start.
    warnings: list[str]


def read_log_for(
    plan: Plan, files: Sequence[Path], settings: Mapping[str, Any], received: bool
) -> PlanLog:
    """Read a log as the plan's own was read, but for the `settings` of `[data]`."""
    site = installation_of(plan)
    sensors = list(compress(plan.sensors, plan.replicas))
    if not sensors:
        raise InputError("No sensor of this plan sends, so there is nothing to apply.")
    stored = {f"data.{key}": value for key, value in site.data_keys.items()}
    keys = checked_keys(stored | dict(settings)).data
    reading = [f"data.{key}" for key in ["missing", *LAYOUT_KEYS]]
    for key in settings:
        if ".".join(key.split(".")[:2]) not in reading:
            raise InputError(f"{key} is no key of a log's layout. {suggestion(key, reading)}")
    step_s = site.data_step_s or site.period_s
    truths = site.target_mean_of or site.targets
    log = read_readings(
        files,
        file_layout(keys),
        sensors,
        optional=[name for name in truths if name not in sensors],
        missing=keys.missing,
        round_s=step_s if received else None,
        wrap_deg=site.wrap_deg,
    )
    source = listed(map(str, files), 3)
    warnings = [*log.warnings, *_other_units(site, log, source)]
    if not received:
        warnings += _other_step(plan, log.step_s, source)
        step_s = log.step_s

    y = _columns(log, truths)
    if received:  # What a sensor sent is no truth to judge the answer by.
        y = np.where([name in sensors for name in truths], np.nan, y)
    if site.target_mean_of:
        y = y.mean(axis=1)
    if site.alarm:
        y = site.alarm.fires(y)
    steps = np.ones(len(y))
    if log.times_s is not None and step_s:
        steps[1:] = np.diff(log.times_s) / step_s
    series = Series(_columns(log, plan.sensors), y, missing_rounds(steps))
    return PlanLog(series, log.times_s, log.dated, warnings)


def _columns(log: LogReadings, names: Sequence[str]) -> FloatArray:
    """Return these columns, with NaN for one that the log lacks."""
    absent = np.full(len(log.values), np.nan)
    by_name = dict(zip(log.names, log.values.T, strict=True))
    return np.column_stack([by_name.get(name, absent) for name in names])


def _other_step(plan: Plan, step_s: float | None, source: str) -> Iterator[str]:
    site = installation_of(plan)
    planned_s = site.data_step_s or site.period_s
    if not step_s or not planned_s or abs(step_s - planned_s) <= PERIOD_TOLERANCE * planned_s:
        return
    differs = (
        f"{source} has a step of {step_s:g} s, and the plan is for a period of {planned_s:g} s"
    )
    if plan.timed and site.data_step_s:
        raise InputError(
            f"{differs}. Its rules count rounds, so resample the log or plan again from this one. "
            "If the log holds only what arrived, add --received."
        )
    yield f"{differs}. Each row was taken as one round."


def _other_units(site: Installation, log: LogReadings, source: str) -> Iterator[str]:
    for sensor in site.sensors:
        unit = log.units.get(sensor.sensor)
        if unit and sensor.unit and unit.casefold() != sensor.unit.casefold():
            yield (
                f'"{sensor.sensor}" is in {unit} in {source}, and the plan is for {sensor.unit}. '
                "Convert the column."
            )
