"""A network's links at one time, and the route that each node's frames take over them."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.network.channel import Channel
from sensimnet.network.links.base import LinkKind
from sensimnet.network.radios.base import Radio, from_db, intact
from sensimnet.network.spec import NetworkSpec

USABLE_DELIVERY = 0.01  # No route takes a link that delivers less.


@dataclass(frozen=True, eq=False)
class Topology:
    """Nodes are numbered as listed, and the fusion centre last."""

    spec: NetworkSpec
    channel: Channel
    next_hop: IntArray  # (nodes,)
    routed: BoolArray  # (nodes,) false for a node that is dead, or that sends in vain
    dead: frozenset[int]

    @property
    def link(self) -> LinkKind:
        return self.channel.link

    @property
    def fusion(self) -> int:
        """The number of the fusion centre."""
        return len(self.spec.nodes)

    @cached_property
    def paths(self) -> tuple[tuple[int, ...], ...]:
        """For each sensor, the nodes that send its frames: its own, then each relay."""
        index = {node.name: number for number, node in enumerate(self.spec.nodes)}
        next_hop = self.next_hop.tolist()
        fusion = self.fusion
        paths = []
        for sensor in self.spec.sensors:
            path = [index[sensor.node]]
            while next_hop[path[-1]] != fusion:
                path.append(next_hop[path[-1]])
            paths.append(tuple(path))
        return tuple(paths)

    @cached_property
    def homes(self) -> IntArray:
        """For each sensor, its own node."""
        return np.array([path[0] for path in self.paths])

    @cached_property
    def between_bursts(self) -> FloatArray:
        """(2, nodes) The chance of a frame on each node's hop, and of its ACK, in no bad burst."""
        tables = self.channel.delivery, self.channel.ack_delivery
        return np.minimum(list(map(self.along_routes, tables)) / (1 - self.spec.burst_shares), 1)

    @property
    def cut_off(self) -> BoolArray:
        """For each sensor, whether its node is dead or has no route."""
        return ~self.routed[self.homes]

    @cached_property
    def distortion(self) -> FloatArray:
        """For each node, how much its hop changes a frame, in the link's own measure."""
        return self.link.distortions(self.along_routes(self.channel.snr))

    def distortions(self, sensor: int) -> FloatArray:
        """Return the distortion of each hop of a sensor's route."""
        return self.distortion[list(self.paths[sensor])]

    def along_routes(self, table: FloatArray) -> FloatArray:
        """Return each node's entry, for the link to its next hop, of a table of the channel."""
        return table[np.arange(self.fusion), self.next_hop]


def find_routes(
    spec: NetworkSpec, channel: Channel, dead: Collection[int]
) -> tuple[IntArray, BoolArray]:
    """Return each node's next hop, by least expected transmissions, and whether it has a route.

    A node with no route sends straight to the fusion centre, in vain.
    """
    fusion = len(spec.nodes)
    alive = np.ones(fusion + 1, dtype=bool)
    alive[list(dead)] = False
    direct = np.where(alive, _transmissions(channel.delivery[:, fusion]), np.inf)
    next_hop = np.full(fusion, fusion)
    # A relay needs a transmission of its own, so it helps only where it saves more than one.
    senders = np.flatnonzero((alive & (direct > 2))[:fusion])
    if spec.routing == "direct" or not len(senders):
        return next_hop, np.isfinite(direct[:fusion])

    # Dijkstra's search, a column at a time. Of equal routes the stronger wins, and then the first
    # found, in order of name: never the first listed.
    cost = direct + 1e-9 / (1 + channel.snr[:, fusion])
    rank = np.argsort(np.argsort(spec.radio_names))
    found = rank.copy()
    waiting = cost.copy()
    for step in range(1, fusion + 1):
        if np.isinf(least := waiting.min()):
            break
        tied = np.flatnonzero(waiting == least)
        relay = tied[found[tied].argmin()]
        waiting[relay] = np.inf
        etx = _transmissions(channel.delivery[senders, relay])
        through = least + (etx + 1e-9 / (1 + channel.snr[senders, relay]))
        better = (through < cost[senders]) & (etx + 1 < direct[senders])
        nodes = senders[better]
        cost[nodes] = waiting[nodes] = through[better]
        next_hop[nodes] = relay
        found[nodes] = step * len(rank) + rank[nodes]
    return next_hop, np.isfinite(cost[:fusion])


def _transmissions(delivery: FloatArray) -> FloatArray:
    """Return the expected transmissions on each link: infinite where it is not usable."""
    return np.where(delivery >= USABLE_DELIVERY, 1 / np.maximum(delivery, USABLE_DELIVERY), np.inf)


def explain_unreachable(spec: NetworkSpec, channel: Channel, routed: BoolArray, node: int) -> str:
    """Name a node that has no route, and say by how much its best link falls short."""
    names = spec.radio_names
    fusion = len(spec.nodes)
    relays = np.flatnonzero(routed).tolist() if spec.routing == "etx" else []
    by_snr = spec.path_loss is not None
    quality = (channel.snr if by_snr else channel.delivery)[node]
    best = max([fusion, *relays], key=quality.item)
    snr_db = 10 * np.log10(max(channel.snr[node, best], 1e-300))
    own = spec.nodes[node]
    short_db = (own.needed_snr_db or _usable_snr_db(spec.radio, channel.link.has_crc)) - snr_db
    if short_db > 0 and (by_snr or channel.link.has_crc or own.needed_snr_db):
        shortfall = f"has an SNR of {snr_db:.1f} dB, which is {short_db:.1f} dB short"
        if own.needed_snr_db:
            shortfall += f" at SF{own.spreading_factor}. Move it, or raise radio.tx_power_dbm"
    else:
        delivery = channel.delivery[node, best]
        shortfall = f"delivers {delivery:.2%} of frames, short of the {USABLE_DELIVERY:.0%} needed"
    return f'Node "{names[node]}" is unreachable: its best link, to "{names[best]}", {shortfall}.'


def _usable_snr_db(radio: Radio, has_crc: bool) -> float:
    """Return the least SNR at which a link is usable."""
    if not has_crc:
        return radio.lock_db
    snr_db = np.arange(radio.lock_db, 5, 0.01)
    error_rate = radio.bit_error_rate(from_db(snr_db))
    delivery = intact(error_rate, 8 * radio.frame_bytes)
    return float(snr_db[np.argmax(delivery >= USABLE_DELIVERY)])
