"""Losses that come together, in bad bursts during which a link loses every frame.

Each link is a chain of two states in time, after Gilbert and Elliott. `LinkBursts` draws one for a
run. The rest is what planning expects of them: for a frame's attempts, and for a sensor's route.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray, first_alike
from sensimnet.core.compiled import compiled
from sensimnet.core.streams import GOLDEN, Streams, mixed
from sensimnet.network.costs import Hops, Paths
from sensimnet.network.spec import NEVER_US, NetworkSpec

FORGOTTEN = 0.005  # A correlation that no longer matters.
_FEWEST_DRAWS = 40

LEAST_BURSTS = 50  # With fewer in a run, its interval holds the true error too seldom.


@dataclass(frozen=True)
class LinkBursts:
    """The bursts in which a node's link loses every frame. Their lengths are exponential.

    At the events of a Poisson process the state is drawn afresh, and is bad with chance `share`.
    The events are a function of `seed` and the time, so any moment can be asked for, in any order,
    at the same cost however short the bursts are.
    """

    share: float  # Of all time. The channel's `delivery` already counts it.
    mean_us: float  # The mean length of one.
    seed: int

    @property
    def between_events_us(self) -> int:
        """An event ends a burst with chance 1 - `share`."""
        return round(min(max(self.mean_us * (1 - self.share), 1), NEVER_US))

    def at(self, times_us: IntArray) -> BoolArray:
        """Tell which of these times fall in a burst."""
        bad: BoolArray = compiled(_in_burst)(
            times_us.ravel(), self.between_events_us, self.share, self.seed
        )
        return bad.reshape(times_us.shape)

    def later(
        self, clear: int, out: int, after_us: int, rng: np.random.Generator
    ) -> tuple[int, int]:
        """Return how many of some frames find the link clear, and out, a while later."""
        met_event = rng.binomial([clear, out], -np.expm1(-after_us / self.between_events_us))
        now_out = out - met_event[1] + rng.binomial(met_event.sum(), self.share)
        return clear + out - now_out, now_out


def _in_burst(times_us: IntArray, cell_us: int, share: float, seed: int) -> BoolArray:
    """Find the last event before each time. Each cell of time seeds SplitMix64 for its own."""
    word = np.uint64

    bad = np.empty(len(times_us), dtype=np.bool_)
    for index, time_us in enumerate(times_us):
        cell = time_us // cell_us
        until = time_us % cell_us / cell_us
        mark = -1.0
        while mark < 0:
            state = mixed(word(seed) + word(cell) * GOLDEN)
            event = 0.0
            while True:
                state += GOLDEN
                bits = mixed(state)
                event -= np.log((float(bits >> word(32)) + 0.5) / 2**32)
                if event > until:
                    break
                mark = float(bits & word(0xFFFFFFFF)) / 2**32
            cell -= 1
            until = 1.0
        bad[index] = mark < share
    return bad


@dataclass(frozen=True, eq=False)
class Bursts:
    """Each sensor's route as a chain of two states: clear, or losing all. Arrays are (sensors,).

    A memory is the correlation of the state with that of a frame, or a round, before. It is also
    the chance that the state is kept, where otherwise it is drawn afresh.
    """

    clear: FloatArray  # The share of frames that meet no bad burst.
    frame_memory: FloatArray
    round_memory: FloatArray
    route: IntArray  # Sensors with the same number meet the same bursts.

    @classmethod
    def none(cls, sensors: int) -> "Bursts":
        return cls(np.ones(sensors), np.zeros(sensors), np.zeros(sensors), np.arange(sensors))

    def __getitem__(self, sensors: BoolArray | list[int]) -> "Bursts":
        return Bursts(*(each[sensors] for each in vars(self).values()))

    @property
    def outlast_rounds(self) -> BoolArray:
        """Whether a round that is lost makes the loss of the next one likelier."""
        return self.round_memory > FORGOTTEN

    def heard(self, delivery: FloatArray, most: int) -> FloatArray:
        """Return the chance that any of 0 to `most` frames arrives, as (sensors, most + 1).

        >>> long = Bursts(*np.array([[0.7], [1.0], [0.0]]), route=np.arange(1))
        >>> long.heard(np.array([0.7]), most=2), Bursts.none(1).heard(np.array([0.7]), 2)
        (array([[0. , 0.7, 0.7]]), array([[0.  , 0.7 , 0.91]]))
        """
        counts = np.arange(most + 1)
        if (self.clear == 1).all():
            return 1 - (1 - delivery[:, None]) ** counts
        heard: FloatArray = self.means(
            np.tile(counts.clip(0, 1.0), (1, len(delivery), 1)), delivery
        )[0]
        return heard

    def means(self, values: FloatArray, delivery: FloatArray) -> FloatArray:
        """Return E[values[:, j, M]], where M of sensor j's k frames arrive, for every k.

        >>> Bursts.none(1).means(np.array([[[0.0, 1.0, 4.0]]]), np.array([0.5]))
        array([[[0. , 0.5, 1.5]]])
        """
        size = values.shape[-1]
        bursty = bool((self.clear < 1).any())
        means = np.zeros_like(values)
        chance = np.minimum(delivery / np.maximum(self.clear, 1e-300), 1)[:, None]  # When clear.
        share = self.clear[:, None]
        fresh = 1 - self.frame_memory[:, None]
        # The distribution of M after k frames, in all and where the route is clear for the next.
        arrived = np.zeros((len(delivery), size))
        arrived[:, 0] = 1
        clear = arrived * share
        for k in range(1, size):
            so_far = np.s_[..., : k + 1]
            gained = (clear if bursty else arrived)[:, :k] * chance
            for table in (arrived, clear) if bursty else (arrived,):
                table[:, :k] -= gained
                table[:, 1 : k + 1] += gained
                table[so_far] += 1e-200  # Keeps off subnormal numbers, which are very slow.
            if bursty:
                clear[so_far] += fresh * (arrived[so_far] * share - clear[so_far])
            means[:, :, k] = np.einsum("vjm,jm->vj", values[so_far], arrived[so_far])
        return means

    def arrivals(
        self, sensor: int, delivery: float, frames: int, rounds: int, rng: np.random.Generator
    ) -> IntArray:
        """Draw how many of a sensor's frames arrive, in each of these consecutive rounds."""
        share = float(self.clear[sensor])
        chance = min(delivery / share, 1) if share else 0.0
        if share == 1:
            return rng.binomial(frames, chance, rounds)
        clear = self._clear_rounds(sensor, rounds)
        chances = clear.astype(np.int64)
        for _ in range(frames - 1):
            kept = rng.random(rounds) < self.frame_memory[sensor]
            clear = np.where(kept, clear, rng.random(rounds) < share)
            chances += clear
        return rng.binomial(chances, chance)

    def _clear_rounds(self, sensor: int, rounds: int) -> BoolArray:
        """Return in which rounds the route is clear, in a typical stretch of this length.

        It has many bursts, which take just their share of it, so that luck misleads no choice.
        """
        rng = Streams().get("typical bursts", str(self.route[sensor]))
        fresh = max(1 - self.round_memory[sensor], _FEWEST_DRAWS / rounds)
        draw = np.cumsum(rng.random(rounds) < fresh)
        lengths = np.bincount(draw)
        order = rng.permutation(draw[-1] + 1)
        clear = np.empty(len(order), dtype=bool)
        clear[order] = np.cumsum(lengths[order]) - lengths[order] / 2 < self.clear[sensor] * rounds
        return clear[draw]


