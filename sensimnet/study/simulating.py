"""Simulating the planned cells of a study."""

from collections.abc import Callable, Sequence

import numpy as np

from sensimnet.allocation import Budget, Policy, allocate
from sensimnet.core.errors import Infeasible
from sensimnet.core.plan import Plan
from sensimnet.network import Deployment
from sensimnet.simulation import Event, Outcome, simulate, timeline
from sensimnet.study.experiment import Experiment
from sensimnet.study.fingerprints import policy_fingerprint
from sensimnet.study.jobs import Job
from sensimnet.study.results import PlanRow, RunRow, Timeline

Replanner = tuple[Policy, Budget]


def simulation_job(experiment: Experiment, row: PlanRow, engine: str) -> Job[Outcome]:
    """Return the job that simulates a feasible row. Rows with one plan have one job."""
    replanner = _replanner(experiment, row)
    replanned_by = replanner and (policy_fingerprint(replanner[0]), replanner[1])
    identity = (row.repeat, row.replicas, row.coefficients, row.intercept, replanned_by)
    round_s = 6e-6 * sum(row.replicas or []) if engine == "events" else 5e-8 * len(row.sensors)
    guess_s = 0.01 + round_s * experiment.run.rounds
    arguments = (row.repeat, _plan(row), replanner)
    return Job(_outcome, experiment, arguments, identity, guess_s, label=f'"{row.policy}"')


def traced_outcome(experiment: Experiment, row: PlanRow, trace: Callable[[Event], None]) -> Outcome:
    """Simulate a feasible row here and now, handing each event to `trace`."""
    return _outcome(experiment, row.repeat, _plan(row), _replanner(experiment, row), trace)


def run_row(row: PlanRow, outcome: Outcome | None) -> RunRow:
    """Return the planned row with its simulated figures, if it has any."""
    if outcome is None or row.nodes is None:
        return RunRow(**dict(row))
    simulated = {
        name: value for name, value in vars(outcome).items() if name in RunRow.model_fields
    }
    nodes = {
        name: dict(node)
        | {
            "lifetime_days": outcome.node_lifetime_days[name],
            "death_day": outcome.node_death_day.get(name),
        }
        for name, node in row.nodes.items()
    }
    return RunRow.model_validate(dict(row) | simulated | {"nodes": nodes})


def first_round(experiments: Sequence[Experiment], rows: Sequence[RunRow]) -> Timeline | None:
    """Return the timeline of one row: the best plan of the middle budget, in the first repeat.

    In a sweep, it is of the point that loses the most frames, where there is the most to see.
    """
    places = [place for place, row in enumerate(rows) if row.feasible and row.repeat == 0]
    if not places:
        return None
    sweep = rows[min(places, key=lambda place: rows[place].delivery_ratio or 1.0)].sweep
    experiment = next(each for each in experiments if each.sweep == sweep)
    places = [place for place in places if rows[place].sweep == sweep]
    budgets = sorted({rows[place].budget for place in places if not rows[place].given})
    if budgets:
        places = [place for place in places if rows[place].budget == budgets[len(budgets) // 2]]
    place = min(places, key=lambda place: rows[place].predicted_mse or 0.0)
    spans = timeline(
        _plan(rows[place]), experiment.world, experiment.deployment(0), experiment.streams(0)
    )
    return Timeline(
        row=place, spans=[(span.node, span.state, span.start_us, span.end_us) for span in spans]
    )


def _outcome(
    experiment: Experiment,
    repeat: int,
    plan: Plan,
    replanner: Replanner | None,
    trace: Callable[[Event], None] | None = None,
) -> Outcome:
    deployment, streams = experiment.deployment(repeat), experiment.streams(repeat)

    def replan(healed: Deployment) -> Plan | None:
        assert replanner is not None
        policy, budget = replanner
        problem = experiment.problem(deployment).without(healed.cut_off, healed)
        try:
            return allocate(problem, budget, policy, streams)
        except Infeasible:
            return None

    return simulate(
        plan,
        experiment.world,
        deployment,
        experiment.run,
        streams,
        replan=replan if replanner else None,
        trace=trace,
    )


def _replanner(experiment: Experiment, row: PlanRow) -> Replanner | None:
    if row.given or not experiment.scenario.fusion.replan:
        return None
    policy = next(policy for policy in experiment.policies if policy.name == row.policy)
    return policy, next(budget for budget in experiment.budgets if budget.value == row.budget)


def _plan(row: PlanRow) -> Plan:
    return Plan(
        sensors=tuple(row.sensors),
        replicas=np.array(row.replicas, dtype=np.int64),
        coefficients=np.array(row.coefficients, dtype=np.float64),
        intercept=row.intercept or 0.0,
        predicted_mse=row.predicted_mse or 0.0,
        predicted_energy_mj=row.predicted_energy_mj or 0.0,
        predicted_lifetime_days=row.predicted_lifetime_days or np.inf,
    )
