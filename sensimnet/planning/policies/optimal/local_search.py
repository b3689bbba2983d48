"""Local search, and the two goals that it serves: the least error, and the least price.

It adds, drops and exchanges replicas, with every candidate scored at once.
"""

from abc import ABC, abstractmethod

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.planning.limits import Constraints
from sensimnet.planning.policies.gains import NOTHING, Posterior
from sensimnet.planning.policies.optimal.options import Effort, OptionTable

_UP = np.array([1, 2, 3, 5, 8, 16, 64])  # One replica may not repay a wake-up where eight do.
_DOWN = np.array([1, 2, 3, np.iinfo(np.int32).max])
_TINY = 1e-30
_WORTH_AN_EXCHANGE = 1e-13
_ENTRIES_AT_ONCE = 200_000

GAP = 1e-9  # A plan is proved best when no other can be better by this share.


class LocalSearch:
    """A choice that is being changed, and its error as followed by rank-one updates."""

    def __init__(
        self, table: OptionTable, constraints: Constraints, choice: IntArray, effort: Effort
    ) -> None:
        self._table = table
        self._constraints = constraints
        self._effort = effort
        self._posterior = Posterior(table.moments, table.precision[table.sensors, choice])
        self.choice = choice.copy()
        self.error = float(table.error(choice))
        effort.charge(30, solves=5, unknowns=len(choice))

    def polish(self) -> IntArray:
        """Bring the choice within the rows, spend what is left, and exchange while that gains."""
        while (over := self._overdraft()).any() and (drops := self._drops(over, np.inf)):
            self._move(*drops[0])
        self.fill()
        for _ in range(10 + len(self.choice)):
            if not self._exchange():
                break
            self.fill()
        return self.choice

    def fill(self, enough: float = -np.inf) -> None:
        """Add what gains most for its cost, until nothing fits or the error is low `enough`.

        The cost is the price if that is the aim, and else the share taken of what each row has
        left. Steps grow with a sensor's replicas, so thousands take no longer than dozens.
        """
        table = self._table
        constraints = self._constraints
        sensors = table.sensors
        while self.error > enough:
            replicas = table.replicas(self.choice)
            spare = constraints.capacity - constraints.use(replicas)
            waking = constraints.waking(replicas)
            top = table.within(replicas + constraints.affordable(spare, waking))
            self._effort.charge(35, 12 * constraints.per_replica.size)
            if (top <= self.choice).all():
                return
            weights = np.eye(1, len(spare))[0] if enough > -np.inf else 1 / np.maximum(spare, _TINY)
            # The candidates are (steps, sensors), since NumPy is slow along a short last axis.
            strides = np.maximum(1, np.minimum(self.choice, top - self.choice) // 8)
            options = np.minimum(self.choice + strides * _UP[:, None], top)
            cells = sensors * table.counts.shape[1] + options
            more = table.counts.take(cells) - replicas
            cost = more * (weights @ constraints.per_replica) + weights @ waking
            gain = self._posterior.gain(sensors, table.precision.take(cells))
            ratio = np.where(gain > NOTHING, gain / (cost + _TINY), 0.0)
            sensor = int(ratio.max(axis=0).argmax())
            step = ratio[:, sensor].argmax()
            if not ratio[step, sensor] > 0:
                return
            self._move(sensor, options[step, sensor])

    def shed(self, allowed: float) -> IntArray:
        """Drop what loses least for the price that it saves, while the error stays `allowed`.

        Each drop is checked afresh, since updates lose digits where sensors are noiseless.
        """
        price = np.eye(1, len(self._constraints.capacity))[0]
        while True:
            for sensor, option in self._drops(price, allowed):
                leaner = np.where(self._table.sensors == sensor, option, self.choice)
                self._effort.charge(12, solves=1, unknowns=len(leaner))
                if (error := float(self._table.error(leaner))) <= allowed:
                    self._move(sensor, option)
                    self.error = error
                    break
            else:
                return self.choice

    def _overdraft(self) -> FloatArray:
        """Return weights that measure a saving by its share of each overdrawn row."""
        use = self._constraints.use(self._table.replicas(self.choice))
        weights: FloatArray = (use - self._constraints.capacity).clip(0) / (use**2 + _TINY)
        return weights

    def _drops(self, weights: FloatArray, allowed: float) -> list[tuple[int, int]]:
        """Return the steps down that keep the error `allowed`, the least loss per saving first."""
        sensors, options, plans = self._steps_down()
        loss = -self._posterior.gain(sensors, self._table.precision[sensors, options])
        saved = (
            self._constraints.use(self._table.replicas(self.choice)) - self._constraints.use(plans)
        ) @ weights
        order = np.argsort((loss.clip(0) + NOTHING) / np.maximum(saved, _TINY), kind="stable")
        order = order[self.error + loss[order] <= allowed]
        self._effort.charge(50, 6 * plans.size)
        return list(zip(sensors[order].tolist(), options[order].tolist(), strict=True))

    def _exchange(self) -> bool:
        """Lower one sensor, and give another all that this frees, if some such pair gains."""
        table = self._table
        posterior = self._posterior
        sensors, options, plans = self._steps_down()
        steps = posterior.step(sensors, table.precision[sensors, options])
        at_once = max(1, _ENTRIES_AT_ONCE // self._constraints.per_replica.size)
        mildest_first = np.argsort(-steps * posterior.power[sensors], kind="stable")
        for start in range(0, len(sensors), at_once):
            part = mildest_first[start : start + at_once]
            raised = table.within(self._constraints.reach(plans[part]))
            gain = posterior.pair_gain(
                sensors[part], steps[part], table.precision[table.sensors, raised]
            )
            gain[np.arange(len(part)), sensors[part]] = 0.0
            self._effort.charge(60, gain.size * (30 + 12 * len(self._constraints.capacity)))
            down, up = np.unravel_index(gain.argmax(), gain.shape)
            if gain[down, up] > _WORTH_AN_EXCHANGE:
                self._move(int(up), raised[down, up])
                self._move(sensors[part[down]], options[part[down]])
                return True
        return False

    def _steps_down(self) -> tuple[IntArray, IntArray, IntArray]:
        """Return the ways to lower one sensor: which, to what option, and the plans that result."""
        now = self.choice[:, None]
        lowered = (now - _DOWN).clip(0)
        sensors, columns = np.nonzero(np.diff(lowered, axis=1, prepend=now))
        options = lowered[sensors, columns]
        plans = np.tile(self._table.replicas(self.choice), (len(sensors), 1))
        plans[np.arange(len(sensors)), sensors] = self._table.counts[sensors, options]
        return sensors, options, plans

    def _move(self, sensor: int, option: int) -> None:
        self.error -= self._posterior.move(sensor, self._table.precision[sensor, option])
        self.choice[sensor] = option
        self._effort.charge(15, 2 * len(self.choice) ** 2)


class Goal(ABC):
    """A plan improves on `choice` if it is within `constraints` and its error is below `cutoff`."""

    choice: IntArray
    cutoff: float
    threshold: float  # What such a plan would score less than: an error, or a price.

    def __init__(self, table: OptionTable, constraints: Constraints, effort: Effort) -> None:
        self.table = table
        self.constraints = constraints
        self.effort = effort
        self._polished: set[bytes] = set()

    def offer(self, choices: IntArray) -> None:
        """Take the best of a stack of choices, if it is an improvement."""
        choices = choices[self.constraints.fit(self.table.replicas(choices))]
        self.effort.charge(30, solves=2 * len(choices), unknowns=choices.shape[1])
        if len(choices):
            self._take(choices, self.table.error(choices))

    def search_from(self, choice: IntArray) -> None:
        """Offer what local search makes of this choice, which need not be within the rows."""
        if choice.tobytes() not in self._polished:
            self._polished.add(choice.tobytes())
            self.offer(self._local_search(choice).polish()[None])

    @abstractmethod
    def bound(self, error: FloatArray, price_slope: FloatArray, price: FloatArray) -> FloatArray:
        """Return the least score in boxes whose error is at least `error` at this `price`.

        The bound on the error rises by `price_slope` for each unit less that is spent.
        """

    @abstractmethod
    def _take(self, choices: IntArray, errors: FloatArray) -> None:
        """Keep the best of these choices, all within the rows, if it is an improvement."""

    def _local_search(self, choice: IntArray) -> LocalSearch:
        return LocalSearch(self.table, self.constraints, choice, self.effort)


class LeastError(Goal):
    """The least error within the rows."""

    def __init__(self, table: OptionTable, constraints: Constraints, effort: Effort) -> None:
        super().__init__(table, constraints, effort)
        self._error = np.inf
        least = np.zeros_like(table.last)[None]
        self._take(least, table.error(least))

    def bound(self, error: FloatArray, price_slope: FloatArray, price: FloatArray) -> FloatArray:
        """Return the bound on the error itself, which is never below 0."""
        return error.clip(0)

    def without_waste(self) -> IntArray:
        """Return the best choice, less the replicas that gain nothing."""
        return self._local_search(self.choice).shed(self._error + self.table.resolution)

    def _take(self, choices: IntArray, errors: FloatArray) -> None:
        if (error := float(errors.min())) < self._error:
            self.choice = choices[errors.argmin()]
            self._error = error
            self.threshold = self.cutoff = error * (1 - GAP) - self.table.resolution


class LeastPrice(Goal):
    """The least price that reaches an error. Each plan found lowers the limit on the price."""

    def __init__(
        self,
        table: OptionTable,
        constraints: Constraints,
        effort: Effort,
        target: float,
        reaching: IntArray,
    ) -> None:
        super().__init__(table, constraints, effort)
        self._target = target
        self.cutoff = target + table.resolution
        self._keep(reaching)

    def bound(self, error: FloatArray, price_slope: FloatArray, price: FloatArray) -> FloatArray:
        """Return the price below which the bound on the error is above the target."""
        saving = (self.cutoff - error) / np.maximum(price_slope, 1e-100)
        return np.where(error < self.cutoff, (price - saving).clip(0), np.inf)

    def most_accurate(self) -> IntArray:
        """Return the best choice, or one that is more accurate at the same price."""
        constraints = self.constraints.priced_at_most(self._price(self.choice) * (1 + 1e-13))
        polished = LocalSearch(self.table, constraints, self.choice, self.effort).polish()
        better = float(self.table.error(self.choice)) - self.table.resolution
        return polished if self.table.reaches(polished, better, constraints) else self.choice

    def _take(self, choices: IntArray, errors: FloatArray) -> None:
        reaching = choices[errors <= self._target]
        if len(reaching):
            self._keep(min(reaching, key=self._price))

    def _keep(self, choice: IntArray) -> None:
        """Keep a choice that reaches the target, and cheapen it for as long as it still does."""
        while True:
            self.choice = self._local_search(choice).shed(self._target)
            price = self._price(self.choice)
            self.threshold = price * (1 - GAP) if price else -1.0
            self.constraints = self.constraints.priced_at_most(self.threshold)
            choice = self._local_search(self.choice).polish()
            if not self.table.reaches(choice, self._target, self.constraints):
                return

    def _price(self, choice: IntArray) -> float:
        return float(self.constraints.use(self.table.replicas(choice))[0])