def attempts_in_bursts(
    spec: NetworkSpec,
    delivery: FloatArray,
    ack_delivery: FloatArray,
    ack_us: float,
    next_us: FloatArray | float,
) -> tuple[FloatArray, ...]:
    """Follow each node's link from attempt to attempt, given its chances over all time.

    From an attempt's start, it is `ack_us` until its ACK and `next_us` until the next attempt.

    For a frame that is sent until an ACK comes back, return four arrays of (nodes,): the chance
    that some attempt is heard, the mean attempts sent, the mean attempts heard (copies too), and
    the chance that an ACK ends it.
    """
    clear_share = 1 - spec.burst_shares
    hears, answers = (np.minimum(each / clear_share, 1) for each in (delivery, ack_delivery))

    def later(clear: FloatArray, total: FloatArray, after_us: FloatArray | float) -> FloatArray:
        kept = _memory(spec, after_us)
        return kept * clear + (1 - kept) * clear_share * total

    # The chance of each event, in all and with the link clear.
    unheard = trying = np.ones_like(clear_share)
    unheard_clear = trying_clear = clear_share
    sent, heard = np.zeros((2, len(clear_share)))
    for _ in range(spec.attempts):
        unheard = unheard - unheard_clear * hears
        unheard_clear = later(unheard_clear * (1 - hears), unheard, next_us)
        copies = trying_clear * hears
        sent += trying
        heard += copies
        confirmed = later(copies, copies, ack_us) * answers
        trying_clear = later(trying_clear, trying, ack_us) - confirmed
        trying = trying - confirmed
        trying_clear = later(trying_clear, trying, next_us - ack_us)
    return 1 - unheard, sent, heard, 1 - trying


