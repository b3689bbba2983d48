"""Building the world of a scenario: its rows, and which of them are held out."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.errors import InputError, listed
from sensimnet.core.model import LinearModel
from sensimnet.core.moments import Moments, check_covariance
from sensimnet.core.streams import Streams
from sensimnet.data import Layout, Rows, Targets, load_rows
from sensimnet.data.world import DrawnWorld, ReplayedWorld, World
from sensimnet.scenario import limits
from sensimnet.scenario.schema import Scenario
from sensimnet.scenario.schema.data import DataKeys, MeanTargetKeys, SyntheticKeys
from sensimnet.scenario.schema.sensors import SensorKeys
from sensimnet.scenario.values import spread, spread_all


@dataclass(frozen=True, eq=False)
class BuiltWorld:
    """A world, with what the output says about where it came from."""

    world: World
    model: LinearModel | None  # The true regression of drawn rows.
    test_rows: int | None = None
    split: str | None = None
    warnings: tuple[str, ...] = ()


def read_rows(scenario: Scenario) -> Rows | None:
    """Read the scenario's data file, if it has one."""
    data, names = scenario.data, scenario.sensors.names
    _check_names(names or [])
    if data.file is None:
        return None
    rows = load_rows(
        Path(data.file),
        file_layout(data),
        target=_file_target(data),
        sensors=tuple(names) if names else None,
        missing=data.missing,
        keep_gaps=data.gaps == "keep",
    )
    _check_names(list(rows.names))
    return rows


def targets_all_sensors(data: DataKeys) -> bool:
    """Tell whether every sensor is a target."""
    return [name.strip().lower() for name in data.targets or ()] == ["all"]


def target_weights(data: DataKeys, targets: tuple[str, ...]) -> FloatArray:
    """Return each target's share in the mean of their errors."""
    weights = np.array(spread(data.target_weights, targets, "data.target_weights", 1.0, "target"))
    if not weights.any():
        raise InputError("data.target_weights are all 0. Give some target a weight.")
    shares: FloatArray = weights / weights.sum()
    return shares


def _file_target(data: DataKeys) -> str | tuple[str, ...] | Targets:
    if data.targets is not None:
        return Targets(None if targets_all_sensors(data) else tuple(data.targets))
    if data.target is None:
        raise InputError("data.target is missing. Name the column to predict.")
    return tuple(data.target.mean) if isinstance(data.target, MeanTargetKeys) else data.target


def file_layout(data: DataKeys) -> Layout:
    """Return what the scenario says of its file's layout."""
    return Layout(
        columns=tuple(data.columns) if data.columns else None,
        sheet=data.sheet,
        delimiter=data.delimiter,
        decimal=data.decimal,
        encoding=data.encoding,
        header_line=data.header_line,
        day_first=data.day_first,
        long=(data.long.time, data.long.sensor, data.long.value) if data.long else None,
    )


def build_world(scenario: Scenario, rows: Rows | None) -> BuiltWorld:
    """Return the scenario's world, from the rows that `read_rows` gave."""
    if rows is not None:
        return _from_rows(scenario, rows)
    if scenario.data.synthetic is None:
        raise InputError("there are no rows. Give data.file, or a [data.synthetic] table.")
    return _synthetic(scenario.data.synthetic, scenario.sensors.names)


def noise_variances(sensors: SensorKeys, names: tuple[str, ...]) -> list[float]:
    """Return the variance of each sensor's fresh noise."""
    if sensors.noise_std is not None:
        return [std**2 for std in spread_all(sensors.noise_std, names, "sensors.noise_std")]
    if sensors.noise_variance is None:
        raise InputError(
            "sensors.noise_variance is missing. Give it or sensors.noise_std, from each sensor's "
            "datasheet; 0 is a noiseless sensor."
        )
    return spread_all(sensors.noise_variance, names, "sensors.noise_variance")


def _check_names(names: list[str]) -> None:
    limits.check(len(names), limits.SENSORS, "sensors", "Name fewer in sensors.names.")
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f'sensors.names has "{twice}" twice. Give each sensor once.')


def _synthetic(given: SyntheticKeys, named: list[str] | None) -> BuiltWorld:
    weights = given.coefficients
    if named is None and isinstance(weights, dict):
        named = [name for name in weights if name != "default"]
    count = len(weights) if isinstance(weights, list) else 1
    names = named or [f"x{number + 1}" for number in range(count)]
    if not names:
        raise InputError("data.synthetic.coefficients is empty. Give one for each sensor.")
    _check_names(names)
    coefficients = np.array(spread_all(weights, names, "data.synthetic.coefficients"))
    mean = np.array(spread(given.mean, names, "data.synthetic.mean", 0.0))
    model = LinearModel(coefficients, given.intercept)
    moments = Moments.from_model(
        names, model, mean, _covariance(given, names), given.residual_variance
    )
    return BuiltWorld(DrawnWorld(moments, moments), model)


