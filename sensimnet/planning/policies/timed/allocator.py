"""The one allocator: which sensors send, an option for each at a price, and a fit to the limits."""

from bisect import bisect_left
from collections.abc import Collection, Iterator
from functools import lru_cache, partial

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.core.moments import Moments
from sensimnet.core.sending import Rule
from sensimnet.core.streams import Streams
from sensimnet.planning.evaluate import Trial, training_rows
from sensimnet.planning.limits import Limits
from sensimnet.planning.policies.gains import Posterior, Standardised, precision_of
from sensimnet.planning.policies.timed.families import AwakeRules, Family
from sensimnet.planning.policies.timed.options import AMOUNTS, Option
from sensimnet.planning.problem import Problem
from sensimnet.rules.kinds import ASLEEP

_ROUNDS_OF_WEIGHTS = 8
_HALVINGS = 14
_LOG_PRICES = (-35.0, 15.0)  # Of the error, in variances, that a whole budget may be worth.
_LOG_SLOWER = (-3.0, 5.0)
_STEPS = 10
# A node that gives up over this share of its delayed frames is taken to have the second load. With
# no such limit, errors were 1.6 times as large where air time binds; 0.05 or 0.15 do as well.
_GIVEN_UP, _OVERFULL = 0.1, 1.25
_UNSPENT = (0.08, 0.015)  # The share of a limit that a plan may leave: roughly, and closely.
_HEARTBEAT_SHARE = 0.05  # Of a sensor's frames.
_LAG = 4  # Sensors are ranked as if each sent once in this many rounds.
_STALE_SHARE = 0.25  # Of the change between two frames: a frame leaves when there is most to say.


