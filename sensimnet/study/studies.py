"""The studies, each from a loaded scenario to its stored results: plan, run, learn and simulate."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sensimnet.core.aliases import Fields, Overrides
from sensimnet.core.errors import Infeasible, InputError, listed
from sensimnet.core.plan import (
    Plan,
    forecast_fields,
    installation_of,
)
from sensimnet.estimators import FusionSettings, without_wrappers
from sensimnet.planning import Budget
from sensimnet.planning.evaluate import evaluate
from sensimnet.planning.fit import drafted, require_room
from sensimnet.scenario.aims import alarm_of, budget_values
from sensimnet.scenario.loading import Loaded, Source, blaming, load
from sensimnet.scenario.schema import Scenario
from sensimnet.scenario.setup import resolved
from sensimnet.scenario.values import (
    MAX_CELLS,
    check_limit,
)
from sensimnet.study import cautions
from sensimnet.study.cells import PlannedCell
from sensimnet.study.experiment import Experiment, prepare
from sensimnet.study.jobs import versions
from sensimnet.study.planning import planning_jobs
from sensimnet.study.recommendation import Recommendation, recommendation_fields, recommendation_job
from sensimnet.study.results import (
    LearnResults,
    ObjectRecord,
    PlanResults,
    PlanRow,
    RunResults,
    RunRow,
    StoredResults,
    Timeline,
)
from sensimnet.study.rows import plan_row, run_row, summarise
from sensimnet.study.simulating import (
    Tracer,
    first_round,
    simulate_cells,
)
from sensimnet.study.workers import Workers

Planned = dict[PlannedCell, Experiment]  # In the order of the rows.


def plan_study(loaded: Loaded, workers: Workers) -> PlanResults:
    """Plan every cell, and recommend a plan."""
    return plan_cells(loaded, workers)[0]


def plan_cells(loaded: Loaded, workers: Workers) -> tuple[PlanResults, Planned]:
    """Do `plan_study`, and return the cells too, whose plans are whole."""
    experiments = _comparisons(loaded)
    planned, found = _plan(loaded, experiments, workers, simulated=False)
    rows = [plan_row(experiment, cell) for cell, experiment in planned.items()]
    fields = _fields(loaded, planned, rows, workers)
    return PlanResults(**fields, **recommendation_fields(experiments[0], found, rows)), planned


def run_study(loaded: Loaded, workers: Workers, tracer: Tracer | None = None) -> RunResults:
    """Plan every cell and the recommendation, and simulate the feasible ones."""
    experiments = _comparisons(loaded)
    if tracer and any(experiment.run.engine == "batch" for experiment in experiments):
        raise InputError("The batch engine has no events to trace. Add --engine events.")
    planned, found = _plan(loaded, experiments, workers, simulated=True)
    return simulated_study(loaded, planned, workers, found, _replayed(found, planned), tracer)


def simulated_study(
    loaded: Loaded,
    planned: Planned,
    workers: Workers,
    found: Recommendation,
    replayed: Sequence[PlannedCell],
    tracer: Tracer | None = None,
) -> RunResults:
    """Simulate the cells and those of any recommendation. `replayed` rows keep their answers."""
    experiments = list(dict.fromkeys(planned.values()))
    advised = dict.fromkeys(found.cells, experiments[0])
    kept = [*replayed, *found.cells[:1]]
    ended = simulate_cells(planned, kept, workers, tracer) if tracer else {}
    left = {cell: each for cell, each in (planned | advised).items() if cell not in ended}
    ended |= simulate_cells(left, kept, workers)
    outcomes = {cell: end.outcome for cell, end in ended.items() if end.outcome}
    ran = {
        ended[cell].changes(cell) if cell in ended else cell: each for cell, each in planned.items()
    }
    rows = [
        run_row(ran[after], after, outcomes.get(before), replay=before in replayed)
        for before, after in zip(planned, ran, strict=True)
    ]
    fields = _fields(loaded, ran, rows, workers)
    if failed := [ended[cell].reason for cell in advised if cell not in outcomes]:
        found = Recommendation(none_because=f"The run of the best plan failed. {failed[0]}")
    fields |= recommendation_fields(experiments[0], found, rows, outcomes)
    timeline = found.chosen and first_round(experiments[0], found.chosen.cell, row=-1)
    return RunResults(**fields, timeline=timeline or _lossiest_round(ran, rows))


def learn_study(loaded: Loaded, workers: Workers) -> LearnResults:
    """Run every learner in the network."""
    from sensimnet.study.learning import (
        learner_names,
        learner_rows,
        learning_jobs,
        network_warnings,
    )

    with blaming(loaded.origin):
        settings = [point.scenario.learning for point in loaded.points]
        check_cells(sum(len(learning.learners) * learning.repeats for learning in settings))
    experiments = prepare(loaded)
    cells = [(experiment, name) for experiment in experiments for name in learner_names(experiment)]
    with blaming(loaded.origin):
        jobs = [learning_jobs(experiment, name) for experiment, name in cells]
    outcomes = workers.run("Learning", list(itertools.chain(*jobs)))
    runs = iter(outcomes)
    rows = [
        row
        for (experiment, name), repeats in zip(cells, jobs, strict=True)
        for row in learner_rows(experiment, name, [next(runs) for _ in repeats])
    ]
    warnings = cautions.about_scenario(experiments, learning=True)
    warnings += network_warnings([each for each in outcomes if not isinstance(each, str)])
    warnings += dict.fromkeys(
        f"{row.learner}: {row.reason}" for row in rows if row.feasible and row.reason
    )
    return LearnResults(**_heading(loaded, experiments), warnings=warnings, results=rows)


def require_feasible(results: StoredResults) -> None:
    """Raise, with what is possible instead, if not one cell of a study could run."""
    if not any(row.feasible for row in results.results):
        # `optimal` may do whatever another policy may, so its reason speaks for them all.
        best = [row for row in results.results if getattr(row, "policy", "") == "optimal"]
        raise Infeasible(f"{results.name}: {(best or results.results)[-1].reason}")


def _comparisons(loaded: Loaded) -> list[Experiment]:
    """Prepare a study of policies, having checked that it has cells, and not too many."""
    cells = 0
    with blaming(loaded.origin):
        for scenario in (point.scenario for point in loaded.points):
            each = len(scenario.run.policies) * len(budget_values(scenario)[1]) + len(
                scenario.plans
            )
            if not each:
                raise InputError(
                    "there is nothing to compare. Add a [budget], such as replicas = [8, 16] or "
                    "within = 0.2, or [plans]."
                )
            cells += each * scenario.run.repeats
        check_cells(cells)
    return prepare(loaded)


def check_cells(count: int) -> None:
    """Refuse a study that is too large."""
    check_limit(count, MAX_CELLS, "cells", "Take fewer budgets, swept values or repeats.")


def _plan(
    loaded: Loaded, experiments: list[Experiment], workers: Workers, simulated: bool
) -> tuple[Planned, Recommendation]:
    """Plan every cell, and choose the recommendation. A sweep has none."""
    jobs = [job for experiment in experiments for job in planning_jobs(experiment)]
    done = zip(jobs, workers.run("Planning", jobs), strict=True)
    planned = {cell: job.experiment for job, cells in done for cell in cells}
    if loaded.scenario.sweep or not any(cell.plan for cell in planned):
        return planned, Recommendation()
    [found] = workers.run(
        "Choosing", [recommendation_job(experiments[0], list(planned), simulated)]
    )
    return planned, found


def _fields(loaded: Loaded, planned: Planned, rows: Sequence[PlanRow], workers: Workers) -> Fields:
    """Return what the results of `plan` and of `run` have in common."""
    experiments = list(dict.fromkeys(planned.values()))
    others = cautions.about_rows(planned, rows) + workers.failures(rows)
    return _heading(loaded, experiments) | {
        "warnings": cautions.about_scenario(experiments) + others,
        "other_warnings": others,
        "notes": cautions.notes(experiments),
        "results": rows,
        "summary": summarise(rows, same_rows=not experiments[0].data.drawn),
    }


def _replayed(found: Recommendation, planned: Planned) -> list[PlannedCell]:
    """Return the most accurate timed cell, where the recommendation is untimed."""
    chosen = found.chosen and found.chosen.cell.plan
    errors = {
        cell: cell.expected_mse or cell.plan.predicted_mse
        for cell in planned
        if cell.plan and cell.plan.timed and cell.repeat == 0
    }
    return [min(errors, key=errors.__getitem__)] if errors and chosen and not chosen.timed else []


def _lossiest_round(planned: Planned, rows: Sequence[RunRow]) -> Timeline | None:
    """Return the first round of the plan that loses the most frames, which has the most to show."""
    delivery = {
        index: row.delivery_ratio
        for index, row in enumerate(rows)
        if row.delivery_ratio is not None and row.mean_replicas is None
    }
    if not delivery:
        return None
    index = min(delivery, key=delivery.__getitem__)
    cell = list(planned)[index]
    return first_round(planned[cell], cell, index)


def _heading(loaded: Loaded, experiments: list[Experiment]) -> Fields:
    first = experiments[0]
    return {
        "name": loaded.name,
        "versions": versions(),
        "scenario": resolved(loaded.scenario, experiments),
        "objects": {
            key: ObjectRecord(description=each.description, sha256=each.sha256)
            for key, each in loaded.objects.items()
        },
        "data": first.data,
    }


_READY_PLAN = "plan"  # What the rows of a plan that is already made are called.


def ready_plan_study(
    scenario: Source, overrides: Overrides, plan: Plan, workers: Workers
) -> RunResults:
    """Run the plan, with its own rules and estimator, at each point and in each repeat."""
    if not isinstance(plan, Plan):
        raise InputError(
            f"The plan is a {type(plan).__name__}. Take one from allocate, load_plan or "
            "Results.recommended, or give replicas in the scenario's [plans]."
        )
    loaded = load(scenario, overrides)
    if _may_name_sensors(loaded.scenario):
        loaded = load(scenario, {**(overrides or {}), "sensors.names": plan.sensors})
    with blaming(loaded.origin):
        check_cells(sum(point.scenario.run.repeats for point in loaded.points))
    # `fill = "last"` alone makes no study timed, though its estimator remembers.
    remembers = without_wrappers(plan.estimator).remembers and loaded.scenario.fusion.fill != "last"
    timed = plan.timed or remembers or bool(plan.estimator.setting("recalibrate_rounds"))
    experiments = prepare(loaded, timed, installation_of(plan))
    with blaming(loaded.origin):
        planned = {
            _ready_cell(experiment, plan, repeat): experiment
            for experiment in experiments
            for repeat in range(experiment.scenario.run.repeats)
        }
    return simulated_study(loaded, planned, workers, Recommendation(), list(planned)[:1])


def _may_name_sensors(scenario: Scenario) -> bool:
    """Tell whether a file's other columns can be left out with no value going astray."""
    tables = (scenario.sensors, scenario.nodes, scenario.link, scenario.model or ())
    by_name = any(isinstance(value, list | dict) for table in tables for _, value in table)
    return scenario.data.file is not None and not by_name and not scenario.plans