def _covariance(given: SyntheticKeys, names: list[str]) -> FloatArray:
    key, typed = "data.synthetic.covariance", given.covariance
    if not (isinstance(typed, list) and typed and isinstance(typed[0], list)):
        variances = cast("float | list[float] | dict[str, float]", typed)
        return np.diag(np.array(spread(variances, names, key, 1.0), dtype=np.float64))
    if any(np.size(row) != len(names) for row in typed) or len(typed) != len(names):
        raise InputError(f"{key} must have {len(names)} rows of {len(names)}: one for each sensor.")
    matrix = np.array(typed, dtype=np.float64)
    check_covariance(matrix, key)
    return (matrix + matrix.T) / 2


def _from_rows(scenario: Scenario, rows: Rows) -> BuiltWorld:
    data = scenario.data
    if data.test_fraction == 0:
        split, held_out = None, 0
        world = ReplayedWorld(rows.names, rows.x, rows.y, rows.x, rows.y)
    else:
        timed = data.split == "time" or (data.split == "auto" and rows.times_s is not None)
        split = "time" if timed else "random"
        train, test = _split(data, rows, timed, scenario.run.seed)
        held_out = len(test)
        world = ReplayedWorld(rows.names, rows.x[train], rows.y[train], rows.x[test], rows.y[test])
    warnings = rows.warnings
    if len(world.y) < 3 * (len(rows.names) + 1):
        warnings += (
            f"{len(world.y)} training rows are few for {len(rows.names)} sensors, so the predicted "
            "error is too hopeful. Log more rows, or name fewer sensors.",
        )
    if not data.noise_included:
        return BuiltWorld(world, None, held_out, split, warnings)
    clean = [_less_noise(scenario, moments) for moments in (world.moments, world.test_moments)]
    warnings += _all_noise(scenario, world.moments)
    return BuiltWorld(DrawnWorld(*clean), None, held_out, split, warnings)


def _split(data: DataKeys, rows: Rows, timed: bool, seed: int) -> tuple[IntArray, IntArray]:
    """Return the places of the training rows and of the test rows, each in file order."""
    count = len(rows.y)
    held_out = max(round(count * data.test_fraction), 1)
    if count - held_out < 2:
        raise InputError(
            f"data.test_fraction = {data.test_fraction} leaves {count - held_out} of {count} rows "
            "to train on. Lower it; 0 trains and tests on all rows."
        )
    if not timed:
        order = Streams(seed).get("split").permutation(count)
    elif rows.times_s is not None:
        order = np.argsort(rows.times_s, kind="stable")
    else:
        order = np.arange(count)
    is_test = np.zeros(count, dtype=bool)
    is_test[order[-held_out:]] = True
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def _own_noise(sensors: SensorKeys, names: tuple[str, ...]) -> FloatArray:
    offsets = spread(sensors.offset_variance, names, "sensors.offset_variance", 0.0)
    return np.add(noise_variances(sensors, names), offsets, dtype=np.float64)


def _all_noise(scenario: Scenario, moments: Moments) -> tuple[str, ...]:
    """Warn of the sensors that have nothing left once their noise is taken off."""
    variance, noise = np.diag(moments.covariance), _own_noise(scenario.sensors, moments.names)
    lost = [moments.names[place] for place in np.flatnonzero((variance > 0) & (noise >= variance))]
    if not lost:
        return ()
    return (
        f"The noise given for {listed(lost)} is more than the rows vary, so data.noise_included "
        "leaves no signal there. Check the noise and its units.",
    )


def _less_noise(scenario: Scenario, moments: Moments) -> Moments:
    """Take the sensors' noise and offsets off, from a target that is made of sensors too."""
    names, target = moments.names, scenario.data.target
    noise = _own_noise(scenario.sensors, names)
    parts = target.mean if isinstance(target, MeanTargetKeys) else [str(target)]
    folded = [part.strip().casefold() for part in parts]
    share = np.array([name.strip().casefold() in folded for name in names]) / len(parts)
    return replace(
        moments,
        cross=moments.cross - share * noise,
        target_variance=max(moments.target_variance - float(share**2 @ noise), 0.0),
    ).less_noise(noise)
