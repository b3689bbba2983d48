"""CSMA/CA in the batch engine: a network as the records on which the kernel plays every frame."""

import hashlib
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.core.compiled import compiled
from sensimnet.core.streams import Draws
from sensimnet.network import runtime as causes
from sensimnet.network.macs.base import BatchMac, Offer, RadioTime
from sensimnet.network.macs.csma import kernel
from sensimnet.network.macs.csma.medium import SINR_STEPS, Rules
from sensimnet.network.radios.ieee802154 import log_bit_intact, standard_radio
from sensimnet.network.runtime import FrameCounts, Schedule
from sensimnet.network.topology import Topology

Records = NDArray[Any]


def _fields(kind: str, names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names.split()]


_STATION = np.dtype(
    [
        # Its place in the channel's tables, its next hop's among the stations, and its link.
        *_fields("i8", "radio receiver"),
        *_fields("f8", "delivery ack_delivery out_share changes_per_us"),
        *_fields("u8", "key random mirror"),
        # In a round: its queue, the frame in hand, and what its antenna and its link are doing.
        *_fields("i8", "state feeders first last own relaying listens_until_us"),
        *_fields(
            "i8",
            "frame taken_us attempts checks awaited fate across done_us next_us",
        ),
        *_fields("i8", "deaf_until_us free_us locked seen out_us"),
        *_fields("i8", "frame_us spacing_us"),
        ("out", "f8"),
        # Totals: frames taken in hand, others' that it would relay if none were lost, and so on.
        *_fields("i8", "handled expected transmissions acks latency_us working_us awake_us"),
        # And its time on the air, the turns of others that sent nothing, and its rounds awake.
        *_fields("i8", "transmit_us silent woken"),
        ("lost", "i8", kernel.ARRIVED),  # By fate.
        ("late_now", "i8"),  # In the last round.
    ],
    align=True,
)
_FRAME = np.dtype(_fields("i8", "turn behind"), align=True)
_TRANSMISSION = np.dtype([*_fields("i8", "radio start_us end_us"), ("toss", "u8")], align=True)


class _Net(NamedTuple):
    stations: Records  # The fusion centre is last.
    homes: IntArray  # Each turn's station.
    times_us: IntArray  # For each turn: its frames' time on the air, and the pause after one.
    power: FloatArray
    log_intact: FloatArray
    heap: IntArray
    frames: Records
    air: Records
    sent: IntArray  # How much of `air` is filled.


class Work(NamedTuple):
    """What there is to send. Rounds take the columns of each table in turn."""

    frames: IntArray  # (turns, columns)
    reads: BoolArray  # (turns, columns) The turn might send, so its relays listen.
    out: FloatArray  # (stations, columns) The chance that its link starts in a bad burst.
    first_round: int = 0
    mirrored: bool = False  # Play each round again with 1 - u for each u: means settle sooner.


