"""The event engine: a SimPy process for each node, and one for the fusion centre.

`SensorNode.live` is a node's life under any MAC. `EventEngine` sets the processes going, a block of
rounds at a time.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat

import numpy as np
import simpy
from simpy.events import ProcessGenerator

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.compiled import collecting_later
from sensimnet.core.estimator import Received
from sensimnet.network.links.base import FrameCode
from sensimnet.network.macs.base import EventMac, Offer
from sensimnet.network.runtime import Charge, Frame, LiveNetwork, Schedule, Transceiver
from sensimnet.simulation.engine import RunState
from sensimnet.simulation.network_state import Usage
from sensimnet.simulation.sensing import RoundBlock

_FRAMES_AT_ONCE = 1 << 17  # Readings are drawn, and decoded, for about this many frames.
_SENDS = 2  # In a round a sensor sleeps (0), only reads (1), or sends.


class FusionCentre:
    """The arithmetic waits for a block of rounds, since no node depends on it."""

    next_round: simpy.Event  # What a sleeping node waits for.

    def __init__(self, state: RunState) -> None:
        self._state = state
        self._counts = state.counts
        self._spec = state.network.deployment.spec
        self._inbox: dict[int, tuple[list[int], list[float]]] = defaultdict(lambda: ([], []))
        self.round = -1  # The last that has begun.

    def live(self, env: simpy.Environment, mac: EventMac, rounds: range) -> ProcessGenerator:
        """Begin each round on time, so that airtime never shifts the schedule."""
        self.next_round = env.event()
        for number in rounds:
            yield env.timeout(number * self._spec.period_us - env.now)
            while env.peek() == env.now:  # What ends at this very moment is of the last round.
                yield env.timeout(0)
            if self._state.log:
                self._state.log.begin_round(number)
            mac.begin_round(number)
            self.next_round.succeed()
            self.round = number
            self.next_round = env.event()

    def deliver(self, frame: Frame, time_us: int) -> None:
        """Take in a frame that has arrived for the first time."""
        rounds, payloads = self._inbox[frame.sensor]
        rounds.append(frame.round)
        payloads.append(frame.payload)
        self._counts.delivered += 1
        self._counts.latency_us += time_us - frame.ready_us

    def decode(
        self, first_round: int, received: Received, codes: Mapping[int, FrameCode | None]
    ) -> None:
        """Empty the inbox into `received`, whose tables start at `first_round`."""
        link = self._state.network.deployment.link
        for index, (numbers, payloads) in self._inbox.items():
            rounds = np.array(numbers) - first_round
            received.frames[index] = frames = np.bincount(rounds, minlength=len(received))
            code = codes.get(index)
            combine = code.combine if code else partial(link.combine, self._spec.sensors[index])
            received.values[index] = combine(rounds, np.array(payloads), frames, self._state.draws)
        self._inbox.clear()

    def answers(self, chosen: list[int]) -> tuple[IntArray, FloatArray]:
        """Empty the inbox of a learner's round: the sensors heard, and their one reading each."""
        heard = [sensor for sensor in chosen if sensor in self._inbox]
        values = [self._spec.sensors[j].decode(np.array(self._inbox[j][1])).item() for j in heard]
        self._inbox.clear()
        return np.array(heard, dtype=int), np.array(values, dtype=float)


# What a sensor puts in its frames in a round: nothing if it has no news, None if it does not read.
Payloads = Sequence[float] | None


@dataclass(slots=True)
class SensorNode:
    """A radio and its sensors. Both iterators give one entry for each round."""

    radio: Transceiver
    reading_mj: dict[int, float]  # What a round's readings cost, for each of its sensors.
    payloads: Iterator[tuple[Payloads, ...]]  # For each of them too.
    relayed: Iterator[Collection[int]]  # The sensors whose frames may come its way.

    def live(
        self, env: simpy.Environment, mac: EventMac, centre: FusionCentre, rounds: range
    ) -> ProcessGenerator:
        """Live through these rounds, until the node cannot pay for its next step."""
        radio = self.radio
        ready_after_us = mac.schedule.ready_us
        request_us = mac.schedule.request_us
        for number in rounds:
            if centre.round < number:
                yield centre.next_round
            if delay_us := mac.wake_delay_us(radio, number):
                yield env.timeout(delay_us)
            now_us = int(env.now)
            ready_us = now_us + ready_after_us
            payloads = next(self.payloads)
            relayed = next(self.relayed)
            if not (relayed or any(payloads)):
                self._read(payloads, number, ready_us)  # The radio sleeps on.
                continue
            if not radio.wake(now_us, ready_after_us - request_us):
                return
            if request_us and not radio.listen(ready_us - request_us, request_us):
                return
            yield from mac.send(
                radio, self._read(payloads, number, ready_us), relayed, number, ready_us
            )

    def _read(
        self, payloads: tuple[Payloads, ...], number: int, time_us: int
    ) -> dict[int, list[Frame]]:
        """Pay for the round's readings, and return each sensor's frames."""
        by_sensor = {}
        for (sensor, reading_mj), values in zip(self.reading_mj.items(), payloads, strict=True):
            if values is not None:
                frames: list[Frame] = []
                for value in values:
                    frames.append(Frame(sensor, len(frames), value, number, time_us))
                if self.radio.read(time_us, reading_mj, frames):
                    by_sensor[sensor] = frames
        return by_sensor


