"""What a plan costs each node in energy, and the whole network in time.

A plan's `Traffic` comes to a few amounts in a mean round, and every cost is linear in them.

| amount | by | counts |
|---|---|---|
| readings | sensor | the readings that it takes |
| frames | sensor | the frames that it sends, each priced at the usual `Costs.payload_bytes` |
| bytes | sensor | the payload of those frames beyond that usual size, or short of it |
| slots | sensor | the frames that it might send, for each of which a relay listens |
| width | sensor | its frames in a round in which it sends |
| width_bytes | sensor | the payload of those frames beyond the usual size |
| waking | node | the share of rounds in which its radio wakes |
| installed | node | 1 if it serves a sensor that is awake |
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from sensimnet.core.aliases import Names
from sensimnet.core.arrays import BoolArray, FloatArray, IntArray, divided, first_alike
from sensimnet.core.units import SECONDS_PER_DAY
from sensimnet.network.harvest import Harvest
from sensimnet.network.spec import NetworkSpec
from sensimnet.network.supply import Battery

Paths = tuple[tuple[int, ...], ...]  # For each sensor: its own node, and then each relay.

BY_SENSOR = ("readings", "frames", "bytes", "slots", "width", "width_bytes")
BY_NODE = ("waking", "installed")
ROUNDING = 1e-12  # A budget copied from a plan's own figure must still admit that plan.


@dataclass(frozen=True, eq=False)
class Traffic:
    """What a plan does in a mean round. Each array is (sensors,) unless it says otherwise."""

    readings: FloatArray
    frames: FloatArray  # Those that are sent.
    slots: FloatArray  # Those that might be sent, for each of which a relay listens.
    waking: FloatArray  # (nodes,) The share of rounds in which the radio wakes.
    width: IntArray  # The frames of a round in which the sensor sends.
    awake: BoolArray
    payload_bytes: FloatArray | None = None  # The mean of a frame. By default, one value's.
    sends: BoolArray | None = None  # (sensors, rounds) By default the awake all send together.
    sizes: Mapping[int, IntArray] = field(
        default_factory=dict
    )  # By round, of a whole node's frame.


@dataclass(frozen=True, eq=False)
class Limit:
    """Something that plans use up in a round: one row for a total, or a row for each node.

    `per` gives what one unit of each amount uses. For an amount by sensor it broadcasts to
    (rows, sensors). For an amount by node it broadcasts to (nodes,), and each node charges its own
    row, or the only one.
    """

    per: Mapping[str, Any]
    capacity: FloatArray  # (rows,)
    words: str = ""  # They follow "the plan", and `violation` fills them in.
    idle: FloatArray | float = 0.0  # Used whatever the plan.

    @property
    def every_round(self) -> bool:
        """Whether it holds for each round, and not just on average."""
        return "width" in self.per

    @property
    def room(self) -> FloatArray:
        """What each row allows, above what is used whatever the plan."""
        return self.capacity * (1 + ROUNDING) - self.idle

    def use(self, amounts: Mapping[str, FloatArray]) -> FloatArray:
        """Return what these amounts take of each row's `room`."""
        used = np.zeros(len(self.capacity))
        for name, each in self.per.items():
            if name in BY_NODE and len(used) > 1:
                used += each * amounts[name]
            else:
                used += np.dot(each, amounts[name]) if np.ndim(each) else each * amounts[name].sum()
        return used

    def violation(self, used: FloatArray, nodes: Sequence[str]) -> str | None:
        """Fill in {used}, {capacity} and {node} for the worst row, if any is overdrawn.

        {enough} is {used} rounded up, and {s} makes the plural of what is used.

        >>> used = np.array([3, 9.0001])
        >>> Limit({}, np.full(2, 2.0), "{node} needs {enough}").violation(used, "ab")
        'b needs 9.001'
        """
        excess = used - self.room
        row = int(excess.argmax())
        if not excess[row] > 0:
            return None
        total = (used + self.idle)[row]
        return self.words.format(
            used=total,
            enough=f"{math.ceil(total * 1000 - 1e-9) / 1000:.12g}",
            s="" if total == 1 else "s",
            capacity=max(self.capacity[row], 0.0),  # A battery may leak more than it can spare.
            node=nodes[row],
        )


