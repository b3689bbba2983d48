"""Writing the scenario: each choice, with the reason for it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sensimnet.core.aliases import Names
from sensimnet.core.errors import InputError, listed
from sensimnet.core.text import printable
from sensimnet.data.frame import Frame
from sensimnet.data.rows import Rows
from sensimnet.network.supply import BATTERY_CELLS
from sensimnet.rules.devices import QUANTITIES
from sensimnet.scenario.loading import checked_keys
from sensimnet.scenario.overrides import parse_key
from sensimnet.scenario.schema import Scenario
from sensimnet.scenario.starter.devices import quantity_in, shared_nodes
from sensimnet.scenario.starter.document import Draft
from sensimnet.scenario.starter.first_run import put_run, target_spreads
from sensimnet.scenario.starter.noise import GUESS, GUESSED_SHARE, NoiseEstimate, estimate_noise
from sensimnet.scenario.starter.reading import read_for_start
from sensimnet.scenario.values import spread_keys
from sensimnet.scenario.world import runs_in_order

_LEAST_TEST_ROWS = 5
_ALIKE_SPREADS = 5  # Targets whose standard deviations differ by more are of different kinds.


@dataclass(frozen=True)
class Starter:
    """A scenario's text, and lines that tell the user what was found and assumed."""

    text: str
    notes: Names


def starter_scenario(
    files: Path | Sequence[Path],
    target: str | None,
    folder: Path,
    settings: Mapping[str, Any] | None = None,
) -> Starter:
    """Return a scenario that runs as it is, once saved in `folder`.

    `settings` are any keys of a scenario. They guide the choices, and are written down as given.
    """
    files = [files] if isinstance(files, Path) else files
    given = checked_keys(settings or {})
    draft = Draft()
    draft.put("format", 1)
    paths = [_path_from(folder, file) for file in files]
    draft.put("data.file", paths if len(paths) > 1 else paths[0])
    log, rows, choices = read_for_start(draft, files, target, given)
    quantities = _quantities(rows, given) if given.nodes.device == "zigbee" else {}
    if unknown := [name for name, quantity in quantities.items() if quantity is None]:
        note = (
            f"no quantity in one of Zigbee's units could be told for {listed(unknown, 40)}. Where "
            "there is one, give it: --set sensors.quantity.NAME=temperature"
        )
        known = [name for name in rows.names if name not in unknown]
        if not known or given.sensors.names:
            raise InputError(f"--device zigbee: {note}.")
        rest = starter_scenario(files, target, folder, {**(settings or {}), "sensors.names": known})
        return Starter(rest.text, (*rest.notes, printable(f"Left out: {note}")))
    noise = estimate_noise(rows)
    in_order = runs_in_order(rows)
    what = "Every sensor" if rows.targets == rows.names else rows.target
    source = listed((_as_text(file.name or file.resolve().name) for file in files), 2)
    draft.put("title", f"{what} from {source}" + ", with guessed noise" * (not noise.is_series))
    _put_unit_or_weights(draft, rows)
    _put_split(draft, rows, noise, in_order or noise.is_series)
    _put_sensors(draft, log, rows.names, noise)
    draft.comment("sensors.unit", "For display. Write those that the log does not give.")
    for name in rows.names:
        draft.put(("sensors", "unit", name), rows.units.get(name, ""))
    for name, quantity in quantities.items():
        draft.put(("sensors", "quantity", name), quantity)
        if name not in rows.units:
            draft.put(("sensors", "unit", name), next(iter(QUANTITIES[str(quantity)].raw_units)))
    if quantities:
        draft.comment("sensors.node", "Name each node as Zigbee2MQTT does.")
        draft.put("radio.preset", "nrf52840", "a usual Zigbee transceiver")
    if given.nodes.battery_mah is None and given.nodes.device != "esphome":
        assumed = "cr2032" if quantities else "aa-alkaline"
        draft.put("nodes.battery", assumed, f"name yours: {', '.join(BATTERY_CELLS)}")
    period = put_run(draft, log, rows, given, in_order, noise)
    for key, value in (settings or {}).items():
        if parse_key(key)[:2] != ("data", "missing"):
            draft.put(parse_key(key), value)
    guesses = noise.methods.count(GUESS)
    how = f"guessed for {guesses} of {len(rows.names)} sensors" if guesses else "estimated"
    causes = "; ".join(f"{cause}: {count:,}" for cause, count in rows.dropped.items())
    notes = [
        f"Read {log.source} as: {log.found}",
        f"Rows: {rows.rows_read:,} read, {len(rows.y):,} used" + f" ({causes})" * bool(causes),
        f"Sensors: {listed(rows.names)}",
        *choices,
        f"Noise: {how}. The gain from more readings rests on it, so replace it from datasheets",
        period,
    ]
    return Starter(draft.text(), tuple(map(printable, [*notes, *rows.warnings])))


