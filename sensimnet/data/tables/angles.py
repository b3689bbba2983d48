"""Directions in degrees, in which 359 is next to 0."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sensimnet.core.errors import InputError
from sensimnet.data.tables.sensor_log import SensorLog, Signal

_ANGLE_NAME = re.compile(
    r"dir|richtung|heading|bearing|azimuth|yaw|angle|vane|(?<![a-z])m?wd(?![a-z])|[(\[]°[)\]]", re.I
)


def wraps_round(signal: Signal) -> bool:
    """Tell whether a column is a direction, and jumps across the end of its scale."""
    low, high = np.fmin.reduce(signal.values), np.fmax.reduce(signal.values)
    if not (-180 <= low < high <= 360 and 300 < high - low <= 360):
        return False
    known = signal.values[~np.isnan(signal.values)]
    jumps = np.abs(np.diff(known))
    if _ANGLE_NAME.search(signal.name) or re.fullmatch(r"°|deg(?:rees|T)?", signal.unit):
        return bool((jumps > 300).any())
    # With no such name, readings must come right up to both ends, and leave by one for the other.
    fills = low >= 0 and all(len({*known[np.abs(known - end) < 5]}) > 2 for end in (0, 360))
    return bool(fills and 2 * (jumps > 300).sum() > (jumps > 100).sum())


def unwrapped(log: SensorLog, names: Sequence[str], wrap_deg: float | None = None) -> SensorLog:
    """Move the end of the scale for these columns to where the first half has fewest readings."""
    signals = [log.signal(name) for name in names]
    for signal in signals:
        if (beyond := np.abs(signal.values) > 720).any():
            raise InputError(
                f'{log.line(signal.lines[beyond][0])} has no angle for "{signal.name}". '
                "Add the value to data.missing, or take the column out of data.angles."
            )
    if not signals:
        return log
    if wrap_deg is None:
        early = np.concatenate([one.values[: len(one.values) // 2 + 1] for one in signals])
        counts = np.histogram(early[np.isfinite(early)] % 360, 36, (0, 360))[0]
        distances = np.abs((np.arange(36)[:, None] - np.arange(36) - 0.5 + 18) % 36 - 18)
        wrap_deg = 10.0 * int((counts / distances**2).sum(axis=1).argmin()) or 360.0
    moved = {
        one: replace(one, values=(one.values - wrap_deg) % 360 + wrap_deg - 360) for one in signals
    }
    return replace(log, signals=[moved.get(one, one) for one in log.signals], wrap_deg=wrap_deg)
