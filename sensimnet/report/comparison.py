"""The stored results, judged: who leads at each budget, who wins, and which plan is "the plan"."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, NamedTuple

from sensimnet.core.aliases import ByName, Fields
from sensimnet.core.units import SECONDS_PER_DAY
from sensimnet.report import words
from sensimnet.report.entries import Entry, difference, gather, point_key, same_plan
from sensimnet.report.style import RECOMMENDED, look_of, looks_of
from sensimnet.report.words import Measure
from sensimnet.study.results import PlanRow, StoredResults

_SIMPLE = ("periodic", "uniform-refit", "uniform")  # The baselines, the fairest first.
_MATCH = 1.1  # A plan matches another if it has at most this many times its MSE.
_MOST_UNITS = 2  # Those that get a column of their own. The table of targets has them all.


@dataclass(frozen=True, eq=False)
class Contest:
    """At one sweep point: the policies that met one budget, the given plans, or the learners."""

    entries: list[Entry]
    off_aim: Collection[Entry]  # Those that the simulation found less accurate than was asked.

    @property
    def given(self) -> bool:
        return self.entries[0].given

    @property
    def sweep(self) -> Any:
        return self.entries[0].cell.sweep

    @property
    def feasible(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.rows]

    @property
    def budget_label(self) -> str:
        cell = self.entries[0].cell
        if not isinstance(cell, PlanRow):
            return ""
        return "given plans" if self.given else words.budget_words(cell.budget_kind, cell.budget)

    @property
    def label(self) -> str:
        """The budget and the sweep point."""
        budget = self.budget_label
        point = words.sweep_words(self.sweep)
        return f"{budget} ({point})" if budget and point else budget or point

    @property
    def where(self) -> str:
        """The label, as part of a sentence."""
        return f"among the {self.label}" if self.given else self.label and f"at {self.label}"

    @cached_property
    def leaders(self) -> list[Entry]:
        """The entries that no other clearly beats, the best forecast first.

        One that misses its aim does not lead, unless all do. Nor does one that fails in more
        repeats than another, since its mean leaves those out.
        """
        field = [entry for entry in self.feasible if entry not in self.off_aim] or self.feasible
        most = max(len(entry.rows) for entry in field)
        field = [entry for entry in field if len(entry.rows) == most]
        unbeaten = [
            entry
            for entry in field
            if all(difference(entry, other).verdict != "worse" for other in field)
        ]
        return sorted(unbeaten or field, key=_preference)

    def entry(self, name: str | None) -> Entry | None:
        """Return the entry of that name, if it is feasible here."""
        return next((entry for entry in self.feasible if entry.name == name), None)

    def led_by(self, name: str) -> bool:
        return self.entry(name) in self.leaders


def _preference(entry: Entry) -> tuple[list[float], bool, bool]:
    """Order level entries by their forecasts; then a proof counts, and a baseline comes last."""
    forecasts = [float(f"{entry.forecast(energy):.9g}") for energy in (entry.seeks_energy, False)]
    return forecasts, not entry.mean("proved"), entry.name in _SIMPLE


class View(NamedTuple):
    """One way to see an entry's error: a column of the tables, and a panel of the figures."""

    name: str
    measure: Measure
    error: Callable[[Entry], float | None]
    has_interval: bool = False


