"""Learning from plain rows, such as a user's arrays or pandas tables, with no network between."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sensimnet.core.aliases import Names
from sensimnet.core.arrays import FloatArray, check_paired
from sensimnet.core.errors import InputError, listed, suggestion
from sensimnet.core.model import LinearModel
from sensimnet.core.protocols import Learner
from sensimnet.core.streams import Streams
from sensimnet.learning.catalogue import make_learner
from sensimnet.learning.pairwise import WARM_READINGS, PairwiseLearner
from sensimnet.learning.scaling import marginal_moments
from sensimnet.learning.setting import Setting

Example = tuple[FloatArray, float]  # Every sensor's value, and the target.

_SCALES = ("standard", "centre", "none")
_MOST_FOR_PAIRWISE = 100  # With more sensors, pairs are seen too seldom, and a solve is slow.
_LARGEST_VALUE = 1e60  # Fourth powers of anything larger come close to overflow.
_BLOCK_ROUNDS = 4096


@dataclass(frozen=True, eq=False)
class TableModel(LinearModel):
    """A model learnt from a DataFrame, which finds its columns by name in another."""

    columns: Names

    def predict(self, x: ArrayLike) -> FloatArray:
        given = [str(name) for name in getattr(x, "columns", self.columns)]
        if given == list(self.columns):
            return super().predict(x)
        if lacking := [name for name in self.columns if name not in given]:
            raise InputError(
                f"x has no column {listed(lacking)}. Add it, or give x.to_numpy() to take the "
                "columns in order."
            )
        return super().predict(np.asarray(x)[:, [given.index(name) for name in self.columns]])


def learn(
    x: ArrayLike,
    y: ArrayLike,
    learner: str | None = None,
    *,
    sensors_per_round: int,
    readings: int,
    seed: int = 0,
    scale: str = "standard",
    norm_bound: float | None = None,
    step_constant: float | None = None,
) -> LinearModel:
    """Learn to predict `y` from `x`, while looking at only a few values of each row.

    Each round draws a row, with replacement, and shows the learner its target and the columns
    that it asks for. The finished model predicts from all the columns.

    Args:
        x: The sensors' values, of shape (rows, sensors): an array or a DataFrame.
        y: The target, of shape (rows,).
        learner: A name from `sensimnet list`. The default is "pairwise" for up to 100 sensors,
            and otherwise "balanced-ddaerr".
        sensors_per_round: The most values to look at in a round; at least 2.
        readings: The budget of values, over all rounds.
        seed: The same seed gives the same model.
        scale: "standard" centres each column and divides it by its spread, and "centre" only
            centres it; for that, a gradient learner first reads 50 whole rows. "none" leaves the
            columns alone, fits no intercept, and takes their mean squares from all of `x`.
        norm_bound: The largest norm of the scaled weights. The default comes from the data.
        step_constant: Multiplies a gradient learner's step. The default is 2, or 16 for those
            that wake every sensor.

    "pairwise" needs none of the last three, and ignores them.

    >>> x = np.random.default_rng(0).normal(size=(1000, 3))
    >>> model = learn(x, 5 + x @ [2, -1, 3], sensors_per_round=2, readings=20_000)
    >>> model.coefficients.round(), round(model.intercept)
    (array([ 2., -1.,  3.]), 5)
    """
    names, table = _checked_table(x, y)
    if not isinstance(scale, str) or scale not in _SCALES:
        raise InputError(f"scale cannot be {scale!r}. {suggestion(str(scale), _SCALES)}")
    for option, value in {"norm_bound": norm_bound, "step_constant": step_constant}.items():
        if value is not None and not (_is_number(value) and value > 0):
            raise InputError(f"{option} is {value!r}. Give a finite number above 0.")
    setting = Setting.ideal(
        names,
        sensors_per_round=_whole_number(sensors_per_round, "sensors_per_round", least=2),
        readings=_whole_number(readings, "readings", least=1),
        scale=scale,
        norm_bound=norm_bound,
        step_constant=step_constant,
        moments=marginal_moments(names, table) if scale == "none" else None,
        key_prefix="",
    )
    streams = Streams(_whole_number(seed, "seed", least=0))
    if learner is None:
        learner = "pairwise" if len(names) <= _MOST_FOR_PAIRWISE else "balanced-ddaerr"
    student = make_learner(str(learner), setting, streams.get("learner"))
    model = replay(student, drawn_rows(table[:, :-1], table[:, -1], streams.get("rows")))
    if isinstance(student, PairwiseLearner) and student.warming_up():
        warnings.warn(
            f"The model is still warming up, and may be worse than predicting the mean: some "
            f"sensor has fewer than {WARM_READINGS} readings. Give more readings.",
            stacklevel=2,
        )
    if hasattr(x, "columns"):
        return TableModel(model.coefficients, model.intercept, tuple(names))
    return model


def drawn_rows(x: FloatArray, y: FloatArray, rng: np.random.Generator) -> Iterator[Example]:
    """Yield rows for ever, drawn with replacement."""
    while True:
        for row in rng.integers(len(y), size=_BLOCK_ROUNDS).tolist():
            yield x[row], y.item(row)


def replay(learner: Learner, rows: Iterator[Example], until: float = math.inf) -> LinearModel:
    """Show the learner the sensors it asks for, until it has `until` readings or wants no more.

    Call it again, with the same rows and a later `until`, for the next point of a learning curve.
    """
    while learner.readings < until and (sensors := learner.choose()) is not None:
        values, target = next(rows)
        learner.observe(sensors, values[sensors], target)
    return learner.model()


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _whole_number(value: Any, option: str, least: int) -> int:
    if not _is_number(value) or value % 1 or value < least:
        raise InputError(f"{option} is {value!r}. Give a whole number, {least} or more.")
    return int(value)


def _checked_table(x: Any, y: Any) -> tuple[list[str], FloatArray]:
    """Return the names of the columns of `x`, and a table of those columns and then `y`."""
    values = _numbers(x, "x")
    target = _numbers(y, "y")
    if values.ndim != 2 or values.size == 0:
        raise InputError(
            f"x has shape {values.shape}. Give a row for each round and a column for each sensor."
        )
    if target.shape not in ((len(values),), (len(values), 1)):
        raise InputError(
            f"y has shape {target.shape}, but x has {len(values)} rows. Give one target for each."
        )
    check_paired(x, y)
    names = [str(name) for name in getattr(x, "columns", range(values.shape[1]))]
    table = np.column_stack([values, target])
    if not (usable := np.abs(table) < _LARGEST_VALUE).all():
        row, column = np.argwhere(~usable)[0]
        where = f"Column {names[column]} of x" if column < len(names) else "y"
        value = table[row, column]
        hint = "Use larger units." if np.isfinite(value) else "Drop or fill such rows first."
        raise InputError(f"{where} holds {value:g} in row {row} (counted from 0). {hint}")
    return names, table


def _numbers(given: Any, name: str) -> FloatArray:
    """Return real numbers as floats. NumPy alone would also turn dates into numbers."""
    try:
        array = np.asarray(given)
        if array.dtype.kind in "biufO":
            return np.ma.filled(np.ma.asarray(given, dtype=float), np.nan)
    except (TypeError, ValueError, OverflowError):
        pass
    types = given.dtypes.items() if hasattr(given, "columns") else []
    odd = [str(column) for column, dtype in types if dtype.kind not in "biuf"]
    hint = f"Leave out or convert {listed(odd)}." if odd else "Leave out text, dates and gaps."
    raise InputError(f"{name} must hold real numbers only, in rows of equal length. {hint}")
