"""The one replay: a plan on rows in time, with a network's noise and losses but not its timing.

Planning, the fitting of estimators, a run's warm start and `apply` all go through its three steps:
`send`, `carry` and `fuse`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.core.ends import Ends
from sensimnet.core.estimator import Estimator, Fused, Received, RunningEstimator, measured
from sensimnet.core.sending import Messages, Rule, Wiring, replicas_of
from sensimnet.core.series import Series
from sensimnet.core.streams import Streams
from sensimnet.estimators.linear import hold_last
from sensimnet.network.costs import Traffic
from sensimnet.network.curves import Load, Network, Noise

_LONGEST_CYCLE = 20_000
_LOAD_ROUNDS = 1_000


class Replay:
    """One set of rows and one draw of their noise, on which plans are tried in turn.

    Random numbers go by sensor and round, so two plans differ by their rules and not by luck.
    With no `network` the rows are the readings, nothing is lost, and `wiring` must be given.
    """

    def __init__(
        self,
        rows: Series,
        network: Network | None,
        streams: Streams,
        wiring: Sequence[Wiring] | None = None,
        first_round: int = 0,
        slips: int = 0,
    ) -> None:
        self.rows = rows
        self.network = network
        self.streams = streams
        self.wiring = wiring or (network.wiring if network else ())
        self.first_round = first_round
        self.slips = slips  # See `Ends.send`.
        self.x = np.ascontiguousarray(rows.x.T)
        self.complete = bool(np.isfinite(self.x).all())
        # The noise to add to the rows. That of a noisy log is in them already.
        self.reading_variance = self._offset_variance = np.zeros(len(self.x))
        self._noise = network.noise if network else None
        if self._noise and not rows.noisy:
            self.reading_variance = self._noise.reading_variance
            self._offset_variance = self._noise.offset_variance
        self._normals = cache(self._drawn_normals)
        self._known: dict[Any, Any] = {}

    def means(self, sensor: int, replicas: int) -> FloatArray:
        """Return the mean of this many readings in each round."""
        variance = self.reading_variance[sensor] / replicas + self._offset_variance[sensor]
        means: FloatArray = self.x[sensor]
        return means + math.sqrt(variance) * self._normals(sensor) if variance else means

    def _drawn_normals(self, sensor: int) -> FloatArray:
        rng = self.streams.get("replayed noise", self.wiring[sensor].sensor)
        return rng.standard_normal(len(self.rows))

    def send(self, rules: Sequence[Rule]) -> "Sent":
        """Return what is sent under these rules, one for each sensor."""
        return Sent(self, tuple(rules), range(len(rules)), self._known)

    def carry(
        self,
        sent: "Sent",
        network: Network | None = None,
        ends: Ends | None = None,
        perfect: bool = False,
    ) -> Received:
        """Return what the estimator sees, after the links and the rules' receivers.

        `network` is the replay's own as this plan loads it. `ends` are left as the last round
        leaves them. Any delay is taken out, so that a value stands beside the row that it is of.
        `perfect` links lose nothing and add no noise.
        """
        noise = network.noise if network else self._noise
        values = sent.messages.values.copy()
        frames = np.zeros(values.shape, dtype=int)
        for row in np.flatnonzero(sent.frames).tolist():
            values[row] = sent.mean_wiring[row].as_sent(values[row])
            frames[row] = ~np.isnan(values[row]) * sent.frames[row]
            if noise and not perfect:
                self._cross(sent, row, noise, values[row], frames[row])
        received = Received(values, frames)
        if sent.messages.contents:
            received = (ends or Ends(sent.rules, sent.wiring)).receive(sent.messages, received)
        return received[sent.ends.delay :]

    def fuse(
        self,
        received: Received,
        estimator: Estimator,
        running: RunningEstimator | None = None,
        delay: int = 0,
    ) -> Fused:
        """Return the estimator's answers, from a cold start or going on from `running`.

        It is told the true targets that it expects, unless `received` has its own. Rules with a
        `delay` run on over a gap in a log as if there were none, and then so must the estimator.
        """
        if received.truth is None:
            truth = measured(estimator, self.first_round, self.rows.targets.T)
            received = Received(received.values, received.frames, truth)
        running = running or estimator.start()
        parts = []
        for rows, gap in self.rows.stretches():
            if gap and rows.start and not delay:
                running.skip(gap)
            parts.append(running.block(received[rows]))
        if len(parts) == 1:
            return parts[0]
        answers, estimates, aside = zip(*parts, strict=True)
        set_aside = None if aside[0] is None else np.hstack(aside)
        return Fused(np.hstack(answers), np.hstack(estimates), set_aside)

    def alone(self, sensor: int, rule: Rule) -> tuple[FloatArray, BoolArray, float]:
        """Replay one sensor as if it had its node to itself.

        Return the value that the fusion centre holds in each round (NaN before the first), the
        rounds in which it sends, and the mean payload of a frame in bytes.
        """
        sent = Sent(self, (rule,), [sensor], {})
        received = self.carry(sent)
        [held] = hold_last(received.values, received.frames == 0, np.full(1, np.nan))
        return held, sent.sends[0], float(sent.size_bytes[0])

    def _cross(
        self, sent: "Sent", row: int, noise: Noise, values: FloatArray, frames: IntArray
    ) -> None:
        """Change one sensor's values and frames as its links do."""
        sensor = sent.sensors[row]
        made = int(sent.frames[row])
        wiring = sent.mean_wiring[row]
        link_variance = noise.frame_variance[sensor]
        if wiring.quantised:  # Its rounding is done, and need not be drawn.
            link_variance -= wiring.quantiser.rounding_variance
        link_variance *= wiring.distorted or made > 1
        if noise.delivery[sensor] >= 1 and link_variance <= 0 and not noise.flipped:
            return
        rng = self.streams.get("replayed links", wiring.sensor)
        rounds = np.flatnonzero(frames)
        arrived = noise.bursts.arrivals(sensor, noise.delivery[sensor], made, len(frames), rng)[
            rounds
        ]
        frames[rounds], each = arrived, 1 / arrived.clip(1)
        if noise.flipped:
            values[rounds] = noise.flipped(sensor, values[rounds], made, arrived, rng)
        elif link_variance > 0 or made > 1:
            # The mean of fewer readings than were taken has more of their noise.
            added = max(link_variance, 0) * each + self.reading_variance[sensor] * (each - 1 / made)
            values[rounds] += np.sqrt(added) * rng.standard_normal(len(frames))[rounds]