class Comparison:
    """What every topic is handed. From `winner` on, it needs a contest that is `decided`."""

    def __init__(self, results: StoredResults) -> None:
        self.results = results
        self.data = results.data
        self.learning = results.kind == "learn"
        self.simulated = results.kind != "plan"
        self.held_out = bool(self.data.test_rows)
        self.tested = "held out" if self.held_out else "simulated"
        self.title = str(self.setting("title") or results.name)
        self.recommendation: Any = getattr(results, "recommended", None)
        self.no_recommendation: str | None = getattr(results, "no_recommendation", None)
        self.entries = gather(results)
        self.feasible = [entry for entry in self.entries if entry.rows]
        self.timed = any(entry.timed for entry in self.feasible)
        # Whoever has a log or a timed plan thinks in messages a day, and not in replicas a round.
        self.counts_messages = self.timed or not self.data.drawn
        self.alarm = any(entry.mean("cut") is not None for entry in self.feasible)
        self.within = any(entry.means("within_by_target") for entry in self.feasible)
        self.repeats = max(len(entry.stored) for entry in self.entries)
        # How many faults the simulation had, of which no forecast knows.
        self.faults = len(self.setting("faults") or ()) if self.simulated else 0
        # ESPHome's Wi-Fi is not modelled, so no energy and no life are stated for it.
        self.has_battery = "esphome" not in str(self.setting("nodes.device"))

        groups = defaultdict(list)
        for entry in self.entries:
            budget = str(entry.cell.budget) * (not entry.given and not self.learning)
            groups[point_key(entry.cell.sweep), budget].append(entry)
        points = [point for point, _ in groups]
        off_aim = [entry for entry in self.feasible if not self.learning and self.misses_aim(entry)]
        # By sweep point in the order run, and at each the given plans first.
        order = sorted(groups, key=lambda key: (points.index(key[0]), bool(key[1])))
        self.contests = [Contest(groups[key], off_aim) for key in order]
        met = [contest for contest in self.contests if contest.feasible]
        # The contests that count. Given plans differ in cost, so they count only on their own.
        self.decided = [contest for contest in met if not contest.given] or met

    @cached_property
    def has(self) -> set[str]:
        """What there is for a topic to speak of."""
        if not self.decided:
            return {"anything"}
        if self.learning:
            return {"anything", "a winner", "a learner"}
        return {"anything", "a winner", "policies", "" if self.no_recommendation else "a plan"}

    def setting(self, key: str, entry: Entry | None = None) -> Any:
        """Return the value of a dotted key of the scenario, at an entry's sweep point if given."""
        if entry and key in entry.cell.sweep:
            return entry.cell.sweep[key]
        value: Any = self.results.scenario
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        return value

    def period_s(self, entry: Entry) -> float:
        return float(self.setting("run.period_s", entry) or 1.0)

    def power_mw(self, entry: Entry) -> float:
        return entry.energy_mj / self.period_s(entry)

    def messages_a_day(self, entry: Entry) -> float:
        return entry.frames * SECONDS_PER_DAY / self.period_s(entry)

    def unit_of(self, target: str) -> str:
        return self.data.units.get(target) or self.data.unit or ""

    def misses_aim(self, entry: Entry) -> bool:
        """Return whether a run found a plan less accurate than was asked."""
        row = entry.run
        if row is None:
            return False
        if (share := entry.least_share_within) is not None:
            return share < (row.within_share or 0)
        for other in self.feasible:
            if other.name == row.budget and other.cell.sweep == row.sweep:
                # No plan need miss a logged target by less than that log's own noise.
                floor = (
                    entry.forecast_mse if entry.forecast_mse > _MATCH * other.forecast_mse else 0
                )
                if self.recommendation and self.recommendation.aim == "noise":
                    floor = self.recommendation.aim_mse
                return entry.mse > _MATCH * max(other.mse, floor)
        least_mse = (entry.mse_ci95 or (entry.mse,))[0]
        if entry.given and self.recommendation and self.recommendation.aim == "target":
            return bool(least_mse > self.recommendation.aim_mse)
        return row.budget_kind == "target_mse" and least_mse > entry.cell.budget

    # Who wins.

    @cached_property
    def wins(self) -> dict[str, int]:
        """How many contests each policy or learner leads."""
        names = dict.fromkeys(entry.name for contest in self.decided for entry in contest.entries)
        return {name: sum(contest.led_by(name) for contest in self.decided) for name in names}

    @cached_property
    def winner(self) -> str:
        """The one that leads most often; of several, the one most often forecast to."""
        firsts = [contest.leaders[0].name for contest in self.decided]
        return max(self.wins, key=lambda name: (self.wins[name], firsts.count(name)))

    @cached_property
    def focus(self) -> Contest:
        """The contest that is told in detail, of the fullest that the winner leads.

        It is the nearest in energy to the recommendation, or else the middle one: typical, and
        not the most flattering.
        """
        led = [contest for contest in self.decided if contest.led_by(self.winner)]
        fullest = max(len(contest.feasible) for contest in led)
        full = [contest for contest in led if len(contest.feasible) == fullest]
        if self.recommendation:
            energy_mj = self.recommendation.predicted_energy_mj
            return min(full, key=lambda one: abs(one.leaders[0].forecast(True) - energy_mj))
        points = list(dict.fromkeys(point_key(contest.sweep) for contest in full))
        there = [one for one in full if point_key(one.sweep) == points[(len(points) - 1) // 2]]
        return there[len(there) // 2]

    @property
    def best(self) -> Entry:
        """The winner's entry in the focus."""
        return next(entry for entry in self.focus.leaders if entry.name == self.winner)

    @cached_property
    def at_focus_point(self) -> list[Contest]:
        """Every contest at the sweep point of the focus."""
        return [contest for contest in self.contests if contest.sweep == self.focus.sweep]

    def along_sweep(self, contest: Contest) -> list[Contest]:
        """Return a contest's like at each sweep point: the one with the same budget."""
        alone = sum(not one.given for one in self.at_focus_point) <= 1
        return [one for one in self.decided if alone or one.budget_label == contest.budget_label]

    def beside(self, contest: Contest) -> list[Entry]:
        """Return a contest's feasible entries, after the given plans of its sweep point."""
        given = [one for one in self.contests if one.given and one.sweep == contest.sweep]
        return [entry for one in dict.fromkeys([*given, contest]) for entry in one.feasible]

    def baseline(self, contest: Contest) -> Entry | None:
        """Return the entry of `run.baseline`, or else of `budget.match`, beside a contest."""
        name = self.setting("run.baseline") or contest.entries[0].cell.budget
        return next((entry for entry in self.beside(contest) if entry.name == name), None)

    @cached_property
    def rival(self) -> Entry | None:
        """What the winner is held against: the baseline, a given plan, or a simple policy."""
        unfit = [self.best, *self.focus.off_aim]
        others = [entry for entry in self.beside(self.focus) if entry not in unfit]
        simple = [self.focus.entry(name) for name in _SIMPLE]
        given = [entry for entry in others if entry.given]
        order = [self.baseline(self.focus), *given, *simple, *sorted(others, key=_score)]
        return next((entry for entry in order if entry in others), None)

    # The plan, and those that stand beside it.

    @cached_property
    def roles(self) -> dict[str, Entry]:
        """The recommendation, the baseline of its saving and the best live plan, where they exist.

        Where one is also a row in view, it is that very entry, so that no plan has two names.
        """
        chosen = self.recommendation
        if not chosen:
            return {}
        rows = {RECOMMENDED: chosen, "baseline": chosen.baseline, "live": chosen.live}
        own = {role: Entry(row.policy, {role: row}) for role, row in rows.items() if row}
        known = [*self.beside(self.focus), *own.values()]
        return {
            role: next(one for one in known if one.name == entry.name and _twins(one, entry))
            for role, entry in own.items()
            if entry.rows
        }

    @cached_property
    def plan(self) -> Entry:
        """The plan of every sentence, table and figure: the recommendation, or else `best`."""
        return self.roles.get(RECOMMENDED) or self.best

    @cached_property
    def alternatives(self) -> list[Entry]:
        """The other plans of the recommendation's frontier, each named as its file is."""
        rows = getattr(self.results, "alternatives", ())
        entries = [
            Entry(f"alternative-{index + 1}", {f"alternatives.{index}": row})
            for index, row in enumerate(rows)
        ]
        return [entry for entry in entries if entry.rows and not _twins(entry, self.plan)]

    @cached_property
    def shown(self) -> list[Entry]:
        """The entries that the tables detail: those with a role, given plans and the focus."""
        return list(dict.fromkeys([*self.roles.values(), *self.beside(self.focus)]))

    def label(self, entry: Entry) -> str:
        """Return an entry's one name in tables and legends."""
        role = next((role for role, one in self.roles.items() if one is entry), None)
        return f"{entry.name} ({role})" if role else entry.name

    @cached_property
    def looks(self) -> Fields:
        """The colour and marker of each name and label, in the order in which they are drawn."""
        given_first = sorted(self.entries, key=lambda entry: not entry.given)
        looks = looks_of(entry.name for entry in [*given_first, *self.roles.values()])
        for role, entry in reversed(self.roles.items()):
            looks[self.label(entry)] = look_of(role) if role == RECOMMENDED else looks[entry.name]
        return looks

    def colour(self, entry: Entry) -> str | None:
        look = self.looks.get(self.label(entry))
        return look.colour if look else None

    # How errors and lives are shown.

    @cached_property
    def targets_by_unit(self) -> dict[str, list[str]]:
        targets = defaultdict(list)
        for target in self.data.targets or [self.data.target]:
            targets[self.unit_of(target)].append(target)
        return targets

    @cached_property
    def pooled(self) -> bool:
        """Whether one error can speak for all the targets.

        It cannot where their units differ, or where measured targets would dilute inferred ones.
        Targets with no stated unit are taken to differ if they were given weights or unlike misses.
        """
        unlike = self.setting("data.target_weights") or len(set(self._allowed.values())) > 1
        if unlike and len(self.targets_by_unit.get("", ())) > 1:
            return False
        measured = self.plan.first.measured_targets if "policies" in self.has else []
        return len(self.targets_by_unit) == 1 and not 0 < len(measured) < len(self.data.targets)

    @cached_property
    def _allowed(self) -> ByName:
        return self.plan.means("within_by_target") if "policies" in self.has else {}

    @cached_property
    def measure(self) -> Measure:
        """How the stored MSE is shown."""
        if self.alarm or not self.pooled:
            return Measure("Brier score" if self.alarm else "score")
        return Measure("RMSE", next(iter(self.targets_by_unit)))

    @cached_property
    def views(self) -> list[View]:
        """The errors to show: one for all the targets, or else the hardest target's by unit."""
        if self.within or (self.simulated and not self.pooled and not self.learning):
            name = "Hardest"
            figure = "RMSE"
            field = "mse_by_target"
            if self.within:
                name = "Worst"
                figure = "miss"
                field = "worst_miss_by_target"
            if not self.simulated:
                name = "Allowed"
                field = "within_by_target"
            # Unlike misses can be compared only as multiples of what was asked.
            misses = {(self.unit_of(target), miss) for target, miss in self._allowed.items()}
            if len(misses) > min(len(self.targets_by_unit), _MOST_UNITS):
                measure = Measure("miss", "× asked")
                return [View(name, measure, partial(_largest, field, self._allowed))]
            return [
                View(
                    name, Measure(figure, unit), partial(_largest, field, dict.fromkeys(targets, 1))
                )
                for unit, targets in self.targets_by_unit.items()
            ][:_MOST_UNITS]
        views = []
        if any(entry.expected_mse is not None for entry in self.feasible):
            views.append(View("Expected", self.measure, attrgetter("expected_mse")))
        if self.simulated or not views:
            name = "Test" if self.learning else self.tested if self.simulated else "predicted"
            views.append(View(name.capitalize(), self.measure, attrgetter("mse"), True))
        return views

    @cached_property
    def life_unit(self) -> tuple[str, float]:
        """The one unit of every battery life in the report, and its length in days."""
        days = self.plan.lifetime_days if "policies" in self.has else None
        return words.time_unit(days or 1e4)

    def life(self, days: float | None) -> str:
        """Write a battery life as a figure in that unit."""
        return "no limit" if days is None else words.number(days / self.life_unit[1], 3)

    @property
    def noiseless_mse(self) -> float | None:
        """The error with noiseless readings. A fit to held-out rows never stands in for it."""
        return self.plan.error("noiseless_mse", "" if self.held_out else "mse_floor")

    @property
    def contest_noun(self) -> str:
        """What to call one contest."""
        return "setting" if self.focus.sweep else "budget"


_score = attrgetter("score")


def _twins(entry: Entry, other: Entry) -> bool:
    """Return whether two entries are one run of one plan, and not a mean over repeats."""
    return len(entry.stored) == len(other.stored) and same_plan(entry, other)


def _largest(field: str, scales: Mapping[str, float], entry: Entry) -> float | None:
    """Return the largest of a figure by target, among some targets, each divided by its scale."""
    figures = entry.means(field)
    return max((figures[name] / scales[name] for name in figures if name in scales), default=None)
