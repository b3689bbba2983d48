"""Branch and bound: cut the plans into boxes until none can hold a better one.

A box is a set of plans, given as a range of options for each item. An item is a sensor, or a
wake-up that several sensors share.
"""

from dataclasses import dataclass, replace

import numpy as np

from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.planning.limits import Constraints
from sensimnet.planning.policies.optimal.local_search import Goal
from sensimnet.planning.policies.optimal.options import OptionTable
from sensimnet.planning.policies.optimal.relaxation import Knapsacks, Relaxed, relax

_MOST_BOXES_AT_ONCE = 128
_ENTRIES_AT_ONCE = 150_000


@dataclass(frozen=True, eq=False)
class Boxes:
    """A stack of boxes. Each holds the choices from `low` to `high`, and none beats `bound`."""

    low: IntArray  # (boxes, items)
    high: IntArray  # (boxes, items)
    bound: FloatArray  # (boxes,)

    def __len__(self) -> int:
        return len(self.bound)

    def __getitem__(self, index: BoolArray | IntArray) -> "Boxes":
        return Boxes(self.low[index], self.high[index], self.bound[index])

    def __add__(self, other: "Boxes") -> "Boxes":
        return Boxes(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def split(self, item: IntArray, option: IntArray) -> "Boxes":
        """Cut each box in two: its `item` up to `option`, and above."""
        low = self.low.copy()
        high = self.high.copy()
        each = np.arange(len(self))
        high[each, item] = option
        low[each, item] = option + 1
        return replace(self, high=high) + replace(self, low=low)


class Items:
    """The sensors and, after them, the groups, as items with two options: asleep and awake.

    A row for each link, "this item is awake only if that group is", makes every cost linear.
    """

    def __init__(self, table: OptionTable, constraints: Constraints) -> None:
        sensors = len(table.sensors)
        groups = len(constraints.groups)
        self._table = table
        self._sensors = sensors
        asleep_or_awake = np.arange(table.counts.shape[1]).clip(0, 1)
        self._counts = np.vstack([table.counts, np.tile(asleep_or_awake, (groups, 1))])
        self._precision = np.pad(table.precision, ((0, groups), (0, 0)))
        self._inner, self._outer = _links(constraints.groups)
        items = np.eye(sensors + groups)
        links = items[self._inner] - items[self._outer]
        self._per_replica = np.pad(constraints.per_replica, ((0, len(links)), (0, groups)))
        self._per_awake = np.vstack(
            [np.hstack([constraints.per_awake, constraints.per_group]), links]
        )
        self._unit = _common_unit(constraints.per_replica)

    def everything(self) -> Boxes:
        """Return the one box that holds every choice."""
        high = np.ones((1, len(self._counts)), dtype=int)
        high[0, : self._sensors] = self._table.last
        return Boxes(np.zeros_like(high), high, np.array([-np.inf]))

    def narrowed(self, boxes: Boxes, constraints: Constraints) -> Boxes:
        """Remove the options that a box cannot pay for, and the boxes that are then empty."""
        table = self._table
        sensors = np.s_[:, : self._sensors]
        groups = np.s_[:, self._sensors :]
        low = boxes.low.copy()
        high = boxes.high.copy()
        least = table.replicas(low[sensors])
        in_sleeping_group = (high[groups] == 0).astype(float) @ constraints.groups > 0
        reach = np.where(in_sleeping_group, 0, constraints.reach(least))
        high[sensors] = np.minimum(high[sensors], table.within(reach))
        low[groups] |= constraints.woken(least)
        high[groups] &= constraints.woken(table.replicas(high[sensors]))
        possible = (low <= high).all(axis=1) & constraints.fit(least)
        return Boxes(low, high, boxes.bound)[possible]

    def knapsacks(self, boxes: Boxes, constraints: Constraints) -> Knapsacks:
        """Return the linear form of each box, without the rows that bind in none of them."""
        items = np.arange(len(self._counts))[:, None]
        low = boxes.low.T
        high = boxes.high.T
        options = np.ascontiguousarray(low) + np.arange((high - low).max() + 1)[:, None, None]
        is_open = options <= high
        np.minimum(options, high, out=options)
        counts = self._counts[items, options]
        features = np.stack([self._precision[items, options], counts, counts > 0])
        surely = counts[0].T > 0
        maybe = counts[-1].T > 0
        most = constraints.use(counts[-1, : self._sensors].T)
        # A row that cannot bind is given room, so that the relaxation has an interior.
        roomy = most <= constraints.capacity
        idle = surely[:, self._outer] | ~maybe[:, self._inner]
        usable = self._usable(np.where(roomy, 2 * most + 1, constraints.capacity), surely, maybe)
        kept = ~np.all(np.hstack([roomy, idle]), axis=0)
        kept[0] = True
        capacity = np.hstack([usable, idle]).T[kept]
        resources = int(kept[: len(constraints.capacity)].sum())
        return Knapsacks(
            is_open, features, self._per_replica[kept], self._per_awake[kept], capacity, resources
        )

    def _usable(self, capacity: FloatArray, surely: BoolArray, maybe: BoolArray) -> FloatArray:
        """Round each row's capacity down to whole replicas, where all cost the same.

        That needs the wake-ups in the row to be settled. It matters under a generous budget,
        where the fraction of a replica that is left outweighs the differences between plans.
        """
        per_awake = self._per_awake[: len(self._unit)]
        settled = (maybe & ~surely) @ per_awake.T == 0
        fixed = surely @ per_awake.T
        unit = np.where(self._unit > 0, self._unit, 1.0)
        whole = fixed + unit * (np.floor((capacity - fixed) / unit + 1e-10) + 1e-10)
        return np.where(settled & (self._unit > 0), np.minimum(capacity, whole), capacity)


def _links(groups: BoolArray) -> tuple[IntArray, IntArray]:
    """Return pairs of items: each sensor or group, with each smallest group that holds it."""
    count, sensors = groups.shape
    members = np.vstack([np.eye(sensors), groups])
    inside = members @ ~groups.T == 0  # (items, groups)
    among = inside[sensors:]
    among &= ~among.T | np.triu(np.ones((count, count), dtype=bool), 1)  # Equals form a chain.
    inner, outer = np.nonzero(inside & (inside.astype(float) @ among == 0))
    return inner, outer + sensors


def _common_unit(per_replica: FloatArray) -> FloatArray:
    """Return, for each row, what a replica uses if that is the same for all that use any; or 0."""
    largest = per_replica.max(axis=1, keepdims=True)
    alike = (per_replica == 0) | (per_replica >= largest * (1 - 1e-15))
    return np.where(alike.all(axis=1), largest[:, 0], 0.0)


def branch_and_bound(goal: Goal) -> float:
    """Improve the goal's plan until the effort is spent, and return a score that no plan beats.

    That is the goal's own threshold if the search came to its end.
    """
    items = Items(goal.table, goal.constraints)
    waiting = _explore(goal, items, items.everything())
    while len(waiting := waiting[waiting.bound < goal.threshold]) and goal.effort.left > 0:
        lowest_first = np.argsort(waiting.bound, kind="stable")
        at_once = _boxes_at_once(goal, waiting[lowest_first[:_MOST_BOXES_AT_ONCE]])
        taken = waiting[lowest_first[:at_once]]
        left = waiting[lowest_first[at_once:]]
        goal.effort.charge(20, 8 * waiting.low.size)
        waiting = left + _explore(goal, items, taken)
    return float(waiting.bound.min(initial=goal.threshold))


def _boxes_at_once(goal: Goal, boxes: Boxes) -> int:
    items = boxes.low.shape[1]
    entries = items * (items + len(goal.constraints.capacity) + 10 * (boxes.high - boxes.low).max())
    return int(np.clip(_ENTRIES_AT_ONCE // entries, 1, _MOST_BOXES_AT_ONCE))


def _explore(goal: Goal, items: Items, boxes: Boxes) -> Boxes:
    """Bound these boxes, look in them for plans, and return the parts that are still open."""
    sensors = len(goal.table.sensors)
    boxes = items.narrowed(boxes, goal.constraints)
    single = (boxes.low == boxes.high)[:, :sensors].all(axis=1)
    goal.offer(boxes.low[single, :sensors])
    if not len(boxes := boxes[~single]):
        return boxes
    knapsacks = items.knapsacks(boxes, goal.constraints)
    relaxed = relax(goal.table.moments, knapsacks, goal.cutoff, goal.effort)
    bound = goal.bound(relaxed.bound, relaxed.prices[0], knapsacks.capacity[0])
    goal.effort.charge(calls=200, entries=100 * relaxed.mix.size)
    if (hopeful := relaxed.bound < goal.cutoff).any():
        rounded = _rounded(boxes, knapsacks, relaxed)[hopeful, :sensors]
        goal.offer(rounded)
        if bound[hopeful].min() < goal.threshold:
            goal.search_from(rounded[bound[hopeful].argmin()])
    bounded = replace(boxes, bound=np.maximum(boxes.bound, bound))
    return _divided(bounded, knapsacks, relaxed, goal.cutoff)


def _rounded(boxes: Boxes, knapsacks: Knapsacks, relaxed: Relaxed) -> IntArray:
    """Wake the items that are mostly awake in the mix, at their mean option while awake."""
    awake = relaxed.mix * knapsacks.features[2]
    share = awake.sum(axis=0)
    mean = np.tensordot(np.arange(len(awake)), awake, axes=1) / np.maximum(share, 0.5)
    above_low = np.where(share > 0.5, np.rint(mean), 0).astype(int).T
    rounded: IntArray = np.clip(boxes.low + above_low, boxes.low, boxes.high)
    return rounded


def _divided(boxes: Boxes, knapsacks: Knapsacks, relaxed: Relaxed, cutoff: float) -> Boxes:
    """Remove the options whose penalty alone rules them out, and cut each box where it mixes."""
    kept = knapsacks.open & (relaxed.bound + relaxed.penalty < cutoff)
    first = kept.argmax(axis=0)
    last = len(kept) - 1 - kept[::-1].argmax(axis=0)
    narrower = Boxes(boxes.low + first.T, boxes.low + last.T, boxes.bound)
    options = np.arange(len(kept))[:, None, None]
    cuts = (first <= options) & (options < last)
    merit = np.where(cuts, _cut_merit(knapsacks, relaxed), -1.0)
    option, item = np.divmod(merit.reshape(-1, len(boxes)).argmax(axis=0), len(first))
    option += boxes.low[np.arange(len(boxes)), item]
    hopeful = relaxed.bound < cutoff
    divisible = cuts.any(axis=(0, 1))
    cut = hopeful & divisible
    return narrower[hopeful & ~divisible] + narrower[cut].split(item[cut], option[cut])


def _cut_merit(knapsacks: Knapsacks, relaxed: Relaxed) -> FloatArray:
    """Score a cut after each option, by how much priced resource the mix has on its two sides.

    Half a replica matters less the more a sensor has, and most where it decides on waking.
    """
    prices = relaxed.prices.copy()
    prices[knapsacks.resources :] = 0
    _, replicas, awake = knapsacks.features
    cost = knapsacks.per_replica.T @ prices * replicas + knapsacks.per_awake.T @ prices * awake
    centred = cost - (relaxed.mix * cost).sum(axis=0)
    merit: FloatArray = np.abs((relaxed.mix * centred).cumsum(axis=0)) / np.maximum(replicas, 0.25)
    return merit