def ranked(
    problem: Problem,
    moments: Moments,
    usable: BoolArray,
    first: IntArray,
    repeats: bool,
) -> Iterator[int]:
    """Yield sensors, each time the one that lowers the error most for what it costs.

    `first` has the replicas that come before any choice. With `repeats` a sensor comes up once for
    each replica. It also costs the sleep of any optional node that it adds.
    """
    costs = problem.costs
    rows = training_rows(problem)
    standard = Standardised.of(moments)
    noise = problem.network.noise
    variance = problem.covariance.diagonal().clip(1e-300)
    stale = np.nanmean(np.vstack([(rows.x[_LAG // 2 :] - rows.x[: -_LAG // 2]) ** 2, variance]), 0)
    stale = (
        (stale - 2 * noise.reading_variance * rows.noisy).clip(0)
        / noise.delivery.clip(0.01)
        * _STALE_SHARE
    )
    most = usable * (np.where(rows.noisy, first.clip(1), problem.max_replicas) if repeats else 1)
    counts, sensors = first.copy(), np.arange(len(first))

    def precision(counts: IntArray) -> FloatArray:
        each = problem.noise_variance / counts.clip(1) + noise.offset_variance + stale
        return (counts > 0) * precision_of(each / variance)

    posterior = Posterior(standard, precision(counts))
    frame_mj = (costs.frame_mj + costs.reading_mj).sum(axis=0) + costs.wake_mj @ costs.serves
    while (left := counts < most).any():
        absent = costs.sleep_mj * ~costs.installed(counts > 0)
        gain = posterior.gain(sensors, precision(counts + 1)) / (
            frame_mj / _LAG + absent @ costs.serves + 1e-30
        )
        sensor = int(np.where(left, gain, -np.inf).argmax())
        counts[sensor] += 1
        posterior.move(sensor, precision(counts)[sensor])
        yield sensor


class Allocator:
    """Gives awake sensors their rules within some limits.

    A held value is taken to be the truth plus independent noise, so each sensor's noise has a
    weight in the error, and the sensors can be chosen for one by one at a common price.
    """

    def __init__(self, family: Family, limits: Limits, streams: Streams) -> None:
        self._family = family
        self._limits = limits
        # Some rules change only in steps, or not at all, when they are made slower.
        self._trial = lru_cache(2)(partial(Trial, family.problem, streams=streams))
        per = limits.per
        costs = limits.problem.costs
        by_node = {
            "sends": per["waking"] @ costs.carries,
            "reads": per["waking"] @ (costs.serves & ~costs.carries),
        }
        self.prices = np.array(
            [(per | by_node)[amount] for amount in AMOUNTS]
        )  # By amount, row, sensor.
        self._paced = np.delete(self.prices, AMOUNTS.index("width"), axis=0).any(axis=0)

    def bought(self, moments: Moments, offers: dict[int, list[Option]], alone: bool) -> AwakeRules:
        """Return the option of each sensor that leaves the least error within the limits.

        The weights and the options are found in turn. `alone` weighs each sensor as if no other
        could stand in for it, which holds up best where their relations drift.
        """
        sensors = list(offers)
        every = np.arange(len(offers))
        size = max(map(len, offers.values()))
        table = [options + options[-1:] * (size - len(options)) for options in offers.values()]
        noise = np.array([[option.noise for option in row] for row in table])
        amounts = np.array([[option.amounts for option in row] for row in table])
        prices = self.prices[:, :, sensors]
        cost = np.einsum("joa,aj->jo", amounts, prices.sum(axis=1))
        standard = Standardised.of(moments)
        correlation = standard.covariance[np.ix_(sensors, sensors)]
        cross = standard.cross.T[sensors]
        installed = self._installed(sensors)
        touched = prices.any(axis=0)
        chosen = noise.argmin(axis=1)
        for _ in range(1 if alone else _ROUNDS_OF_WEIGHTS):
            before = chosen
            assumed = 1e-7 + noise[every, chosen] * (not alone)
            worth = (np.linalg.solve(correlation + np.diag(assumed), cross) ** 2).sum(axis=1)
            error = (worth + 1e-6 * worth.max() + 1e-30)[:, None] * noise
            low, high = (np.full(len(sensors), end) for end in _LOG_PRICES)
            for _ in range(_HALVINGS):
                price = (low + high) / 2
                chosen = (error + np.exp(price)[:, None] * cost).argmin(axis=1)
                used = np.einsum("arj,ja->r", prices, amounts[every, chosen]) + installed
                over = (used > 1) @ touched
                low = np.where(over, price, low)
                high = np.where(over, high, price)
            chosen = (error + np.exp(high)[:, None] * cost).argmin(axis=1)
            if (chosen == before).all():
                break
        return {
            sensor: row[index].rule
            for sensor, row, index in zip(sensors, table, chosen, strict=True)
        }

    def stretched(
        self, rules: AwakeRules, pinned: Collection[int], faster: bool, closely: bool
    ) -> Trial:
        """Return the rules, made slower or faster until their replay just fits the limits.

        Each sensor follows the fullest limit that it touches. Frames go roughly as a power of the
        factor, so it is found by secants between logarithms. If nothing fits, the last is returned.
        `pinned` sensors are made no slower, and no `faster` unless that is allowed.
        """
        count = self.prices.shape[2]
        unspent = _UNSPENT[closely]
        awake = np.isin(np.arange(count), list(rules))
        installed = self._installed(list(rules))
        paced = self._paced & awake
        low = np.full(count, -np.inf)
        high = np.full(count, np.inf)
        free = ~np.isin(np.arange(count), list(pinned))
        least = _LOG_SLOWER[0] * (free | faster)
        most = _LOG_SLOWER[1] * free
        slower = np.zeros(count)
        before = None
        found = None
        for _ in range(_STEPS):
            factors = np.exp(slower).tolist()
            trial = self.trial({at: rule.slower(factors[at]) for at, rule in rules.items()})
            spent = (self._limits.used(trial.sent.traffic) - installed) / (1 - installed).clip(1e-9)
            load = np.where(paced, spent[:, None], 0).max(axis=0, initial=1e-9)
            # A delayed frame that the limiter holds back is lost, so its node must send less.
            for node in trial.sent.ends.exchanges:
                if (
                    node.rules[0].delay
                    and node.meter.held > _GIVEN_UP * trial.sent.sends[node.sensors].sum()
                ):
                    load[node.sensors] = load[node.sensors].clip(_OVERFULL)
            if self._family.shared:
                load[:] = load.max()
            if load.max() <= 1 and (found is None or load.sum() >= found[0]):
                found = load.sum(), trial
            low = np.where(load > 1, slower, low)
            high = np.where(load > 1, high, slower)
            excess = np.log(load) + unspent / 2
            slope = np.ones(count)
            if before is not None:
                moved = slower - before[0]
                np.divide(before[1] - excess, moved, out=slope, where=moved != 0)
            ahead = slower + np.clip(excess / slope.clip(0.05), -1.5, 1.5)
            middle = (low.clip(least) + high.clip(max=most)) / 2
            ahead = np.where((low < ahead) & (ahead < high), ahead, middle).clip(least, most)
            settled = (np.abs(excess) <= unspent / 2) | (load < 1e-6) | (ahead == slower)
            if (settled | (high - low < unspent / 4))[awake].all() and (
                found or settled[awake].all()
            ):
                break
            before = (slower, excess)
            slower = np.where(settled & (load <= 1), slower, ahead)
        return found[1] if found else trial

    def with_heartbeats(self, trial: Trial) -> AwakeRules:
        """Return the rules, each with the shortest heartbeat that adds under 5% to its frames."""
        rules = {at: rule for at, rule in enumerate(trial.rules) if rule.replicas}
        for sensor, rule in rules.items():
            if rule.heartbeat and not self._family.asked_heartbeat(sensor):
                silences = np.diff(np.flatnonzero(trial.sent.sends[sensor]), append=len(trial.rows))
                rules[sensor] = rule.model_copy(update={"heartbeat": _shortest(silences, rule)})
        return rules

    def trial(self, rules: AwakeRules) -> Trial:
        """Replay the awake sensors' rules, as their devices would run them."""
        family = self._family
        rules = {
            at: runnable(family, at, rule) or rule for at, rule in family.in_step(rules).items()
        }
        return self._trial(tuple(rules.get(at, ASLEEP) for at in range(len(family.problem.names))))

    def _installed(self, sensors: list[int]) -> FloatArray:
        """Return the share of each limit that the nodes of these sensors take by being there."""
        return self._limits.per["installed"] @ self._limits.problem.costs.serves[:, sensors].any(1)


def runnable(family: Family, sensor: int, rule: Rule) -> Rule | None:
    """Return the nearest rule that a sensor may follow, if there is one.

    A log that was written on change cannot show what a finer threshold than its own would do.
    """
    problem = family.problem
    changes = {}
    resolution = training_rows(problem).resolution
    if resolution is not None and rule.deadband is not None and rule.deadband < resolution[sensor]:
        changes["threshold"] = float(resolution[sensor])
    if (longest := family.asked_heartbeat(sensor)) and rule.every > longest:
        changes |= {"every": longest, "phase": rule.phase % longest}
    rule = rule.model_copy(update=changes) if changes else rule
    device = problem.devices and problem.devices[sensor]
    return device.restricted(rule) if device else rule


def _shortest(silences: IntArray, rule: Rule) -> int:
    """Return the shortest heartbeat that would break these silences with few further frames."""

    def few(heartbeat: int) -> bool:
        return bool(((silences - 1) // heartbeat).sum() < _HEARTBEAT_SHARE * len(silences))

    least = max(rule.delay, 1)
    return least + bisect_left(range(least, rule.heartbeat or least), True, key=few)
