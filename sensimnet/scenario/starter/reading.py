"""Reading a log for a first scenario: its sheets, codes, grid, totals, angles, sensors and gaps."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sensimnet.core.errors import InputError, listed
from sensimnet.core.text import printable
from sensimnet.data.corrections import without_missing, wraps_round
from sensimnet.data.frame import Columns, Frame
from sensimnet.data.layout import Layout
from sensimnet.data.log import read_log
from sensimnet.data.rounds import grid_step_s, in_rounds, written_on_change
from sensimnet.data.rows import Rows, Target, Targets, select_rows
from sensimnet.scenario.log import file_layout, targets_all_sensors
from sensimnet.scenario.schema import Scenario
from sensimnet.scenario.starter.columns import (
    Codes,
    Reasons,
    fault_in,
    find_codes,
    is_running_total,
    left_out_reasons,
    short_name,
    unfit_reasons,
    usable,
)
from sensimnet.scenario.starter.document import Draft, as_toml

_LEAST_COMPLETE_SHARE = 0.8  # With fewer complete rows than this, gaps are kept.


def read_for_start(
    draft: Draft, files: Sequence[Path], target: str | None, given: Scenario
) -> tuple[Frame, Rows, list[str]]:
    """Read a log, and write down each choice that the `given` keys leave open.

    Return the log, its rows, and a note for each choice and for the columns that were left out.
    """
    data = given.data
    names = given.sensors.names or []
    target = target or (data.target if isinstance(data.target, str) else "")
    is_all = target.lower() == "all" if target else targets_all_sensors(data)
    wanted = [] if is_all else [target] if target else data.targets or []
    logged, layout = _with_sheets(files, file_layout(data), wanted + names)
    log, codes = find_codes(without_missing(logged, data.missing))
    targets = list(map(log.column, [target] if is_all and log.has(target) else wanted))
    reasons = unfit_reasons(log)
    _check_targets(log, reasons, targets, is_all)
    sensors = [*map(log.column, names)] or usable(reasons)
    layout = _with_grid_and_totals(log, targets + sensors, layout, data.model_fields_set)
    reasons = {} if names else left_out_reasons(log, layout, targets)
    left_out = [
        f"Left out ({why}): "
        + listed(short_name(log, one) for one in reasons if reasons[one] == why)
        for why in dict.fromkeys(filter(None, reasons.values()))
    ]
    if not names and not (sensors := usable(reasons)):
        what = f'to predict "{targets[0].name}" from' if targets else "of readings"
        hint = "It needs a further column of readings, with three rows or more."
        raise InputError(". ".join([f"{log.source} has no column {what}", *left_out, hint]))
    used = list(dict.fromkeys(targets + sensors))
    layout = replace(
        layout,
        angles=layout.angles or [short_name(log, one) for one in used if wraps_round(one)],
        totals=[name for name in layout.totals if log.column(name) in used],
    )
    needed = len(targets or used)
    with_target = (
        in_rounds(log, used, layout, needed).table().dropna(how="all", subset=range(needed))
    )
    share = with_target.notna().all(axis=1).mean()
    keeps = (
        data.gaps == "keep" if "gaps" in data.model_fields_set else share < _LEAST_COMPLETE_SHARE
    )
    spelt = tuple(short_name(log, column) for column in targets)
    predicted: Target = Targets(spelt)
    if target and spelt:
        predicted = spelt[0]
        draft.put("data.target", predicted)
    else:
        draft.put("data.targets", list(spelt) or "all")
    names = names or [short_name(log, column) for column in sensors]
    rows = select_rows(log, layout, predicted, tuple(names), keeps)
    hint = " To name the columns, add columns = [...]." * (not log.has_header)
    draft.comment("data", f"Read as: {log.found}.{hint}")
    draft.comment("sensors", *left_out)
    missing = _declared(logged, {one.name: codes[one.name] for one in used}, data.missing)
    notes = []
    for key, value, why in [
        ("sheet", layout.sheet, "this holds the log"),
        ("hold", layout.hold, "the log was written on change, so a value stands until the next"),
        ("step_s", layout.step_s, "the grid of rounds that the readings are put on"),
        ("totals", layout.totals, "these are cumulative, so their increase in a round is read"),
        ("angles", layout.angles, "these cross north, where 359° is next to 0°"),
        ("gaps", keeps and "keep", f"{share:.0%} of the rows are complete"),
        ("missing", missing, "check that these codes mean no value"),
    ]:
        if value:
            draft.put(f"data.{key}", value, why)
            notes.append(" ".join(f"Set data.{key} = {as_toml(value).as_string()}: {why}".split()))
    # The user named these columns, so they stay whatever is wrong with them.
    notes += [
        f'"{one.name}" is faulty: {fault}. Correct those rows of the log, or delete them.'
        for one in used
        if one not in reasons and (fault := fault_in(one.values, layout.hold))
    ]
    return log, rows, notes + left_out


def _declared(log: Frame, found: Codes, given: list[Any] | Codes) -> list[Any] | Codes:
    """Add the `found` codes to the given ones: for the whole log, unless one is a reading too."""
    codes = list(dict.fromkeys(code for own in found.values() for code in own))
    if isinstance(given, list):
        others = ((name, code) for name in found for code in codes if code not in found[name])
        if not any(code in log.column(name).values for name, code in others):
            return given + codes
        given = {"default": given} if given else {}
    told = {name if name == "default" else log.column(name).name: given[name] for name in given}
    default = told.get("default", [])
    return told | {name: told.get(name, default) + own for name, own in found.items() if own}


def _with_sheets(files: Sequence[Path], layout: Layout, wanted: list[str]) -> tuple[Frame, Layout]:
    """Take all of a workbook's sheets, unless the others add nothing to the first."""
    log = read_log(files, layout, wanted)
    only = [one for one in log.warnings if one.startswith("Only the sheet")]
    with suppress(InputError):
        whole = read_log(files, replace(layout, sheet="all"), wanted) if only else log
        if whole.row_count > log.row_count and all(map(whole.has, wanted)):
            return whole, replace(layout, sheet="all")
        if len(only) == 1 and (name := re.search(r'sheet "(.*)"$', log.parts[0])):
            log.warnings[log.warnings.index(only[0])] = "The other sheets add no rows to these."
            return log, replace(layout, sheet=name[1])
    return log, layout


