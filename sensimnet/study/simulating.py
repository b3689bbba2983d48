"""Simulating the planned cells of a study."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from sensimnet.allocation import allocate
from sensimnet.core.errors import Infeasible
from sensimnet.core.plan import Plan
from sensimnet.network import Deployment
from sensimnet.simulation import Event, Outcome, simulate, timeline
from sensimnet.study.cells import PlannedCell
from sensimnet.study.experiment import Experiment
from sensimnet.study.fingerprints import digest, policy_fingerprint
from sensimnet.study.jobs import Job
from sensimnet.study.results import Timeline


def simulation_jobs(
    cells: Mapping[PlannedCell, Experiment],
    engines: Mapping[Experiment, str],
    replayed: Collection[PlannedCell],
) -> dict[PlannedCell, Job[Outcome | str]]:
    """Return the job that simulates each feasible cell. Cells with one plan have one job."""
    identities = {cell: _identity(experiment, cell) for cell, experiment in cells.items()}
    shown = {identities.get(cell) for cell in replayed}
    jobs = {}
    for cell, experiment in cells.items():
        assert cell.plan is not None
        replay = identities[cell] in shown
        by_frame = engines[experiment] == "events"
        frames, sensors = cell.plan.predicted_frames_per_round, len(cell.plan.sensors)
        guess_s = 0.01 + experiment.run.rounds * (1e-5 * frames if by_frame else 5e-8 * sensors)
        identity = identities[cell], replay
        jobs[cell] = Job(simulate_cell, experiment, (cell, replay), identity, guess_s, cell.label)
    return jobs


def first_round(experiment: Experiment, cell: PlannedCell, row: int) -> Timeline | None:
    """Return the timeline of a feasible cell, which is at this place among the rows."""
    assert cell.plan is not None
    network, streams = experiment.deployment(cell.repeat), experiment.streams(cell.repeat)
    try:
        spans = timeline(cell.plan, experiment.world, network, streams)
    except Infeasible:
        return None
    return Timeline(row=row, spans=list(spans))


def simulate_cell(
    experiment: Experiment,
    cell: PlannedCell,
    replay: bool,
    trace: Callable[[Event], None] | None = None,
) -> Outcome | str:
    """Simulate a feasible cell here and now, or say how a user's code failed in it."""
    assert cell.plan is not None
    deployment, streams = experiment.deployment(cell.repeat), experiment.streams(cell.repeat)

    def replan(healed: Deployment) -> Plan | None:
        problem = experiment.problem(deployment).without(healed.cut_off, healed)
        try:
            budget = replace(cell.budget, nodes=None)  # Only those that were installed are left.
            return allocate(problem, budget, experiment.policy(cell.policy), streams)
        except Infeasible:
            return None

    try:
        return simulate(
            cell.plan,
            experiment.world,
            deployment,
            experiment.run,
            streams,
            replan=replan if _replans(experiment, cell) else None,
            trace=trace,
            replay=replay,
        )
    except Infeasible as error:
        return str(error)


def _replans(experiment: Experiment, cell: PlannedCell) -> bool:
    return experiment.scenario.fusion.replan and not cell.given


def _identity(experiment: Experiment, cell: PlannedCell) -> str:
    """Return a digest of all that decides a cell's outcome in this experiment."""
    plan, replanner = cell.plan, None
    assert plan is not None
    assert plan.estimator is not None
    if _replans(experiment, cell):
        replanner = policy_fingerprint(experiment.policy(cell.policy)), cell.budget
    return digest(cell.repeat, plan.rules, plan.estimator.to_dict(), replanner)
