"""What a plan costs each node in energy, and the whole network in time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray

SECONDS_PER_DAY = 86_400
DAYS_PER_YEAR = 365


@dataclass(frozen=True, eq=False)
class Traffic:
    """What a plan that may skip rounds does in a mean round."""

    readings: FloatArray  # (sensors,)
    frames: FloatArray  # (sensors,) those that are sent
    slots: FloatArray  # (sensors,) those that might be sent, for each of which a relay listens
    waking: FloatArray  # (nodes,) the share of rounds in which the radio wakes


@dataclass(frozen=True, eq=False)
class Resource:
    """Something that plans use up in a round: one row for a total, or a row for each node."""

    per_replica: FloatArray  # (rows, sensors)
    per_awake: FloatArray  # (rows, sensors) used once by an awake sensor
    per_node: FloatArray  # (nodes,) used once by a node that serves an awake sensor
    capacity: FloatArray  # (rows,)
    objection: str = ""  # Words that follow "the plan", with {used}, {capacity} and {node}.


@dataclass(frozen=True, eq=False)
class Costs:
    """The mean cost of a round, for any plan.

    An installed node pays `sleep_mj` whatever the plan. Every other figure is what it pays above
    that, for its own sensors and for those whose frames it relays.
    """

    nodes: tuple[str, ...]
    sleep_mj: FloatArray  # (nodes,) a whole round asleep
    wake_mj: FloatArray  # (nodes,) paid once in a round in which it sends or listens
    serves: BoolArray  # (nodes, sensors) the node carries the sensor or relays for it
    carries: BoolArray  # (nodes, sensors) the sensor is on the node
    reading_mj: FloatArray  # (nodes, sensors) paid for each reading
    frame_mj: FloatArray  # (nodes, sensors) paid for each frame
    empty_slot_mj: FloatArray  # (nodes, sensors) paid for a frame that might have come, and did not
    frame_us: FloatArray  # (sensors,) a frame's time on the channel, over all its hops
    one_frame: BoolArray  # (sensors,) a round's replicas are averaged on the node
    available_us: float  # the time on the channel that a round has
    period_s: float
    battery_mj: FloatArray  # (nodes,)
    self_discharge_mj: FloatArray  # (nodes,) lost in a round, and not counted as energy used
    optional: BoolArray | bool = False  # (nodes,) installed only if it serves an awake sensor
    packed: bool = False  # A node's whole round is one frame, whose cost is in `wake_mj`.
    limits: tuple[Resource, ...] = ()  # What else the network holds every plan to.

    @cached_property
    def awake_mj(self) -> FloatArray:
        """(nodes, sensors) Paid once for an awake sensor: an average's one frame."""
        return _frozen(self.frame_mj * self.one_frame)

    @cached_property
    def replica_mj(self) -> FloatArray:
        """(nodes, sensors) Paid for each replica."""
        return _frozen(self.frame_mj * ~self.one_frame + self.reading_mj)

    @cached_property
    def awake_us(self) -> FloatArray:
        """(sensors,) Time on the channel, once for an awake sensor."""
        return _frozen(self.frame_us * self.one_frame)

    @cached_property
    def replica_us(self) -> FloatArray:
        """(sensors,) Time on the channel, for each replica."""
        return _frozen(self.frame_us * ~self.one_frame)

    @cached_property
    def _served(self) -> tuple[IntArray, IntArray]:
        """Each node with each sensor that it serves. It pays for no other."""
        nodes, sensors = np.nonzero(self.serves)
        return nodes, sensors

    def installed(self, awake: BoolArray) -> BoolArray:
        """Return which nodes exist, where these sensors ever read."""
        installed: BoolArray = np.logical_not(self.optional) | self._needed(awake)
        return installed

    def _needed(self, awake: BoolArray) -> BoolArray:
        nodes, sensors = self._served
        return np.bincount(nodes[awake[sensors]], minlength=len(self.nodes)) > 0

    def node_energy_mj(self, replicas: IntArray) -> FloatArray:
        """Return each node's mean energy for a round, where these replicas are sent in each."""
        awake, (nodes, sensors) = replicas > 0, self._served
        each_mj = self.awake_mj[nodes, sensors] * awake[sensors]
        each_mj += self.replica_mj[nodes, sensors] * replicas[sensors]
        active = self.wake_mj * self._needed(awake) + np.bincount(nodes, each_mj, len(self.nodes))
        energy_mj: FloatArray = self.sleep_mj * self.installed(awake) + active
        return energy_mj

    def traffic_mj(self, traffic: Traffic) -> FloatArray:
        """Return each node's mean energy for a round of a plan that may skip rounds."""
        energy_mj: FloatArray = (
            self.sleep_mj * self.installed(traffic.readings > 0)
            + self.wake_mj * traffic.waking
            + self.reading_mj @ traffic.readings
            + self.frame_mj @ traffic.frames
            + self.empty_slot_mj @ (traffic.slots - traffic.frames)
        )
        return energy_mj

    def waking(self, reads: BoolArray, sends: BoolArray) -> FloatArray:
        """Return the share of these rounds in which each node wakes; each is (sensors, rounds).

        A radio wakes when a sensor of its own sends, and whenever one that it relays for reads.
        """
        return np.array(
            [
                (sends[own].any(axis=0) | reads[served & ~own].any(axis=0)).mean()
                for own, served in zip(self.carries, self.serves, strict=True)
            ]
        )

    def channel_us(self, replicas: IntArray) -> float:
        """Return the time that a round's frames need; a plan must keep within `available_us`."""
        return float(self.awake_us @ (replicas > 0) + self.replica_us @ replicas)

    def node_lifetime_days(self, node_energy_mj: FloatArray) -> FloatArray:
        """Return how long each battery lasts at this energy a round: infinite with no drain."""
        installed = np.logical_not(self.optional) | (node_energy_mj > 0)
        drain_mj = node_energy_mj + self.self_discharge_mj * installed
        rounds = np.divide(
            self.battery_mj, drain_mj, out=np.full(len(self.nodes), np.inf), where=drain_mj > 0
        )
        lifetime_days: FloatArray = rounds * self.period_s / SECONDS_PER_DAY
        return lifetime_days

    def node_allowance_mj(self, lifetime_days: float) -> FloatArray:
        """Return the most that each node may use in a round and still last this long."""
        rounds = lifetime_days * SECONDS_PER_DAY / self.period_s
        return self.battery_mj / rounds - self.self_discharge_mj


def _frozen(array: FloatArray) -> FloatArray:
    array.flags.writeable = False
    return array
