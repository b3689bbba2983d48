"""What the sensors read: the world's rows, with offsets and noise, and what faults do to them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from sensimnet.core.aliases import ByName
from sensimnet.core.arrays import BoolArray, FloatArray
from sensimnet.core.streams import Draws
from sensimnet.core.units import SECONDS_PER_DAY
from sensimnet.data.drawing import RowSource
from sensimnet.network import NetworkSpec
from sensimnet.network.links.base import FrameCode
from sensimnet.network.runtime import Turn
from sensimnet.network.spec import NEVER_US, NOISE_SHAPES

_READINGS_AHEAD = 512


@dataclass(frozen=True)
class Fault:
    """A fault from `start_s` until `end_s`, or for good.

    A dead `node` does nothing and draws nothing. A stuck `sensor` reads exactly `value`. A
    drifting one reads too high by `drift_per_day` times the days since `start_s`.
    """

    kind: Literal["dead", "stuck", "drift"]
    node: str | None = None
    sensor: str | None = None
    start_s: float = 0.0
    end_s: float | None = None
    value: float = 0.0
    drift_per_day: float = 0.0

    @property
    def start_us(self) -> int:
        return _clock_us(self.start_s)

    @property
    def end_us(self) -> int:
        return _clock_us(math.inf if self.end_s is None else self.end_s)

    def index(self, names: Sequence[str]) -> int:
        """Return where the node or sensor that the fault strikes stands among `names`."""
        return names.index(self.node if self.kind == "dead" else self.sensor)


def _clock_us(time_s: float) -> int:
    return round(min(time_s * 1e6, NEVER_US))


_NOTHING = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class RoundBlock:
    """Consecutive rounds, as no plan can change them. Tables are (sensors, rounds)."""

    first_round: int  # On the run's clock.
    rule_round: int  # The same round as senders count it: from 0 in each pass over the test rows.
    x: FloatArray  # NaN for a missing reading.
    y: FloatArray  # (rounds,), or (rounds, targets)
    shown: FloatArray  # What a sensor would read without fresh noise: x, its offset and its faults.
    noise: FloatArray  # A standard normal: the mean of the round's k noises, in units of σ / √k.
    noise_variance: FloatArray  # 0 while stuck; a single column where it does not change.
    # For a sensor with heavy tails: draws each reading's variance, as a multiple of the usual.
    tails: Mapping[int, Callable[[tuple[int, ...]], FloatArray]]

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rounds: slice) -> "RoundBlock":
        steady = self.noise_variance.shape[1] == 1
        start = rounds.start or 0
        return RoundBlock(
            self.first_round + start,
            self.rule_round + start,
            self.x[:, rounds],
            self.y[rounds],
            self.shown[:, rounds],
            self.noise[:, rounds],
            self.noise_variance if steady else self.noise_variance[:, rounds],
            self.tails,
        )

    @property
    def truth(self) -> FloatArray:
        """The targets as (targets, rounds), however many there are."""
        return np.atleast_2d(self.y.T)

    @property
    def rounds(self) -> range:
        """Its rounds on the run's clock."""
        return range(self.first_round, self.first_round + len(self))

    def has_gaps(self) -> list[bool]:
        """Tell, for each sensor, whether any of its readings is missing."""
        has_gaps: list[bool] = np.isnan(self.shown.sum(axis=1)).tolist()
        return has_gaps

    def means(self, sensor: int, replicas: int) -> FloatArray:
        """Return the mean of so many readings of a sensor, in each round."""
        noise = self.noise[sensor] * np.sqrt(self.noise_variance[sensor] / replicas)
        if draw := self.tails.get(sensor):
            noise *= np.sqrt(sum(draw((len(self),)) for _ in range(replicas)) / replicas)
        means: FloatArray = self.shown[sensor] + noise
        return means


