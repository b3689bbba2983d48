"""What k replicas of a sensor deliver to the fusion centre."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.core.quantiser import Quantiser
from sensimnet.core.sending import Wiring
from sensimnet.network.bursts import Bursts
from sensimnet.network.costs import Costs

Flips = Callable[[int, FloatArray, int, IntArray, np.random.Generator], FloatArray]
"""Draws what is heard of a sensor, from its values, its frames a round, and those that arrived."""


@dataclass(frozen=True, eq=False)
class Curves:
    """The fusion centre's estimate of each sensor, against its number of replicas.

    With k replicas, the estimate of sensor j is

        mean_j + bias[j, k] + gain[j, k] * (x_j - mean_j + e),   Var(e) = variance[j, k]

    where e has mean 0 and is uncorrelated with everything else. Each table is (sensors, most + 1).
    Where nothing arrives, as at k = 0, the gain is 0 and the variance is infinite.
    """

    gain: FloatArray
    variance: FloatArray
    bias: FloatArray


@dataclass(frozen=True, eq=False)
class Noise:
    """What lies between a true value and a frame that is heard. Each array is (sensors,)."""

    reading_variance: FloatArray  # Fresh in each reading, so a node can average it away.
    offset_variance: FloatArray  # Shared by a round's readings.
    frame_variance: FloatArray  # What links and rounding add to each frame.
    delivery: FloatArray  # The chance that a frame arrives.
    bursts: Bursts  # How the losses come together.
    flipped: Flips | None = None  # Where bits flip, which is unlike any added noise.

    def heard(self, frames: IntArray) -> FloatArray:
        """Return the chance that any of each sensor's frames in a round arrives."""
        by_count = self.bursts.heard(self.delivery, int(frames.max()))
        return by_count[np.arange(len(frames)), frames]


class Load(NamedTuple):
    """What contends for the channel, in a sample of the rounds in which anything does."""

    replicas: IntArray  # (sensors, rounds)
    silent: BoolArray  # (sensors, rounds) It might have sent, so its relays listen, and did not.
    size_bytes: IntArray  # (sensors,) The mean payload of its frames, or 0 for one value's.

    @classmethod
    def in_every_round(cls, replicas: IntArray) -> "Load":
        """Return the load of an untimed plan."""
        return cls(np.c_[replicas], np.zeros((len(replicas), 1), dtype=bool), 0 * replicas)


class Network(Protocol):
    """All that planning knows of links, radios, routes and the MAC."""

    @property
    def exact(self) -> bool:
        """Whether the curves and costs are the network's own, and not an approximation."""

    @property
    def costs(self) -> Costs:
        """What replicas cost."""

    @property
    def quantisers(self) -> tuple[Quantiser, ...]:
        """Each sensor's range and levels. The range clips its readings on every link."""

    @property
    def quantised(self) -> bool:
        """Whether readings are rounded to those levels as well, as on packet and bits links."""

    @property
    def noise_variance(self) -> FloatArray:
        """Each sensor's fresh noise in one replica, with what its links add."""

    @property
    def noise(self) -> Noise:
        """The noise by where it arises, and the losses: what a timed plan is replayed with."""

    @property
    def wiring(self) -> tuple[Wiring, ...]:
        """What each sensor's sending rule needs to know of its node and its link."""

    def curves(self, most: int) -> Curves:
        """Return what 0 to `most` replicas deliver."""

    def received(self, replicas: IntArray) -> Curves:
        """Return what the fusion centre has of each sensor when 0, 1, ... of its frames arrive."""

    def under_load(self, load: Load | IntArray) -> "Network":
        """Return the network as it is while it carries this load, or these replicas in each round.

        Without contention one sensor's frames do not touch another's, and this is `self`.
        """
