"""TDMA in NumPy. No frame touches another, so each can be drawn without a clock."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.core.streams import Draws
from sensimnet.network.bursts import LinkBursts
from sensimnet.network.macs.base import BatchMac, Offer, RadioTime
from sensimnet.network.macs.tdma.beacons import beacon_time, beacons_us
from sensimnet.network.radios.ieee802154 import TURNAROUND_US, standard_radio
from sensimnet.network.runtime import LATE, FrameCounts, Schedule


class Legs:
    """A schedule as arrays. A leg is one hop of one turn, and legs are in the order of slots."""

    def __init__(self, schedule: Schedule, draws: Draws) -> None:
        self.schedule = schedule
        self._draws = draws
        topology = schedule.topology
        turns = schedule.turns
        self._spec = spec = topology.spec
        self._radio = radio = standard_radio(spec.radio)
        self.beacons_us = beacons_us(spec, (turn.path for turn in turns))

        # By turn.
        columns = [(turn.sensor, turn.frames, turn.timely_frames, len(turn.path)) for turn in turns]
        table = np.array(columns, dtype=int).reshape(-1, 4).T
        self.sensor, self.frames, self.timely_frames, self.hops = table
        self.last_leg = np.cumsum(self.hops) - 1
        self.first_leg = self.last_leg - self.hops + 1
        frames_us = [standard_radio(radio, turn.payload_bytes).frame_us for turn in turns]
        self.frame_us = np.array(frames_us, dtype=int)
        self.slot_us = self.frame_us + (radio.attempt_us(spec.acks) - radio.frame_us)
        self.hop_us = self.slot_us * spec.attempts
        turn_us = self.timely_frames * self.hops * self.hop_us
        self.start_us = self.beacons_us + np.cumsum(turn_us) - turn_us
        # By leg.
        self.turn = np.repeat(np.arange(len(turns)), self.hops)
        self.sender = np.array([node for turn in turns for node in turn.path], dtype=int)
        self._receiver = topology.next_hop[self.sender]
        self._delivery, self._ack_delivery = topology.between_bursts[:, self.sender]
        lossy = topology.channel.delivery[self.sender, self._receiver] < 1
        self.lossy_turns: list[int] = np.unique(self.turn[lossy]).tolist()
        senders = [spec.nodes[node] for node in self.sender.tolist()]
        self._streams: dict[int, list[tuple[int, np.random.Generator]]] = {}
        for turn in self.lossy_turns:
            sensor = spec.sensors[turns[turn].sensor].name
            legs = range(self.first_leg[turn], self.last_leg[turn] + 1)
            self._streams[turn] = [(n, draws.stream("loss", sensor, senders[n].name)) for n in legs]
        self._bursts = [topology.link.bursts(sender, draws) for sender in senders]
        self._heard_within: FloatArray = 1 - (1 - self._delivery[:, None]) ** (
            1 + np.arange(spec.attempts)
        )

    def travel(
        self, turn: int, rounds: range, frames: int, sent: BoolArray | None = None
    ) -> Iterator[tuple[int, BoolArray]]:
        """Send `frames` a round along a turn's route, or those of them that are `sent`.

        Yield each leg, and which frames its receiver has after each attempt. The attempt that is
        first heard has a geometric distribution, so one uniform number decides it.
        """
        for leg, rng in self._streams[turn]:
            within = rng.random(len(rounds) * frames) < self._chances(leg, rounds, frames)
            if sent is not None:
                within &= sent
            sent = within[-1]
            yield leg, within

    def radio_time(self, made: IntArray, kept: IntArray, heard: IntArray) -> tuple[RadioTime, int]:
        """Return how long the radios worked, and how many data frames went on the air.

        Each turn had slots `kept` for so many frames, and `made` so many to put in them. On each
        leg, `heard[leg, a]` frames had got through after attempt a.
        """
        radio = self._radio
        nodes = len(self._spec.nodes)
        frame_us = self.frame_us[self.turn]
        sent, acks, confirmed = self._exchange(self.offered(made, heard), heard)
        waiting_us = confirmed * (TURNAROUND_US + radio.ack_us)
        waiting_us += (sent - confirmed) * radio.ack_wait_us * self._spec.acks
        empty_slots = kept[self.turn] * self._spec.attempts - sent
        listening_us = sent * (TURNAROUND_US + frame_us) + empty_slots * radio.empty_slot_us

        receive_us, transmit_us = np.zeros((2, nodes + 1), dtype=int)
        np.add.at(receive_us, self.sender, sent * TURNAROUND_US + waiting_us)
        np.add.at(transmit_us, self.sender, sent * frame_us)
        np.add.at(receive_us, self._receiver, listening_us + acks * TURNAROUND_US)
        np.add.at(transmit_us, self._receiver, acks * radio.ack_us)
        return RadioTime(receive_us[:nodes], transmit_us[:nodes]), int(sent.sum())

    def with_beacons(self, time: RadioTime, offer: Offer) -> RadioTime:
        """Add the beacons of these rounds."""
        if not self.beacons_us:
            return time
        beacons = beacon_time(self.schedule.topology, offer.wakes())
        return RadioTime(*map(np.add, time, beacons))

    def offered(self, made: IntArray, heard: IntArray) -> IntArray:
        """Return the frames that each leg's sender had: its own, or what the leg before brought."""
        offered = np.empty_like(self.sender)
        offered[1:] = heard[:-1, -1]
        offered[self.first_leg] = made
        return offered

    def _chances(self, leg: int, rounds: range, frames: int) -> FloatArray:
        """Return the chance of being heard by each attempt: for each frame, if time matters."""
        if (bursts := self._bursts[leg]) is None:
            return self._heard_within[leg, :, None]
        spec = self._spec
        turn = self.turn[leg]
        hops = leg - self.first_leg[turn] + np.arange(frames) * self.hops[turn]
        ready_us = np.array(rounds) * spec.period_us + self.schedule.ready_us + self.start_us[turn]
        first_us = (ready_us[:, None] + hops * self.hop_us[turn]).ravel()
        clear = ~bursts.at(first_us + self.slot_us[turn] * np.arange(spec.attempts)[:, None])
        return 1 - np.cumprod(1 - self._delivery[leg] * clear, axis=0, dtype=np.float64)

    def _exchange(self, offered: IntArray, heard: IntArray) -> tuple[IntArray, IntArray, IntArray]:
        """Return each leg's data frames sent, ACKs sent and ACKs received.

        A frame that is heard is sent again until an ACK gets back. Those copies change nothing
        at the fusion centre, so only their number is drawn.
        """
        sent, acks, confirmed = totals = np.zeros((3, len(offered)), dtype=int)
        if not self._spec.acks:
            return offered, acks, confirmed
        rng = self._draws.stream("acknowledgements")
        before = np.zeros_like(offered)
        for after in heard.T:
            sent += offered - confirmed
            copies = after - before + rng.binomial(before - confirmed, self._delivery)
            acks += copies
            confirmed += rng.binomial(copies, self._ack_delivery)
            before = after
        for leg, bursts in enumerate(self._bursts):
            if bursts:
                totals[:, leg] = self._exchange_in_bursts(
                    leg, bursts, offered[leg], heard[leg], rng
                )
        return sent, acks, confirmed

    def _exchange_in_bursts(
        self, leg: int, bursts: LinkBursts, offered: int, heard: IntArray, rng: np.random.Generator
    ) -> tuple[int, int, int]:
        """The link was clear when a frame was heard. Follow how many find it so afterwards."""
        turn = self.turn[leg]
        ack_us = TURNAROUND_US + int(self.frame_us[turn])
        sent = acks = confirmed = clear = out = 0
        for new in np.diff(heard, prepend=0).tolist():
            sent += offered - confirmed
            again = rng.binomial(clear, self._delivery[leg])
            acks += new + again
            answerable, cut_off = bursts.later(new + again, 0, ack_us, rng)
            answered = rng.binomial(answerable, self._ack_delivery[leg])
            confirmed += answered
            clear, out = bursts.later(clear - again, out, ack_us, rng)
            clear += answerable - answered
            out += cut_off
            clear, out = bursts.later(clear, out, int(self.slot_us[turn]) - ack_us, rng)
        return sent, acks, confirmed