class Sensing:
    """Draws blocks of rounds, and the readings that sensors take in them."""

    def __init__(
        self, spec: NetworkSpec, rows: RowSource, faults: Sequence[Fault], draws: Draws
    ) -> None:
        self._sensors = spec.sensors
        self._period_us = spec.period_us
        self._rows = rows
        self._draws = draws
        self._names = names = [sensor.name for sensor in self._sensors]
        self._noise = [draws.stream("noise", name) for name in names]
        self._noise_variance = np.array([[sensor.noise_variance] for sensor in self._sensors])
        self._offsets = [
            (index, np.sqrt(sensor.offset_variance), draws.stream("offset", sensor.name))
            for index, sensor in enumerate(self._sensors)
            if sensor.offset_variance
        ]
        self._tails = {
            index: partial(tails.draw, draws.stream("tails", sensor.name))
            for index, sensor in enumerate(self._sensors)
            if (tails := NOISE_SHAPES[sensor.noise_shape])
        }
        # Stuck comes last, since it hides a drift.
        self._faults = [
            (fault.index(names), fault)
            for kind in ("drift", "stuck")
            for fault in faults
            if fault.kind == kind
        ]
        self._next_round = 0
        self._low, self._high = np.transpose(
            [(s.quantiser.low, s.quantiser.high) for s in spec.sensors]
        )
        # By sensor: the rounds that had a reading, and those in which it was out of range.
        self._read, self._clipped = np.zeros((2, len(names)), dtype=int)
        self._ahead: dict[int, tuple[int, int, FloatArray]] = {}  # Replicas, first round, payloads.

    def add_no_noise(self) -> None:
        """Take the rows as readings, whose noise and offsets are in them already."""
        self._noise_variance = np.zeros_like(self._noise_variance)
        self._offsets = []

    def next_block(self, rounds: int) -> RoundBlock:
        """Return the next `rounds` rounds. Sleeping sensors draw too, so plans are paired."""
        rows, y = self._rows(rounds)
        x = np.ascontiguousarray(rows.T, dtype=float)
        noise = np.empty_like(x)
        for rng, row in zip(self._noise, noise, strict=True):
            rng.standard_normal(out=row)
        shown = x.copy() if self._offsets or self._faults else x
        for index, offset_std, rng in self._offsets:
            shown[index] += offset_std * rng.standard_normal(rounds)
        first = self._next_round
        noise_variance = self._apply_faults(shown)
        self._next_round += rounds
        self._ahead.clear()
        self._read += rounds - np.count_nonzero(np.isnan(shown), axis=1)
        reach = 8 * np.sqrt(noise_variance.max(axis=1))
        near = np.fmin.reduce(shown, axis=1) - reach < self._low
        near |= np.fmax.reduce(shown, axis=1) + reach > self._high
        self.may_clip = set(np.flatnonzero(near).tolist())  # Noise could take these out of range.
        for index in self.may_clip:
            readings = shown[index] + noise[index] * np.sqrt(noise_variance[index])
            self._clipped[index] += self._sensors[index].quantiser.outside(readings).sum()
        self._block = RoundBlock(first, first, x, y, shown, noise, noise_variance, self._tails)
        return self._block

    def clipped_share(self, awake: BoolArray) -> ByName:
        """Return the share of each sensor's readings so far that were outside its range.

        One reading a round is counted. A sensor that is not `awake` took none, and has 0.
        """
        shares = awake * self._clipped / self._read.clip(1)
        return dict(zip(self._names, shares.tolist(), strict=True))

    def frames(
        self, block: RoundBlock, turn: Turn, code: FrameCode | None, level: FloatArray | None
    ) -> FloatArray:
        """Return what a turn's frames hold, as (frames, rounds): its `level`, or its readings."""
        if level is None and not code:
            return self.payloads(block, turn.sensor, turn.replicas)
        level = block.means(turn.sensor, turn.replicas) if level is None else level
        words = self._sensors[turn.sensor].encode(np.nan_to_num(level))
        return code.pack(words, self._draws) if code else words[None]

    def payloads(self, block: RoundBlock, index: int, replicas: int) -> FloatArray:
        """Return what one sensor puts in its frames, as (frames, rounds): readings, or levels.

        Between deaths a run goes a few rounds at a time, so some more are drawn ahead, unless the
        replicas have just changed and so may change again.
        """
        drawn_for, first, payloads = self._ahead.get(index, (replicas, 0, _NOTHING))
        start = block.first_round - first
        if drawn_for == replicas and start + len(block) <= payloads.shape[1]:
            return payloads[:, start : start + len(block)]
        if drawn_for != replicas or len(block) * replicas >= _READINGS_AHEAD:
            self._ahead[index] = replicas, 0, _NOTHING
            return self._draw(block, index, replicas)
        start = block.first_round - self._block.first_round
        ahead = self._block[start : start + _READINGS_AHEAD // replicas]
        payloads = self._draw(ahead, index, replicas)
        self._ahead[index] = replicas, block.first_round, payloads
        return payloads[:, : len(block)]

    def _draw(self, block: RoundBlock, index: int, replicas: int) -> FloatArray:
        """Draw a sensor's readings.

        The mean of k independent normals is independent of their spread about it. Drawing the two
        apart gives independent readings whose mean is the same draw whatever k is.
        """
        sensor = self._sensors[index]
        noise = block.noise[None, index] / np.sqrt(replicas)
        if sensor.frames(replicas) > 1:
            spread = self._draws.stream("spread", sensor.name)
            draws = spread.standard_normal((len(block), replicas)).T.copy()
            draws += noise - draws.mean(axis=0)
            noise = draws
        if draw := block.tails.get(index):
            together = replicas // len(noise)  # Those that are averaged in one frame.
            noise = noise * np.sqrt(sum(draw(noise.shape) for _ in range(together)) / together)
        readings: FloatArray = noise * np.sqrt(block.noise_variance[index])
        readings += block.shown[index]
        readings[:, np.isnan(block.shown[index])] = 0.0  # No frame is made of these.
        return sensor.encode(readings)

    def _apply_faults(self, shown: FloatArray) -> FloatArray:
        """Make `shown` drift and stick, as at each round's start; return the noise that is left."""
        noise_variance = self._noise_variance
        for sensor, fault in self._faults:
            time_us = (self._next_round + np.arange(shown.shape[1])) * self._period_us
            active = (fault.start_us <= time_us) & (time_us < fault.end_us)
            if fault.kind == "drift":
                days = (time_us[active] - fault.start_us) / 1e6 / SECONDS_PER_DAY
                shown[sensor, active] += fault.drift_per_day * days
            elif active.any():
                shown[sensor, active & ~np.isnan(shown[sensor])] = fault.value
                noise_variance = np.broadcast_to(noise_variance, shown.shape).copy()
                noise_variance[sensor, active] = 0.0
        return noise_variance
