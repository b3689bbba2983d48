"""What an engine does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.sending import Sender
from sensimnet.network.runtime.schedule import Schedule
from sensimnet.simulation.ledger import Usage
from sensimnet.simulation.sensing import Block


@dataclass(frozen=True, eq=False)
class Arrivals:
    """What the fusion centre heard, as (sensors, rounds). A value from no frames means nothing."""

    values: FloatArray
    frames: IntArray  # A single column where all the rounds are alike.


class Poll(Protocol):
    """Consecutive rounds in which a learner chooses who wakes."""

    def ask(self, chosen: IntArray) -> tuple[IntArray, FloatArray]:
        """Play the next round; return the chosen sensors that were heard, and their readings."""

    def settle(self) -> Usage:
        """Return what the nodes did since the last call."""


class Engine(Protocol):
    """Carries frames to the fusion centre. Unless `calm`, a node may die, and it is one round."""

    def play(
        self, block: Block, schedule: Schedule, senders: Sequence[Sender], calm: bool
    ) -> tuple[Arrivals, Usage]:
        """Follow the schedule in every round of the block, as far as each sensor's sender says."""

    def poll(self, block: Block, schedule: Schedule, calm: bool) -> Poll | None:
        """Stand by to play, in each round, a part of a schedule of one replica each, if it can."""
