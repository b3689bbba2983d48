"""What planning and the two engines ask of a medium access protocol."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

import numpy as np

from sensimnet.core.aliases import Names, Texts
from sensimnet.core.arrays import BoolArray, IntArray
from sensimnet.core.sending import Wiring
from sensimnet.core.streams import Draws, Streams
from sensimnet.network.costs import Costs, Hops, route_costs
from sensimnet.network.curves import Load
from sensimnet.network.radios.ieee802154 import MAX_PAYLOAD_BYTES
from sensimnet.network.runtime import (
    AirWatch,
    Frame,
    FrameCounts,
    LiveNetwork,
    Schedule,
    Transceiver,
    Turn,
)
from sensimnet.network.spec import NetworkSpec
from sensimnet.network.supply import Battery
from sensimnet.network.topology import Topology

if TYPE_CHECKING:  # Planning and the batch engine do without SimPy.
    from simpy import Environment
    from simpy.events import ProcessGenerator


NodeFields = dict[str, list[float | None]]  # By field of a node's results, its value at each node.


class EventMac(ABC):
    """A MAC's part in the event engine: what a node's process does between reading and sleep."""

    env: "Environment"
    schedule: Schedule

    def __init__(self, network: LiveNetwork) -> None:
        self.network = network

    sizes: Mapping[tuple[int, int], int] = {}  # By sensor and round, where a payload's bytes vary.

    def follow(self, env: "Environment", schedule: Schedule) -> None:
        """Take up the clock and the schedule of the next rounds."""
        self.env = env
        self.schedule = schedule

    def begin_round(self, number: int) -> None:  # noqa: B027
        """Hear from the fusion centre that a round begins, before any node wakes for it."""

    def finish(self) -> None:  # noqa: B027
        """Hear that the rounds that it was to `follow` have been played."""

    def wake_delay_us(self, node: Transceiver, number: int) -> int:
        """Return how much longer a node sleeps, now that a round has begun."""
        return 0

    @abstractmethod
    def send(
        self,
        node: Transceiver,
        frames: Mapping[int, list[Frame]],
        relayed: Collection[int],
        number: int,
        ready_us: int,
    ) -> "ProcessGenerator":
        """Send a node's own frames, by sensor, and pass on any that come of the `relayed` sensors.

        It is called as the node starts to wake in round `number`, and the radio can be used from
        `ready_us`. The node sleeps when it returns.
        """


class Offer(NamedTuple):
    """What the sensors have to send. Tables are (turns, rounds), or one column if all are alike."""

    schedule: Schedule
    rounds: range
    reads: BoolArray  # The turn might send, so its relays listen.
    sends: BoolArray  # It has made its `frames`.
    sizes: Mapping[int, IntArray] = {}  # By sensor, where it varies: the bytes of each payload.
    ends_run: bool = False  # Frames that wait at the end are still queued, and not late.

    def total(self, table: BoolArray) -> IntArray:
        """Return the number of rounds in which each row of such a table is true."""
        total: IntArray = table.sum(axis=1) * (len(self.rounds) if table.shape[1] == 1 else 1)
        return total

    def wakes(self) -> IntArray:
        """Return how often each node wakes: when it has a frame, or might have one to relay."""
        schedule = self.schedule
        awake = np.zeros((schedule.topology.fusion, self.reads.shape[1]), dtype=bool)
        if awake.shape[1] == 1 and self.sends.all():
            awake[list(schedule.turns_of)] = True
        else:
            for turn, reads, sends in zip(schedule.turns, self.reads, self.sends, strict=True):
                awake[turn.path[0]] |= sends
                awake[list(turn.path[1:])] |= reads
        return self.total(awake)


class RadioTime(NamedTuple):
    """How long each node's radio worked for the MAC. Waking is counted apart."""

    receive_us: IntArray
    transmit_us: IntArray


class BatchRequests(Protocol):
    """Consecutive rounds, in each of which the fusion centre asks some sensors for one frame."""

    def ask(self, index: int, chosen: IntArray) -> IntArray:
        """Return the chosen sensors whose frames arrive in round `index` of these."""

    def radio_time(self, rounds: slice, asked: BoolArray) -> RadioTime:
        """Return the work of these rounds, given the (turns, rounds) that were asked."""


class BatchMac(ABC):
    """A MAC's part in the batch engine, for rounds in which no node can die."""

    def __init__(self, draws: Draws, counts: FrameCounts) -> None:
        self.draws = draws
        self.counts = counts

    @abstractmethod
    def carry(self, offer: Offer) -> tuple[IntArray, RadioTime]:
        """Return how many frames arrive, by turn and round, and count what became of them all."""

    def requests(self, schedule: Schedule, rounds: range) -> BatchRequests | None:
        """Return a fast way through a learner's rounds. Without one, they are played as events."""
        return None


class Mac(ABC):
    """A protocol on one network. It may refuse the network with an `InputError`."""

    label: ClassVar[str]  # As a sentence names it.
    contends: ClassVar[bool]  # One node's frames can harm another's, so `hops` depends on the load.
    own_keys: ClassVar[Names] = ()  # Of a scenario, which no other MAC reads.
    unused_keys: ClassVar[Texts] = {}  # Those that it has no use for, with the reason.
    guard_share = 0.0  # Of its life, which every node spends listening early to stay in step.

    def __init__(self, spec: NetworkSpec) -> None:
        self.spec = spec

    @classmethod
    def set_up(cls, spec: NetworkSpec, streams: Streams) -> NetworkSpec:
        """Return the network with what the protocol itself settles, before its links are known."""
        return spec

    # For planning.

    @abstractmethod
    def hops(self, topology: Topology, load: Load) -> Hops:
        """Return the means for a frame on each node's hop, under this load.

        Frames meet each other at their real sizes. The time for sending is still that of a frame
        of one value, since `Costs` charges for each further byte.
        """

    def costs(self, topology: Topology, hops: Hops, supply: Battery) -> Costs:
        """Return what frames cost, and the room that a round has for them."""
        return route_costs(topology.spec, topology.paths, hops, supply)

    def wiring(self, node: int) -> Wiring:
        """Return the part of a sensor's wiring that the protocol settles: its node's frames."""
        return Wiring(most_bytes=MAX_PAYLOAD_BYTES)

    def node_fields(self, topology: Topology, turns: list[Turn]) -> NodeFields:
        """Return, by node, any further fields of its entry in the results."""
        return {}

    def air_watch(self) -> AirWatch | None:
        """Return what finds each node's busiest hour and day in a run, where those are limited."""
        return None

    def row_fields(self) -> dict[str, float | None]:
        """Return any further fields of a row of the results."""
        return {}

    # For simulating.

    def fit(self, turns: list[Turn], available_us: int) -> list[Turn]:
        """Mark the frames for which a round is known to have no room."""
        return turns

    @abstractmethod
    def longest_us(self, turn: Turn, hop: int) -> int:
        """Return the longest that one of a turn's frames can keep the node at this hop awake."""

    @abstractmethod
    def events(self, network: LiveNetwork) -> EventMac:
        """Return the MAC's part in one run of the event engine."""

    def batch(self, draws: Draws, counts: FrameCounts) -> BatchMac | None:
        """Return its part in one run of the batch engine, if it has one."""
        return None

    @property
    def has_batch(self) -> bool:
        return type(self).batch is not Mac.batch