@dataclass(frozen=True, eq=False)
class Packing:
    """How long a node is on the air, where all its values of a round share one frame.

    Air time grows in steps. Planning needs a straight line, so costs are those of `once_us` for a
    frame, `value_us` for a value and `byte_us` for a further byte. Each includes the retries.
    """

    air_us: FloatArray  # (nodes, payload bytes) The true time.
    once_us: FloatArray  # (nodes,) as are the next two.
    value_us: FloatArray
    byte_us: FloatArray


@dataclass(frozen=True, eq=False)
class Costs:
    """The mean cost of a round, for any plan.

    An installed node pays `sleep_mj` whatever the plan. Every other figure is what it pays above
    that, for its own sensors and for those whose frames it relays. Where a method takes a plan's
    `Traffic`, a plan that sends in every round may be given as its replicas.
    """

    nodes: Names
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
    payload_bytes: int = 2  # of the frame that `frame_mj` and `frame_us` are for
    byte_mj: FloatArray | float = 0.0  # (nodes, sensors) paid for each further byte of a frame
    byte_us: FloatArray | float = 0.0  # (sensors,) a further byte's time on the channel
    optional: BoolArray | bool = False  # (nodes,) installed only if it serves an awake sensor
    packing: Packing | None = None  # then a node's frame is in `wake_mj`, a value in `frame_mj`
    futile: BoolArray | bool = False  # (sensors,) never heard, so it would only use up air time
    limits: tuple[Limit, ...] = ()  # what else the network holds every plan to
    shelf_days: FloatArray | float = math.inf  # (nodes,) the longest life that may be claimed
    harvests: Mapping[int, Harvest] = field(default_factory=dict)  # by node

    @cached_property
    def frame_mates(self) -> BoolArray | None:
        """(sensors, sensors) Which pairs share a frame, and so are lost together; None if none."""
        if self.packing is None or self.carries.sum(axis=1).max() < 2:
            return None
        node = self.carries.argmax(axis=0)
        return np.asarray((node[:, None] == node) & ~np.eye(len(node), dtype=bool))

    # What can be limited. The capacities that a budget sets are infinite here.

    @cached_property
    def idle_mj(self) -> FloatArray:
        """What each node pays whatever the plan."""
        return self.sleep_mj * np.logical_not(self.optional)

    @cached_property
    def node_energy(self) -> Limit:
        """Each node's energy."""
        per = {
            "readings": self.reading_mj,
            "frames": self.frame_mj - self.empty_slot_mj,
            "bytes": self.byte_mj * self.serves,
            "slots": self.empty_slot_mj,
            "waking": self.wake_mj,
            "installed": self.sleep_mj * self.optional,
        }
        return Limit(per, np.full(len(self.nodes), np.inf), idle=self.idle_mj)

    @cached_property
    def energy(self) -> Limit:
        """The energy of all the nodes together."""
        per = self.priced_energy(np.ones(len(self.nodes)))
        words = "takes {used:.7g} mJ a round, and the budget is {capacity:.7g} mJ"
        return Limit(per, np.array([np.inf]), words, float(self.idle_mj.sum()))

    def priced_energy(self, prices: FloatArray) -> dict[str, FloatArray]:
        """Return what a unit of each amount costs in all, at a price for each node's energy."""
        return {
            name: prices * each if name in BY_NODE else prices @ each
            for name, each in self.node_energy.per.items()
        }

    @cached_property
    def frames_made(self) -> Limit:
        """The frames that sensors make, before any is relayed or sent again."""
        per = {"waking": self.carries.any(axis=1)} if self.packing else {"frames": 1.0}
        words = "makes {used:.6g} frame{s} a round, and the budget is {capacity:.10g}"
        return Limit(per, np.array([np.inf]), words)

    @cached_property
    def channel(self) -> Limit:
        """The time on the channel, in milliseconds."""
        per = {"width": self.frame_us / 1000, "width_bytes": self.byte_us / 1000}
        words = (
            f"needs {{used:.7g}} ms on the channel, and a period of {self.period_s:g} s has room "
            "for {capacity:.7g} ms"
        )
        return Limit(per, np.array([self.available_us / 1000]), words)

    # From a plan to its amounts.

    def frames(self, replicas: IntArray) -> IntArray:
        """Return the frames that hold each sensor's replicas of a round."""
        return np.where(self.one_frame, replicas > 0, replicas)

    def traffic(self, replicas: IntArray, presence: FloatArray | None = None) -> Traffic:
        """Return the traffic of a plan that sends these replicas in every round.

        `presence` is each sensor's share of rounds with a reading: in the others it sends nothing.
        """
        awake = replicas > 0
        width = self.frames(replicas)
        slots = width.astype(float)
        needed = self._needed(awake)
        frames = slots if presence is None else slots * presence
        waking = np.where(needed, self.waking_share(presence), 0.0)
        return Traffic(replicas.astype(float), frames, slots, waking, width, awake)

    def waking_share(self, presence: FloatArray | None) -> FloatArray | float:
        """Return how often each node wakes in an untimed plan, where readings may be missing.

        A node of several sensors is taken to wake whenever any has a reading, used or not.
        """
        if presence is None:
            return 1.0
        relays = (self.serves & ~self.carries).any(axis=1)
        return np.where(relays, 1.0, 1 - (1 - self.carries * presence).prod(axis=1))

    def waking(self, reads: BoolArray, sends: BoolArray) -> FloatArray:
        """Return the share of these rounds in which each node wakes; each is (sensors, rounds).

        A radio wakes when a sensor of its own sends, and whenever one that it relays for reads.
        """
        nodes, sensors = self._served
        causes = np.packbits(sends, axis=1)[sensors]  # Eight rounds to a byte.
        if (relayed := ~self.carries[nodes, sensors]).any():
            causes[relayed] = np.packbits(reads, axis=1)[sensors[relayed]]
        serving, first = np.unique(nodes, return_index=True)
        wakes = np.bitwise_count(np.bitwise_or.reduceat(causes, first)).sum(axis=1)
        return np.asarray(np.bincount(serving, wakes, len(self.nodes)) / sends.shape[1])

    def amounts(self, plan: Traffic | IntArray) -> dict[str, FloatArray]:
        """Return what a plan uses of each amount in a mean round."""
        traffic = self._as_traffic(plan)
        further = self._frame_bytes(traffic) - self.payload_bytes
        further_bytes = traffic.frames * further
        if self.packing and traffic.sends is not None:
            # What the straight line misses of the true air time is charged as bytes.
            values = self.carries @ traffic.frames
            line_us = self.packing.once_us * traffic.waking + self.packing.value_us * values
            missed_us = self._air_us(self.packing, traffic) - line_us
            each_value = missed_us / self.packing.byte_us / values.clip(1e-100)
            further_bytes = traffic.frames * (each_value @ self.carries)
        return {
            "readings": traffic.readings,
            "frames": traffic.frames,
            "bytes": further_bytes,
            "slots": traffic.slots,
            "width": traffic.width.astype(float),
            "width_bytes": traffic.width * further,
            "waking": traffic.waking,
            "installed": self._needed(traffic.awake).astype(float),
        }

    def _as_traffic(self, plan: Traffic | IntArray) -> Traffic:
        return plan if isinstance(plan, Traffic) else self.traffic(plan)

    def _frame_bytes(self, traffic: Traffic) -> FloatArray:
        sizes = self.payload_bytes if traffic.payload_bytes is None else traffic.payload_bytes
        return np.where(traffic.frames > 0, sizes, float(self.payload_bytes))

    def _air_us(self, packing: Packing, traffic: Traffic) -> FloatArray:
        """Return each node's true time on the air in a mean round."""
        sends = traffic.awake[:, None] if traffic.sends is None else traffic.sends
        sizes = self._frame_bytes(traffic)
        largest = packing.air_us.shape[1] - 1
        # The frame of a node with one awake sensor always has that sensor's size.
        own = self.carries & traffic.awake
        whole = np.rint(own @ sizes).clip(max=largest).astype(int)
        air_us: FloatArray = packing.air_us[np.arange(len(whole)), whole] * traffic.waking
        for node in np.flatnonzero(own.sum(axis=1) > 1):
            by_round = np.rint(sizes[own[node]] @ sends[own[node]]).clip(max=largest)
            air_us[node] = packing.air_us[node, by_round.astype(int)].mean()
        for sensor, by_round in traffic.sizes.items():
            node = self.carries[:, sensor].argmax()
            air_us[node] = packing.air_us[node, by_round[by_round > 0]].sum() / sends.shape[1]
        return air_us

    @cached_property
    def _served(self) -> tuple[IntArray, IntArray]:
        """Each node with each sensor that it serves, in the order of the nodes."""
        nodes, sensors = np.nonzero(self.serves)
        return nodes, sensors

    def _needed(self, awake: BoolArray) -> BoolArray:
        """Return which nodes serve any of these sensors."""
        nodes, sensors = self._served
        return np.bincount(nodes[awake[sensors]], minlength=len(self.nodes)) > 0

    # What a plan costs.

    def installed(self, awake: BoolArray) -> BoolArray:
        """Return which nodes exist, where these sensors ever read."""
        return np.logical_not(self.optional) | self._needed(awake)

    def node_energy_mj(self, plan: Traffic | IntArray) -> FloatArray:
        """Return each node's mean energy for a round, sleep included."""
        return self.idle_mj + self.node_energy.use(self.amounts(plan))

    def frames_per_round(self, plan: Traffic | IntArray) -> float:
        """Return the mean number of frames that the sensors make in a round."""
        return float(self.frames_made.use(vars(self._as_traffic(plan)))[0])

    def duty_cycle(self, plan: Traffic | IntArray) -> FloatArray | None:
        """Return each node's share of the time on the air, where frames are packed."""
        if self.packing is None:
            return None
        return self._air_us(self.packing, self._as_traffic(plan)) / (self.period_s * 1e6)

    def channel_us(self, replicas: IntArray) -> float:
        """Return the time that a round's frames need; a plan must keep within `available_us`."""
        return float(self.frame_us @ self.frames(replicas))

    @cached_property
    def groups(self) -> tuple[BoolArray, IntArray]:
        """Each distinct set of sensors that a node serves, as (sets, sensors), and each node's."""
        alike = first_alike(row.tobytes() for row in self.serves)
        leaders, index = np.unique(alike, return_inverse=True)
        return self.serves[leaders], index

    # How long the batteries last.

    def node_lifetime_days(self, node_energy_mj: FloatArray) -> FloatArray:
        """Return how long each battery lasts at this energy a round: infinite with no drain."""
        installed = np.logical_not(self.optional) | (node_energy_mj > 0)
        drain_mw = (node_energy_mj + self.self_discharge_mj * installed) / self.period_s
        seconds = divided(self.battery_mj, drain_mw, np.inf)
        lifetime_s = cache(Harvest.lifetime_s)  # Many nodes are alike.
        for node, harvest in self.harvests.items():
            seconds[node] = lifetime_s(
                harvest, self.battery_mj[node], self.period_s, drain_mw[node]
            )
        days = seconds / SECONDS_PER_DAY
        return np.where(installed, np.minimum(days, self.shelf_days), np.inf)

    def lifetime_days(self, node_energy_mj: FloatArray) -> float:
        """Return the time until the first battery is empty."""
        return float(self.node_lifetime_days(node_energy_mj).min(initial=np.inf))

    def node_allowance_mj(self, lifetime_days: float) -> FloatArray:
        """Return the most that each node may use in a round and still last this long."""
        lifetime_s = lifetime_days * SECONDS_PER_DAY
        drain_mw = self.battery_mj / lifetime_s
        for node, harvest in self.harvests.items():
            drain_mw[node] = harvest.allowance_mw(self.battery_mj[node], self.period_s, lifetime_s)
        drain_mj = drain_mw * self.period_s
        return np.where(self._expired(lifetime_days), -1.0, drain_mj - self.self_discharge_mj)

    def shelf_violation(self, lifetime_days: float, awake: BoolArray) -> str | None:
        """Say, in words that follow "the plan", that a cell is too old before this long."""
        expired = self._expired(lifetime_days)
        # Ignore uninstalled nodes only if some sensor can avoid every expired battery.
        if not self.serves[expired].any(axis=0).all():
            expired = expired & self.installed(awake)
        if not expired.any():
            return None
        shelf_days = np.where(expired, self.shelf_days, np.inf)
        return (
            f"must last {lifetime_days:.7g} days, and the battery of node "
            f'"{self.nodes[shelf_days.argmin()]}" has a shelf life of {shelf_days.min():.7g}. Ask '
            "for less, or change nodes.battery or nodes.shelf_years"
        )

    def _expired(self, days: float) -> BoolArray:
        return np.asarray(days > self.shelf_days * (1 + 1e-9))


