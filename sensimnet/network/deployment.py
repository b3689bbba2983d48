"""A network with its links and routes worked out: what policies plan for, and engines run."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.core.costs import Costs
from sensimnet.core.curves import Curves, Noise
from sensimnet.core.streams import Streams
from sensimnet.network.blueprint import Blueprint
from sensimnet.network.channel import Channel, survey
from sensimnet.network.contention import csma_hops
from sensimnet.network.delivery import curves_with_loss
from sensimnet.network.energy import route_costs
from sensimnet.network.hops import Hops
from sensimnet.network.response import Response, is_exact, majority_response, mean_response
from sensimnet.network.routes import explain_unreachable, find_routes
from sensimnet.network.tdma import first_slots, tdma_hops

_LOADS_REMEMBERED = 256
_NO_LOSS = 1e-9


@dataclass(frozen=True, eq=False)
class Deployment:
    """The `Network` of a scenario. Nodes are numbered as listed, and the fusion centre last."""

    blueprint: Blueprint
    channel: Channel
    next_hop: IntArray  # (nodes,)
    routed: BoolArray  # (nodes,) false for a node that is dead, or that sends in vain
    dead: frozenset[int] = frozenset()
    load: IntArray | None = None  # The replicas that contend under CSMA/CA; by default one each.
    # Shared with this network under every other load.
    _responses: dict[int, list[Response]] = field(default_factory=dict, repr=False)
    _hops_by_load: dict[bytes, Hops] = field(default_factory=dict, repr=False)

    @property
    def fusion(self) -> int:
        """The number of the fusion centre."""
        return len(self.blueprint.nodes)

    @cached_property
    def paths(self) -> tuple[tuple[int, ...], ...]:
        """For each sensor, the nodes that send its frames: its own, then each relay."""
        index = {node.name: place for place, node in enumerate(self.blueprint.nodes)}
        next_hop = self.next_hop.tolist()
        paths = []
        for sensor in self.blueprint.sensors:
            path = [index[sensor.node]]
            while next_hop[path[-1]] != self.fusion:
                path.append(next_hop[path[-1]])
            paths.append(tuple(path))
        return tuple(paths)

    @property
    def cut_off(self) -> BoolArray:
        """For each sensor, whether its node is dead or has no route."""
        return ~self.routed[[path[0] for path in self.paths]]

    def along_routes(self, table: FloatArray) -> FloatArray:
        """Return each node's entry, for the link to its next hop, of a table of the channel."""
        return table[np.arange(self.fusion), self.next_hop]

    @cached_property
    def link_variance(self) -> FloatArray:
        """For each sensor, the noise that all the hops of a Gaussian route add to a frame."""
        if self.blueprint.link_kind != "gaussian":
            return np.zeros(len(self.paths))
        noise_share = 1 / np.maximum(self.along_routes(self.channel.snr), 1e-30)
        return np.array(
            [
                sensor.link_noise_variance * len(path)
                + sensor.variance * noise_share[list(path)].sum()
                for sensor, path in zip(self.blueprint.sensors, self.paths, strict=True)
            ]
        )

    @cached_property
    def flip(self) -> FloatArray:
        """For each sensor, the chance that a bit is wrong after all the hops of a `bits` route."""
        return (1 - self._over_paths(1 - 2 * self.along_routes(self.channel.flip))) / 2

    @cached_property
    def delivery(self) -> FloatArray:
        """For each sensor, the chance that a frame reaches the fusion centre."""
        alive = np.array([node not in self.dead for node in range(self.fusion)])
        return self._over_paths(self._hops.delivery * alive)

    @cached_property
    def exact(self) -> bool:
        by_majority = self.blueprint.link_kind == "bits"
        return (
            self.blueprint.mac == "tdma"
            and (self.blueprint.fills_with_mean or bool((self.delivery > 1 - _NO_LOSS).all()))
            and all(is_exact(sensor, by_majority) for sensor in self.blueprint.sensors)
        )

    @cached_property
    def costs(self) -> Costs:
        costs = route_costs(self.blueprint, self.paths, self._hops)
        if not self.dead:
            return costs
        alive = np.array([node not in self.dead for node in range(self.fusion)])
        return replace(
            costs,
            sleep_mj=costs.sleep_mj * alive,
            self_discharge_mj=costs.self_discharge_mj * alive,
        )

    @property
    def noise_variance(self) -> FloatArray:
        sensors = self.blueprint.sensors
        if self.blueprint.link_kind == "bits":
            return self.reading_variance
        once = np.array([sensor.averaging == "node" for sensor in sensors])
        own: FloatArray = np.array([sensor.noise_variance for sensor in sensors])
        return own + np.where(once, 0.0, self.link_variance)

    @property
    def reading_variance(self) -> FloatArray:
        """For each sensor, all the error in a lone reading that arrives, its offset included."""
        return np.array([response.scatter[0] for response in self._respond(1)])

    @property
    def noise(self) -> Noise:
        fresh, offset = np.array(
            [(each.noise_variance, each.offset_variance) for each in self.blueprint.sensors], float
        ).T
        added = np.maximum(self.reading_variance - fresh - offset, 0.0)
        return Noise(fresh, offset, added, self.delivery)

    def curves(self, most: int) -> Curves:
        return curves_with_loss(self.blueprint.sensors, self._respond(most), self.delivery)

    def under_load(self, replicas: IntArray) -> "Deployment":
        unchanged = self.load is not None and np.array_equal(replicas, self.load)
        if self.blueprint.mac == "tdma" or unchanged:
            return self
        return replace(self, load=replicas.copy())

    def without(self, dead: Iterable[int]) -> "Deployment":
        """Return the network with just these nodes dead, and its routes healed round them."""
        gone = frozenset(dead)
        return Deployment(
            self.blueprint, self.channel, *find_routes(self.blueprint, self.channel, gone), gone
        )

    def first_slots(self, replicas: IntArray) -> IntArray:
        """Return the TDMA slot that starts each sensor's turn, and last the number of slots."""
        return first_slots(self.blueprint, self.paths, replicas)

    def node_slots(self, replicas: IntArray) -> list[int | None]:
        """Return the first TDMA slot in which each node sends, if it does."""
        slots: list[int | None] = [None] * self.fusion
        if self.blueprint.mac == "tdma":
            starts = self.first_slots(replicas).tolist()
            for sensor in np.flatnonzero(replicas)[::-1]:
                for hop, node in enumerate(self.paths[sensor]):
                    slots[node] = starts[sensor] + hop * self.blueprint.attempts
        return slots

    def request_mj(self) -> FloatArray:
        """Return what it costs all nodes when a learner asks for one sensor alone."""
        radio, costs = self.blueprint.radio, self.costs
        hearing_mj = radio.request_us * radio.mj_per_us(radio.rx_ma - radio.sleep_ma)
        frame_mj = (costs.awake_mj + costs.replica_mj).sum(axis=0)
        total_mj: FloatArray = (costs.wake_mj + hearing_mj) @ costs.serves + frame_mj
        return total_mj

    def unreachable(self) -> list[str]:
        """Return a sentence for each node that has no route."""
        return [
            explain_unreachable(self.blueprint, self.channel, self.routed, node)
            for node in np.flatnonzero(~self.routed).tolist()
        ]

    @cached_property
    def _hops(self) -> Hops:
        if self.blueprint.mac == "csma":
            return self._contended_hops()
        return tdma_hops(
            self.blueprint,
            self.along_routes(self.channel.delivery),
            self.along_routes(self.channel.ack_delivery),
        )

    def _contended_hops(self) -> Hops:
        """Planning meets the same loads again and again, so the latest are remembered."""
        alive = np.array([path[0] not in self.dead for path in self.paths], dtype=np.int64)
        load, known = alive if self.load is None else alive * self.load, self._hops_by_load
        key = load.tobytes()
        if key not in known:
            if len(known) >= _LOADS_REMEMBERED:
                del known[next(iter(known))]
            known[key] = csma_hops(self.blueprint, self.channel, self.next_hop, self.paths, load)
        return known[key]

    def _over_paths(self, by_node: FloatArray) -> FloatArray:
        return np.array([by_node[list(path)].prod() for path in self.paths])

    def _respond(self, most: int) -> list[Response]:
        """Return each sensor's response, which no load changes."""
        if most not in self._responses:
            self._responses[most] = [
                majority_response(sensor, self.flip[place], most)
                if self.blueprint.link_kind == "bits"
                else mean_response(sensor, self.link_variance[place], most)
                for place, sensor in enumerate(self.blueprint.sensors)
            ]
        return self._responses[most]


def deploy(blueprint: Blueprint, streams: Streams) -> Deployment:
    """Work out the links and routes of a blueprint; `streams` draws the shadowing."""
    channel = survey(blueprint, streams)
    return Deployment(blueprint, channel, *find_routes(blueprint, channel, dead=()))
