"""The array types in signatures, and a check on the arrays that users give."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensimnet.core.errors import InputError

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
ByTarget = Any  # A float for one target, and an array of (targets,) for several.


def check_paired(x: Any, y: Any) -> None:
    """Refuse pandas objects whose rows, taken in order, may not belong together."""
    if hasattr(x, "iloc") and hasattr(y, "iloc") and not x.index.equals(y.index):
        raise InputError(
            "x and y have different indexes, so their rows may not belong together. "
            "Align them, or give y.to_numpy() to pair them in order."
        )