@dataclass(frozen=True, eq=False)
class Hops:
    """Means for a frame that a node has to pass to its next hop. Each array is (nodes,)."""

    delivery: FloatArray  # The chance that the next hop gets it, after any retries.
    sender_tx_us: FloatArray
    sender_rx_us: FloatArray
    receiver_tx_us: FloatArray
    receiver_rx_us: FloatArray
    absent_rx_us: FloatArray  # The receiver's listening when the frame was lost further out.
    silent_rx_us: FloatArray  # And when the sensor might have sent one, and did not.
    channel_us: float  # The time that a round must leave for it.
    channel_byte_us: float = field(default=0.0, kw_only=True)  # And for each further byte.


def route_costs(spec: NetworkSpec, paths: Paths, hops: Hops, supply: Battery) -> Costs:
    """Return what each sensor's frames cost each node on their way."""
    radio = spec.radio
    sensors = spec.sensors
    nodes = spec.nodes
    tx_mj_per_us = radio.tx_mj_per_us
    rx_mj_per_us = radio.rx_mj_per_us
    send_mj = hops.sender_tx_us * tx_mj_per_us + hops.sender_rx_us * rx_mj_per_us
    receive_mj = hops.receiver_tx_us * tx_mj_per_us + hops.receiver_rx_us * rx_mj_per_us
    absent_mj = hops.absent_rx_us * rx_mj_per_us

    shape = (len(nodes), len(sensors))
    serves, carries = np.zeros((2, *shape), dtype=bool)
    frame_mj, empty_slot_mj, byte_mj = np.zeros((3, *shape))
    byte_us = hops.sender_tx_us / radio.frame_bytes  # On the air, in all the attempts.
    for sensor, path in enumerate(paths):
        serves[path, sensor] = carries[path[0], sensor] = True
        present = 1.0  # The chance that the frame gets this far.
        for sender, relay in zip(path, (*path[1:], None), strict=True):
            frame_mj[sender, sensor] += present * send_mj[sender]
            byte_mj[sender, sensor] += present * byte_us[sender] * tx_mj_per_us
            if relay is not None:
                empty_slot_mj[relay, sensor] = hops.silent_rx_us[sender] * rx_mj_per_us
                byte_mj[relay, sensor] += present * byte_us[sender] * rx_mj_per_us
                frame_mj[relay, sensor] += (
                    present * receive_mj[sender] + (1 - present) * absent_mj[sender]
                )
            present *= hops.delivery[sender]

    return Costs(
        nodes=tuple(node.name for node in nodes),
        sleep_mj=np.full(len(nodes), spec.period_us * radio.mj_per_us(radio.sleep_ma)),
        wake_mj=np.full(len(nodes), radio.wake_us * rx_mj_per_us),
        serves=serves,
        carries=carries,
        reading_mj=carries * np.array([sensor.reading_mj for sensor in sensors], dtype=float),
        frame_mj=frame_mj,
        empty_slot_mj=empty_slot_mj,
        frame_us=serves.sum(axis=0, dtype=float) * hops.channel_us,
        payload_bytes=radio.payload_bytes,
        byte_mj=byte_mj,
        byte_us=serves.sum(axis=0, dtype=float) * hops.channel_byte_us,
        one_frame=spec.on_node,
        available_us=spec.period_us - radio.wake_us,
        period_s=spec.period_s,
        battery_mj=supply.capacity_mj,
        self_discharge_mj=supply.leak_mj_per_us * spec.period_us,
        shelf_days=supply.shelf_days,
        harvests=supply.harvests,
        optional=np.array([node.optional for node in nodes]),
    )
