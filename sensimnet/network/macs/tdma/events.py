"""A node under TDMA: it sleeps until each of its slots, and sends in it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

import simpy
from simpy.events import ProcessGenerator

from sensimnet.network.macs.base import EventMac
from sensimnet.network.macs.tdma.beacons import beacons_us, relays
from sensimnet.network.radios.ieee802154 import TURNAROUND_US, standard_radio
from sensimnet.network.runtime import (
    DEAD_NODE,
    LATE,
    Frame,
    Hop,
    LiveNetwork,
    Schedule,
    Transceiver,
    Turn,
)


class TdmaEvents(EventMac):
    """Nothing else can happen within a slot, so the sender plays both its ends at its start."""

    def __init__(self, network: LiveNetwork) -> None:
        super().__init__(network)
        spec = network.topology.spec
        self._radio = standard_radio(spec.radio)
        self._acks = spec.acks
        self._ack_us = self._radio.ack_us
        self._held: dict[int, Frame] = {}  # By relay.
        self._heard_until_us = [0] * len(network.radios)  # The end of the last slot used for each.

    def follow(self, env: simpy.Environment, schedule: Schedule) -> None:
        """Give each node its turns, with the starts of its slots for their frames."""
        super().follow(env, schedule)
        self._slots: dict[int, list[tuple[Turn, range]]] = defaultdict(list)
        # By sensor: its frames' time on the air, and the starts of one hop's slots.
        self._times: dict[int, tuple[int, range]] = {}
        spec = schedule.topology.spec
        first_us = beacons_us(spec, (turn.path for turn in schedule.turns))
        self._beacons = first_us > 0
        self._relays = relays(schedule.topology) if first_us else set()
        for turn in schedule.turns:
            radio = standard_radio(spec.radio, turn.payload_bytes)
            hop_us = spec.attempts * (slot_us := radio.attempt_us(self._acks))
            self._times[turn.sensor] = radio.frame_us, range(0, hop_us, slot_us)
            stride_us = len(turn.path) * hop_us
            end_us = first_us + turn.timely_frames * stride_us
            for hop, node in enumerate(turn.path):
                starts_us = range(first_us + hop * hop_us, end_us, stride_us)
                self._slots[node].append((turn, starts_us))
            first_us = end_us

    def send(
        self,
        node: Transceiver,
        frames: Mapping[int, list[Frame]],
        relayed: Collection[int],
        number: int,
        ready_us: int,
    ) -> ProcessGenerator:
        env = self.env
        hop = self.network.hop(node.number)
        if self._beacons:
            self._keep_in_step(node, ready_us)
        for turn, starts_us in self._slots[node.number]:
            if own := frames.get(turn.sensor):
                yield from self._cross(hop, own, ready_us, starts_us)
                for frame in own[len(starts_us) :]:
                    hop.lose(frame, ready_us, LATE)
            elif turn.sensor in relayed:
                for start_us in starts_us:
                    yield env.timeout(ready_us + start_us - env.now)
                    self._listen_in_vain(node, ready_us + start_us, self._times[turn.sensor][1])
                    if held := self._held.pop(node.number, None):
                        yield from self._cross(hop, [held], ready_us, [start_us])

    def _keep_in_step(self, node: Transceiver, ready_us: int) -> None:
        """Hear the beacon in the slot of the next hop's depth, and pass it on in the one after."""
        path = self._slots[node.number][0][0].path
        slot_us = TURNAROUND_US + self._radio.frame_us
        heard_us = ready_us + (len(path) - path.index(node.number)) * slot_us
        if node.listen(heard_us - slot_us, slot_us) and node.number in self._relays:
            node.transmit(heard_us, self._radio.frame_us, "transmit", None, None)

    def _cross(
        self, hop: Hop, frames: list[Frame], ready_us: int, starts_us: Iterable[int]
    ) -> ProcessGenerator:
        """Send each frame in its slots, until it is acknowledged or they are used."""
        timeout = self.env.timeout
        now_us = self.env.now
        counts = self.network.counts
        sender = hop.sender
        receiver = hop.receiver
        frame_us, retries_us = self._times[frames[0].sensor]
        for frame, first_us in zip(frames, starts_us, strict=False):
            across = False
            for retry_us in retries_us:
                start_us = ready_us + first_us + retry_us
                if start_us > now_us:
                    yield timeout(start_us - now_us)
                    now_us = start_us
                if not sender.transmit(start_us, frame_us, "transmit", frame, receiver.number):
                    cause = DEAD_NODE
                    end_us = start_us
                    break
                counts.transmissions += 1
                self._heard_until_us[receiver.number] = start_us + retries_us.step
                end_us = start_us + TURNAROUND_US + frame_us
                listening = hop.is_last or receiver.listen(start_us, end_us - start_us)
                heard = listening and hop.draw(start_us) < hop.delivery
                if not heard:
                    cause = hop.loss_cause if listening else DEAD_NODE
                    hop.note(end_us, "miss", frame, cause)
                elif across:
                    hop.note(end_us, "duplicate", frame)
                else:
                    hop.hand_over(frame, end_us)
                    across = True
                    if not hop.is_last:
                        self._held[receiver.number] = frame
                if self._acks and self._acknowledged(hop, frame, end_us, heard):
                    break
            if not across:
                hop.lose(frame, end_us, cause)

    def _acknowledged(self, hop: Hop, frame: Frame, end_us: int, heard: bool) -> bool:
        """Let the sender wait after a frame, and tell whether an ACK reaches it."""
        sender = hop.sender
        if heard and hop.receiver.transmit(end_us, self._ack_us, "ack", frame, sender.number):
            wait_us = TURNAROUND_US + self._ack_us
            if hop.draw(end_us) < hop.ack_delivery:
                return sender.listen(end_us, wait_us)
            hop.note(end_us + wait_us, "miss_ack", frame, hop.loss_cause)
        sender.listen(end_us, self._radio.ack_wait_us)
        return False

    def _listen_in_vain(self, relay: Transceiver, end_us: int, slots_us: range) -> None:
        """A relay cannot know that a slot kept for it is empty until it has listened a moment."""
        first_us = max(end_us - slots_us.stop, self._heard_until_us[relay.number])
        for start_us in range(first_us, end_us, slots_us.step):
            relay.listen(start_us, self._radio.empty_slot_us)
