"""What the fusion centre has of a sensor, by the number of its frames that arrived."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sensimnet.core.arrays import IntArray
from sensimnet.core.curves import Curves


def received_curves(sensors: Sequence[Any], responses: Sequence[Any], replicas: IntArray) -> Curves:
    """Return curves against frames. A frame that was averaged on its node holds every replica."""
    shape = len(sensors), int(replicas.max()) + 1
    gain, variance, bias = np.zeros(shape), np.full(shape, np.inf), np.zeros(shape)
    for place in np.flatnonzero(replicas):
        count, response = int(replicas[place]), responses[place]
        readings = np.arange(shape[1] - 1) + count - sensors[place].frames(count)
        readings = np.minimum(readings, count - 1)
        slope = gain[place, 1:] = response.slope[readings]
        bias[place, 1:] = response.bias[readings]
        np.divide(response.scatter[readings], slope**2, out=variance[place, 1:], where=slope**2 > 0)
    return Curves(gain, variance, bias)