class TdmaBatch(BatchMac):
    """Starts from a network that loses nothing, and takes away each frame that is lost."""

    def __init__(self, draws: Draws, counts: FrameCounts) -> None:
        super().__init__(draws, counts)
        self._legs = lru_cache(maxsize=16)(partial(Legs, draws=draws))

    def carry(self, offer: Offer) -> tuple[IntArray, RadioTime]:
        legs = self._legs(offer.schedule)
        rounds = len(offer.rounds)
        timely = legs.timely_frames
        topology = offer.schedule.topology
        sending = offer.total(offer.sends)
        made = sending * timely
        kept = offer.total(offer.reads) * timely
        arrived = timely[:, None] * offer.sends
        if legs.lossy_turns:
            arrived = np.broadcast_to(arrived, (len(timely), rounds)).copy()
        heard = np.repeat(made[legs.turn, None], topology.spec.attempts, axis=1)
        replica_sums = made * (timely - 1) // 2  # Of those that arrive: their slots.
        for turn in legs.lossy_turns:
            count = int(timely[turn])
            sent = None if sending[turn] == rounds else np.repeat(arrived[turn] > 0, count)
            for leg, within in legs.travel(turn, offer.rounds, count, sent):
                if np.count_nonzero(within[0]) < made[turn]:
                    heard[leg] = [np.count_nonzero(row) for row in within]
            if heard[leg, -1] < made[turn]:
                lost = np.flatnonzero(~within[-1] if sent is None else sent & ~within[-1])
                lost_in = lost // count
                arrived[turn] -= np.bincount(lost_in, minlength=rounds)
                replica_sums[turn] -= lost.sum() - count * lost_in.sum()

        time, transmissions = legs.radio_time(made, kept, heard)
        self.counts.transmissions += transmissions
        self.counts.latency_us += _total_latency_us(legs, heard, replica_sums)
        self.counts.delivered += int(heard[legs.last_leg, -1].sum())
        lost_on_legs = legs.offered(made, heard) - heard[:, -1]
        self.counts.lose_on_links(lost_on_legs, topology.routed[legs.sender])
        self.counts.lost[LATE] += int(sending @ (legs.frames - timely))
        return arrived, legs.with_beacons(time, offer)

    def requests(self, schedule: Schedule, rounds: range) -> "TdmaRequests":
        return TdmaRequests(self._legs(schedule), rounds)


