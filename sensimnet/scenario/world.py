"""Building the world of a scenario: its rows, their times, and which of them are held out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from sensimnet.core.aliases import Names, Texts
from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.core.by_name import find_name, spread, spread_all
from sensimnet.core.covariance import check_covariance
from sensimnet.core.errors import InputError, listed
from sensimnet.core.model import LinearModel
from sensimnet.core.moments import Moments
from sensimnet.core.series import Series
from sensimnet.core.streams import Streams
from sensimnet.core.text import numbered
from sensimnet.data.alarm_world import DrawnAlarmWorld
from sensimnet.data.rows import Rows
from sensimnet.data.world import ConsecutiveWorld, DrawnWorld, ReplayedWorld, World
from sensimnet.scenario.aims import alarm_of
from sensimnet.scenario.log import (
    check_sensor_names,
    targets_all_sensors,
)
from sensimnet.scenario.schema import Scenario
from sensimnet.scenario.schema.data import DataKeys, MeanTargetKeys, SyntheticKeys
from sensimnet.scenario.schema.network import SensorKeys
from sensimnet.scenario.values import spread_key

LONG_GAP_STEPS = 10  # Rows that are closer than this are neighbours, as if none were missing.
PERIOD_TOLERANCE = 0.05
_LEAST_PERSISTENCE = 0.2
_NO_GAIN = "so remembering earlier rounds can gain nothing"
_JUDGED_ROWS = 20_000  # The last so many rows tell whether a log runs in order.


@dataclass(frozen=True, eq=False)
class BuiltWorld:
    """A world, and where it came from."""

    world: World
    model: LinearModel | None = None  # The true regression of drawn rows.
    # A file's rows, in the order of time. With no `split`, the two are the same.
    training: Series | None = None
    held_out: Series | None = None
    split: str | None = None
    warnings: Names = ()


def build_world(scenario: Scenario, rows: Rows | None, timed: bool = False) -> BuiltWorld:
    """Return the scenario's world, from the rows that `read_rows` gave.

    For a `timed` study, a file's test rows are replayed one after another in the order of time.
    """
    if rows is None:
        return _drawn_world(scenario, timed)
    data = scenario.data
    split = data.split if data.test_fraction else None
    if split == "auto":
        split = "time" if timed or has_time(rows) else "random"
    training, held_out = _split(scenario, rows, split)
    series = None if split == "random" else training
    weights = target_weights(data, rows.targets) if len(rows.targets) > 1 else None
    logged = ReplayedWorld(
        rows.names, training.x, training.y, held_out.x, held_out.y, rows.targets, weights, series
    )
    world: World = logged
    if data.noise_included:
        world = DrawnWorld(
            _less_noise(scenario, logged.moments), _less_noise(scenario, logged.test_moments)
        )
    if timed:
        world = ConsecutiveWorld(world, series, held_out, training if split == "time" else None)
    warnings = (*rows.warnings, *_about_rows(scenario, rows, logged, timed))
    return BuiltWorld(world, None, training, held_out, split, warnings)


def _split(scenario: Scenario, rows: Rows, split: str | None) -> tuple[Series, Series]:
    """Return the training rows and the test rows. Only a random split copies them."""
    clock = row_clock(rows)
    count = len(rows.y)

    def series(taken: slice | BoolArray) -> Series:
        gaps = missing_rounds(np.diff(clock[taken], prepend=clock[taken][0]))
        noisy = scenario.data.noise_included
        return Series(rows.x[taken], rows.y[taken], gaps, noisy, None, rows.resolution)

    whole = series(slice(None))
    if split is None:
        return whole, whole
    kept = count - max(round(count * scenario.data.test_fraction), 1)
    if kept < 2:
        raise InputError(
            f"data.test_fraction leaves {kept} of {count} rows to train on. Lower it; 0 trains and "
            "tests on all rows."
        )
    if split == "time":
        return whole[:kept], whole[kept:]
    is_test = Streams(scenario.run.seed).get("split").permutation(count).argsort() >= kept
    return series(~is_test), series(is_test)


def _about_rows(
    scenario: Scenario, rows: Rows, logged: ReplayedWorld, timed: bool
) -> Iterator[str]:
    """Warn of what keeps the figures from a log from meaning what they seem to."""
    names = rows.names
    if len(logged.y) < 3 * (len(names) + 1):
        yield (
            f"{len(logged.y)} training rows are few for {len(names)} sensors, so the predicted "
            "error is too hopeful. Log more rows, or name fewer sensors."
        )
    if scenario.data.noise_included:
        variance = logged.moments.covariance.diagonal()
        all_noise = (variance > 0) & (_own_noise(scenario.sensors, names) >= variance)
        if all_noise.any():
            yield (
                f"The noise given for {listed(compress(names, all_noise))} is more than the rows "
                "vary, so data.noise_included leaves no signal there. Check it and its units."
            )
    if logged.series is None and timed:
        yield f'A random split leaves no consecutive rows, {_NO_GAIN}. Set data.split = "time".'
    elif logged.series is None and runs_in_order(rows):
        yield (
            "The rows run in order, so a random split tests on the neighbours of training rows, "
            'and flatters every plan. Set data.split = "time".'
        )
    elif timed and _persistence(logged.x) < _LEAST_PERSISTENCE:
        yield (
            f"Each row is nearly unrelated to the one before, {_NO_GAIN}. If the rows were "
            "shuffled, use the log in its own order."
        )
    steps = np.diff(row_clock(rows))
    if timed and rows.step_s and (count := int((steps >= LONG_GAP_STEPS).sum())):
        yield (
            f"The log's times have {count} long gap{'s' * (count > 1)}, the longest of "
            f"{steps.max() * rows.step_s / 3600:.3g} hours. Nothing is scored or spent in a gap, "
            "and sensors start afresh after it."
        )


def has_time(rows: Rows) -> bool:
    """Tell whether a log has timestamps, or else runs in order."""
    return rows.times_s is not None or runs_in_order(rows)


def runs_in_order(rows: Rows) -> bool:
    """Tell whether each row is like the one before it, beyond what chance could make it."""
    return _persistence(rows.x) > max(0.5, 4 / min(len(rows.x), _JUDGED_ROWS) ** 0.5)


def _persistence(x: FloatArray) -> float:
    """Return the highest correlation that a sensor has with its own last value."""
    latest = np.ma.masked_invalid(x[-_JUDGED_ROWS:])
    centred = (latest - latest.mean(axis=0)).filled(0)
    shared = (centred[1:] * centred[:-1]).sum(axis=0)
    power = (centred**2).sum(axis=0)
    return float(np.max(shared / power.clip(1e-300)))


def row_clock(rows: Rows) -> FloatArray:
    """Return each row's time, in the log's own steps."""
    if rows.times_s is None or rows.step_s is None:
        return np.arange(len(rows.y), dtype=float)
    return rows.times_s / rows.step_s


def round_period_s(step_s: float) -> float:
    """Round a log's step to a period that a person would type: 599.98 s to 600."""
    return round(step_s) if step_s >= 100 else float(f"{step_s:.3g}")


