"""Running a learner on plain rows, with no network between them."""

import math
from collections.abc import Iterator

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.core.model import LinearModel
from sensimnet.core.protocols import Learner

Example = tuple[FloatArray, float]  # every sensor's value, and the target

_BLOCK_ROUNDS = 4096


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