def route_bursts(spec: NetworkSpec, paths: Paths, hops: Hops) -> Bursts:
    """Take each route as one chain, with its share of clear frames and their correlation.

    A frame meets a burst on a hop if all its attempts do.
    """
    share = spec.burst_shares
    if not share.any():
        return Bursts.none(len(paths))
    awake_us = hops.sender_tx_us + hops.sender_rx_us
    attempt_us = awake_us / np.maximum(hops.sender_tx_us / spec.radio.frame_us, 1)
    stays = (share + (1 - share) * _memory(spec, attempt_us)) ** (spec.attempts - 1)
    out = np.minimum(share * stays, 1 - hops.delivery)
    bursty = [[node for node in path if out[node] > 0] for path in paths]
    clear = np.array([np.prod(1 - out[nodes]) for nodes in bursty])
    retries_us = attempt_us * (spec.attempts - 1)
    forgets_us = _forgets_us(spec)

    def memory(sensor: int, apart_us: float) -> float:
        nodes = bursty[sensor]
        once = clear[sensor]
        kept = np.exp(-np.maximum(apart_us - retries_us[nodes], 0) / forgets_us[nodes])
        again = out[nodes] * (1 + kept * (1 / share[nodes] - 1))
        twice = np.prod(1 - out[nodes] * (2 - again))
        return float(np.clip((twice - once**2) / (once * (1 - once) or np.inf), 0, 1))

    frames_us = [max(len(path) * hops.channel_us, awake_us[path[0]]) for path in paths]
    return Bursts(
        clear,
        np.array([memory(*pair) for pair in enumerate(frames_us)]),
        np.array([memory(sensor, spec.period_us) for sensor in range(len(paths))]),
        first_alike(map(tuple, bursty)),
    )


def bursts_are_exact(spec: NetworkSpec, paths: Paths) -> bool:
    """Tell whether each route is truly one chain, which no other sensor's frames meet."""
    share = spec.burst_shares
    bursty = [[node for node in path if share[node]] for path in paths]
    met = [node for nodes in bursty for node in nodes]
    alone = len(met) == len(set(met)) == sum(map(bool, bursty))
    return not met or (alone and spec.attempts == 1)


def burst_counts(spec: NetworkSpec, senders: Iterable[int], rounds: int) -> FloatArray:
    """Return how many bursts a run can expect, on those senders' links where they span rounds."""
    lasting = _memory(spec, spec.period_us) > FORGOTTEN
    run_s = rounds * spec.period_us / 1e6
    nodes = [spec.nodes[node] for node in senders if lasting[node]]
    return np.array([run_s * node.loss / node.burst_s for node in nodes if node.burst_s])


def _forgets_us(spec: NetworkSpec) -> FloatArray:
    """Return the time in which the correlation of each link's state falls to 1/e."""
    mean_us = np.array([1e6 * (node.burst_s or 0) * node.has_bursts for node in spec.nodes])
    forgets_us: FloatArray = np.maximum(mean_us * (1 - spec.burst_shares), 1e-9)
    return forgets_us


def _memory(spec: NetworkSpec, apart_us: FloatArray | float) -> FloatArray:
    return np.exp(-apart_us / _forgets_us(spec))
