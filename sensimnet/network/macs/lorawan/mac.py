"""LoRaWAN for planning, and the way to its simulation."""

from bisect import bisect
from functools import cached_property
from typing import ClassVar

import numpy as np

from sensimnet.core.air_limit import AirLimit
from sensimnet.core.sending import Wiring
from sensimnet.core.streams import Draws, Streams
from sensimnet.network.costs import Costs, Hops
from sensimnet.network.curves import Load
from sensimnet.network.macs.base import EventMac, Mac, NodeFields
from sensimnet.network.macs.lorawan.batch import LorawanBatch
from sensimnet.network.macs.lorawan.planning import PackedHops, packed_costs, packed_hops
from sensimnet.network.macs.lorawan.uplinks import Uplinks, as_star
from sensimnet.network.runtime import AirWatch, FrameCounts, LiveNetwork, Turn
from sensimnet.network.spec import NetworkSpec
from sensimnet.network.supply import Battery
from sensimnet.network.topology import Topology


class Lorawan(Mac):
    """A node sleeps but for its uplink and its receive windows."""

    label = "LoRaWAN"
    contends = True
    own_keys = (
        "network.channels",
        "network.capture",
        "network.duty_cycle",
        "network.airtime_s_per_day",
        "radio.spreading_factor",
    )
    unused_keys: ClassVar = {"network.queue_frames": "LoRaWAN has no relays"}

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        self._uplinks = uplinks = Uplinks(spec)
        self._listening_us = np.maximum(uplinks.ack_us * spec.acks, uplinks.empty_us)

    @classmethod
    def set_up(cls, spec: NetworkSpec, streams: Streams) -> NetworkSpec:
        return as_star(spec, streams)

    def hops(self, topology: Topology, load: Load) -> Hops:
        return packed_hops(self._uplinks, topology, load)

    def costs(self, topology: Topology, hops: Hops, supply: Battery) -> Costs:
        assert isinstance(hops, PackedHops)
        return packed_costs(self.spec, self._uplinks, hops, super().costs(topology, hops, supply))

    def wiring(self, node: int) -> Wiring:
        return self._wiring[self._uplinks.factor[node]]

    @cached_property
    def _wiring(self) -> dict[int, Wiring]:
        """By spreading factor. A frame keeps to the region's payload and to its dwell time."""
        spec = self.spec
        radio = self._uplinks.radio
        by_factor = {}
        allowance_s = {}
        if (share := spec.duty_cycle or radio.rules.duty_cycle) < 1:
            allowance_s[3600.0] = 3600 * share
        if spec.airtime_s_per_day:
            allowance_s[86_400.0] = spec.airtime_s_per_day
        for factor in set(self._uplinks.factor.tolist()):
            frame_us = radio.uplinks_us(factor)[: radio.rules.payload_bytes[factor] + 1].tolist()
            most_bytes = bisect(frame_us, radio.rules.dwell_us or np.inf) - 1
            limit = AirLimit.of(allowance_s, spec.period_s, frame_us)
            by_factor[factor] = Wiring(
                most_bytes=most_bytes, packed=True, air_limit=limit if allowance_s else None
            )
        return by_factor

    def node_fields(self, topology: Topology, turns: list[Turn]) -> NodeFields:
        """A full frame has all that the plan may put in it or, if that is nothing, every value."""
        uplinks = self._uplinks
        size_bytes = np.zeros(topology.fusion, dtype=int)
        for turn in turns:
            size_bytes[turn.path[0]] += turn.payload_bytes
        planned_us = uplinks.air_us[np.arange(topology.fusion), size_bytes]
        full_us = np.where(size_bytes, planned_us, uplinks.full_us)
        return {"spreading_factor": uplinks.factor.tolist(), "airtime_ms": (full_us / 1e3).tolist()}

    def row_fields(self) -> dict[str, float | None]:
        rules = self._uplinks.radio.rules
        limit = rules.air_limit(self.spec.duty_cycle, self.spec.airtime_s_per_day)
        dwell_ms = rules.dwell_us and rules.dwell_us / 1000
        return {"duty_cycle_limit": limit.share if limit else None, "dwell_ms": dwell_ms}

    def longest_us(self, turn: Turn, hop: int) -> int:
        node = turn.path[0]
        attempt_us = self._uplinks.air_us[node, turn.payload_bytes] + self._listening_us[node]
        return self.spec.attempts * int(attempt_us)

    def air_watch(self) -> AirWatch:
        return AirWatch(len(self.spec.nodes), self.spec.period_us)

    def events(self, network: LiveNetwork) -> EventMac:
        from sensimnet.network.macs.lorawan.events import LorawanEvents

        return LorawanEvents(network, self._uplinks)

    def batch(self, draws: Draws, counts: FrameCounts) -> LorawanBatch:
        return LorawanBatch(draws, counts, self._uplinks)
