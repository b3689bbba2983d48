"""A network with its links and routes worked out: what policies plan for, and engines run."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.core.quantiser import Quantiser
from sensimnet.core.sending import Wiring
from sensimnet.core.streams import Streams
from sensimnet.network.bursts import Bursts, bursts_are_exact, route_bursts
from sensimnet.network.channel import survey
from sensimnet.network.costs import Costs, Hops
from sensimnet.network.curves import Curves, Load, Noise
from sensimnet.network.links import link_of
from sensimnet.network.links.response import Response, curves_of_moments, moments_of
from sensimnet.network.macs import MACS
from sensimnet.network.macs.base import Mac
from sensimnet.network.spec import NetworkSpec
from sensimnet.network.supply import Battery
from sensimnet.network.topology import Topology, explain_unreachable, find_routes

_NO_LOSS = 1e-9
_MOST_LOADS = 256  # Planning meets the same loads again and again, so some are remembered.


@dataclass(frozen=True, eq=False)
class Deployment(Topology):
    """The `Network` of a scenario: a topology, with its MAC and its supplies."""

    mac: Mac
    supply: Battery
    load: Load | None = None  # By default one replica each.
    request_share: float = 0.0  # Of the rounds, those in which a node that wakes hears a request.
    # What the copies of this network under other loads share: responses, and each load's hops.
    _responses: dict[int, list[Response]] = field(default_factory=dict)
    _hops_by_load: dict[int, Hops] = field(default_factory=dict)

    @property
    def quantisers(self) -> tuple[Quantiser, ...]:
        return tuple(sensor.quantiser for sensor in self.spec.sensors)

    @property
    def quantised(self) -> bool:
        return self.link.quantises

    @cached_property
    def link_variance(self) -> FloatArray:
        """For each sensor, the noise that the hops of its route add to a frame."""
        sensors = enumerate(self.spec.sensors)
        return np.array([self.link.link_variance(each, self.distortions(j)) for j, each in sensors])

    @cached_property
    def delivery(self) -> FloatArray:
        """For each sensor, the chance that a frame reaches the fusion centre."""
        by_node = self._hops.delivery * self._alive
        return np.array([by_node[list(path)].prod() for path in self.paths])

    @cached_property
    def bursts(self) -> Bursts:
        return route_bursts(self.spec, self.paths, self._hops)

    @cached_property
    def exact(self) -> bool:
        return (
            not self.mac.contends
            and (self.spec.fills_with_mean or bool((self.delivery > 1 - _NO_LOSS).all()))
            and bursts_are_exact(self.spec, self.paths)
            and all(map(self.link.is_exact, self.spec.sensors))
        )

    @cached_property
    def costs(self) -> Costs:
        costs = self.mac.costs(self, self._hops, self.supply)
        radio = self.spec.radio
        if self.request_share:  # Any node may be asked, so all are installed.
            costs = replace(
                costs,
                wake_mj=costs.wake_mj + self.request_share * radio.request_mj,
                available_us=costs.available_us - radio.request_us,
                optional=False,
            )
        return replace(
            costs,
            sleep_mj=costs.sleep_mj * self._alive,
            self_discharge_mj=costs.self_discharge_mj * self._alive,
        )

    @property
    def noise_variance(self) -> FloatArray:
        if not self.link.averages:
            return self.reading_variance
        own: FloatArray = np.array([sensor.noise_variance for sensor in self.spec.sensors])
        return own + np.where(self.spec.on_node, 0.0, self.link_variance)

    @property
    def reading_variance(self) -> FloatArray:
        """For each sensor, all the error in a lone reading that arrives, its offset included."""
        return np.array([response.scatter[0] for response in self.responses(1)])

    @cached_property
    def noise(self) -> Noise:
        fresh, offset = np.array(
            [(each.noise_variance, each.offset_variance) for each in self.spec.sensors], float
        ).T
        added = np.maximum(self.reading_variance - fresh - offset, 0.0)
        flipped = None if self.link.takes_mean else self._flipped
        return Noise(fresh, offset, added, self.delivery, self.bursts, flipped)

    @cached_property
    def wiring(self) -> tuple[Wiring, ...]:
        distorted = (self.link_variance > 0) | (not self.link.averages)
        return tuple(
            self.mac.wiring(path[0])._replace(
                sensor=sensor.name,
                node=sensor.node,
                quantiser=sensor.quantiser,
                quantised=sensor.quantised,
                averaged=sensor.averaging == "node",
                value_bytes=self.spec.radio.payload_bytes,
                attempts=self.spec.attempts,
                distorted=bool(noisy),
            )
            for sensor, path, noisy in zip(self.spec.sensors, self.paths, distorted, strict=True)
        )

    def _flipped(
        self, index: int, values: FloatArray, made: int, arrived: IntArray, rng: np.random.Generator
    ) -> FloatArray:
        sensor = self.spec.sensors[index]
        return self.link.replayed(sensor, self.distortions(index), values, made, arrived, rng)

    def responses(self, most: int) -> list[Response]:
        """Return each sensor's response to 1 to `most` readings, which no load changes."""
        if most not in self._responses:
            self._responses[most] = [
                self.link.response(sensor, self.distortions(index), most)
                for index, sensor in enumerate(self.spec.sensors)
            ]
        return self._responses[most]

    def curves(self, most: int) -> Curves:
        return self.link.curves(self.responses(most), self.delivery, self.bursts)

    def received(self, replicas: IntArray) -> Curves:
        frames = np.arange(replicas.max() + 1)
        counts = replicas[:, None]
        # A frame that was averaged on its node holds every replica.
        readings = np.where(self.costs.one_frame[:, None], counts * frames, frames).clip(max=counts)
        moments = moments_of(self.responses(max(len(frames) - 1, 1)))
        return curves_of_moments(self.spec.sensors, np.take_along_axis(moments, readings[None], 2))

    def under_load(self, load: Load | IntArray) -> "Deployment":
        if not self.mac.contends:
            return self
        return replace(self, load=load if isinstance(load, Load) else Load.in_every_round(load))

    def without(self, dead: Iterable[int]) -> "Deployment":
        """Return the network with just these nodes dead, and its routes healed round them."""
        gone = frozenset(dead)
        routes = find_routes(self.spec, self.channel, gone)
        return Deployment(self.spec, self.channel, *routes, gone, self.mac, self.supply)

    def installed_for(self, awake: BoolArray) -> "Deployment":
        """Return the network as it is built for these sensors: no node of it is optional.

        The routes stay, and a node that is left out is as one that is dead from the start.
        """
        if not np.any(self.costs.optional):
            return self
        installed = self.costs.installed(awake)
        gone = self.dead | frozenset(np.flatnonzero(~installed).tolist())
        nodes = tuple(replace(node, optional=False) for node in self.spec.nodes)
        spec = replace(self.spec, nodes=nodes)
        routed = self.routed & installed
        return Deployment(spec, self.channel, self.next_hop, routed, gone, self.mac, self.supply)

    def listening(self, share: float = 1.0) -> "Deployment":
        """Return the network of a controller or a learner, which asks in this share of rounds."""
        return replace(self, request_share=share)

    def request_mj(self) -> FloatArray:
        """Return what it costs all nodes when a learner asks for one sensor alone."""
        costs = self.costs
        hearing_mj = self.spec.radio.request_mj
        frame_mj = (costs.frame_mj + costs.reading_mj).sum(axis=0)
        total_mj: FloatArray = (costs.wake_mj + hearing_mj) @ costs.serves + frame_mj
        return total_mj

    def unreachable(self) -> list[str]:
        """Return a sentence for each node that has no route."""
        return [
            explain_unreachable(self.spec, self.channel, self.routed, node)
            for node in np.flatnonzero(~self.routed).tolist()
        ]

    @cached_property
    def _alive(self) -> FloatArray:
        return np.array([node not in self.dead for node in range(self.fusion)], dtype=float)

    @cached_property
    def _hops(self) -> Hops:
        alive = self._alive[self.homes].astype(int)
        replicas, silent, size_bytes = self.load or Load.in_every_round(alive)
        size_bytes = size_bytes.clip(self.spec.radio.payload_bytes)
        load = Load(replicas * alive[:, None], silent, size_bytes)
        key = hash(b"".join(part.tobytes() for part in load))
        if key not in self._hops_by_load:
            if len(self._hops_by_load) == _MOST_LOADS:
                del self._hops_by_load[next(iter(self._hops_by_load))]
            self._hops_by_load[key] = self.mac.hops(self, load)
        return self._hops_by_load[key]

    def __getstate__(self) -> dict[str, object]:
        """Leave out what is cached, which may be large."""
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        return state | {"_responses": {}, "_hops_by_load": {}}


def deploy(spec: NetworkSpec, streams: Streams) -> Deployment:
    """Work out a network's links and routes; `streams` draws the shadowing."""
    spec = MACS[spec.mac].set_up(spec, streams)
    mac = MACS[spec.mac](spec)
    supply = Battery(spec)
    channel = survey(link_of(spec), streams)
    return Deployment(spec, channel, *find_routes(spec, channel, ()), frozenset(), mac, supply)
