"""A timed policy's plans: for each number of sensors, the allocator's, judged by backtest."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import compress, islice, product
from typing import Any

import numpy as np

from sensimnet.core.arrays import BoolArray, IntArray
from sensimnet.core.errors import Infeasible
from sensimnet.core.moments import Moments
from sensimnet.core.sending import Rule
from sensimnet.core.streams import Streams
from sensimnet.core.user_code import CodeFailed
from sensimnet.estimators import FILTER
from sensimnet.estimators.kalman import MOST_SENSORS
from sensimnet.planning.budget import Budget
from sensimnet.planning.evaluate import (
    Scores,
    Trial,
    folds,
    idle,
    is_exact,
    pooled,
    training_rows,
)
from sensimnet.planning.fit import Choice, Memory, backtest, remembered
from sensimnet.planning.frontier import Excess, Frontier, Point
from sensimnet.planning.limits import Limits
from sensimnet.planning.policies.optimal.planner import OPTIMAL, OptimalFrontier
from sensimnet.planning.policies.timed.allocator import Allocator, ranked, runnable
from sensimnet.planning.policies.timed.families import Family
from sensimnet.planning.policies.timed.options import AMOUNTS, Option, Options, explored
from sensimnet.planning.policy import Policy
from sensimnet.planning.problem import Problem, once
from sensimnet.planning.regression import true_regression
from sensimnet.rules.level import Periodic

_LEAST_ROWS = 16
_LOADS = 3
_SIZES = sorted({round(base * 2**power) for base in (1, 1.5) for power in range(20)})
_PROMISING = 1.05  # A plan with this much more error than the best is not developed further.
_PATIENCE = 2  # After so many in a row that are no better, a path is left.
_NODES = {round(1.2**power) for power in range(60)} | {0}
_WORTH_A_FILTER = 1.25  # Times the error of the true values, from which holding may be bettered.
_CLEAR_GAIN = 0.85
_MOST_SPARE = 4
# Under noise or loss, a rule that just keeps a share in one draw fails in the next, and frames
# also collide. So rules are sought that use only a part of the rounds that may be outside the
# allowed miss, and then only a part of the miss. The first of these that meets the aim is kept.
_PARTS = ((0.8, 1), (0.55, 1), (0.25, 1), (0.25, 0.7), (0.25, 0.5))


class TimedFrontier(Frontier):
    """Tries ever more sensors. Each number has a frontier of its own, and this is their best."""

    def __init__(
        self,
        problem: Problem,
        policy: Policy,
        streams: Streams,
        families: Sequence[Callable[[Problem, int], Family]],
    ) -> None:
        super().__init__(problem, policy, streams)
        self._families = families

    def spend(self, budget: Budget) -> Point:
        return self._best(self._frontiers(budget), budget)

    def near(self, budget: Budget, like: IntArray, factor: float) -> Point:
        """Try as many sensors as the plan has, and fewer or more with the budget."""
        frontiers = self._frontiers(budget)
        counts = np.array([np.count_nonzero(each.replicas) for each in frontiers])
        wanted = np.count_nonzero(like) * np.array([[1], [factor**0.4]])
        nearest = counts[np.abs(np.log((counts + 1e-9) / wanted)).argmin(axis=1)]
        with suppress(Infeasible):
            return self._best(compress(frontiers, np.isin(counts, nearest)), budget)
        return self.at(budget)

    def _best(self, frontiers: Iterable["SizedFrontier"], budget: Budget) -> Point:
        errors: dict[Point, float] = {}
        own: dict[object, list[float]] = {}  # The errors so far along each path.
        refusal = None
        for frontier in frontiers:
            latest = own.setdefault(frontier.path, [])[-_PATIENCE:]
            if latest and not frontier.last and min(latest) > _PROMISING * min(own[frontier.path]):
                continue
            try:
                point = frontier.at(budget)
                errors[point] = frontier.error(point.forecast) * frontier.doubt
                own[frontier.path].append(errors[point])
            except CodeFailed:
                raise
            except Infeasible as error:
                refusal = refusal or error
        if not errors:
            raise refusal or Infeasible("No sensor can be heard.")
        return min(errors, key=errors.__getitem__)

    def cheapest(
        self,
        excess: Excess,
        beside: Budget,
        by: str = "energy_mj",
        exact: bool = False,
        below: float = math.inf,
    ) -> Point | None:
        found = list[Point]()
        misses = 0
        for stricter, aim in enumerate(self._aims(beside)):
            for frontier in self._frontiers(aim):
                if stricter and frontier.family.shared:  # Its rules follow the budget alone.
                    continue
                if found and misses == _PATIENCE and frontier.family.everyone:
                    break
                misses += 1
                if frontier.floor(beside, by) < below and (
                    point := frontier.cheapest(excess, beside, by, below=below)
                ):
                    found.append(point)
                    misses = 0
                    below = point.cost(by) if excess(point) <= 1 else below
            if any(excess(point) <= 1 for point in found):
                break
        return min(found, key=lambda point: (max(excess(point), 1), point.cost(by)), default=None)

    def _frontiers(self, budget: Budget) -> list["SizedFrontier"]:
        rows = self.problem.rows
        if budget.kind == "replicas":
            raise Infeasible(
                "A timed policy saves frames, not readings, so a budget of replicas does not "
                "hold it. Give budget.frames instead: the mean frames a round, even under 1."
            )
        if rows is None or rows.persistence == 0:
            raise Infeasible(
                "A timed policy can gain nothing here: it needs each round to be like the last, "
                "and these rows are shuffled, split at random, or drawn independently. Use a log "
                'in the order of time, with data.split = "time", or give drawn rows a '
                "data.synthetic.persistence above 0."
            )
        if len(rows) < _LEAST_ROWS:
            raise Infeasible(
                f"A timed policy learns how values move from at least {_LEAST_ROWS} training rows, "
                f"and there are {len(rows)}. Give a longer log."
            )
        if violation := Limits(self.problem, budget).violation(
            self.problem.costs.traffic(0 * self.problem.max_replicas)
        ):
            raise Infeasible(f"Even with every sensor asleep, the network {violation}.")
        beside = replace(budget.instead("energy_mj", 0), lifetime_days=None)
        return [
            frontier
            for family in self._families
            for frontier in once(
                self.problem, (family, beside, self.streams), partial(self._by_size, family, beside)
            )
        ]

    def _aims(self, beside: Budget) -> Iterable[Budget]:
        """Return the limits to seek rules for, ever stricter."""
        if not (within := beside.within):
            return [beside]
        return dict.fromkeys(
            replace(
                beside,
                within=tuple(miss * of_miss for miss in within),
                within_share=1 - of_rounds * (1 - beside.within_share),
            )
            for of_rounds, of_miss in _PARTS
        )

    def _by_size(
        self, family: Callable[[Problem, int], Family], beside: Budget
    ) -> list["SizedFrontier"]:
        sensors = Sensors(family(self.problem, beside.delay), beside, self.streams)
        sizes = sensors.sizes() if sensors.family.applies() else []
        frontiers = [
            SizedFrontier(self, sensors, *each)
            for each in product(sizes, sensors.family.variations)
        ]
        if sensors.own.any() and not beside.within and not sensors.family.shared:
            frontiers.append(SizedFrontier(self, sensors, None))
        return frontiers


class Sensors:
    """What all of a family's plans share: who may send, in which order, and with which options."""

    def __init__(self, family: Family, beside: Budget, streams: Streams) -> None:
        self.family = family
        self._beside = beside
        self._streams = streams
        problem = family.problem
        moments = problem.moments
        self.weights = moments.target_weights
        if beside.within:
            self.weights = np.reciprocal(np.square(beside.within))
            self.weights /= self.weights.sum()
        heard = (problem.network.noise.delivery > 0) & (problem.covariance.diagonal() > 0)
        self._usable = (heard | (problem.min_replicas > 0)) & (problem.max_replicas > 0)
        installed = self._on_best_nodes(moments, beside.most_nodes, problem.min_replicas)
        self.own = installed & np.isin(range(len(heard)), list(moments.sensor_targets.values()))
        # By sensor that is a target, the miss that it is allowed.
        allowed = {at: miss for at, miss in enumerate(beside.within or ()) if miss < math.inf}
        measured = {
            at: allowed.pop(target, None)
            for target, at in moments.sensor_targets.items()
            if self.own[at]
        }
        self.misses = {sensor: miss for sensor, miss in measured.items() if miss is not None}
        self.inferred = bool(allowed or not beside.within)
        self.first = np.maximum(
            problem.min_replicas, np.isin(range(len(self.own)), list(self.misses))
        )
        self._order = cache(self._new_order)
        self.offers = cache(self._offers)
        most = problem.max_replicas if family.repeats and not training_rows(problem).noisy else 1
        self.most = int((most * installed - self.first).clip(0).sum())

    def sizes(self) -> list[int]:
        """Return the numbers of choices to try. Each fills any optional nodes that it takes."""
        problem = self.family.problem
        most = self.most * self.inferred
        sizes = [size for size in (0, *_SIZES) if size < most]
        if np.any(problem.costs.optional):
            firsts = range(min(most, len(self.first)) + 1)
            nodes = [
                problem.costs.installed(self.greedy(problem.moments, size) > 0).sum()
                for size in firsts
            ]
            filled = {int(count): size for size, count in enumerate(nodes) if count in _NODES}
            sizes = [*filled.values(), *(size for size in sizes if size > len(firsts))]
        sizes = sorted({*sizes * (not self.family.everyone), most})
        return [size for size in sizes if size or self.first.any()]

    def weighted(self, moments: Moments) -> Moments:
        return replace(moments, target_weights=self.weights)

    def replicas(self, moments: Moments, size: int | None) -> IntArray:
        """Return the replicas after so many choices. With no `size`, the targets' own sensors.

        Where each node costs its sleep, the choices only say how many nodes there are to be.
        """
        if size is None:
            return np.maximum(self.first, self.own)
        problem = self.family.problem
        greedy = self.greedy(moments, size)
        if not np.all(problem.costs.optional) or (greedy > self.first.clip(1)).any():
            return greedy
        nodes = problem.costs.installed(self.greedy(problem.moments, size) > 0).sum()
        return np.maximum(self.first, self._on_best_nodes(moments, int(nodes), self.first))

    def greedy(self, moments: Moments, size: int) -> IntArray:
        """Return the replicas after so many choices, each the best next one."""
        order, more = self._order(moments)
        order += islice(more, max(size - len(order), 0))
        return self.first + np.bincount(order[:size], minlength=len(self.first)).astype(np.int64)

    def _new_order(self, moments: Moments) -> tuple[Any, Any]:
        """Return a list for the choices so far, and an iterator that makes the further ones."""
        problem = self.family.problem
        usable = self._on_best_nodes(moments, self._beside.most_nodes, problem.min_replicas)
        return [], ranked(problem, self.weighted(moments), usable, self.first, self.family.repeats)

    def _offers(self, sensor: int, prices: tuple[float, ...]) -> list[Option]:
        """Return a sensor's options. Those of a measured target all keep to its allowed miss."""
        family = self.family
        problem = family.problem
        miss = self.misses.get(sensor, math.inf)
        options = once(problem, (Options, self._streams), lambda: Options(problem, self._streams))

        def measure(rule: Rule) -> Option | None:
            allowed = runnable(family, sensor, rule)
            return options.measure(sensor, allowed, miss) if allowed else None

        margin = miss - problem.network.quantisers[sensor].step / 2 * (1 + 1e-6)
        kept = family.bounded(sensor, margin) if 0 < margin < math.inf else None
        if not (kept and is_exact(idle(problem), sensor, self._beside.within_share)):
            found = explored(family.grid(sensor), measure, np.array(prices))
            if miss == math.inf or family.shared or not found:
                return found
            # A value that changes in most rounds needs spare frames to get through the losses.
            # They are sent at once, so they cannot stand beside rules that wait.
            most = 1 if found[0].rule.delay else min(problem.max_replicas[sensor], _MOST_SPARE)
            spare = [measure(Periodic(replicas=count)) for count in range(2, most + 1)]
            found = list(filter(None, [measure(kept) if kept else None, *found, *spare]))
            enough = min(self._beside.within_share, max(option.share for option in found))
            kept = next(option.rule for option in found if option.share >= enough)
        return list(
            filter(
                None,
                (measure(kept.slower(2 ** (-step / 2))) for step in range(1 + 15 * self.inferred)),
            )
        )

    def _on_best_nodes(self, moments: Moments, nodes: int | None, first: IntArray) -> BoolArray:
        """Return those of the usable sensors that are on the nodes that `optimal` would install."""
        problem = self.family.problem
        usable = self._usable
        if nodes is None or problem.costs.installed(usable).sum() <= nodes:
            return usable

        def optimal() -> Frontier:
            most = problem.max_replicas * usable
            seldom = replace(
                problem,
                moments=self.weighted(moments),
                min_replicas=first,
                max_replicas=most,
                seldom=True,
            )
            return OptimalFrontier(seldom, replace(OPTIMAL, brief=True), self._streams)

        key = moments, first.tobytes(), self.weights.tobytes()
        best = once(problem, key, optimal).at(Budget("nodes", nodes)).forecast
        return usable & ~problem.costs.serves[~problem.costs.installed(best.replicas > 0)].any(0)


