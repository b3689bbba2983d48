"""The policies that send on change: with one threshold for all, or with informed ones."""

from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np

from sensimnet.allocation.timed.allowance import Allowance
from sensimnet.allocation.timed.options import Option, Options, replica_range
from sensimnet.allocation.timed.planner import TimedPlanner
from sensimnet.allocation.timed.replay import Sent
from sensimnet.allocation.timed.thresholds import SMOOTHINGS, fitted, frontier, spread
from sensimnet.sending import sending_rule

_EVERY = (1, 2, 4, 8, 16, 64, 256, 1024)  # Each divides the next, so a relay's wake-ups coincide.
_LEAST_READINGS = 16  # In the training rows.
_HEARTBEATS = (None, 4.0, 2.0, 1.4)  # In mean waits between frames.


class OnChangePlanner(TimedPlanner):
    """Gives each sensor the readings, smoothing, threshold and heartbeat that it is worth."""

    def _candidates(self, allowance: Allowance) -> Iterator[Sent]:
        def arrange(options: list[Option]) -> Sent:
            def scaled(scale: float) -> Sent:
                return self._replay.send(
                    [
                        each._replace(threshold=each.threshold and each.threshold * scale).rule()
                        for each in options
                    ]
                )

            return fitted(scaled, allowance, 0.5, 2)

        noise, by_sensor = allowance.problem.network.noise, []
        for sensor, usable in enumerate(allowance.usable):
            # Rounded, so that loads which lose about as much share their frontiers.
            link = round(noise.delivery[sensor] * 40) / 40, noise.frame_variance[sensor]
            rates = self._rates(allowance, sensor) if usable else []
            by_sensor.append(
                [option for rate in rates for option in self._frontier(sensor, *rate, *link)]
            )
        return Options(self._replay, allowance, by_sensor, arrange).plans()

    def _rates(self, allowance: Allowance, sensor: int) -> list[tuple[int, int]]:
        """Return pairs of replicas and `every`. What costs nothing is taken in full."""
        least, most = replica_range(self._replay, sensor)
        most = most if self._replay.reading_variance[sensor] else least
        pays = allowance.per["readings"][:, sensor].any()
        if not pays and not allowance.per["slots"][:, sensor].any():
            return [(most, 1)]
        every = [each for each in _EVERY if each * _LEAST_READINGS <= len(self._replay.rows)]
        if not pays:
            return [(most, each) for each in every]
        more = np.unique(np.clip(3 ** np.arange(1, 6), least, most)).tolist()
        return [(least, each) for each in every] + [(each, 1) for each in more if each > least]

    @cached_property
    def _frontier(self):  # type: ignore[no-untyped-def]
        return cache(lambda *setting: frontier(self._replay, *setting))


class UniformOnChangePlanner(TimedPlanner):
    """Gives all sensors one threshold in standard deviations, and one of every other setting."""

    def _candidates(self, allowance: Allowance) -> Iterator[Sent]:
        replay, problem, noise = self._replay, self._problem, allowance.problem.network.noise
        moves = (problem.covariance.diagonal() > 0) | (problem.min_replicas > 0)
        sensors = range(len(moves))
        ranges = np.array([replica_range(replay, sensor) for sensor in sensors])
        ranges[replay.reading_variance == 0, 1] = 1
        awake, std = allowance.usable & moves, [spread(replay, sensor) for sensor in sensors]
        rates = [
            (3**power, 1) for power in range(5, 0, -1) if 3 ** (power - 1) < ranges[:, 1].max()
        ]
        rates += [(1, each) for each in _EVERY if each * _LEAST_READINGS <= len(replay.rows)]

        def plan(rate: int, smoothing: int, heartbeat: int | None, threshold: float) -> Sent:
            count, every = rates[rate]
            replicas = np.maximum(np.minimum(count, ranges[:, 1]), ranges[:, 0]) * awake
            settings = every, 0, SMOOTHINGS[2 * smoothing]
            return replay.send(
                [
                    sending_rule(int(each), *settings, threshold * size, heartbeat)
                    for each, size in zip(replicas, std, strict=True)
                ]
            )

        def fit(rate: int, smoothing: int, heartbeat: int | None) -> Sent:
            return fitted(
                lambda scale: plan(rate, smoothing, heartbeat, scale / 4), allowance, 1e-3, 32
            )

        @cache
        def tried(rate: int, smoothing: int, beat: int) -> tuple[float, tuple]:
            heartbeat = None
            if beat:
                plain = replay.send(tried(rate, smoothing, 0)[1])
                heartbeat = (
                    round(_HEARTBEATS[beat] * awake.sum() / max(plain.shares.sum(), 1e-6)) + 1
                )
            sent = fit(rate, smoothing, heartbeat)
            fits = allowance.allows(sent)
            return (self._memories.held(sent, noise).error if fits else np.inf), sent.rules

        first = rates.index((1, 1))
        light = (
            each for each in range(first, len(rates)) if allowance.allows(plan(each, 0, None, 8))
        )
        here = [next(light, len(rates) - 1), 0, 0]
        sizes = (
            len(rates),
            len(SMOOTHINGS) // 2,
            len(_HEARTBEATS) if noise.delivery.min() < 1 else 1,
        )
        for axis in 0, 1, 2, 0, 1:
            for step in -1, 1:
                while 0 <= here[axis] + step < sizes[axis]:
                    there = [*here[:axis], here[axis] + step, *here[axis + 1 :]]
                    if not tried(*there)[0] < 0.99 * tried(*here)[0]:
                        break
                    here = there
        yield replay.send(tried(*here)[1])
