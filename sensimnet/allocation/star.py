"""The network of a problem that has no scenario."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.costs import DAYS_PER_YEAR, SECONDS_PER_DAY, Costs
from sensimnet.core.curves import Curves, Noise, averaging_curves

_VOLTAGE = 3.0
_SLEEP_MA, _RX_MA, _TX_MA = 0.0051, 18.8, 17.4
_WAKE_US, _TURNAROUND_US, _AIR_US = 1000, 192, 608
_PERIOD_S = 1.0
_BATTERY_MAH = 2500
_SELF_DISCHARGE_PER_YEAR = 0.02


@dataclass(frozen=True, eq=False)
class PlainStar:
    """A CC2420 node for each sensor, one lossless hop from the fusion centre.

    It costs what a default scenario's star does, but a round has room for any number of frames.
    """

    names: tuple[str, ...]
    signal_variance: FloatArray
    noise_variance: FloatArray
    offset_variance: FloatArray
    exact: bool = True

    @cached_property
    def costs(self) -> Costs:
        """What replicas cost."""
        count = len(self.names)
        each = np.ones(count)
        frame_mj = _above_sleep_mj(_RX_MA, _TURNAROUND_US) + _above_sleep_mj(_TX_MA, _AIR_US)
        battery_mj = _BATTERY_MAH * 3600 * _VOLTAGE
        rounds_per_year = DAYS_PER_YEAR * SECONDS_PER_DAY / _PERIOD_S
        return Costs(
            nodes=self.names,
            sleep_mj=each * _VOLTAGE * _SLEEP_MA * _PERIOD_S,
            wake_mj=each * _above_sleep_mj(_RX_MA, _WAKE_US),
            serves=np.eye(count, dtype=np.bool_),
            carries=np.eye(count, dtype=np.bool_),
            reading_mj=np.zeros((count, count)),
            frame_mj=np.eye(count) * frame_mj,
            empty_slot_mj=np.zeros((count, count)),
            frame_us=each * (_TURNAROUND_US + _AIR_US),
            one_frame=np.zeros(count, dtype=np.bool_),
            available_us=np.inf,
            period_s=_PERIOD_S,
            battery_mj=each * battery_mj,
            self_discharge_mj=each * battery_mj * _SELF_DISCHARGE_PER_YEAR / rounds_per_year,
        )

    @property
    def noise(self) -> Noise:
        """The sensors' own noise: the links add none, and lose nothing."""
        each = np.ones(len(self.names))
        return Noise(self.noise_variance, self.offset_variance, 0 * each, delivery=each)

    def curves(self, most: int) -> Curves:
        """Return what 0 to `most` replicas deliver."""
        delivery = np.ones(len(self.names))
        return averaging_curves(
            self.signal_variance, self.noise_variance, self.offset_variance, delivery, most
        )

    def received(self, replicas: IntArray) -> Curves:
        """Return what each number of frames tells: no frame is lost, so these are the curves."""
        return self.curves(int(replicas.max()))

    def under_load(self, replicas: IntArray) -> "PlainStar":
        """Return the star itself: its frames never meet."""
        return self


def _above_sleep_mj(current_ma: float, duration_us: int) -> float:
    return _VOLTAGE * (current_ma - _SLEEP_MA) * duration_us * 1e-6
