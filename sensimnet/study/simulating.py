"""Simulating the cells of a study, and writing their event log."""

import contextlib
import csv
import io
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sensimnet.core.aliases import Fields
from sensimnet.core.errors import Infeasible
from sensimnet.core.files import refuse_foreign, replacing
from sensimnet.core.plan import Plan
from sensimnet.core.text import checksum, inert
from sensimnet.network import Deployment
from sensimnet.network.runtime import Trace
from sensimnet.planning import Controller, RunningController, allocate
from sensimnet.simulation import Event, Outcome, simulate, simulate_alike, timeline
from sensimnet.study.cells import KeptPlan, PlannedCell
from sensimnet.study.experiment import Experiment
from sensimnet.study.jobs import Job
from sensimnet.study.results import Timeline
from sensimnet.study.workers import Workers

Tracer = Callable[[PlannedCell, Fields], Trace]
"""Gives, for each cell and its swept values in turn, the function that takes its events."""

_COLUMNS = (*Event._fields, "policy", "budget", "repeat", "sweep")


@contextlib.contextmanager
def trace_file(path: Path) -> Iterator[Tracer]:
    """Give a tracer whose events become a CSV file, once the study is done."""
    refuse_foreign(path, ",".join(_COLUMNS))
    with replacing(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(_COLUMNS)

        def tracer(planned: PlannedCell, sweep: Fields) -> Trace:
            swept = json.dumps(sweep) if sweep else ""
            cell = planned.policy, planned.budget.value, planned.repeat, swept
            return lambda event: writer.writerow(map(inert, (*event, *cell)))

        yield tracer
        text.detach()


@dataclass(frozen=True)
class Ended:
    """How a run ended: with an outcome, or with the reason why a user's code failed."""

    outcome: Outcome | None
    reason: str | None = None
    plan: KeptPlan | None = None  # A controller's commonest request, and its mean replicas.
    mean_replicas: list[float] | None = None

    def changes(self, cell: PlannedCell) -> PlannedCell:
        """Return a cell as it stands after this run."""
        if self.outcome and not self.plan:
            return cell
        return replace(cell, plan=self.plan, reason=self.reason, mean_replicas=self.mean_replicas)


def simulate_cells(
    cells: Mapping[PlannedCell, Experiment],
    replayed: Collection[PlannedCell],
    workers: Workers,
    tracer: Tracer | None = None,
) -> dict[PlannedCell, Ended]:
    """Run each cell that has a plan or a controller. Those in `replayed` keep their answers.

    Equal plans run once, and plans that send alike share one play of the network. With a
    `tracer`, each cell runs by itself, in this process.
    """
    cells = {cell: each for cell, each in cells.items() if cell.plan or _controller(each, cell)}
    ended: dict[PlannedCell, Ended] = {}
    if tracer:
        for cell, experiment in cells.items():
            ended[cell] = _simulate(
                experiment, cell, cell in replayed, tracer(cell, experiment.sweep)
            )
            workers.tell("Simulating", len(ended) / len(cells))
        return ended
    groups: dict[tuple[Experiment, str], dict[str, list[PlannedCell]]] = {}
    for cell, experiment in cells.items():
        sending, identity = _digests(experiment, cell)
        groups.setdefault((experiment, sending), {}).setdefault(identity, []).append(cell)
    jobs = []
    for (experiment, _), group in groups.items():
        runs = [(equal[0], any(cell in replayed for cell in equal)) for equal in group.values()]
        key = list(group), [replay for _, replay in runs]
        first = runs[0][0]
        jobs.append(
            Job(_simulate_group, experiment, (runs,), key, _guess_s(experiment, first), first.label)
        )
    for group, ends in zip(groups.values(), workers.run("Simulating", jobs), strict=True):
        for equal, end in zip(group.values(), ends, strict=True):
            ended |= dict.fromkeys(equal, end)
    return ended


def _digests(experiment: Experiment, cell: PlannedCell) -> tuple[str, str]:
    """Return a digest of what decides a cell's sending, and one of what decides its outcome."""
    plan = cell.plan
    policy = None
    if plan is None or _replans(experiment, cell):
        policy = cell.policy, cell.budget
    scoring = cell.repeat, cell.budget.within
    whole = checksum([scoring, policy, plan and (plan.rules, plan.estimator.to_dict())])
    if policy or not plan or plan.timed or plan.estimator.remembers:
        return whole, whole
    return checksum([scoring, plan.rules]), whole


def _guess_s(experiment: Experiment, cell: PlannedCell) -> float:
    """Guess how long a cell runs, for the progress bar and to decide on workers."""
    round_s = 3e-4  # A controller is called in every round.
    if cell.plan:
        round_s = 1e-7 * len(cell.plan.sensors)
        if experiment.run.engine == "events":
            frame_s = 3e-5 if experiment.deployment(cell.repeat).mac.contends else 4e-6
            round_s = frame_s * cell.plan.predicted_frames_per_round
    return 0.01 + experiment.run.rounds * round_s


def _controller(experiment: Experiment, cell: PlannedCell) -> Controller | None:
    policy = None if cell.given else experiment.policy(cell.policy)
    return policy if isinstance(policy, Controller) else None


def _replans(experiment: Experiment, cell: PlannedCell) -> bool:
    return experiment.scenario.fusion.replan and not cell.given


def _simulate_group(experiment: Experiment, runs: list[tuple[PlannedCell, bool]]) -> list[Ended]:
    """Run cells that send alike, each with whether it keeps its answers."""
    if len(runs) > 1:
        plans = [(cell.plan, replay) for cell, replay in runs if cell.plan]
        repeat = runs[0][0].repeat
        network = experiment.deployment(repeat)
        streams = experiment.streams(repeat)
        with suppress(Infeasible):  # A user's code failed, which must not end the others' runs.
            run = replace(experiment.run, within=runs[0][0].budget.within)
            outcomes = simulate_alike(plans, experiment.world, network, run, streams)
            return [Ended(outcome) for outcome in outcomes]
    return [_simulate(experiment, cell, replay) for cell, replay in runs]


def _simulate(
    experiment: Experiment,
    cell: PlannedCell,
    replay: bool,
    trace: Trace | None = None,
) -> Ended:
    """Run one cell. With `fusion.replan`, a policy or controller starts again after each death."""
    network = experiment.deployment(cell.repeat)
    streams = experiment.streams(cell.repeat)
    problem, controller = experiment.problem(network), _controller(experiment, cell)
    plans: dict[frozenset[int], Plan | None] = {}  # Harvesting nodes come and go, again and again.

    def replan(healed: Deployment) -> Plan | None:
        with suppress(Infeasible):
            if controller:
                control.start(problem.without(healed.cut_off, healed.listening(share)))
            elif healed.dead not in plans:
                plans[healed.dead] = None
                budget = replace(cell.budget, nodes=None)  # Only the installed nodes are left.
                if budget.kind in ("match", "within") and cell.plan:
                    budget = budget.instead("energy_mj", cell.plan.predicted_energy_mj)
                left = problem.without(healed.cut_off, healed)
                plans[healed.dead] = allocate(left, budget, experiment.policy(cell.policy), streams)
        return plans.get(healed.dead)

    try:
        if controller:
            share = 1 / controller.asks_every
            problem = replace(problem, network=network.listening(share))
            control = RunningController(
                controller, problem, cell.budget, streams, network.spec.radio.request_mj
            )
        outcome = simulate(
            cell.plan or control,
            experiment.world,
            network,
            replace(experiment.run, within=cell.budget.within),
            streams,
            replan=replan if _replans(experiment, cell) else None,
            trace=trace,
            replay=replay,
        )
        if not controller:
            return Ended(outcome)
        plan = control.usual_plan(outcome.mse, outcome.energy_mj, outcome.lifetime_days)
    except Infeasible as error:
        return Ended(None, str(error))
    return Ended(outcome, None, plan, control.mean_replicas)


def first_round(experiment: Experiment, cell: PlannedCell, row: int) -> Timeline | None:
    """Return the timeline of a feasible cell, which has this index among the rows."""
    network = experiment.deployment(cell.repeat)
    streams = experiment.streams(cell.repeat)
    with suppress(Infeasible):
        return Timeline(
            row=row, spans=list(timeline(cell.made, experiment.world, network, streams))
        )
    return None
