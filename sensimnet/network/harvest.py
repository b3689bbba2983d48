"""Harvested power, and how long it keeps a node's store from running flat.

Plans assume the worst: the store is full just as the darkest stretch of the cycle begins.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from sensimnet.core.arrays import ArrayPair, FloatArray, largest_that

_MOST_LENGTHS = 1500  # Of the stretches that are searched. Those between them get a lower bound.


@dataclass(frozen=True, eq=False)
class Cycle:
    """Levels that each hold for `step_s`, and then start again. None is negative."""

    levels: FloatArray
    step_s: float

    @cached_property
    def edges_s(self) -> FloatArray:
        return np.arange(len(self.levels) + 1, dtype=float) * self.step_s

    @cached_property
    def totals(self) -> FloatArray:
        """The integral up to each edge."""
        return np.append(0.0, np.cumsum(self.levels) * self.step_s)

    def total(self, until_s: ArrayLike) -> FloatArray:
        """Return the integral from time 0.

        >>> Cycle(np.array([0.0, 2.0]), step_s=10).total([15, 60])
        array([10., 60.])
        """
        cycles, rest_s = np.divmod(until_s, self.edges_s[-1])
        return np.asarray(cycles * self.totals[-1] + np.interp(rest_s, self.edges_s, self.totals))

    def reaches_s(self, total: float) -> float:
        """Return when the integral first comes to an amount above 0."""
        return first_reached(self.edges_s, self.totals, self.totals[-1], total)

    @cached_property
    def darkest(self) -> ArrayPair:
        """Lengths up to one cycle, and the least that any stretch so long holds; linear between."""
        levels = self.levels
        count = len(levels)
        steps = np.unique(np.append(0, np.geomspace(1, count, _MOST_LENGTHS).round())).astype(int)
        twice = np.append(self.totals[:-1], self.totals + self.totals[-1])
        least = np.array([(twice[n : n + count] - twice[:count]).min() for n in steps])
        lengths_s = steps * float(self.step_s)
        # A stretch of a length that was skipped may gain slowest at first, and fastest after that.
        before = np.flatnonzero((np.diff(steps) > 1) & (np.ptp(levels) > 0))
        gap_s = np.diff(lengths_s)[before]
        gain = np.diff(least)[before]
        slow_s = ((levels.max() * gap_s - gain) / np.ptp(levels)).clip(0, gap_s)
        return (
            np.insert(lengths_s, before + 1, lengths_s[before] + slow_s),
            np.insert(least, before + 1, least[before] + levels.min() * slow_s),
        )


STEADY = Cycle(np.ones(1), step_s=86_400)


@dataclass(frozen=True)
class Harvest:
    """A node's harvested power: `scale_mw` times the `expected` cycle, or the one `met` in a run.

    A round is paid for at its start, and its harvest counts from its end. So a drain d gets
    through a stretch of length t if d × (t + a round) is at most the store and the stretch's gain.
    """

    scale_mw: float
    expected: Cycle = STEADY
    met: Cycle = STEADY

    @property
    def mean_mw(self) -> float:
        return self.scale_mw * float(self.expected.levels.mean())

    @lru_cache(maxsize=4096)  # noqa: B019  Every budget of a lifetime asks again, for each node.
    def allowance_mw(self, store_mj: float, period_s: float, lifetime_s: float) -> float:
        """Return the most that may be drained, for no stretch in a life to empty the store."""
        return largest_that(lambda mw: self.lifetime_s(store_mj, period_s, mw) >= lifetime_s)

    def needed_mj(self, period_s: float, drain_mw: float) -> float:
        """Return the least store that this drain never empties."""
        lengths_s, least = self.expected.darkest
        short_mj = drain_mw * lengths_s - self.scale_mw * least
        return math.inf if short_mj[-1] > 0 else float(short_mj.max() + drain_mw * period_s)

    def lifetime_s(self, store_mj: float, period_s: float, drain_mw: float) -> float:
        """Return the shortest stretch in which this drain empties the store."""
        spare_mj = store_mj - drain_mw * period_s
        if spare_mj < 0:
            return store_mj / drain_mw
        lengths_s, least = self.expected.darkest
        short_mj = drain_mw * lengths_s - self.scale_mw * least
        return period_s + first_reached(lengths_s, short_mj, short_mj[-1], spare_mj)

    def run_lifetime_s(self, store_mj: float, drain_mw: float) -> float:
        """Return when this drain empties a store that is full at the start of a run.

        What overflows is lost, which can happen only in the first two cycles. From then on each
        cycle is the one before, lower by the loss of a whole cycle.
        """
        edges_s = self.met.edges_s
        steps = len(self.met.levels)
        net_mj = self.met.step_s * (drain_mw - self.scale_mw * self.met.levels)
        lost_mj = np.append(0.0, np.cumsum(np.tile(net_mj, 2)))
        lost_mj -= np.minimum.accumulate(lost_mj)
        in_first = first_reached(edges_s, lost_mj[: steps + 1], 0.0, store_mj)
        later = first_reached(edges_s, lost_mj[steps:], net_mj.sum(), store_mj)
        return min(in_first, float(edges_s[-1]) + later)


def first_reached(times: FloatArray, curve: FloatArray, rise: float, amount: float) -> float:
    """Return when a curve first comes to an amount, or infinity if it never does.

    The curve is linear between `times`, which start at 0. It then repeats, `rise` higher each time.

    >>> first_reached(np.arange(3.0), np.array([0.0, 4.0, 1.0]), rise=1, amount=5.5)
    4.875
    """
    cycles = 0.0
    peak = float(curve.max())
    if peak <= amount:
        if rise <= 0:
            return math.inf
        cycles, below_peak = divmod(peak - float(amount), float(rise))
        amount = peak - below_peak
    end = max(int((curve >= amount).argmax()), 1)
    crossing = slice(end - 1, end + 1)
    last = np.interp(amount, curve[crossing], times[crossing])
    return float(last) - cycles * float(times[-1])