class SizedFrontier(Frontier):
    """The plans in which the first so many of the ranked sensors send."""

    dips = False

    def __init__(
        self, whole: Frontier, sensors: Sensors, size: int | None, variation: Any = None
    ) -> None:
        super().__init__(whole.problem, whole.policy, whole.streams)
        self._sensors = sensors
        self._size = size
        self.replicas = sensors.replicas(self.problem.moments, size)
        self.family = sensors.family
        self._variation = variation
        # A path leads through ever more sensors, and its last is always tried. Where everyone
        # sends, it leads through the variations instead.
        self.path = sensors, self.family.everyone or variation
        self.last = not self.family.everyone and (size is None or size >= sensors.most)
        # A target's own sensor is its safeguard against drift, and goes only for a clear gain.
        self.doubt = _CLEAR_GAIN if self.replicas[sensors.own].all() else 1.0

    def floor(self, beside: Budget, by: str) -> float:
        return self._sleep_mj(self.replicas) * (by == "energy_mj")

    def _sleep_mj(self, replicas: IntArray) -> float:
        costs = self.problem.costs
        return float(costs.sleep_mj @ costs.installed(replicas > 0))

    def cheapest(
        self,
        excess: Excess,
        beside: Budget,
        by: str = "energy_mj",
        exact: bool = False,
        below: float = math.inf,
    ) -> Point | None:
        """Where every target is measured, its allowed miss sets its rule, so there is one plan."""
        if self._sensors.inferred or self.family.shared:
            return super().cheapest(excess, beside, by, exact, below)
        with suppress(Infeasible):
            point = self.at(beside.instead("energy_mj", self.ample_mj))
            if below == math.inf or (point.cost(by) < below and excess(point) <= 1):
                return point
        return None

    def spend(self, budget: Budget) -> Choice:
        trial = self._trial(budget)
        forced = self.problem.fusion.filters
        held = Memory("last", measured=bool(budget.within))
        choices = [] if forced else [remembered(trial, held, True)]
        if forced or self._worth_a_filter(choices[0]):
            choices.append(remembered(trial, Memory(FILTER), True))
            promising = self.error(choices[-1]) < _PROMISING * self.error(choices[0])
            if promising and trial.rows.persistence is None:
                choices.append(remembered(trial, Memory(FILTER, tuned=True), True))
        return min(choices, key=self.error)

    def _worth_a_filter(self, held: Choice) -> bool:
        """Tell whether the fusion centre may filter, and holding leaves enough error to remove."""
        problem = self.problem
        if not self.family.filters or problem.fusion.fill == "last" or self._sensors.misses:
            return False
        awake = held.replicas > 0
        least_mse = problem.moments.mse(true_regression(problem, problem.moments, awake))
        return awake.sum() <= MOST_SENSORS and held.unridged_mse > _WORTH_A_FILTER * least_mse

    def error(self, choice: Any) -> float:
        """Return the error of a choice's regression on blocks that it has not seen."""
        return float(pooled(choice.unseen, self._sensors.weights).mean())

    def backtest(self, point: Point) -> Scores:
        """Rank the sensors again without each block. A sensor keeps the first rule that it got."""
        own = point.forecast
        first = {(sensor, rule.replicas): rule for sensor, rule in enumerate(own.rules)}
        by_fold = []
        for fold, _ in folds(self.problem):
            rules = own.rules
            replicas = self._sensors.replicas(fold.moments, self._size)
            # A periodic plan may add sensors to these, and a fold must pick those anew too.
            if self.family.repeats or (replicas != self.replicas).any():
                with suppress(Infeasible):
                    limits = Limits(idle(self.problem), self._without(replicas, point.budget))
                    rules = self._allocated(fold.moments, limits).rules
            by_fold.append(
                [first.setdefault((at, rule.replicas), rule) for at, rule in enumerate(rules)]
            )
        return backtest(self.problem, by_fold, True, self.streams, point.budget, own.memory)

    def _without(self, replicas: IntArray, budget: Budget) -> Budget:
        """Return the budget that leaves a fold's sensors as much to spend above sleep."""
        if budget.kind != "energy_mj":
            return budget
        more_mj = self._sleep_mj(replicas) - self._sleep_mj(self.replicas)
        return replace(budget, value=max(budget.value + more_mj, 0))

    def _trial(self, budget: Budget) -> Trial:
        """Allocate on an idle network. Under contention, do so again under that plan's own load."""
        loaded = idle(self.problem)
        for _ in range(_LOADS):
            trial = self._allocated(self.problem.moments, Limits(loaded, budget))
            if not (violation := Limits(trial.loaded, budget).violation(trial.sent.traffic)):
                return trial
            if trial.loaded is loaded:
                break
            loaded = trial.loaded
        raise Infeasible(
            f"{self.policy.name} finds no plan within {budget}: the lightest plan {violation}."
        )

    def _allocated(self, moments: Moments, limits: Limits) -> Trial:
        sensors = self._sensors
        family = self.family
        allocator = Allocator(family, limits, self.streams)
        if family.repeats:
            return self._periodic(moments, allocator, limits)
        offers = {}
        for sensor in np.flatnonzero(sensors.replicas(moments, self._size)).tolist():
            prices = allocator.prices[:, :, sensor].sum(axis=1)
            prices = prices / (prices.max() or 1) + 1e-3 * (np.array(AMOUNTS) == "frames")
            if options := sensors.offers(sensor, tuple(float(f"{price:.1g}") for price in prices)):
                offers[sensor] = options
        if not offers:
            raise Infeasible(f"{self.policy.name} has no rule that the nodes' devices can run.")
        rules = allocator.bought(sensors.weighted(moments), offers, self._size is None)
        if moments is not self.problem.moments and not family.shared:
            return allocator.trial(rules)  # A fold's plan need only come near its budget.
        rules = family.agreed(rules, self._variation)
        # Asked for the misses themselves, it comes as near to them as the limits allow.
        pinned = () if family.shared or limits.kind == "within" else sensors.misses
        trial = allocator.stretched(rules, pinned, sensors.inferred, not family.on_change)
        if not family.on_change:
            return trial
        return allocator.stretched(allocator.with_heartbeats(trial), pinned, sensors.inferred, True)

    def _periodic(self, moments: Moments, allocator: Allocator, limits: Limits) -> Trial:
        """Send as often as fits. A period is a whole number, so more replicas may fit as well."""
        sensors, longest = self._sensors, len(training_rows(self.problem))

        def period(replicas: IntArray) -> int:
            traffic = limits.problem.costs.traffic(replicas, self.problem.moments.presence)
            idle = replace(
                traffic,
                **{
                    key: 0 * getattr(traffic, key)
                    for key in ("readings", "frames", "slots", "waking")
                },
            )
            fixed = limits.used(idle)
            rounds = (limits.used(traffic) - fixed) / (1 - fixed).clip(1e-9) + 1e9 * (fixed > 1)
            return int(np.ceil(rounds.max() - 1e-9).clip(1, longest))

        # The greedy choices say how many fit, since finding the best nodes for each count is slow.
        size = self._size or 0
        every = period(sensors.greedy(moments, size))
        more = range(size + 1, min(math.ceil(1.5 * size), sensors.most + 1))
        size += bisect_left(
            more, True, key=lambda size: period(sensors.greedy(moments, size)) > every
        )
        replicas = sensors.replicas(moments, size)
        every = period(replicas) + self._variation
        return allocator.trial(
            {
                at: Periodic(replicas=count, every=every)
                for at, count in enumerate(replicas.tolist())
                if count
            }
        )