class EventEngine:
    """Plays every frame, on a SimPy clock that counts whole microseconds."""

    def __init__(self, state: RunState) -> None:
        deployment = state.network.deployment
        self._state = state
        self._spec = deployment.spec
        self._centre = FusionCentre(state)
        self._network = LiveNetwork(
            deployment, state.draws, state.counts, state.log, state.last_round, self._centre.deliver
        )
        self._mac = deployment.mac.events(self._network)
        self._env = simpy.Environment()

    def play(
        self, block: RoundBlock, offer: Offer, levels: Mapping[int, FloatArray], calm: bool
    ) -> tuple[Received, Usage]:
        self._prepare(calm)
        schedule = offer.schedule
        self._mac.sizes = {
            (sensor, block.first_round + offset): int(sizes[offset])
            for sensor, sizes in offer.sizes.items()
            for offset in np.flatnonzero(sizes).tolist()
        }
        received = Received(np.zeros(block.x.shape), np.zeros(block.x.shape, dtype=int))
        step = -(-_FRAMES_AT_ONCE // max(sum(turn.frames for turn in schedule.turns), 1))
        network = self._state.network.deployment
        states = offer.reads.astype(np.int8) + offer.sends
        codes = {t.sensor: network.link.code(network, t.sensor, t.frames) for t in schedule.turns}
        for start in range(0, len(block), step) if schedule.turns else ():
            rounds = slice(start, start + step)
            part = block[rounds]
            reads = {}
            payloads: dict[int, Iterator[Payloads]] = {}
            for turn, reading, state in zip(schedule.turns, offer.reads, states, strict=True):
                level = levels[turn.sensor][rounds] if turn.sensor in levels else None
                made = self._state.sensing.frames(part, turn, codes[turn.sensor], level)
                payloads[turn.sensor] = zip(*(row.data for row in made), strict=True)
                if not (state == _SENDS).all():
                    payloads[turn.sensor] = map(_offered, payloads[turn.sensor], state[rounds].data)
                if len(turn.path) > 1 and not reading.all():
                    reads[turn.sensor] = reading[rounds].tolist()
            with collecting_later():
                self._run(schedule, part.rounds, payloads, reads)
            self._centre.decode(part.first_round, received[rounds], codes)
        return received, self.settle()

    def poll(self, block: RoundBlock, schedule: Schedule, calm: bool) -> "EventEngine":
        """Be the poll itself: `ask` plays one round, and `settle` hands in the nodes' bills."""
        self._prepare(calm)
        payloads = np.zeros(block.x.shape)
        for turn in schedule.turns:
            payloads[turn.sensor] = self._state.sensing.payloads(block, turn.sensor, 1)[0]
        self._polled = schedule, enumerate(payloads.T, block.first_round)
        return self

    def ask(self, chosen: IntArray) -> tuple[IntArray, FloatArray]:
        everyone, rounds = self._polled
        (number, row), sensors = next(rounds), chosen.tolist()
        payloads = {sensor: iter([[row.item(sensor)]]) for sensor in sensors}
        self._run(everyone.part(sensors), range(number, number + 1), payloads, {})
        return self._centre.answers(sensors)

    def settle(self) -> Usage:
        nodes = self._network.nodes
        usage = Usage(
            np.array([node.wake_us for node in nodes]),
            np.array([node.receive_us for node in nodes]),
            np.array([node.transmit_us for node in nodes]),
            np.array([node.reading_mj for node in nodes]),
        )
        for node in nodes:
            if node.charge and node.charge.gave_out_us is not None:
                usage.gave_out_us[node.number] = node.charge.gave_out_us
            self._state.counts.frames += node.frames
            node.clear_bill()
        return usage

    def _run(
        self,
        schedule: Schedule,
        rounds: range,
        payloads: Mapping[int, Iterator[Payloads]],
        reads: Mapping[int, list[bool]],
    ) -> None:
        """Run the fusion centre and each node that has work. Most sensors read in every round."""
        start_us = rounds.start * self._spec.period_us
        if self._env.now > start_us:  # The last frames overran their round.
            self._env = simpy.Environment(start_us)
        env = self._env
        self._mac.follow(env, schedule)
        env.process(self._centre.live(env, self._mac, rounds))
        for number, turns in schedule.turns_of.items():
            own = {
                turn.sensor: turn.replicas * self._spec.sensors[turn.sensor].reading_mj
                for turn in turns
                if turn.path[0] == number
            }
            node = SensorNode(
                self._network.nodes[number],
                own,
                zip(*(payloads[sensor] for sensor in own), strict=True) if own else repeat(()),
                _relayed({turn.sensor for turn in turns} - own.keys(), reads, len(rounds)),
            )
            env.process(node.live(env, self._mac, self._centre, rounds))
        env.run()
        self._mac.finish()

    def _prepare(self, calm: bool) -> None:
        """Follow any new routes, and watch the charge of each node that may die."""
        network = self._state.network
        ledger = network.ledger
        self._network.reroute(network.deployment)
        for radio in self._network.nodes:
            radio.charge = None
        if calm:
            return
        for node in np.flatnonzero(network.at_risk).tolist():
            self._network.nodes[node].charge = Charge(
                self._spec.radio,
                float(ledger.charge_mj[node]),
                float(ledger.idle_mj_per_us[node]),
                network.now_us,
                int(network.off_us[node]),
            )


def _offered(payloads: Payloads, state: int) -> Payloads:
    return (None, (), payloads)[state]


def _relayed(
    sensors: set[int], reads: Mapping[int, list[bool]], rounds: int
) -> Iterator[Collection[int]]:
    """Return, round by round, those of the sensors that read in it."""
    if sensors.isdisjoint(reads):
        return repeat(sensors)
    return ({j for j in sensors if j not in reads or reads[j][index]} for index in range(rounds))
