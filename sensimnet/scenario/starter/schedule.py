"""The period, the budgets and the length of a first run."""

import math
from dataclasses import dataclass

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.core.costs import DAYS_PER_YEAR, SECONDS_PER_DAY
from sensimnet.network import PRESETS
from sensimnet.network.radios.ieee802154 import TURNAROUND_US

_RADIO = PRESETS["cc2420"].radio  # A scenario's default.
_SLOT_US = _RADIO.frame_us + TURNAROUND_US
_REPLICAS_EACH = (1, 2, 4, 8)  # From 1, which is the least that the fixed policies can plan.
_ASSUMED_PERIOD_S = 60
_ROUNDS = 10_000
_LONGEST_RUN_S = 5 * DAYS_PER_YEAR * SECONDS_PER_DAY  # Well within a sleeping node's battery.


@dataclass(frozen=True)
class Schedule:
    """A period with the reason for it, and budgets whose frames all fit in it."""

    period_s: float
    reason: str
    budgets: list[int]
    rounds: int


def choose_schedule(
    times_s: FloatArray | None, sensors: int, *, in_seconds: bool = True
) -> Schedule:
    """Take the period from the timestamps, unless two frames a sensor do not fit in it.

    >>> choose_schedule(np.arange(100) / 50, sensors=4)
    Schedule(period_s=0.02, reason='from the timestamps', budgets=[4, 8, 16], rounds=10000)
    """
    logged_s = None if times_s is None else _interval_s(times_s)
    period_s, reason = logged_s, "from the timestamps"
    if not in_seconds:
        reason += ", assumed to count seconds: check it, since battery life depends on it"
    if period_s is None:
        period_s = _ASSUMED_PERIOD_S
        reason = "assumed, as the file does not say: set it, since battery life depends on it"
    elif _frames(period_s) < 2 * sensors:
        period_s = math.ceil((_RADIO.wake_us + 4 * sensors * _SLOT_US) / 1e4) / 100
        reason = f"lengthened: the log's {logged_s:g} s is too short for {2 * sensors} frames"
    budgets = [each * sensors for each in _REPLICAS_EACH if each * sensors <= _frames(period_s)]
    rounds = min(_ROUNDS, max(int(_LONGEST_RUN_S / period_s), 1))
    return Schedule(period_s, reason, budgets, rounds)


def _frames(period_s: float) -> int:
    return (round(period_s * 1e6) - _RADIO.wake_us) // _SLOT_US


def _interval_s(times_s: FloatArray) -> float | None:
    """Return the usual time between rows, also where a coarse clock gives many rows one stamp."""
    moments, rows = np.unique(times_s, return_counts=True)
    if np.median(rows) > 2 and len(moments) > 1:  # The first and last stamps may be cut short.
        rows = rows[1:-1]
    if len(moments) < 2 or not len(rows):
        return None
    interval_s = float(np.median(np.diff(moments)) / np.median(rows))
    return round(interval_s) if interval_s >= 100 else float(f"{interval_s:.3g}")
