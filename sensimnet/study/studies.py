"""The three studies, each from a loaded scenario to its stored results: plan, run and learn."""

import itertools
from typing import Any

from sensimnet.core.errors import Infeasible, InputError
from sensimnet.scenario import limits
from sensimnet.scenario.amounts import budget_values
from sensimnet.scenario.loading import Loaded, blaming
from sensimnet.scenario.resolved import resolved
from sensimnet.simulation import pick_engine
from sensimnet.study import cautions
from sensimnet.study.experiment import Experiment, prepare
from sensimnet.study.fingerprints import versions
from sensimnet.study.planning import planning_jobs
from sensimnet.study.results import LearnResults, PlanResults, PlanRow, RunResults, StoredResults
from sensimnet.study.simulating import first_round, run_row, simulation_job, traced_outcome
from sensimnet.study.statistics import summarise
from sensimnet.study.trace import Tracer
from sensimnet.study.workers import Workers


def plan_study(loaded: Loaded, workers: Workers) -> PlanResults:
    """Plan every cell."""
    experiments = _comparisons(loaded)
    planned = _plan(experiments, workers)
    rows = [row for _, row in planned]
    return PlanResults(
        **_heading(loaded, experiments),
        warnings=_warnings(experiments, planned) + workers.failures(rows),
        notes=list(cautions.about_links(experiments)),
        results=rows,
        summary=summarise(rows),
    )


def run_study(loaded: Loaded, workers: Workers, tracer: Tracer | None = None) -> RunResults:
    """Plan every cell, and simulate the feasible ones."""
    experiments = _comparisons(loaded)
    engines, notes = _engines(loaded, experiments)
    if tracer and any(experiment.run.engine == "batch" for experiment in experiments):
        raise InputError("The batch engine has no events to trace. Add --engine events.")
    planned = _plan(experiments, workers)
    feasible = [(experiment, row) for experiment, row in planned if row.feasible]
    if tracer:
        outcomes = []
        for experiment, row in feasible:
            outcomes.append(traced_outcome(experiment, row, tracer(row)))
            workers.tell("Simulating", len(outcomes) / len(feasible))
    else:
        jobs = [
            simulation_job(experiment, row, engines[experiment]) for experiment, row in feasible
        ]
        outcomes = workers.run("Simulating", jobs)
    simulated = iter(outcomes)
    rows = [run_row(row, next(simulated) if row.feasible else None) for _, row in planned]
    return RunResults(
        **_heading(loaded, experiments),
        warnings=_warnings(experiments, planned) + workers.failures(rows),
        notes=[*notes, *cautions.about_links(experiments)],
        results=rows,
        summary=summarise(rows),
        timeline=first_round(experiments, rows),
    )


def learn_study(loaded: Loaded, workers: Workers) -> LearnResults:
    """Run every learner in the network."""
    from sensimnet.study.learning import learner_names, learner_rows, learning_jobs, setbacks

    with blaming(loaded.origin):
        settings = [point.scenario.learning for point in loaded.points]
        _check_cells(sum(len(learning.learners) * learning.repeats for learning in settings))
    experiments = prepare(loaded)
    engines, notes = _engines(loaded, experiments)
    cells = [(experiment, name) for experiment in experiments for name in learner_names(experiment)]
    with blaming(loaded.origin):
        jobs = [learning_jobs(experiment, name, engines[experiment]) for experiment, name in cells]
    outcomes = workers.run("Learning", list(itertools.chain(*jobs)))
    attempts = iter(outcomes)
    rows = [
        row
        for (experiment, name), repeats in zip(cells, jobs, strict=True)
        for row in learner_rows(
            experiment, name, engines[experiment], [next(attempts) for _ in repeats]
        )
    ]
    warnings = cautions.about_scenario(experiments, learning=True)
    warnings += setbacks([each for each in outcomes if not isinstance(each, str)])
    warnings += dict.fromkeys(
        f"{row.learner}: {row.reason}" for row in rows if row.feasible and row.reason
    )
    return LearnResults(
        **_heading(loaded, experiments), warnings=warnings, notes=notes, results=rows
    )


def require_feasible(results: StoredResults) -> None:
    """Raise, with what is possible instead, if not one cell of a study could run."""
    if not any(row.feasible for row in results.results):
        # `optimal` may do whatever another policy may, so its reason speaks for them all.
        best = [row for row in results.results if getattr(row, "policy", "") == "optimal"]
        raise Infeasible(f"{results.name}: {(best or results.results)[-1].reason}")


def _comparisons(loaded: Loaded) -> list[Experiment]:
    """Prepare a study of policies, having checked that it has cells, and not too many."""
    with blaming(loaded.origin):
        cells = 0
        for scenario in (point.scenario for point in loaded.points):
            budgets = len(budget_values(scenario)[1])
            if not budgets and not scenario.plans:
                raise InputError(
                    "there is nothing to compare. Add a [budget], such as replicas = [8, 16], "
                    "or [plans]."
                )
            cells += (
                len(scenario.run.policies) * budgets + len(scenario.plans)
            ) * scenario.run.repeats
        _check_cells(cells)
    return prepare(loaded)


def _check_cells(count: int) -> None:
    limits.check(count, limits.CELLS, "cells", "Take fewer budgets, swept values or repeats.")


def _plan(experiments: list[Experiment], workers: Workers) -> list[tuple[Experiment, PlanRow]]:
    jobs = [job for experiment in experiments for job in planning_jobs(experiment)]
    planned = zip(jobs, workers.run("Planning", jobs), strict=True)
    return [(job.experiment, row) for job, rows in planned for row in rows]


def _engines(
    loaded: Loaded, experiments: list[Experiment]
) -> tuple[dict[Experiment, str], list[str]]:
    """Return each experiment's engine, and the reasons where `auto` took the slower one."""
    with blaming(loaded.origin):
        picked = {each: pick_engine(each.deployment(0), each.run) for each in experiments}
    reasons = dict.fromkeys(
        f"The slower event engine ran this, because {reason}."
        for _, reason in picked.values()
        if reason
    )
    return {each: engine for each, (engine, _) in picked.items()}, list(reasons)


def _warnings(
    experiments: list[Experiment], planned: list[tuple[Experiment, PlanRow]]
) -> list[str]:
    rows: dict[Experiment, list[PlanRow]] = {each: [] for each in experiments}
    for experiment, row in planned:
        rows[experiment].append(row)
    warnings = cautions.about_scenario(experiments)
    for about in (cautions.about_plans, cautions.about_period):  # The first of each is enough.
        warnings += itertools.islice((text for pair in rows.items() for text in about(*pair)), 1)
    return warnings


def _heading(loaded: Loaded, experiments: list[Experiment]) -> dict[str, Any]:
    first = experiments[0]
    return {
        "name": loaded.name,
        "versions": versions(),
        "scenario": resolved(loaded.scenario, first.world.moments.names),
        "data": first.data,
    }
