"""CSMA/CA for planning, and the way to its simulation.

The means that planning needs come from short runs of the kernel. Every load meets the same random
numbers, so that plans are compared on like luck. No simulation uses them, whatever its seed.
"""

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray, first_alike
from sensimnet.core.streams import Draws, Streams
from sensimnet.network.costs import Hops
from sensimnet.network.curves import Load
from sensimnet.network.macs.base import EventMac, Mac
from sensimnet.network.macs.csma.batch import CsmaBatch, Records, Rounds, Work
from sensimnet.network.radios import ieee802154 as standard
from sensimnet.network.radios.ieee802154 import standard_radio
from sensimnet.network.runtime import FrameCounts, LiveNetwork, Turn
from sensimnet.network.spec import NetworkSpec
from sensimnet.network.topology import Topology

_LEAST_FRAMES = 8000  # In the run of a load.
_FRAMES_A_KIND = 200  # More are played where nodes differ, since each kind has its own means.
_TRIAL_PAIRS = 16  # The least that a sleeping sensor gets, unless the load itself got fewer.
_TRIAL_SHARE = 8  # Trials add one frame to a round, or one for every so many of its own.


class Csma(Mac):
    """A node listens from its wake-up until its last frame is done."""

    label = "CSMA/CA"
    contends = True

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        contention_us = sum(
            (window - 1) * standard.BACKOFF_UNIT_US + standard.CHANNEL_CHECK_US
            for window in standard.BACKOFF_WINDOWS
        )
        own_ack_us = 2 * standard.TURNAROUND_US + standard_radio(spec.radio).ack_us
        self._longest_wait_us = own_ack_us + contention_us

    def hops(self, topology: Topology, load: Load) -> Hops:
        return sampled_hops(topology, load)

    def longest_us(self, turn: Turn, hop: int) -> int:
        """A relay waits awake while the frame crosses all the hops before it."""
        radio = standard_radio(self.spec.radio, turn.payload_bytes)
        attempt_us = self._longest_wait_us + radio.attempt_us(self.spec.acks) + radio.spacing_us
        return (hop + 1) * self.spec.attempts * attempt_us

    def events(self, network: LiveNetwork) -> EventMac:
        from sensimnet.network.macs.csma.events import CsmaEvents

        return CsmaEvents(network)

    def batch(self, draws: Draws, counts: FrameCounts) -> CsmaBatch:
        return CsmaBatch(draws, counts)


_SEED = Draws(Streams()).seed("planning", "contention")