def _quantities(rows: Rows, given: Scenario) -> dict[str, str | None]:
    """Return each sensor's Zigbee quantity: as given, or else as its name and its unit tell."""
    typed = spread_keys(given, ("sensors.quantity", "sensors.unit"), rows.names)
    return {
        name: own.get("quantity")
        or quantity_in(name, own.get("unit", rows.units.get(name)), typical)
        for name, own, typical in zip(rows.names, typed, np.nanmedian(rows.x, axis=0), strict=True)
    }


def _path_from(folder: Path, file: Path) -> str:
    """Return a relative path to a file nearby, so that both can be moved, and else a full one."""
    full = file.resolve() if file.is_dir() else file.parent.resolve() / file.name
    start = folder.resolve()
    for climb, base in enumerate([start, *start.parents][:3]):
        if full.is_relative_to(base) and (climb == 0 or len(base.parts) > 2):
            path = "../" * climb + full.relative_to(base).as_posix()
            return _as_text(f"./{path}" if path.startswith("~") else path)
    return _as_text(full.as_posix())


def _as_text(path: str) -> str:
    """Replace the bytes of a path that are no text, which TOML could not hold."""
    return os.fsencode(path).decode(errors="replace")


def _put_unit_or_weights(draft: Draft, rows: Rows) -> None:
    """Write the targets' unit or, if they are of different kinds, their weights."""
    units = {rows.units.get(name, "") for name in rows.targets}
    spreads = target_spreads(rows)
    are_mixed = len(units - {""}) > 1 or spreads.max() > _ALIKE_SPREADS * np.median(spreads)
    if are_mixed and (spreads > 0).all():
        draft.comment(
            "data.target_weights",
            "The targets are of different kinds, so each counts by 1 / its variance.",
        )
        for name, spread in zip(rows.targets, spreads.tolist(), strict=True):
            draft.put(("data", "target_weights", name), float(f"{spread**-2:.3g}"))
    elif len(units) == 1:
        unit = units.pop()
        draft.put("data.unit", unit, "" if unit else "the log does not say: write it here")


def _put_split(draft: Draft, rows: Rows, noise: NoiseEstimate, in_order: bool) -> None:
    why = "the rows hold the sensors' noise already"
    if not noise.included:
        why = "the target follows the rows as logged, so the noise below comes on top"
    draft.put("data.noise_included", noise.included, why)
    if len(rows.y) / 4 < max(_LEAST_TEST_ROWS, len(rows.names) / 2):
        why = "too few rows to hold any out, so the errors will be too hopeful"
        draft.put("data.test_fraction", 0, why)
    elif in_order or rows.times_s is not None:
        draft.put("data.split", "time", "policies are tested on the latest quarter of the rows")
    else:
        draft.put("data.split", "auto", "policies are tested on a random quarter of the rows")


def _put_sensors(draft: Draft, log: Frame, names: Names, noise: NoiseEstimate) -> None:
    draft.put("sensors.names", names)
    draft.comment(
        "sensors.node", "These seem to share a device, and so its battery and its wake-up."
    )
    for name, node in shared_nodes({name: log.column(name) for name in names}).items():
        draft.put(("sensors", "node", name), node)
    advice = (
        "The variance of one reading's noise. These are estimates: replace each with the square of "
        "the noise (rms) in the sensor's datasheet."
    )
    if GUESS in noise.methods:
        advice += f" A guess is {GUESSED_SHARE:.0%} of the column's variance, or less."
    draft.comment("sensors.noise_variance", advice)
    for name, value, method in zip(names, noise.variance.tolist(), noise.methods, strict=True):
        draft.put(("sensors", "noise_variance", name), float(f"{value:.3g}"), method)