def missing_rounds(steps: FloatArray) -> IntArray:
    """Return the rounds that are missing before each row, given its distance from the last."""
    gaps = np.where(steps >= LONG_GAP_STEPS, np.round(steps).clip(max=2**53) - 1, 0)
    return gaps.astype(int)


def target_weights(data: DataKeys, targets: Names) -> FloatArray:
    """Return each target's weight in the mean of their errors."""
    weights = np.array(spread_key(data, "data.target_weights", targets, "target"))
    if not weights.any():
        raise InputError("data.target_weights are all 0. Give some target a weight.")
    return weights


def true_moments(scenario: Scenario, like: Moments, rows: Series) -> Moments:
    """Return the moments of the true values in some rows, so less any noise that they include."""
    moments = like.of_rows(rows.x, rows.y)
    return _less_noise(scenario, moments) if scenario.data.noise_included else moments


def units_of(scenario: Scenario, rows: Rows | None, moments: Moments) -> Texts:
    """Return the unit of each sensor and target that has one: as given, or else as in the log."""
    units = rows.units if rows else {}
    of_sensors = spread_key(scenario.sensors, "sensors.unit", moments.names)
    given = [(name, scenario.data.unit) for name in moments.target_names]
    given += zip(moments.names, of_sensors, strict=True)
    return units | {name: unit for name, unit in given if unit}


def noise_variances(sensors: SensorKeys, names: Names) -> list[float]:
    """Return the variance of each sensor's fresh noise."""
    if sensors.noise_std is not None:
        return [std**2 for std in spread_all(sensors.noise_std, names, "sensors.noise_std")]
    if sensors.noise_variance is None:
        raise InputError(
            "sensors.noise_variance is missing. Give it or sensors.noise_std, from each sensor's "
            "datasheet; 0 is a noiseless sensor."
        )
    return spread_all(sensors.noise_variance, names, "sensors.noise_variance")