class TdmaRequests:
    """Draws beforehand what each sensor's frame would do in each round, if it were asked for."""

    def __init__(self, legs: Legs, rounds: range) -> None:
        self._legs = legs
        spec = legs.schedule.topology.spec
        self._heard = np.ones((len(legs.sender), spec.attempts, len(rounds)), dtype=bool)
        for turn in legs.lossy_turns:
            for leg, within in legs.travel(turn, rounds, 1):
                self._heard[leg] = within
        self._arrives, self._late = np.zeros((2, len(rounds), len(spec.sensors)), dtype=bool)
        self._arrives[:, legs.sensor] = self._heard[legs.last_leg, -1].T
        self._crowded = bool((legs.timely_frames == 0).any())

    def ask(self, index: int, chosen: IntArray) -> IntArray:
        if self._crowded:
            for turn in self._legs.schedule.part(chosen.tolist()).turns:
                self._late[index, turn.sensor] = not turn.timely_frames
            self._arrives[index] &= ~self._late[index]
        heard: IntArray = chosen[self._arrives[index][chosen]]
        return heard

    def radio_time(self, rounds: slice, asked: BoolArray) -> RadioTime:
        legs = self._legs
        timely = asked & ~self._late[rounds, legs.sensor].T
        heard = (self._heard[:, :, rounds] & timely[legs.turn, None]).sum(axis=2)
        made = timely.sum(axis=1)
        time, _ = legs.radio_time(made, made, heard)
        offer = Offer(legs.schedule, range(rounds.start, rounds.stop), asked, asked)
        return legs.with_beacons(time, offer)


def _total_latency_us(legs: Legs, heard: IntArray, replica_sums: IntArray) -> int:
    """Add up, over the frames delivered, the end of the slot's frame in which each arrived."""
    last = heard[legs.last_leg]
    delivered = last[:, -1]
    hops = delivered * (legs.hops - 1) + replica_sums * legs.hops
    retries = (delivered[:, None] - last).sum(axis=1)
    first_us = legs.start_us + TURNAROUND_US + legs.frame_us
    return int(delivered @ first_us + hops @ legs.hop_us + retries @ legs.slot_us)
