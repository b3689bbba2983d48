"""The seam for sending rules: when a sensor reads, what its node sends, and what that means.

A `Rule` is a sensor's frozen settings. An `Exchange` is the rules of one node at work, at both
ends of the link. `Ends`, in ends.py, holds the exchanges of a whole plan, and is all that the
replay and the engines know of rules.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

from sensimnet.core.air_limit import AirLimit, Meter
from sensimnet.core.aliases import Fields
from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.core.errors import Infeasible
from sensimnet.core.quantiser import UNLIMITED, Quantiser

MOST_ROUNDS = 2**31 - 1  # A node counts rounds in 32 bits.
Rounds = Annotated[int, Field(ge=1, le=MOST_ROUNDS)]
Message = tuple[float, ...]
SenderStep = Callable[[int, float, bool], Message | None]
ReceiverStep = Callable[[int, Any], float]


class Wiring(NamedTuple):
    """All that a rule needs to know of how one sensor is installed."""

    sensor: str = ""
    node: str = ""
    quantiser: Quantiser = UNLIMITED
    quantised: bool = False  # Values are rounded to the quantiser's levels, and not only clipped.
    averaged: bool = False  # The node sends a round's replicas in one frame, as their mean.
    value_bytes: int = 2
    most_bytes: int = 255  # The largest payload that a frame may have.
    packed: bool = False  # All that the node sends in a round goes into one frame.
    air_limit: AirLimit | None = None
    attempts: int = 1  # How often a frame may go on the air.
    distorted: bool = False  # The link adds noise to values, or flips their bits.
    check_bytes: int = 0  # What a frame has, beside its port, to name its node and its plan.

    def as_sent(self, values: FloatArray) -> FloatArray:
        """Return values as a frame holds them."""
        return self.quantiser.apply(values, self.quantised)


class Rule(BaseModel, ABC):
    """When one sensor reads, what its node sends, and what the fusion centre makes of that.

    A rule of your own is a subclass, registered with `@sn.rule(name)`. Its fields are its
    settings. It defines `sender` and `receiver`, and `options` if it is to serve as a policy.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
    )

    kind: ClassVar[str] = "unregistered"

    replicas: Annotated[int, Field(ge=0, le=MOST_ROUNDS)] = 1
    """The readings that it takes in a round in which it reads. With 0 the sensor sleeps."""
    every: Rounds = 1
    phase: Annotated[int, Field(ge=0, le=MOST_ROUNDS)] = 0
    """It reads in the rounds where (round - phase) mod every = 0."""
    heartbeat: Rounds | None = None
    """After this many rounds with no frame, the next reading must be sent."""

    @classmethod
    def options(cls, readings: FloatArray) -> Sequence[Self]:
        """Return the rules that a policy may choose from, given one sensor's training readings."""
        raise Infeasible(
            f'Rule "{cls.kind}" has no options(readings), so it cannot be a policy. '
            f'Add that method, or use it in [plans] with rule = "{cls.kind}".'
        )

    @abstractmethod
    def sender(self) -> SenderStep:
        """Return the node's `step(round, reading, must)`, which gives a message or None.

        It is called in each round that has a reading and in which the node may send. `must` is
        true until the first message, and whenever a heartbeat is due.
        """

    @abstractmethod
    def receiver(self) -> ReceiverStep:
        """Return the fusion centre's `step(round, message)`, which gives the sensor's value.

        It is called in every round, with None if nothing came. It gives NaN for no value.
        """

    def sentence(self, period_s: float, unit: str | None = None) -> str:
        """Say what the sensor does, in words that follow its name."""
        settings = ", ".join(
            f"{key} = {value:.4g}" if isinstance(value, float) else f"{key} = {value}"
            for key, value in self.model_dump(exclude=set(Rule.model_fields)).items()
            if key != "kind"
        )
        following = f'follows the rule "{self.kind}"' + (f" with {settings}" if settings else "")
        return self._says(period_s, following)

    def slower(self, factor: float) -> "Rule":
        """Return the same rule, sending less often for a factor over 1 and more often under 1."""
        return self

    @property
    def timed(self) -> bool:
        """Whether what it does in a round depends on the round, or on those before."""
        return True

    @property
    def fixed(self) -> bool:
        """Whether it sends whenever it reads, so that its frames are known beforehand."""
        return False

    @property
    def one_frame(self) -> bool:
        """Whether it sends one frame in a round, and not a frame for each replica."""
        return True

    def __getattr__(self, name: str) -> Any:
        """Give a live rule a `delay` of 0. No property can, since a kind may have it as a field.

        In round t, the fusion centre has the value of round t - delay.
        """
        return 0 if name == "delay" else super().__getattr__(name)  # type: ignore[misc]

    @property
    def deadband(self) -> float | None:
        """If silence means that the value is within some distance of the last, that distance."""
        return None

    @property
    def holds(self) -> bool:
        """Whether the fusion centre is known to hold the last value that was sent."""
        return self.fixed or self.deadband is not None

    @property
    def level_smoothing(self) -> float:
        """The share of the way that its value moves towards each reading, as far as is known."""
        return 1.0

    def reads(self, first_round: int, rounds: int) -> BoolArray:
        """Return whether it reads, for each of these consecutive rounds."""
        reads = np.zeros(rounds, dtype=bool)
        reads[(self.phase - first_round) % self.every :: self.every] = self.replicas > 0
        return reads

    def exchange(self) -> "type[Exchange] | None":
        """Return what runs this kind, if it has a faster way than by calling its steps."""
        return None

    def _says(self, period_s: float, sending: str) -> str:
        if not self.replicas:
            return "sleeps"
        reading = "reads" if self.replicas == 1 else f"takes {self.replicas} readings"
        words = f"{reading} every {self.every * period_s:,.6g} s and {sending}"
        if self.heartbeat:
            words += f", and at least every {self.heartbeat * period_s:,.6g} s"
        return words

    @model_serializer(mode="wrap")
    def _with_kind(self, dump: SerializerFunctionWrapHandler) -> Fields:
        return {"kind": self.kind, **dump(self)}


