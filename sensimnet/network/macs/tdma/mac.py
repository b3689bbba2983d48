"""TDMA's slots, and its exact means for planning."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from sensimnet.core.errors import InputError
from sensimnet.core.streams import Draws
from sensimnet.network.bursts import attempts_in_bursts
from sensimnet.network.costs import Costs, Hops
from sensimnet.network.curves import Load
from sensimnet.network.macs.base import EventMac, Mac, NodeFields
from sensimnet.network.macs.tdma.batch import TdmaBatch
from sensimnet.network.macs.tdma.beacons import beacon_time, beacons_us
from sensimnet.network.radios.ieee802154 import TURNAROUND_US, standard_radio
from sensimnet.network.runtime import FrameCounts, LiveNetwork, Turn
from sensimnet.network.spec import NetworkSpec
from sensimnet.network.supply import Battery
from sensimnet.network.topology import Topology


class Tdma(Mac):
    """Attempt a, on hop h, of frame f is `(f * hops + h) * attempts + a` slots into a turn."""

    label = "TDMA"
    contends = False
    own_keys = ("network.clock_ppm",)
    unused_keys: ClassVar = {"network.queue_frames": "under TDMA a relay holds one frame at most"}

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        self._radio = standard_radio(spec.radio)
        self.guard_share = 2e-6 * spec.clock_ppm

    def hops(self, topology: Topology, load: Load) -> Hops:
        """A sender tries until an ACK arrives. A relay acknowledges every copy.

        It listens in every slot that is kept for a frame to it, but only briefly in an empty one.
        """
        radio = self._radio
        attempts = self.spec.attempts
        forward = topology.along_routes(topology.channel.delivery)
        back = topology.along_routes(topology.channel.ack_delivery)
        heard_us = TURNAROUND_US + radio.frame_us
        slot_us = radio.attempt_us(self.spec.acks)
        delivery, sent, heard, confirmed = attempts_in_bursts(
            self.spec, forward, back, heard_us, slot_us
        )
        acks = heard * self.spec.acks
        wait_us = confirmed * (TURNAROUND_US + radio.ack_us)
        wait_us += (sent - confirmed) * radio.ack_wait_us
        empty_us = (attempts - sent) * radio.empty_slot_us
        listening_us = sent * heard_us + empty_us
        absent_us = np.full_like(delivery, attempts * radio.empty_slot_us)
        return Hops(
            delivery=forward if attempts == 1 else delivery,
            sender_tx_us=sent * radio.frame_us,
            sender_rx_us=sent * TURNAROUND_US + wait_us * self.spec.acks,
            receiver_tx_us=acks * radio.ack_us,
            receiver_rx_us=listening_us + acks * TURNAROUND_US,
            absent_rx_us=absent_us,
            silent_rx_us=absent_us,
            channel_us=attempts * slot_us,
            channel_byte_us=attempts * radio.frame_us / radio.frame_bytes,
        )

    def costs(self, topology: Topology, hops: Hops, supply: Battery) -> Costs:
        """Guard times grow with the silence before them, so they cost the same in every round."""
        costs = super().costs(topology, hops, supply)
        rx_mj = self._radio.rx_mj_per_us
        tx_mj = self._radio.tx_mj_per_us
        beacon = beacon_time(topology, np.ones(topology.fusion, dtype=int))
        return replace(
            costs,
            sleep_mj=costs.sleep_mj + self.guard_share * self.spec.period_us * rx_mj,
            wake_mj=costs.wake_mj + beacon.receive_us * rx_mj + beacon.transmit_us * tx_mj,
            available_us=costs.available_us - beacons_us(self.spec, topology.paths),
        )

    def node_fields(self, topology: Topology, turns: list[Turn]) -> NodeFields:
        """Each node has the first slot in which it sends."""
        slots: dict[int, int] = {}
        first = 0
        attempts = self.spec.attempts
        for turn in turns:
            for hop, node in enumerate(turn.path):
                slots.setdefault(node, first + hop * attempts)
            first += turn.frames * len(turn.path) * attempts
        return {"slot": [slots.get(node) for node in range(topology.fusion)]}

    def fit(self, turns: list[Turn], available_us: int) -> list[Turn]:
        """Too few slots go to every sensor's first frame, then every second; short routes first."""
        first_us = beacons_us(self.spec, (turn.path for turn in turns))
        if first_us > max(available_us, 0):
            raise InputError(
                f"run.period_s is {self.spec.period_s:g}, which leaves no time for the "
                f"{first_us / 1000:g} ms of beacons that network.clock_ppm needs. Lengthen it."
            )
        left_us = available_us - first_us
        frame_us = {turn.sensor: len(turn.path) * self._slots_us(turn) for turn in turns}
        if sum(turn.frames * frame_us[turn.sensor] for turn in turns) <= max(left_us, 0):
            return turns
        timely = dict.fromkeys(frame_us, 0)
        queue = sorted(
            turns, key=lambda turn: (len(turn.path), self.spec.sensors[turn.sensor].name)
        )
        for frame in range(max(turn.frames for turn in turns)):
            for turn in queue:
                if frame < turn.frames and frame_us[turn.sensor] <= left_us:
                    timely[turn.sensor] += 1
                    left_us -= frame_us[turn.sensor]
        return [turn._replace(timely_frames=timely[turn.sensor]) for turn in turns]

    def longest_us(self, turn: Turn, hop: int) -> int:
        """A relay sleeps until the frame is one hop away. Any node may have beacons too."""
        return self._slots_us(turn) * (2 if hop else 1) + beacons_us(self.spec, [turn.path[:1]])

    def _slots_us(self, turn: Turn) -> int:
        """Return the time that is kept for one of a turn's frames on one hop."""
        radio = standard_radio(self._radio, turn.payload_bytes)
        return self.spec.attempts * radio.attempt_us(self.spec.acks)

    def events(self, network: LiveNetwork) -> EventMac:
        from sensimnet.network.macs.tdma.events import TdmaEvents

        return TdmaEvents(network)

    def batch(self, draws: Draws, counts: FrameCounts) -> TdmaBatch:
        return TdmaBatch(draws, counts)
