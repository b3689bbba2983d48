"""The recommendation as a job of the study, and as rows of its results."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from sensimnet.core.aliases import Fields
from sensimnet.core.plan import why_no_file
from sensimnet.core.units import SECONDS_PER_DAY
from sensimnet.core.user_code import CodeFailed
from sensimnet.planning.budget import tightest_first
from sensimnet.simulation.outcome import Outcome
from sensimnet.study.cautions import overspent
from sensimnet.study.cells import PlannedCell
from sensimnet.study.experiment import Experiment
from sensimnet.study.exporting import installed
from sensimnet.study.jobs import Job
from sensimnet.study.recommendation.choice import Chooser, Chosen
from sensimnet.study.recommendation.saving import Baseline, find_baseline
from sensimnet.study.results.rows import (
    PlanAlternative,
    PlanRecommendation,
    PlanRow,
    RunAlternative,
    RunRecommendation,
    RunRow,
)
from sensimnet.study.rows import row_fields

_WORSE = 1.1  # Held-out figures within this factor of what was asked contradict nothing.
_LOSSY = 0.995  # A lower share of frames that arrive may be what spoils a plan.


@dataclass(frozen=True)
class Recommendation:
    """The plan to deploy with the plans beside it, or else the reason why there is none."""

    chosen: Chosen | None = None
    baseline: Baseline | None = None
    none_because: str | None = None

    @property
    def cells(self) -> list[PlannedCell]:
        """All of them, to be simulated. The first is the one to deploy."""
        if self.chosen is None:
            return []
        beside = self.baseline.cell if self.baseline else None, self.chosen.live
        return [self.chosen.cell, *self.chosen.alternatives, *filter(None, beside)]


def recommendation_job(
    experiment: Experiment, cells: Sequence[PlannedCell], simulated: bool
) -> Job[Recommendation]:
    """Return the job that recommends a plan for the first repeat's network."""
    cells = [cell for cell in cells if cell.repeat == 0]
    identity = (experiment.scenario.run.policies, simulated)
    return Job(_recommend, experiment, (cells, simulated), identity, 1.0, "the recommendation")


def _recommend(
    experiment: Experiment, cells: Sequence[PlannedCell], simulated: bool
) -> Recommendation:
    chooser = Chooser(experiment, cells)
    if isinstance(chosen := chooser.choose(), str):
        return Recommendation(none_because=chosen)
    with suppress(CodeFailed):  # A user's model fails on the test rows, as its own cells will say.
        held_out = simulated and bool(experiment.data.test_rows)
        return Recommendation(chosen, find_baseline(chooser, chosen.cell, held_out))
    return Recommendation(chosen)


def recommendation_fields(
    experiment: Experiment,
    found: Recommendation,
    rows: Sequence[PlanRow],
    outcomes: Mapping[PlannedCell, Outcome] | None = None,
) -> Fields:
    """Return the results' fields for it. With `outcomes` its rows and its saving are simulated."""
    if (chosen := found.chosen) is None:
        return {"no_recommendation": found.none_because}
    kinds: Any = PlanRecommendation, PlanAlternative, PlanRow
    if outcomes is not None:
        kinds = RunRecommendation, RunAlternative, RunRow

    def row(kind: Any, cell: PlannedCell, **further: Any) -> Any:
        fields = row_fields(experiment, cell, (outcomes or {}).get(cell)) | further
        made = kind(**fields | ({} if further else {"replay": None}))
        if kind is kinds[2]:
            return made
        plan = installed(cell, experiment.problem_in(0), experiment)
        made = made.model_copy(update={"plan": None if why_no_file(plan) else plan.to_dict()})
        made._unsaved_plan = None if made.plan else plan
        return made

    ours = row(kinds[0], chosen.cell, **chosen.reasons)
    alternatives = [row(kinds[1], cell) for cell in chosen.alternatives]
    further = {"live": chosen.live and row(kinds[2], chosen.live)}
    if found.baseline:
        further["baseline"] = theirs = row(kinds[2], found.baseline.cell)
        further |= found.baseline.saving(ours, theirs)
    if outcomes is not None and experiment.data.test_rows and not experiment.scenario.faults:
        further["contradiction"] = _contradiction(experiment, ours, rows, alternatives)
    return {"recommended": ours.model_copy(update=further), "alternatives": alternatives}


