"""Where nodes stand, and how strongly they hear one another."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.core.streams import Streams
from sensimnet.network.spec import PathLoss, Position


def scatter(
    names: Iterable[str], width_m: float, height_m: float, streams: Streams
) -> dict[str, Position]:
    """Place each node uniformly in a field. A node's place depends on its name alone."""
    draws = {name: streams.get("position", name).random(2).tolist() for name in names}
    return {name: (x * width_m, y * height_m) for name, (x, y) in draws.items()}


def path_loss_db(
    names: Sequence[str], positions: Mapping[str, Position], model: PathLoss, streams: Streams
) -> FloatArray:
    """Return the loss between each pair of radios; closer than 1 m counts as 1 m."""
    x_m, y_m = np.array([positions[name] for name in names]).T
    distance_m = np.maximum(np.hypot(x_m[:, None] - x_m, y_m[:, None] - y_m), 1.0)
    loss_db: FloatArray = model.reference_loss_db + 10 * model.exponent * np.log10(distance_m)
    if model.shadowing_db:
        loss_db += model.shadowing_db * _pair_normals(names, streams)
    return loss_db


def _pair_normals(names: Sequence[str], streams: Streams) -> FloatArray:
    """Return a symmetric table of standard normals, each fixed by its own two names.

    A stream for every pair would be too slow, so each name draws a key, and the sum of two keys
    goes through the SplitMix64 mixing function.
    """
    from scipy.special import ndtri

    keys = np.array(
        [streams.get("shadowing", name).integers(2**64, dtype=np.uint64) for name in names]
    )
    mixed = keys[:, None] + keys
    mixed = (mixed ^ (mixed >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> 27)) * np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> 31
    normals: FloatArray = ndtri(((mixed >> 12) + 0.5) / 2.0**52)
    return normals
