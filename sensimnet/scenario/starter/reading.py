"""Reading a log for a first scenario: its sheets, codes, angles, sensors and gaps."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sensimnet.core.errors import InputError
from sensimnet.core.text import printable
from sensimnet.data import Layout, Rows, Targets
from sensimnet.data.log import read_log
from sensimnet.data.rows import Target, select_rows
from sensimnet.data.tables.alignment import align
from sensimnet.data.tables.angles import unwrapped, wraps_round
from sensimnet.data.tables.missing_codes import without_missing
from sensimnet.data.tables.sensor_log import SensorLog, Signal
from sensimnet.scenario.log import file_layout, targets_all_sensors
from sensimnet.scenario.schema import Scenario
from sensimnet.scenario.starter.columns import (
    ChosenSensors,
    CodesByColumn,
    choose_sensors,
    find_codes,
    short_name,
    unfit_reasons,
)

_AFFORDABLE_LOSS = 0.2  # The share of rows that may be dropped for their gaps.


@dataclass(frozen=True)
class StartingLog:
    """A log, and the choices by which it gave its rows."""

    log: SensorLog  # before any code was taken out
    layout: Layout
    codes: CodesByColumn  # found, beside those that were given
    target: Target
    chosen: ChosenSensors
    complete_share: float  # of the rows that have a target
    keeps_gaps: bool
    rows: Rows


def read_for_start(files: Sequence[Path], target: str | None, given: Scenario) -> StartingLog:
    """Read a log, and choose whatever the `given` keys leave open."""
    data, names = given.data, given.sensors.names
    if target is None and isinstance(data.target, str):
        target = data.target
    wanted = [target] if target else [] if targets_all_sensors(data) else data.targets or []
    is_all = target is not None and target.lower() == "all"
    layout = file_layout(data)
    logged, layout = _with_sheets(files, layout, [*wanted * (not is_all), *(names or ())])
    if is_all := (is_all and not logged.has("all")) or (not target and targets_all_sensors(data)):
        wanted = []
    log, codes = find_codes(without_missing(logged, data.missing))
    if not (wanted or is_all):
        raise _listing(log)
    targets = [_target(log, name) for name in wanted]
    chosen = ChosenSensors([*map(log.signal, names)], {}) if names else choose_sensors(log, targets)
    used = list(dict.fromkeys(targets + chosen.sensors))
    if layout.angles is None:
        angles = tuple(short_name(log, signal) for signal in used if wraps_round(signal))
        layout = replace(layout, angles=angles or None)
    aligned = align(log, used, len(targets or used))
    with_target = ~np.isnan(aligned.columns[: len(targets or used)]).all(axis=0)
    share = float(aligned.complete.sum() / max(with_target.sum(), 1))
    keeps = data.gaps == "keep" if "gaps" in data.model_fields_set else share < 1 - _AFFORDABLE_LOSS
    spelt = tuple(short_name(log, signal) for signal in targets)
    predicted = spelt[0] if target and spelt else Targets(spelt or None)
    sensors = tuple(names or (short_name(log, signal) for signal in chosen.sensors))
    rows = select_rows(unwrapped(log, layout.angles or ()), predicted, sensors, keeps)
    codes = {one.name: codes[one.name] for one in used if one.name in codes}
    return StartingLog(logged, layout, codes, predicted, chosen, share, keeps, rows)


def _with_sheets(
    files: Sequence[Path], layout: Layout, wanted: list[str]
) -> tuple[SensorLog, Layout]:
    """Take all of a workbook's sheets, unless the others add nothing to the first."""
    log = read_log(files, layout, wanted)
    only = [warning for warning in log.warnings if warning.startswith("Only the sheet")]
    if not only:
        return log, layout
    with suppress(InputError):
        whole = read_log(files, replace(layout, sheet="all"), wanted)
        if whole.size == log.size and len(whole.signals) == len(log.signals):
            if len(only) == 1 and (name := re.search(r'sheet "(.*)"$', log.parts[0])):
                rest = [warning for warning in log.warnings if warning not in only]
                note = "The other sheets repeat these rows, and were left out."
                return replace(log, warnings=[note, *rest]), replace(layout, sheet=name[1])
        elif all(map(whole.has, wanted)):
            return whole, replace(layout, sheet="all")
    return log, layout


def _listing(log: SensorLog) -> InputError:
    reasons = list(unfit_reasons(log).items())
    lines = [f'  "{printable(one.name)}"' + f"  ({why})" * bool(why) for one, why in reasons[:200]]
    more = [f"  and {len(reasons) - 200:,} more"] * (len(reasons) > 200)
    start = f'Name the column to predict, or "all", with --target. {log.source} ({log.found}) has:'
    return InputError("\n".join([start, *lines, *more]))


def _target(log: SensorLog, name: str) -> Signal:
    signal = log.signal(name)
    reason = unfit_reasons(replace(log, signals=[signal]))[signal]
    if reason in ("empty", "constant", "text", "a time"):
        raise InputError(
            f'The column "{signal.name}" of {log.source} is {reason}, so there is nothing to '
            "predict. Name a column of readings with --target; without it, they are listed."
        )
    return signal
