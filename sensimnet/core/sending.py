"""The sending rule: when a sensor reads, and what it sends."""

from typing import Protocol

from sensimnet.core.arrays import BoolArray, FloatArray


class SendingRule(Protocol):
    """One sensor's part of a plan. It is frozen: what changes in a run is in its `Sender`."""

    @property
    def replicas(self) -> int:
        """The readings that it takes in a round in which it reads."""

    @property
    def every(self) -> int:
        """It reads in the rounds where (round - phase) mod every = 0."""

    @property
    def phase(self) -> int:
        """See `every`."""

    @property
    def smoothing(self) -> float:
        """The share of the way that its level moves towards the mean of each round's readings."""

    @property
    def threshold(self) -> float | None:
        """The change in the level that is worth a frame. With none, every reading is sent."""

    @property
    def heartbeat(self) -> int | None:
        """After this many rounds with no frame, the next reading is sent whatever it is."""

    @property
    def one_frame(self) -> bool:
        """Whether it sends its level in one frame, and not the round's replicas."""

    @property
    def timed(self) -> bool:
        """Whether what it does in a round depends on the round, or on those before."""

    def readings(self, round_index: int) -> int:
        """Return how many readings it takes in this round."""

    def reads(self, first_round: int, rounds: int) -> BoolArray:
        """Return whether it reads, for each of these consecutive rounds."""

    def start(self) -> "Sender":
        """Return a sender that has read nothing yet."""


class Sender(Protocol):
    """A rule at work. A mean of NaN is a missing reading: it sends nothing and changes nothing.

    Rounds may be negative, and must rise. `copy.copy` gives an independent sender.
    """

    @property
    def rule(self) -> SendingRule:
        """The rule that it follows."""

    def update(self, round_index: int, mean: float) -> float | None:
        """Take the mean of a round's readings, and return the value to send, if any."""

    def block(self, first_round: int, means: FloatArray) -> FloatArray:
        """Do `update` for consecutive rounds, fast. The result is NaN where nothing is sent."""