def replicas_of(rules: Sequence[Rule]) -> IntArray:
    """Return each rule's replicas."""
    return np.array([rule.replicas for rule in rules], dtype=int)


def any_timed(rules: Sequence[Rule]) -> bool:
    """Tell whether these rules make a timed plan."""
    return any(rule.timed for rule in rules)


class Messages(NamedTuple):
    """What the nodes send in consecutive rounds."""

    first_round: int
    # (sensors, rounds), and NaN for silence: the first number of each message, which is the one
    # that a link's noise falls on. A message for a whole node stands in its first sensor's row.
    values: FloatArray
    fresh: BoolArray  # (rounds,) The round follows a gap in a log, so both ends start afresh.
    sizes: dict[int, Any]  # By sensor, where it varies: the payload's bytes in each round.
    contents: dict[int, Any]  # By sensor, all else that its receiver needs.
    known: dict[Any, Any]  # What slow exchanges made of the same readings, from a cold start.


NO_MESSAGES = Messages(0, np.empty((0, 0)), np.empty(0, dtype=bool), {}, {}, {})


class Exchange(ABC):
    """The rules of one kind on one node, at work. Rounds may be negative, and must rise."""

    copyable: ClassVar[bool] = True  # `deepcopy` gives an exchange that goes its own way.

    def __init__(self, sensors: list[int], rules: list[Any], wiring: list[Wiring]) -> None:
        self.sensors = sensors
        self.rules = rules
        self.wiring = wiring
        self.size_bytes = self.message_bytes()
        node = wiring[0]
        self.frame_bytes = self.longest_frame_bytes()
        if self.frame_bytes > node.most_bytes and max(self.size_bytes) > node.value_bytes:
            raise Infeasible(
                f'Under the rule "{rules[0].kind}", node "{node.node}" sends frames of '
                f"{self.frame_bytes} bytes, and its radio allows {node.most_bytes}. Use shorter "
                "messages, fewer sensors on the node, or a smaller radio.payload_bytes."
            )
        # Planning allows for the retries of a fixed schedule. Any other must have room for all.
        attempts = 1 if all(rule.fixed for rule in rules) else node.attempts
        every = [rule.every for rule in rules]
        self.limit = node.air_limit and node.air_limit.binding(self.frame_bytes, every, attempts)
        self.meter = Meter.start(self.limit)

    def message_bytes(self) -> list[int]:
        """Return the size of each sensor's largest message."""
        return [each.value_bytes for each in self.wiring]

    def longest_frame_bytes(self) -> int:
        """Return the size of the node's largest frame."""
        return (sum if self.wiring[0].packed else max)(self.size_bytes)

    @abstractmethod
    def send(self, messages: Messages) -> None:
        """Replace the readings in its sensors' rows by what is sent."""

    def receive(self, messages: Messages, values: FloatArray, frames: IntArray) -> None:  # noqa: B027
        """Replace what arrived in its sensors' rows by what the estimator is to see."""
