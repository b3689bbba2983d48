"""Checks on what a caller of the Python interface hands over."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sensimnet.core.aliases import Names
from sensimnet.core.arrays import ArrayPair, FloatArray, IntArray, check_paired
from sensimnet.core.by_name import spread_all
from sensimnet.core.covariance import check_covariance
from sensimnet.core.errors import InputError, listed
from sensimnet.core.text import brief, numbered

PerSensor = ArrayLike | Mapping[str, float]
MOST_REPLICAS = 100_000  # Curves are tables, with a column for each number of replicas.
_LARGEST = 1e100  # Products of three such numbers are still finite.


def finite(value: Any, key: str) -> FloatArray:
    """Return `value` as a new array of finite numbers; `key` names it in a message."""
    try:
        given = np.asarray(value)
        if value is None or given.dtype.kind not in "biufO":
            raise TypeError
        numbers = np.where(np.ma.getmask(value), np.nan, given.astype(float))
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            f"{key} must hold numbers only, in rows of equal length, but is {brief(value)}."
        ) from None
    bad = ~(np.abs(numbers) < _LARGEST)
    if bad.any():
        where = f" at index {np.argwhere(bad)[0].tolist()}" if numbers.ndim else ""
        raise InputError(
            f"{key} holds {numbers[bad][0]:g}{where}. Give finite numbers, below {_LARGEST:g}."
        )
    return numbers


def number(value: object, key: str, signed: bool = False) -> float:
    """Return one finite number, which may be negative only if `signed`."""
    numbers = finite(value, key)
    if numbers.ndim or isinstance(value, bool):
        raise InputError(f"{key} must be one number, but is {brief(value)}.")
    if numbers < 0 and not signed:
        raise InputError(f"{key} is {numbers:g}. Give 0 or more.")
    return float(numbers)


def sensor_names(names: Iterable[object] | None, count: int) -> Names:
    """Return `count` distinct names: x1, x2, ... where none are given."""
    if names is None:
        return tuple(numbered("x", count))
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InputError(f"names must be a list of names, but is {brief(names)}.")
    texts = tuple(str(name) for name in names)
    if len(texts) != count:
        raise InputError(f"names has {len(texts)} entries for {count} sensors. Give one for each.")
    if len(set(texts)) < count:
        twice = next(name for name in texts if texts.count(name) > 1)
        raise InputError(f'Two sensors are named "{twice}". Give each a name of its own.')
    return texts


def labelled(value: Any) -> dict[str, Any] | None:
    """Return a dict, or a pandas series that has labels, by name; anything else gives `None`."""
    if isinstance(value, Mapping):
        return {str(name): each for name, each in value.items()}
    if hasattr(value, "items") and np.ndim(value) == 1:
        pairs = list(value.items())
        if [name for name, _ in pairs] != list(range(len(pairs))):
            return {str(name): each for name, each in pairs}
    return None


def per_sensor(
    value: Any,
    key: str,
    names: Sequence[str],
    default: float | None = None,
    signed: bool = False,
    noun: str = "sensor",
) -> FloatArray:
    """Return a value for each sensor, from one number, a list, or a dict by name.

    >>> per_sensor({"b": 2, "default": 1}, "noise_variance", ["a", "b", "c"])
    array([1., 2., 1.])
    """
    if (by_name := labelled(value)) is not None:
        value = spread_all({"default": default, **by_name}, names, key, noun)
    numbers = finite(value, key)
    if numbers.ndim == 0:
        numbers = np.full(len(names), numbers)
    if numbers.shape != (len(names),):
        size = f"{len(numbers)} values" if numbers.ndim == 1 else f"shape {numbers.shape}"
        raise InputError(
            f"{key} has {size} for {len(names)} {noun}s. Give one for each of {listed(names)}."
        )
    if not signed and (numbers < 0).any():
        first = int(np.argmax(numbers < 0))
        raise InputError(f'{key} is {numbers[first]:g} for "{names[first]}". Give 0 or more.')
    return numbers


def counts(value: object, key: str, names: Sequence[str], default: int | None = None) -> IntArray:
    """Return a whole number of replicas for each sensor."""
    numbers = per_sensor(value, key, names, default)
    bad = (numbers != np.round(numbers)) | (numbers > MOST_REPLICAS)
    if bad.any():
        first = int(np.argmax(bad))
        raise InputError(
            f'{key} is {float(numbers[first])!r} for "{names[first]}". '
            f"Give a whole number, at most {MOST_REPLICAS:,}."
        )
    return numbers.astype(int)


def covariance_matrix(value: Any, names: Sequence[str]) -> FloatArray:
    """Return a covariance, from a matrix or from the variances of independent sensors."""
    if labelled(value) is not None or finite(value, "covariance").ndim < 2:
        return np.diag(per_sensor(value, "covariance", names, default=1))
    matrix = finite(value, "covariance")
    if matrix.shape != (len(names), len(names)):
        raise InputError(
            f"covariance has shape {matrix.shape} for {len(names)} sensors. "
            "Give a square matrix with a row for each, or their variances."
        )
    columns = [str(column) for column in getattr(value, "columns", ())]
    if sorted(columns) == sorted(names):
        order = [columns.index(name) for name in names]
        matrix = matrix[np.ix_(order, order)]
    check_covariance(matrix, "covariance")
    return (matrix + matrix.T) / 2


def table_rows(x: Any, y: Any) -> ArrayPair:
    """Return complete rows: sensors as (rows, sensors), and one target or a column each."""
    for column, dtype in getattr(x, "dtypes", {}).items() if hasattr(x, "columns") else ():
        if dtype.kind not in "biuf":
            raise InputError(f'Column "{column}" of x holds {dtype}, not numbers. Leave it out.')
    sensors = finite(x, "x")
    target = finite(y, "y")
    if sensors.ndim == 1:
        sensors = sensors[:, None]
    if target.shape[1:] == (1,):
        target = target[:, 0]
    if (
        sensors.ndim != 2
        or target.ndim > 2
        or target.shape[:1] != sensors.shape[:1]
        or target.shape[1:] == (0,)
    ):
        raise InputError(
            f"x has shape {sensors.shape} and y has shape {target.shape}. "
            "Give x a column for each sensor, and y one value for each row of x, "
            "or a column of them for each target."
        )
    if len(target) < 2 or not sensors.shape[1]:
        raise InputError(f"x has shape {sensors.shape}. Give at least two rows and one sensor.")
    check_paired(x, y)
    return sensors, target


def targets(y: Any, count: int, weights: object) -> tuple[list[str], FloatArray]:
    """Return the names of the columns of `y`, and the weight of each."""
    unnamed = ["y"] if count == 1 else numbered("y", count)
    names = [str(name) for name in getattr(y, "columns", unnamed)]
    shares = per_sensor(weights, "target_weights", names, default=1, noun="target")
    if not shares.any():
        raise InputError("target_weights are all 0. Give at least one target a weight above 0.")
    return names, shares
