"""The timed policies. Each is a family of rules: the settings that a sensor may have."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import Any, ClassVar

import numpy as np

from sensimnet.core.ends import code_of
from sensimnet.core.errors import Infeasible
from sensimnet.core.sending import Rule
from sensimnet.core.streams import Streams
from sensimnet.core.units import SECONDS_PER_DAY
from sensimnet.planning.evaluate import replay_of, training_rows
from sensimnet.planning.policies.timed.options import Grid
from sensimnet.planning.problem import Problem
from sensimnet.rules.batched import Batched
from sensimnet.rules.kinds import ASLEEP
from sensimnet.rules.level import OnChange, Periodic

_THRESHOLDS = 2 ** (1.5 - np.arange(28) / 2)  # In standard deviations.
_SMOOTHINGS = (1.0, 0.7, 0.45, 0.3, 0.2, 0.13, 0.08, 0.05, 0.03, 0.015, 0.008)
_REPLICAS = (1, 2, 3, 5, 9, 27, 81, 255)
_EVERY = (1, 2, 4, 8, 16, 64, 256, 1024)  # Each divides the next, so a relay's wake-ups coincide.
_LEAST_READINGS = 16  # In the training rows.
_HEARTBEAT_ROUNDS = 24

AwakeRules = dict[int, Rule]  # By sensor, for those that are not asleep.


@dataclass(frozen=True, eq=False)
class Family:
    """Which rules a policy gives a sensor. A subclass lists them in `grid`."""

    problem: Problem
    delay: int

    on_change = True  # Its rules need a heartbeat.
    shared = False  # Its sensors share their settings, so they are slowed down together.
    everyone = False  # It leaves no sensor out.
    repeats = False  # It hands out replicas, one at a time, and the rate is left to the budget.
    variations: ClassVar[Sequence[Any]] = (None,)  # Each is tried in `agreed`.
    filters = True  # The fusion centre may filter, as well as hold.

    def grid(self, sensor: int) -> Grid:
        raise NotImplementedError

    def applies(self) -> bool:
        """Tell whether its plans are worth trying on this network."""
        return True

    def bounded(self, sensor: int, miss: float) -> Rule | None:
        """Return the cheapest rule that never misses a reading by more than this, if it has one."""
        return None

    def agreed(self, rules: AwakeRules, variation: Any) -> AwakeRules:
        """Return the awake sensors' rules, which were each chosen alone, with what they share."""
        return rules

    def in_step(self, rules: AwakeRules) -> AwakeRules:
        """Return the rules with their timing, which must be set anew whenever their rates are."""
        return rules

    def spread(self, sensor: int) -> float:
        """Return a sensor's standard deviation or, if it never moves, that of its noise."""
        problem = self.problem
        return math.sqrt(problem.covariance[sensor, sensor] or problem.noise_variance[sensor] or 1)

    def replicas(self, sensor: int) -> list[int]:
        """Return the numbers of readings to try. A log that holds its noise has only the one."""
        problem = self.problem
        least = max(problem.min_replicas[sensor], 1)
        most = problem.max_replicas[sensor]
        useful = problem.noise_variance[sensor] > 0 and not training_rows(problem).noisy
        return sorted(set(np.clip(_REPLICAS, least, max(most * useful, least)).tolist()))

    def asked_heartbeat(self, sensor: int) -> int:
        """Return the longest silence that the user allows a sensor, in rounds, or else 0."""
        return 0 if self.problem.heartbeat is None else int(self.problem.heartbeat[sensor])

    def heartbeat(self, sensor: int) -> int:
        """Return that or, by default, the longest of a day, 24 rounds and the delay."""
        day = int(SECONDS_PER_DAY / self.problem.costs.period_s)
        return self.asked_heartbeat(sensor) or max(day, _HEARTBEAT_ROUNDS, self.delay)

    def heartbeats(self, sensor: int) -> list[int]:
        """Return those to try. Shorter ones pay where a lost change would stay unnoticed."""
        longest = self.heartbeat(sensor)
        rows = len(training_rows(self.problem))
        if self.problem.network.noise.delivery[sensor] == 1:
            return [longest]
        return [
            longest,
            *(2**power for power in reversed(range(min(longest - 1, rows // 8).bit_length()))),
        ]


class OnChangeFamily(Family):
    """Each sensor has its own threshold, smoothing, heartbeat and rate of reading."""

    def grid(self, sensor: int) -> Grid:
        def rule(
            threshold: float, smoothing: float, heartbeat: int, replicas: int, every: int
        ) -> Rule:
            return OnChange(
                replicas=replicas,
                every=every,
                smoothing=smoothing,
                threshold=threshold,
                heartbeat=heartbeat,
            )

        costs = self.problem.costs
        rows = len(training_rows(self.problem))
        reading_costs = costs.reading_mj[:, sensor].any() or costs.empty_slot_mj[:, sensor].any()
        longest = min(rows // _LEAST_READINGS, self.heartbeat(sensor)) if reading_costs else 1
        axes = (
            (_THRESHOLDS * self.spread(sensor)).tolist(),
            _SMOOTHINGS,
            self.heartbeats(sensor),
            self.replicas(sensor),
            [every for every in _EVERY if every <= longest],
        )
        return Grid(axes, rule)

    def bounded(self, sensor: int, miss: float) -> Rule | None:
        replicas = self.replicas(sensor)[0]
        heartbeat = self.heartbeat(sensor)
        return OnChange(replicas=replicas, threshold=miss, heartbeat=heartbeat)


class UniformFamily(OnChangeFamily):
    """All sensors have the middle one of each setting, with thresholds in standard deviations.

    The smoothing matters too much for that, so several are tried.
    """

    shared = everyone = True
    variations = (1.0, 0.6, 0.33, 0.18, 0.09)

    def agreed(self, rules: AwakeRules, variation: Any) -> AwakeRules:
        def middle(key: str) -> Any:
            return median_low(getattr(rule, key, 1) for rule in rules.values())

        threshold = median_low((rule.deadband or 0) / self.spread(at) for at, rule in rules.items())
        return {
            sensor: OnChange(
                replicas=min(
                    self.replicas(sensor), key=lambda count: abs(count - middle("replicas"))
                ),
                every=middle("every"),
                smoothing=variation,
                threshold=threshold * self.spread(sensor),
                heartbeat=min(middle("heartbeat"), self.heartbeat(sensor)),
            )
            for sensor in rules
        }


class PeriodicFamily(Family):
    """All sensors send their replicas in the same rounds."""

    on_change = filters = False
    shared = repeats = True
    variations = (0, 1)  # Rounds added to the period, which may keep step with a cycle in the log.


class TogetherFamily(PeriodicFamily):
    """Where a node's sensors share a frame, sending together can beat sending each on change."""

    def applies(self) -> bool:
        costs = self.problem.costs
        one_each = np.ones_like(self.problem.max_replicas)
        return costs.frames_per_round(costs.traffic(one_each)) < len(one_each)


class StaggeredFamily(Family):
    """Each sensor has its own period and replicas, and a phase that keeps like sensors apart."""

    on_change = False

    def grid(self, sensor: int) -> Grid:
        longest = max(len(training_rows(self.problem)) // 4, 1)
        periods = np.unique(np.geomspace(1, longest, 4 * longest.bit_length()).round().astype(int))
        axes = periods[::-1].tolist(), self.replicas(sensor)
        return Grid(axes, lambda every, replicas: Periodic(replicas=replicas, every=every))

    def in_step(self, rules: AwakeRules) -> AwakeRules:
        """A node's sensors send when its busiest does. That one keeps away from its likes."""
        sensors = sorted(rules, key=lambda sensor: rules[sensor].every)
        every = np.array([rules[sensor].every for sensor in sensors])
        covariance = self.problem.covariance[np.ix_(sensors, sensors)]
        alike = 0.1 + covariance**2 / np.outer(*[covariance.diagonal()] * 2).clip(1e-100)
        nodes = self.problem.costs.carries.argmax(axis=0)[sensors].tolist()
        phase = 0 * every
        for at, node in enumerate(nodes):
            if (busiest := nodes.index(node)) < at:
                every[at] = round(every[at] / every[busiest]) * every[busiest]
                phase[at] = phase[busiest]
                continue
            own = np.arange(0, every[at], -(-every[at] // 64))
            common = np.gcd(every[at], every[:at])
            apart = (own[:, None] - phase[:at]) % common
            near = 1 / (1 + np.minimum(apart, common - apart))
            phase[at] = own[(near @ (alike[at, :at] * common / every[:at])).argmin()]
        return {
            sensor: rules[sensor].model_copy(update={"every": int(period), "phase": int(first)})
            for sensor, period, first in zip(sensors, every, phase, strict=True)
        }


class BatchedFamily(Family):
    """Each node keeps its changes for up to the delay, and sends them in one frame."""

    filters = False

    def __init__(self, problem: Problem, delay: int) -> None:
        if not delay:
            raise Infeasible(
                "batched trades delay for battery, and no delay is allowed. Give budget.delay_s."
            )
        super().__init__(problem, delay)

    def grid(self, sensor: int) -> Grid:
        def rule(threshold: float, heartbeat: int, replicas: int) -> Rule:
            return Batched(
                replicas=replicas, threshold=threshold, heartbeat=heartbeat, delay=self.delay
            )

        heartbeats = [each for each in self.heartbeats(sensor) if each >= self.delay]
        thresholds = (_THRESHOLDS * self.spread(sensor)).tolist()
        return Grid(
            (thresholds, heartbeats or [self.heartbeat(sensor)], self.replicas(sensor)), rule
        )

    def bounded(self, sensor: int, miss: float) -> Rule:
        return self.grid(sensor).rule(miss, self.heartbeat(sensor), self.replicas(sensor)[0])

    def agreed(self, rules: AwakeRules, variation: Any) -> AwakeRules:
        """Give each node the coding and the frame size that cost it least."""
        whole = [rules.get(sensor, ASLEEP) for sensor in range(len(self.problem.names))]
        tuned = Batched.tuned(replay_of(self.problem, Streams()), whole)
        return {sensor: tuned[sensor] for sensor in rules}

    def in_step(self, rules: AwakeRules) -> AwakeRules:
        """Spread the nodes over the delay. Else all would send in the same rounds, and collide."""
        carries = self.problem.costs.carries
        head_starts = carries.argmax(axis=0) * self.delay // len(carries)
        return {
            sensor: rule.model_copy(update={"head_start": head_starts.item(sensor)})
            for sensor, rule in rules.items()
        }


@dataclass(frozen=True, eq=False)
class UsersFamily(Family):
    """The options that a user's rule lists for a sensor's training readings."""

    kind: type[Rule]

    def grid(self, sensor: int) -> Grid:
        readings = training_rows(self.problem).x[:, sensor]
        code = code_of(self.kind, self.kind.options)
        options = code(readings[~np.isnan(readings)])
        options = list(options) if isinstance(options, Iterable) else []
        if not options or not all(isinstance(option, self.kind) for option in options):
            raise code.failure("returned no list of its own rules from options(readings).")

        def rule(option: Rule, heartbeat: int) -> Rule:
            return option.model_copy(
                update={"heartbeat": min(heartbeat, option.heartbeat or heartbeat)}
            )

        return Grid((options, self.heartbeats(sensor)), rule)
