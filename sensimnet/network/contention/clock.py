"""The steps into which a round is cut, and how a wait that starts in one ends in later ones."""

from functools import lru_cache

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.network.radios.ieee802154 import BACKOFF_UNIT_US

Stays = tuple[tuple[int, ...], ...]
"""For each kind of wait, its equally likely lengths in microseconds."""

_SHORTEST_STEP_US = 4 * BACKOFF_UNIT_US
_GROWTH = 1 / 4  # Rates change ever more slowly, so a later step is this share of the time so far.


@lru_cache(maxsize=8)
def step_edges_us(end_us: int) -> FloatArray:
    """Return the times between steps. The first step is the instant at which all nodes start.

    >>> step_edges_us(3000).tolist()
    [-1.0, 0.0, 1280.0, 2560.0, 3000.0]
    """
    edges_us = [-1.0, 0.0]
    while edges_us[-1] < end_us:
        step_us = max(_SHORTEST_STEP_US, edges_us[-1] * _GROWTH // 1)
        edges_us.append(min(edges_us[-1] + step_us, float(end_us)))
    return np.array(edges_us)


class Waits:
    """The probability that is in each kind of wait, by the step in which it will come out."""

    def __init__(self, stays: Stays, end_us: int, shape: tuple[int, ...]) -> None:
        endings = _endings(stays, end_us)
        self._endings = iter(endings.reshape(endings.shape + (1,) * len(shape)))
        self._ending = next(self._endings)
        self._due = np.zeros((endings.shape[1], len(stays), *shape))
        self.mean_us = np.array([sum(lengths) / len(lengths) for lengths in stays])

    @property
    def at_once(self) -> FloatArray:
        """The share of what goes in during this step that also comes out in it."""
        share: FloatArray = self._ending[0]
        return share

    @property
    def due(self) -> FloatArray:
        """What went in before this step, and comes out in it."""
        due: FloatArray = self._due[0]
        return due

    def advance(self, entering: FloatArray) -> None:
        """End the step, in which this much went in."""
        due = self._ending[1:] * entering
        self._due[:-1] = self._due[1:] + due
        self._ending = next(self._endings, self._ending)


@lru_cache(maxsize=16)
def _endings(stays: Stays, end_us: int) -> FloatArray:
    """Return, by [step, steps later, kind], the share of waits that end then.

    A wait starts at any time in its step with equal chance. The last column is always empty.
    """
    edges_us = step_edges_us(end_us)
    starts_us, steps_us = edges_us[:-1], np.diff(edges_us)
    edges_us = np.append(edges_us, np.inf)
    steps = np.arange(len(steps_us))
    last = np.searchsorted(edges_us, starts_us + steps_us + max(map(max, stays)))
    later = steps[:, None] + np.arange(1, (last - steps).max() + 2)
    elapsed_us = (edges_us.take(later, mode="clip") - starts_us[:, None])[..., None]
    ended = [np.clip((elapsed_us - each) / steps_us[:, None, None], 0, 1).mean(2) for each in stays]
    return np.diff(np.stack(ended, axis=2), axis=1, prepend=0)
