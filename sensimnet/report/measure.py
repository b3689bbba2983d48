"""How an error is shown: as RMSE in the target's unit, or for an alarm as its Brier score."""

import math
from typing import NamedTuple

from sensimnet.report.charts.axes import with_unit
from sensimnet.report.charts.series import Point
from sensimnet.report.words import NO_VALUE, number
from sensimnet.study.results import Interval


class Measure(NamedTuple):
    """Every method takes the stored `mse`.

    >>> Measure("°C").in_full(25), Measure("°C").cell(25), Measure(alarm=True).in_full(0.04)
    ('5.00 °C (MSE 25.00)', '5.00 (25.00)', '0.0400')
    """

    unit: str = ""
    alarm: bool = False

    @property
    def stored_name(self) -> str:
        return "Brier score" if self.alarm else "MSE"

    @property
    def heading(self) -> str:
        """What a `cell` holds."""
        return self.stored_name if self.alarm else f"{f'RMSE {self.unit}'.strip()} (MSE)"

    def label(self, kind: str = "") -> str:
        """Return the label of an axis of `value`s."""
        name = self.stored_name if self.alarm else with_unit("RMSE", self.unit)
        return f"{kind.capitalize()} {name}".strip()

    def value(self, mse: float) -> float:
        return mse if self.alarm else math.sqrt(max(mse, 0.0))

    def bare(self, mse: float) -> str:
        return number(self.value(mse), 3)

    def short(self, mse: float) -> str:
        return self.bare(mse) if self.alarm else f"{self.bare(mse)} {self.unit}".strip()

    def in_full(self, mse: float) -> str:
        return self.short(mse) if self.alarm else f"{self.short(mse)} (MSE {number(mse)})"

    def cell(self, mse: float | None) -> str:
        if mse is None:
            return NO_VALUE
        return number(mse) if self.alarm else f"{self.bare(mse)} ({number(mse)})"

    def verb(self, helper: str = "") -> str:
        """Return the words before a figure, after a `helper` such as "would" if there is one."""
        if self.alarm:
            return f"{helper + ' have' if helper else 'has'} a Brier score of"
        return f"{helper + ' miss' if helper else 'misses'} by"

    def point(self, x: float, mse: float, interval: Interval | None = None) -> Point:
        ends = interval and (self.value(interval[0]), self.value(interval[1]))
        return Point(x, self.value(mse), ends)