def sampled_hops(topology: Topology, load: Load) -> Hops:
    """Return the means for each node's hop under this load.

    A node with little or nothing to send gets the means that one frame of its own would meet,
    from a second run in which such nodes take turns to add a frame.
    """
    spec = topology.spec
    homes = topology.homes
    frames = np.where(spec.on_node[:, None], load.replicas > 0, load.replicas)
    most = frames.max(axis=1)
    kind = _kinds(topology, np.bincount(homes, most, topology.fusion))
    total = int(frames.sum(axis=0).mean())
    busy_kinds = len(np.unique(kind[homes[most > 0]]))
    pairs = -(-max(_LEAST_FRAMES, _FRAMES_A_KIND * busy_kinds) // max(2 * total, 4))
    means, known = _means(topology, kind, load._replace(replicas=frames), pairs if total else 0)

    unknown = np.flatnonzero(~known[homes] & ~np.isin(homes, list(topology.dead)))
    tried = unknown[np.unique(kind[homes[unknown]], return_index=True)[1]]
    if len(tried):
        columns = -(-len(tried) // max(total // _TRIAL_SHARE, 1))
        rounds = np.arange(columns) % frames.shape[1]
        trials = Load(frames[:, rounds], load.silent[:, rounds], load.size_bytes)
        trials.replicas[tried, np.arange(len(tried)) % columns] = 1
        each = max(pairs // (2 * columns), min(_TRIAL_PAIRS, pairs))
        means = np.where(known, means, _means(topology, kind, trials, columns * each)[0])
    delivery, sent, contending_us, answering_us, listening_us, silent_us = means
    return Hops(
        delivery=delivery,
        sender_tx_us=sent * spec.radio.frame_us,
        sender_rx_us=contending_us,
        receiver_tx_us=answering_us,
        receiver_rx_us=listening_us,
        absent_rx_us=listening_us,
        silent_rx_us=silent_us,
        channel_us=standard_radio(spec.radio).attempt_us(spec.acks),
        channel_byte_us=spec.radio.frame_us / spec.radio.frame_bytes,
    )


def _kinds(topology: Topology, frames: IntArray) -> IntArray:
    """Number the nodes so that those alike share a number. Only a star has any."""
    spec = topology.spec
    channel = topology.channel
    if spec.path_loss is not None or spec.measured_delivery is not None:
        return np.arange(topology.fusion)
    links = [table[:-1, -1] for table in (channel.power, channel.delivery, channel.ack_delivery)]
    return first_alike(zip(frames, *links, strict=True))


def _means(
    topology: Topology, kind: IntArray, load: Load, pairs: int
) -> tuple[FloatArray, BoolArray]:
    """Play pairs of rounds. Return six means for each node, and if its kind had enough frames."""
    frames, silent, size_bytes = load
    reads = silent | (frames > 0)
    sensors = np.flatnonzero(reads.any(axis=1))
    ready_us = topology.spec.radio.wake_us
    draws = Draws(Streams())
    payloads = {sensor: size_bytes.item(sensor) for sensor in sensors.tolist()}
    rounds = Rounds(topology, payloads, ready_us, _SEED, draws)
    shares = np.append(topology.spec.burst_shares[rounds.nodes], 0.0)
    work = Work(frames[sensors], reads[sensors], _bad_rounds(shares, pairs), mirrored=True)
    _, stations = rounds.play(work, 2 * pairs)

    def by_kind(values: FloatArray) -> FloatArray:
        return np.bincount(kind[rounds.nodes], values, topology.fusion)[kind].astype(float)

    handled = by_kind(stations["handled"])
    totals = [by_kind(each) for each in _totals(stations, rounds)]
    return np.array(totals) / np.maximum(handled, 1), handled >= min(max(pairs, 1), _TRIAL_PAIRS)


def _bad_rounds(shares: FloatArray, rounds: int) -> FloatArray:
    """Start each link in a bad burst in just its share of the rounds, picked at random."""
    if not (rounds and shares.any()):
        return np.zeros((len(shares), 1))
    chances = (shares[:, None] * rounds - np.arange(rounds)).clip(0, 1)
    return np.random.default_rng(_SEED).permuted(chances, axis=1)


def _totals(stations: Records, rounds: Rounds) -> list[FloatArray]:
    """Share out each station's time awake among the frames, so that a round's totals are right.

    In a round in which nothing comes, a relay waits as long as a first frame could take to begin.
    Its silent sensors share that. The rest of its waiting is shared equally among the frames that
    are made, whether or not they reach it. Its ACKs take the place of listening: of its waiting,
    and then of its backoffs.
    """
    receiver = stations["receiver"]
    handled = stations["handled"]
    answering_us = stations["acks"] * rounds.rules.ack_us
    own_acks_us = np.bincount(receiver, answering_us, len(stations) + 1)[:-1]
    slots = (stations["expected"] + stations["silent"]).clip(1)
    each_silent_us = standard.FIRST_FRAME_US * stations["woken"] / slots
    waiting_us = stations["awake_us"] - stations["working_us"] - own_acks_us
    waiting_us = waiting_us - each_silent_us * stations["silent"]
    each_waited_us = np.append(waiting_us.clip(0) / stations["expected"].clip(1), 0.0)
    return [
        handled - stations["lost"].sum(axis=1),
        stations["transmissions"],
        (stations["working_us"] - stations["transmit_us"] + waiting_us.clip(max=0)).clip(0),
        answering_us,
        each_waited_us[receiver] * handled,
        np.append(each_silent_us, 0.0)[receiver] * handled,
    ]