def _check_alarm(experiment: Experiment, plan: Plan) -> None:
    asked = alarm_of(experiment.scenario.data)
    made = installation_of(plan).alarm
    if (asked is None) != (plan.cut is None) or (made and made != asked):
        answers = "a value" if plan.cut is None else f"an alarm {made or ''}".strip()
        raise InputError(
            f"the plan answers with {answers}, and the scenario asks for "
            f"{f'an alarm {asked}' if asked else 'a value'}. Give the plan's own data.alarm_above "
            "and data.alarm_below."
        )


def _ready_cell(experiment: Experiment, plan: Plan, repeat: int) -> PlannedCell:
    """Return the plan with what is predicted of it here, which is not where it was made."""
    problem = experiment.problem_in(repeat)
    if problem.names != tuple(plan.sensors):
        raise InputError(
            f"the plan is for the sensors {listed(plan.sensors)}, and the scenario has "
            f"{listed(problem.names)}. Give the plan's, in its order, in sensors.names."
        )
    if (targets := len(problem.moments.target_names)) != np.size(plan.intercept):
        raise InputError(
            f"the plan answers for {np.size(plan.intercept)} target(s), and the scenario has "
            f"{targets}. Give the plan's in data.target or data.targets."
        )
    _check_alarm(experiment, plan)
    plan = replace(plan, rules=experiment.on_devices(plan.rules, "the plan"))
    budget = Budget("replicas", int(np.sum(plan.replicas)))
    streams = experiment.streams(repeat)
    try:
        require_room(problem, plan.rules, streams)
        line = replace(problem, fusion=FusionSettings(), steadied=False)
        predictions = forecast_fields(drafted(line, plan.rules, False, streams))
        predictions["predicted_mse"] = evaluate(problem, plan, streams).mse
    except Infeasible as error:
        return PlannedCell(_READY_PLAN, budget, repeat, reason=str(error), given=True)
    predictions["prediction_exact"] &= plan.prediction_exact
    return PlannedCell(_READY_PLAN, budget, repeat, replace(plan, **predictions), given=True)
