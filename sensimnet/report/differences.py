"""Whether one entry beats another, or the difference is the simulation's noise."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any, Literal, NamedTuple

import numpy as np

from sensimnet.core.intervals import margin_95
from sensimnet.core.plan import RULE_KEYS
from sensimnet.report.entries import Entry, Error

Verdict = Literal["same plan", "equal", "within the noise", "better", "worse"]

_ROUNDING = 1e-8


class Difference(NamedTuple):
    """One entry's score less another's."""

    mean: float
    margin: float | None  # Half of its 95% interval, where there is one.
    verdict: Verdict


def difference(entry: Entry, other: Entry) -> Difference:
    """Compare two feasible entries, pair by pair, on what the first competes on.

    Both met the same rows and layouts, so the spread of their differences, over the repeats or
    else over the blocks of rounds, is far less than the spread of either.
    """
    by_energy = entry.seeks_energy
    ours, theirs = (
        one.energies_mj if by_energy else {n: error.mse for n, error in one.errors.items()}
        for one in (entry, other)
    )
    shared = [repeat for repeat in ours if repeat in theirs]
    gaps = [ours[repeat] - theirs[repeat] for repeat in shared]
    mean = fmean(gaps) if gaps else fmean(ours.values()) - fmean(theirs.values())
    rounding = _ROUNDING * max(*ours.values(), *theirs.values())
    if abs(mean) <= rounding:  # Policies that start alike can still part, by planning again.
        return Difference(0.0, None, "same plan" if _same_plan(entry, other) else "equal")
    margin = float(margin_95(gaps)) if len(gaps) > 1 else None
    if len(shared) == 1 and not by_energy:
        margin = min(_margins(entry.errors[shared[0]], other.errors[shared[0]]), default=None)
    if margin is None:  # Nothing measures the noise: believe only what was forecast.
        forecast = entry.forecast_score - other.forecast_score
        clear = abs(forecast) > rounding and forecast * mean > 0
    else:
        clear = abs(mean) > margin
    verdict: Verdict = "worse" if mean > 0 else "better"
    return Difference(mean, margin, verdict if clear else "within the noise")


def _same_plan(entry: Entry, other: Entry) -> bool:
    def close(one: Any, two: Any) -> bool:
        if one is None or two is None:
            return one is two
        return np.shape(one) == np.shape(two) and np.allclose(one, two, rtol=1e-7, atol=1e-12)

    return len(entry.rows) == len(other.rows) > 0 and all(
        all(getattr(ours, field) == getattr(theirs, field) for field in ("replicas", *RULE_KEYS))
        and close(ours.coefficients, theirs.coefficients)
        and close(ours.intercept, theirs.intercept)
        for ours, theirs in zip(entry.rows, other.rows, strict=True)
    )


def _margins(ours: Error, theirs: Error) -> Iterator[float]:
    """Yield margins for the difference within one repeat.

    Blocks also differ for reasons other than chance, as when one network dies sooner. The noise
    in a difference is never more than the two noises added, so their own intervals cap it.
    """
    if len(ours.blocks) == len(theirs.blocks) > 1:
        yield float(margin_95(np.subtract(ours.blocks, theirs.blocks)))
    if ours.interval and theirs.interval:
        yield float(np.ptp(ours.interval) + np.ptp(theirs.interval)) / 2