@dataclass(frozen=True, eq=False)
class Sent:
    """What some sensors send in a replay, before any link. Each part is made when it is needed."""

    replay: Replay
    rules: tuple[Rule, ...]
    sensors: Sequence[int]
    known: dict[Any, Any]  # See `Messages`.

    @cached_property
    def wiring(self) -> list[Wiring]:
        return [self.replay.wiring[sensor] for sensor in self.sensors]

    @cached_property
    def mean_wiring(self) -> list[Wiring]:
        """The wiring that a round's mean meets. The mean of several frames lies between levels."""
        if self.replay.network is None:  # Each row is one value, which a node would round.
            return self.wiring
        pairs = zip(self.wiring, self.frames.tolist(), strict=True)
        return [each._replace(quantised=False) if frames > 1 else each for each, frames in pairs]

    @cached_property
    def ends(self) -> Ends:
        return Ends(self.rules, self.wiring)

    @cached_property
    def replicas(self) -> IntArray:
        return replicas_of(self.rules)

    @cached_property
    def frames(self) -> IntArray:
        """How many frames each sensor makes in a round in which it sends."""
        one = [a.one_frame or b.averaged for a, b in zip(self.rules, self.wiring, strict=True)]
        # A sensor whose values go in the frame of its node's first sensor has none of its own.
        return np.where(one, self.replicas.clip(max=1), self.replicas) * (self.ends.size_bytes > 0)

    @cached_property
    def messages(self) -> Messages:
        """Those of every row, and then of as many empty rounds as the delay needs."""
        replay = self.replay
        delay = self.ends.delay
        rows = replay.rows
        readings = np.full((len(self.rules), len(rows) + delay), np.nan)
        for row in np.flatnonzero(self.replicas).tolist():
            readings[row, : len(rows)] = replay.means(self.sensors[row], self.rules[row].replicas)
        fresh = np.append(rows.gaps > 0, np.zeros(delay, dtype=bool))
        return self.ends.send(replay.first_round, readings, fresh, replay.slips, self.known)

    @cached_property
    def sends(self) -> BoolArray:
        """(sensors, rounds). A frame that leaves after the last row counts in that row."""
        sends = ~np.isnan(self.messages.values)
        last = len(self.replay.rows) - 1
        sends[:, last] = sends[:, last:].any(axis=1)
        return sends[:, : last + 1]

    @cached_property
    def size_bytes(self) -> FloatArray:
        """The mean payload of each sensor's frames."""
        size_bytes = self.ends.size_bytes.astype(float)
        for row, sizes in self.messages.sizes.items() if self.ends.delay else ():
            size_bytes[row] = sizes.sum() / max(np.count_nonzero(sizes), 1)
        return size_bytes

    @cached_property
    def cycle(self) -> int | None:
        """After how many rounds the sending repeats, if it is fixed beforehand."""
        cycle = math.lcm(*(rule.every for rule in self.rules))
        fixed = self.replay.complete and all(rule.fixed for rule in self.rules)
        return cycle if fixed and cycle <= _LONGEST_CYCLE else None

    @cached_property
    def reads(self) -> BoolArray:
        """(sensors, rounds) over a cycle, or else over all the rows."""
        return np.array([rule.reads(0, self.cycle or len(self.replay.rows)) for rule in self.rules])

    @cached_property
    def pattern(self) -> BoolArray:
        """Who sends in the same rounds as `reads`. Over a cycle, its means are exact.

        A fixed schedule counts in full, so that one beyond an air-time limit is refused.
        """
        if not all(rule.fixed for rule in self.rules):
            return self.sends
        return self.reads if self.cycle else self.reads & np.isfinite(self.replay.x[self.sensors])

    @cached_property
    def shares(self) -> FloatArray:
        """The share of rounds in which each sensor sends."""
        return _shares(self.pattern)

    @cached_property
    def traffic(self) -> Traffic:
        """What the plan uses in a mean round."""
        assert self.replay.network is not None
        reading = _shares(self.reads)
        return Traffic(
            readings=self.replicas * reading,
            frames=self.frames * self.shares,
            slots=self.frames * reading,
            waking=self.replay.network.costs.waking(self.reads, self.pattern),
            width=self.frames,
            awake=self.replicas > 0,
            payload_bytes=self.size_bytes,
            sends=self.pattern,
            sizes=self.messages.sizes if self.ends.delay else {},
        )

    @cached_property
    def load(self) -> Load:
        """What contends for the channel."""
        # The last round also has every delayed frame that was still to leave.
        busy = self.pattern[:, : -1 if self.ends.delay else None].any(axis=0)
        rounds = np.flatnonzero(busy == busy.max())
        size = min(len(rounds), _LOAD_ROUNDS)
        sample = np.random.default_rng(0).choice(rounds, size, replace=False)
        frames = self.frames[:, None]
        sends = self.pattern[:, sample]
        silent = self.reads[:, sample] & ~sends & (frames > 0)
        return Load(frames * sends, silent, np.rint(self.size_bytes).astype(int))


def _shares(marks: BoolArray) -> FloatArray:
    """Return the share of each row that is true. NumPy counts along an axis far more slowly."""
    return np.array([np.count_nonzero(row) / len(row) for row in marks])