def _contradiction(
    experiment: Experiment, ours: Any, rows: Sequence[Any], alternatives: Sequence[Any]
) -> str | None:
    """Say how the held-out rows contradict the recommendation, and name a plan that they do not."""
    others = [each for each in (*rows, *alternatives) if each.feasible and not each.repeat]
    budget = next(reversed(tightest_first(experiment.budgets)), None)
    unit = f" {experiment.data.unit}" if experiment.data.unit else ""
    matched = next((row for row in others if row.given and row.policy == ours.matched), None)

    def inaccuracy(row: Any) -> str | None:
        for target, share in sorted((row.share_within_by_target or {}).items(), key=itemgetter(1)):
            if 1 - share > _WORSE * (1 - ours.within_share) + 1e-9:
                kept = math.floor(share * 1000 + 1e-9) / 1000  # Down, as the report rounds it.
                return (
                    f'it keeps "{target}" within its allowed miss in only {kept:.1%} of the rounds'
                )
        measure = "typical miss" if ours.cut is None else "root Brier score"
        if len(row.mse_by_target or ()) > 1:
            measure += " over all the targets"
        error = f"its {measure} is {row.mse**0.5:.3g}{unit}"
        # On a log with its own noise the held-out error is a fact. Drawn noise may be bad luck.
        mse = row.mse if experiment.scenario.data.noise_included else (row.mse_ci95 or [row.mse])[0]
        if matched and ours.aim_met:
            floor = ours.aim_mse if ours.aim == "noise" else 0
            if row.mse > _WORSE * max(matched.mse, floor):
                return f'{error}, where "{matched.policy}" has {matched.mse**0.5:.3g}{unit}'
        if ours.aim == "target" and ours.aim_met and mse > _WORSE * ours.aim_mse:
            return f"{error}, where {ours.aim_mse**0.5:.3g}{unit} was asked for"
        if ours.expected_mse_range and not ours.within_by_target:
            top = ours.expected_mse_range[1]
            if mse > top * (1 + 1e-6) + 1e-12 * row.mean_only_mse:
                return f"{error}, where at most {top**0.5:.3g}{unit} was expected"
        return None

    def fault(row: Any) -> str:
        over = [f"it {words}" for _, words in overspent(row, budget)] if budget else []
        return "; and ".join(filter(None, [inaccuracy(row), *over]))

    def as_strict(row: Any) -> bool:
        theirs = row.within_by_target or {}
        return all(miss <= ours.within_by_target[target] for target, miss in theirs.items())

    if not (found := fault(ours)):
        return None
    safer = min(
        (row for row in others if any(row.replicas) and as_strict(row) and not fault(row)),
        # An alternative has a plan file, which the table's other rows lack.
        key=lambda row: (row is not matched, row not in alternatives, row.energy_mj),
        default=None,
    )
    hint = "plan again from a longer log"
    if (ours.delivery_ratio or 1) < _LOSSY and not experiment.scenario.network.acks:
        hint = f"frames are lost, so try network.acks, or {hint}"
    advice = f"No plan here keeps to that on those rows: {hint}."
    if safer:
        alternative = safer in alternatives and f"alternative-{alternatives.index(safer) + 1}"
        a_day = safer.frames_per_round * SECONDS_PER_DAY / experiment.scenario.run.period_s
        advice = (
            f'The safer plan is "{alternative or safer.policy}", at {a_day:,.0f} messages a day.'
        )
    return f"The held-out rows contradict this recommendation: {found}. {advice}"