def _check_targets(log: Frame, reasons: Reasons, targets: Columns, is_all: bool) -> None:
    """Refuse a target that has no readings. If none is named, list the columns."""
    if not (targets or is_all):
        start = (
            f'Name the column to predict, or "all", with --target. {log.source} ({log.found}) has:'
        )
        lines = [
            f'  "{printable(one.name)}"' + f"  ({why})" * bool(why) for one, why in reasons.items()
        ]
        raise InputError("\n".join([start, *lines]))
    for column in targets:
        if reasons[column] in ("empty", "constant", "text", "a time"):
            raise InputError(
                f'The column "{column.name}" of {log.source} is {reasons[column]}, so there is '
                "nothing to predict. Name a column of readings with --target; without it, they are "
                "listed."
            )


def _with_grid_and_totals(
    log: Frame, columns: Columns, layout: Layout, given_keys: set[str]
) -> Layout:
    """Find out whether the columns were written on change, and which are running totals."""
    if "hold" not in given_keys:
        layout = replace(layout, hold=written_on_change(log, columns))
    if layout.hold and not layout.step_s:
        layout = replace(layout, step_s=grid_step_s(log, columns))
    if "totals" in given_keys or log.one_node is not None:
        return layout
    totals = (short_name(log, one) for one in dict.fromkeys(columns) if is_running_total(log, one))
    return replace(layout, totals=list(totals))