class Rounds:
    """The nodes on the routes of some sensors, which are given with their payloads' bytes.

    A node's luck follows from the seed, its name and the round.
    """

    def __init__(
        self, topology: Topology, sensors: Mapping[int, int], ready_us: int, seed: int, draws: Draws
    ) -> None:
        spec = topology.spec
        paths = [topology.paths[sensor] for sensor in sensors]
        radios = np.array([*sorted({node for path in paths for node in path}), topology.fusion])
        self.nodes: IntArray = radios[:-1]
        self.rules = Rules.of(topology, ready_us, max(sensors.values(), default=None))
        sized = [standard_radio(spec.radio, payload_bytes) for payload_bytes in sensors.values()]
        times_us = [(each.frame_us, each.spacing_us) for each in sized]
        self._times_us = np.array(times_us, dtype=np.int64).reshape(-1, 2)
        self.bursts = [topology.link.bursts(spec.nodes[node], draws) for node in self.nodes]
        self._power = np.ascontiguousarray(topology.channel.power)
        self._hops = np.array([len(path) for path in paths], dtype=np.int64)
        self._homes = np.searchsorted(radios, [path[0] for path in paths])

        self._stations = np.zeros(len(radios), _STATION)
        self._stations["radio"], names = radios, spec.radio_names
        senders = self._stations[:-1]
        receivers = topology.next_hop[self.nodes]
        senders["receiver"] = np.searchsorted(radios, receivers)
        senders["delivery"], senders["ack_delivery"] = topology.between_bursts[:, self.nodes]
        self._stations["key"] = [_digest(names[radio]) ^ seed for radio in radios.tolist()]
        for sender, bursts in zip(senders, self.bursts, strict=True):
            if bursts:
                sender["out_share"] = bursts.share
                sender["changes_per_us"] = 1 / max(bursts.mean_us * (1 - bursts.share), 1e-9)

    def play(self, work: Work, rounds: int) -> tuple[IntArray, Records]:
        """Return the frames that arrive, by turn and round, and a record of each of `nodes`."""
        stations = self._stations.copy()
        rules = self.rules
        transmissions = min(
            int((self._hops @ work.frames).max()) * rules.attempts,
            len(stations) * (rules.end_us // self._times_us[:, 0].min(initial=rules.longest_us)),
        )
        net = _Net(
            stations,
            self._homes,
            self._times_us,
            self._power,
            log_bit_intact(SINR_STEPS),
            heap=np.zeros(len(stations), dtype=np.int64),
            frames=np.empty(work.frames.sum(axis=0).max(), _FRAME),
            air=np.empty(2 * transmissions, _TRANSMISSION),  # Each may get an ACK.
            sent=np.zeros(1, dtype=np.int64),
        )
        arrived = np.zeros((len(self._homes), rounds), dtype=np.int64)
        # Another layout would be another type, and compiled anew.
        work = Work(work.frames.copy("C"), work.reads.copy("C"), work.out.copy("C"), *work[3:])
        compiled(kernel.play)(net, rules, work, arrived)
        return arrived, stations[:-1]


def _digest(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())


class CsmaBatch(BatchMac):
    """Turns an offer into the kernel's work, and its records into counts and times."""

    def __init__(self, draws: Draws, counts: FrameCounts) -> None:
        super().__init__(draws, counts)
        seed = int(draws.stream("contention").integers(2**63))
        self._rounds = lru_cache(maxsize=1)(partial(_rounds, seed=seed, draws=draws))

    def carry(self, offer: Offer) -> tuple[IntArray, RadioTime]:
        schedule = offer.schedule
        topology = offer.schedule.topology
        counts = self.counts
        rounds = self._rounds(schedule)
        frames = np.array([turn.frames for turn in schedule.turns], dtype=np.int64)
        out = np.zeros((len(rounds.nodes) + 1, len(offer.rounds) if any(rounds.bursts) else 1))
        ready_us = np.array(offer.rounds) * topology.spec.period_us + schedule.ready_us
        for index, bursts in enumerate(rounds.bursts):
            if bursts:
                out[index] = bursts.at(ready_us)
        work = Work(frames[:, None] * offer.sends, offer.reads, out, offer.rounds.start)
        arrived, stations = rounds.play(work, len(offer.rounds))

        link, collided, busy, overflowed, late = stations["lost"].T
        queued = stations["late_now"] * offer.ends_run
        counts.lose_on_links(link, topology.routed[rounds.nodes])
        counts.lost[causes.COLLISION] += int(collided.sum())
        counts.lost[causes.CHANNEL_BUSY] += int(busy.sum())
        counts.lost[causes.QUEUE_FULL] += int(overflowed.sum())
        counts.lost[causes.LATE] += int((late - queued).sum())
        counts.queued += int(queued.sum())
        counts.delivered += int(arrived.sum())
        counts.transmissions += int(stations["transmissions"].sum())
        counts.latency_us += int(stations["latency_us"].sum())

        awake_us, transmit_us = np.zeros((2, topology.fusion + 1), dtype=np.int64)
        awake_us[rounds.nodes] = stations["awake_us"]
        transmit_us[rounds.nodes] = stations["transmit_us"]
        answering_us = stations["acks"] * rounds.rules.ack_us
        np.add.at(transmit_us, topology.next_hop[rounds.nodes], answering_us)
        return arrived, RadioTime((awake_us - transmit_us)[:-1], transmit_us[:-1])


def _rounds(schedule: Schedule, seed: int, draws: Draws) -> Rounds:
    sensors = {turn.sensor: turn.payload_bytes for turn in schedule.turns}
    return Rounds(schedule.topology, sensors, schedule.ready_us, seed, draws)
