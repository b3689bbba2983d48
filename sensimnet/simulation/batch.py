"""The batch engine: stretches in which no node can die, all their rounds at once, in NumPy.

It runs under any MAC that has a batch part.
"""

from collections.abc import Mapping
from functools import lru_cache, partial

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.core.estimator import Received
from sensimnet.network.macs.base import BatchMac, BatchRequests, Offer, RadioTime
from sensimnet.network.runtime import Schedule, Turn
from sensimnet.network.topology import Topology
from sensimnet.simulation.engine import RunState
from sensimnet.simulation.network_state import Usage
from sensimnet.simulation.sensing import RoundBlock


class BatchEngine:
    """The senders say who sends, the MAC how many frames arrive, and the link what they hold."""

    def __init__(self, state: RunState, mac: BatchMac) -> None:
        self._state = state
        self._mac = mac
        self._route_variances = lru_cache(maxsize=1)(_route_variances)

    def play(
        self, block: RoundBlock, offer: Offer, levels: Mapping[int, FloatArray], calm: bool
    ) -> tuple[Received, Usage]:
        """Carry what is offered. Sensors in `levels` send those, and the others their readings."""
        schedule = offer.schedule
        arrived, radio_time = self._mac.carry(offer)
        frames = np.zeros((len(block.x), arrived.shape[1]), dtype=int)
        frames[[turn.sensor for turn in schedule.turns]] = arrived
        made = np.array([turn.frames for turn in schedule.turns], dtype=int)
        self._state.counts.frames += int(made @ offer.total(offer.sends))
        values = self._arriving(block, schedule, frames, levels)
        return Received(values, frames), _usage(offer, radio_time)

    def poll(self, block: RoundBlock, schedule: Schedule, calm: bool) -> "BatchPoll | None":
        """Stand by to play, in each round, a part of a schedule of one replica each, if it can."""
        requests = self._mac.requests(schedule, block.rounds)
        if requests is None:
            return None
        one_each = np.ones((len(block.x), 1), dtype=int)
        return BatchPoll(schedule, requests, self._arriving(block, schedule, one_each, {}).T)

    def _arriving(
        self,
        block: RoundBlock,
        schedule: Schedule,
        frames: IntArray,
        levels: Mapping[int, FloatArray],
    ) -> FloatArray:
        """Return each sensor's value at the fusion centre, given how many of its frames arrive.

        The table is (sensors, rounds). Sensors in `levels` send those, and not readings.
        """
        variances = self._route_variances(schedule.topology)
        singly = self._state.sensing.may_clip.union(levels, block.tails)
        by_frame = {
            turn.sensor: self._frame_by_frame(block, turn, frames[turn.sensor], levels)
            for turn in schedule.turns
            if variances is None or turn.sensor in singly
        }
        if variances is None:
            values = np.zeros_like(block.x)
        else:
            values = _gaussian_means(block, schedule, frames, variances)
        for sensor, row in by_frame.items():
            values[sensor] = row
        return values

    def _frame_by_frame(
        self, block: RoundBlock, turn: Turn, frames: IntArray, levels: Mapping[int, FloatArray]
    ) -> FloatArray:
        """Make, carry and combine every frame. All are alike, so let the first ones arrive."""
        topology = self._state.network.deployment
        draws = self._state.draws
        link = topology.link
        sensor = topology.spec.sensors[turn.sensor]
        code = link.code(topology, turn.sensor, turn.frames)
        payloads = self._state.sensing.frames(block, turn, code, levels.get(turn.sensor))
        payloads = link.carry(sensor, payloads, topology.distortions(turn.sensor), draws)
        if turn.frames == 1 and link.takes_mean:
            return sensor.decode(payloads[0])
        arrived = np.arange(turn.frames)[:, None] < frames
        if link.takes_mean:
            return sensor.decode((payloads * arrived).sum(axis=0) / np.maximum(frames, 1))
        replicas, rounds = np.nonzero(np.broadcast_to(arrived, payloads.shape))
        frames = np.broadcast_to(frames, len(block))
        combine = code.combine if code else partial(link.combine, sensor)
        return combine(rounds, payloads[replicas, rounds], frames, draws)


class BatchPoll:
    """A learner's rounds. `values` has what each sensor's frame would hold, by round."""

    def __init__(self, schedule: Schedule, requests: BatchRequests, values: FloatArray) -> None:
        self._schedule = schedule
        self._requests = requests
        self._values = values
        self._asked: BoolArray = np.zeros(values.shape, dtype=bool)
        self._played = self._settled = 0

    def ask(self, chosen: IntArray) -> tuple[IntArray, FloatArray]:
        index = self._played
        self._played += 1
        self._asked[index][chosen] = True
        heard = self._requests.ask(index, chosen)
        return heard, self._values[index][heard]

    def settle(self) -> Usage:
        rounds = slice(self._settled, self._played)
        self._settled = self._played
        asked = self._asked[rounds, [turn.sensor for turn in self._schedule.turns]].T
        offer = Offer(self._schedule, range(rounds.start, rounds.stop), asked, asked)
        return _usage(offer, self._requests.radio_time(rounds, asked))


def _usage(offer: Offer, radio_time: RadioTime) -> Usage:
    """Add waking and reading."""
    schedule = offer.schedule
    spec = schedule.topology.spec
    reading_mj = np.zeros(len(spec.nodes))
    for turn, rounds in zip(schedule.turns, offer.total(offer.reads).tolist(), strict=True):
        reading_mj[turn.path[0]] += rounds * (turn.replicas * spec.sensors[turn.sensor].reading_mj)
    woken = offer.wakes()
    receive_us = radio_time.receive_us + woken * schedule.request_us
    return Usage(woken * spec.radio.wake_us, receive_us, radio_time.transmit_us, reading_mj)


def _route_variances(topology: Topology) -> FloatArray | None:
    """Return the noise that each sensor's route adds, if the mean of its frames is Gaussian."""
    variances = []
    for index, sensor in enumerate(topology.spec.sensors):
        variance = topology.link.drawn_variance(sensor, topology.distortions(index))
        if variance is None or not topology.link.takes_mean:
            return None
        variances.append([variance])
    return np.array(variances)


def _gaussian_means(
    block: RoundBlock, schedule: Schedule, frames: IntArray, route_variances: FloatArray
) -> FloatArray:
    """One draw stands for all of a sensor's frames."""
    readings_a_frame = np.ones((len(frames), 1))
    for turn in schedule.turns:
        if turn.frames < turn.replicas:
            readings_a_frame[turn.sensor] = turn.replicas
    variance = block.noise_variance / readings_a_frame + route_variances
    values = block.noise  # A round is played once, so its draws can be worked on in place.
    values *= np.sqrt(variance / np.maximum(frames, 1))
    values += block.shown
    return values
