"""The nodes that contend in a round, with those that must fare alike taken as one group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.network.channel import Channel
from sensimnet.network.radios.ieee802154 import Ieee802154, standard_radio
from sensimnet.network.spec import NetworkSpec

# A node with no frame is given this much of one: it meets the others, and they never notice it.
TRACE = 1e-9


@dataclass(frozen=True, eq=False)
class Crowd:
    """Groups of nodes. Arrays are (groups,), and describe one member, unless they say otherwise."""

    spec: NetworkSpec
    channel: Channel
    group_of: IntArray  # (nodes,)
    size: IntArray
    sender: IntArray  # A member's number.
    twin: IntArray  # Another member's, where there is one.
    receiver: IntArray  # The number of the radio that it sends to.
    relay: IntArray  # That radio's group; for the fusion centre, one past the last.
    own_frames: FloatArray

    @property
    def radio(self) -> Ieee802154:
        return standard_radio(self.spec.radio)

    @cached_property
    def routes(self) -> tuple[IntArray, IntArray]:
        """Every pair of a group and a relay on its route, as two arrays."""
        fusion = len(self.size)
        origin, relay = np.arange(fusion), self.relay
        origins, relays = [], []
        while len(origin):
            origin, relay = origin[relay != fusion], relay[relay != fusion]
            origins.append(origin)
            relays.append(relay)
            relay = self.relay[relay]
        return np.concatenate(origins), np.concatenate(relays)

    @cached_property
    def relays_ahead(self) -> IntArray:
        """How many relays lie between it and the fusion centre."""
        return np.bincount(self.routes[0], minlength=len(self.size))

    @cached_property
    def others_frames(self) -> FloatArray:
        """The frames that it would relay if none were lost."""
        origins, relays = self.routes
        return _sums(relays, self.own_frames[origins], len(self.size))

    @cached_property
    def distinct(self) -> FloatArray:
        """The chance that two draws from the frames that it carries give different frames."""
        return 1 - 1 / np.maximum(self.own_frames + self.others_frames, 1)

    def at_relays(self, sent: FloatArray) -> FloatArray:
        """Return, for each group, the sum of this over the nodes that send to it."""
        return _sums(self.relay, sent, len(self.size) + 1)[:-1]

    def of_relay(self, values: FloatArray, of_fusion: float) -> FloatArray:
        """Return, for each group, its next hop's value."""
        return np.append(values, of_fusion)[self.relay]


def gather(
    spec: NetworkSpec,
    channel: Channel,
    next_hop: IntArray,
    paths: Sequence[tuple[int, ...]],
    load: IntArray,
) -> Crowd:
    """Return the crowd while the sensors take `load` replicas. Only a star has nodes alike."""
    nodes = np.arange(len(next_hop))
    counts = [sensor.frames(k) for sensor, k in zip(spec.sensors, load.tolist(), strict=True)]
    homes = np.array([path[0] for path in paths], dtype=np.int64)
    frames = _sums(homes, np.array(counts, dtype=np.float64), len(nodes))
    sender, group_of = nodes, nodes
    if spec.path_loss is None and spec.measured_delivery is None:
        links = [
            table[:-1, -1] for table in (channel.power, channel.delivery, channel.ack_delivery)
        ]
        traits = np.column_stack([frames, *links])
        _, sender, group_of = np.unique(traits, axis=0, return_index=True, return_inverse=True)
        group_of = group_of.ravel()
    twin = sender.copy()
    np.maximum.at(twin, group_of, nodes)
    return Crowd(
        spec,
        channel,
        group_of,
        size=np.bincount(group_of),
        sender=sender,
        twin=twin,
        receiver=next_hop[sender],
        relay=np.append(group_of, len(sender))[next_hop[sender]],
        own_frames=np.maximum(frames[sender], TRACE),
    )


def _sums(places: IntArray, values: FloatArray, size: int) -> FloatArray:
    return np.asarray(np.bincount(places, values, size), dtype=np.float64)