def _drawn_world(scenario: Scenario, timed: bool) -> BuiltWorld:
    data = scenario.data
    given = data.synthetic
    if given is None:
        raise InputError("there are no rows. Give data.file, or a [data.synthetic] table.")
    weights = given.coefficients
    named = scenario.sensors.names
    if named is None and isinstance(weights, dict):
        named = [name for name in weights if name != "default"]
    count = len(weights) if isinstance(weights, list) else 1
    names = named or numbered("x", count)
    if not names:
        raise InputError("data.synthetic.coefficients is empty. Give one for each sensor.")
    check_sensor_names(names)
    coefficients = np.array(spread_all(weights, names, "data.synthetic.coefficients"))
    mean = np.array(spread_key(given, "data.synthetic.mean", names))
    model = LinearModel(coefficients, given.intercept)
    moments = Moments.from_model(
        names, model, mean, _covariance(given, names), given.residual_variance
    )
    if isinstance(data.target, str):
        moments = replace(moments, target_names=(data.target,))
    if data.targets is not None:
        moments = _with_targets(moments, data)
    world = DrawnWorld(moments, moments, given.persistence, scenario.run.seed)
    warnings: Names = ()
    if timed and not given.persistence and all(each.kind != "drift" for each in scenario.faults):
        warnings = (
            f"Each drawn row is independent of the last, {_NO_GAIN}. Set "
            "data.synthetic.persistence, to 0.99 say.",
        )
    if (alarm := alarm_of(data)) and len(moments.target_names) == 1:
        return BuiltWorld(DrawnAlarmWorld(world, alarm), warnings=warnings)
    return BuiltWorld(world, None if data.targets else model, warnings=warnings)


def _with_targets(moments: Moments, data: DataKeys) -> Moments:
    """Make targets of the named sensors of drawn rows, and of their own target if it is named."""
    names = moments.names
    columns = [*names, *moments.target_names]
    typed = names if targets_all_sensors(data) else data.targets or ()
    targets = tuple(
        dict.fromkeys(find_name(name, columns, "data.targets", "sensor") for name in typed)
    )
    indices = [*range(len(names)), *map(columns.index, targets)]
    mean = moments.joint_mean[indices]
    joint = moments.joint_covariance[np.ix_(indices, indices)]
    return Moments.from_joint(names, mean, joint, targets, target_weights(data, targets))


def _covariance(given: SyntheticKeys, names: list[str]) -> FloatArray:
    key = "data.synthetic.covariance"
    typed: Any = given.covariance
    if not (isinstance(typed, list) and typed and isinstance(typed[0], list)):
        return np.diag(spread(typed, names, key, 1.0))
    count = len(names)
    if len(typed) != count or any(len(row) != count for row in typed):
        raise InputError(f"{key} must have {count} rows of {count}: one for each sensor.")
    matrix = np.array(typed, dtype=np.float64)
    check_covariance(matrix, key)
    return (matrix + matrix.T) / 2


def _own_noise(sensors: SensorKeys, names: Names) -> FloatArray:
    offsets = spread_key(sensors, "sensors.offset_variance", names)
    return np.add(noise_variances(sensors, names), offsets, dtype=np.float64)


def _less_noise(scenario: Scenario, moments: Moments) -> Moments:
    """Take the sensors' noise and offsets off, from targets that are made of sensors too."""
    names = moments.names
    target = scenario.data.target
    noise = _own_noise(scenario.sensors, names)
    count = len(names)
    made_of = [[name] for name in moments.target_names]
    if isinstance(target, MeanTargetKeys):
        made_of = [target.mean]
    fold = np.vectorize(lambda name: name.strip().casefold())
    share = np.array([np.isin(fold(names), fold(parts)) / len(parts) for parts in made_of])
    share *= alarm_of(scenario.data) is None
    share[list(moments.sensor_targets)] = 0  # These follow their sensors.
    joint = moments.joint_covariance
    joint[count:, :count] -= share * noise
    joint[:count, count:] = joint[count:, :count].T
    joint[count:, count:] -= share * noise @ share.T
    np.fill_diagonal(joint, joint.diagonal().clip(0))
    return moments.with_joint(joint).less_noise(noise)
