"""Making the rows of the results from plans and outcomes, and pooling them over repeats."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from sensimnet.core.aliases import Fields, Interval
from sensimnet.core.ends import Ends
from sensimnet.core.intervals import interval_95, margin_95
from sensimnet.core.plan import RULE_KEYS, Plan, forecast_fields
from sensimnet.network import Deployment
from sensimnet.planning.evaluate import guaranteed_targets
from sensimnet.simulation import Outcome
from sensimnet.simulation.engine import make_schedule
from sensimnet.study.cells import PlannedCell
from sensimnet.study.experiment import Experiment
from sensimnet.study.results import Cell, PlanRow, RunRow, Summary


def plan_row(experiment: Experiment, cell: PlannedCell) -> PlanRow:
    """Return the row of a cell that is only planned."""
    return PlanRow(**row_fields(experiment, cell))


def run_row(
    experiment: Experiment, cell: PlannedCell, outcome: Outcome | None, replay: bool = False
) -> RunRow:
    """Return the row of a cell with its simulated figures, if it has any."""
    fields = row_fields(experiment, cell, outcome)
    if not replay:
        fields.pop("replay", None)
    return RunRow(**fields)


def row_fields(experiment: Experiment, cell: PlannedCell, outcome: Outcome | None = None) -> Fields:
    """Return a row's fields. Those of a plan and an outcome that a row has are taken by name."""
    network = experiment.deployment(cell.repeat)
    if cell.mean_replicas is not None:
        network = network.listening()
    fields: Fields = {
        "policy": cell.policy,
        "budget_kind": cell.budget.kind,
        "budget": cell.budget.value,
        "sweep": experiment.sweep,
        "given": cell.given,
        "repeat": cell.repeat,
        "sensors": list(experiment.world.moments.names),
        "sleep_mj": float(network.costs.sleep_mj.sum()),
        **experiment.reference_errors,
    }
    plan = cell.plan
    if plan is None:
        return fields | {"feasible": False, "reason": cell.reason}
    installed = network.costs.installed(plan.replicas > 0)
    at_cap = (plan.replicas == experiment.max_replicas) & (plan.replicas > 0) & (not cell.given)
    problem = experiment.problem_in(cell.repeat)
    moments = experiment.world.moments
    rules = dict(zip(plan.sensors, plan.rules, strict=True))
    fields |= forecast_fields(plan) | {
        "replicas": plan.replicas.tolist(),
        "coefficients": plan.coefficients.tolist(),
        "intercept": np.asarray(plan.intercept).tolist(),
        **backtest_fields(cell),
        "rules": {name: rule.model_dump(mode="json") for name, rule in rules.items()},
        "rule_sentences": {
            name: rule.sentence(experiment.scenario.run.period_s, experiment.units.get(name))
            for name, rule in rules.items()
            if plan.timed
        },
        "delay_s": plan.delay * network.costs.period_s or None,
        "measured_targets": [
            moments.target_names[t] for t, s in moments.sensor_targets.items() if plan.replicas[s]
        ],
        "guaranteed_targets": guaranteed_targets(problem, plan, cell.budget.within),
        "model_name": plan.model_name,
        "cut": plan.cut,
        "expected_linear_mse": cell.linear_mse,
        "sleep_mj": float(network.costs.sleep_mj[installed].sum()),
        "nodes_used": int(installed.sum()),
        "at_max_replicas": [plan.sensors[index] for index in np.flatnonzero(at_cap)],
        "mean_replicas": cell.mean_replicas,
        "bit_copies": bit_copies(network, plan),
        "matches": cell.matches,
        "within_1_percent": cell.within_1_percent,
        "nodes": node_fields(network, plan),
        "fusion_position_m": network.spec.positions.get(network.spec.fusion_node),
        **network.mac.row_fields(),
    }
    if within := cell.budget.within:
        fields["within_by_target"] = dict(zip(moments.target_names, within, strict=True))
        fields["within_share"] = cell.budget.within_share
    if plan.timed:
        columns = [
            (r.every, r.phase, r.level_smoothing, r.deadband, r.heartbeat) for r in plan.rules
        ]
        fields |= zip(RULE_KEYS, map(list, zip(*columns, strict=True)), strict=True)
    if outcome is None:
        return fields
    for name, node in fields["nodes"].items():
        node |= _simulated_node(outcome, name, node.keys())
    simulated = {
        name: value for name, value in vars(outcome).items() if name in RunRow.model_fields
    }
    return fields | simulated | _over_asked_life(experiment, outcome, cell)


def bit_copies(network: Deployment, plan: Plan) -> list[list[int]] | None:
    """Return the copies of each sensor's bits, where the link has a code."""
    copies: list[list[int]] = [[] for _ in plan.sensors]
    for index, (sensor, rule) in enumerate(zip(network.spec.sensors, plan.rules, strict=True)):
        frames = 1 if rule.one_frame else sensor.frames(rule.replicas)
        if rule.replicas and (code := network.link.code(network, index, frames)):
            copies[index] = list(code.copies)
    return copies if any(copies) else None


def backtest_fields(cell: PlannedCell) -> Fields:
    """Return the error to expect of a cell on later rows."""
    return {
        "expected_mse": cell.expected_mse,
        "expected_mse_range": cell.expected_range,
    }


def node_fields(network: Deployment, plan: Plan, all_optional: bool = False) -> dict[str, Fields]:
    """Return what a row, and a plan file, say of each node."""
    spec = network.spec
    costs = network.costs
    costs = replace(costs, optional=True) if all_optional else costs
    assert plan.predicted_node_energy_mj is not None
    installed = costs.installed(plan.replicas > 0)
    lifetime_days = costs.node_lifetime_days(plan.predicted_node_energy_mj)
    names = spec.radio_names
    turns = make_schedule(network, Ends(plan.rules, network.wiring)).wanted
    further = network.mac.node_fields(network, turns)
    further |= network.supply.node_fields(plan.predicted_node_energy_mj)
    if plan.predicted_duty_cycle is not None:
        further["duty_cycle"] = plan.predicted_duty_cycle.tolist()
    return {
        name: {
            "sensors": [plan.sensors[index] for index in np.flatnonzero(costs.carries[node])],
            "position_m": spec.positions.get(name),
            "next_hop": names[network.next_hop[node]] if network.routed[node] else None,
            "lifetime_days": lifetime_days[node],
            "installed": bool(installed[node]),
            **{field: values[node] for field, values in further.items()},
        }
        for node, name in enumerate(costs.nodes)
    }


def _simulated_node(outcome: Outcome, name: str, planned: Collection[str]) -> Fields:
    """Return a node's life in a run, and those shares of its time that were `planned` fields."""
    state_us = outcome.node_state_us[name]
    total_us = sum(state_us.values())
    dead_us = state_us["dead"]
    shares = {
        "duty_cycle": state_us["transmit"] / max(total_us - dead_us, 1),
        "live_share": 1 - dead_us / total_us,
    }
    return {field: share for field, share in shares.items() if field in planned} | {
        "lifetime_days": outcome.node_lifetime_days[name],
        "death_day": outcome.node_death_day.get(name),
        **outcome.node_fields.get(name, {}),
    }


def _over_asked_life(experiment: Experiment, outcome: Outcome, cell: PlannedCell) -> Fields:
    """Return the error until the day that the budget asked for, where the run goes on past it."""
    beside = {budget.least_days for budget in experiment.budgets}
    asked_days = cell.budget.least_days or (beside.pop() if len(beside) == 1 else None)
    days = np.array(outcome.history["day"])
    errors = outcome.history["mse"]
    if asked_days is None or days[-1] <= asked_days:
        return {}
    # Whole blocks only: a node that dies just after that day must not count.
    blocks = max(int(days.searchsorted(asked_days, side="right")), 1)
    error = np.average(errors[:blocks], weights=np.diff(days[:blocks], prepend=0))
    return {"asked_days": asked_days, "asked_life_mse": float(error)}


_MEANS = [
    name
    for name, field in Summary.model_fields.items()
    if field.annotation == float | None and name in RunRow.model_fields
] + ["expected_mse_range"]


def summarise(rows: Sequence[PlanRow], same_rows: bool = False) -> list[Summary]:
    """Pool each cell's repeats. With `same_rows`, they all met the same rows of a log."""
    cells: dict[str, list[PlanRow]] = {}
    for row in rows:
        cells.setdefault(row.key, []).append(row)
    return [_pooled(repeats, same_rows) for repeats in cells.values()]


def _pooled(repeats: list[PlanRow], same_rows: bool) -> Summary:
    feasible = [row for row in repeats if row.feasible]

    def column(name: str) -> list[Any]:
        values = [getattr(row, name, None) for row in feasible]
        return [] if None in values else values

    means = {name: np.mean(values, axis=0).tolist() for name in _MEANS if (values := column(name))}
    return Summary(
        **repeats[0].model_dump(include=set(Cell.model_fields)),
        **means,
        repeats=len(repeats),
        infeasible=len(repeats) - len(feasible),
        mse_ci95=_pooled_interval(column("mse"), column("mse_ci95"), same_rows),
        energy_ci95_mj=interval_95(column("energy_mj")),
        lifetime_ci95_days=interval_95(column("lifetime_days")),
    )


def _pooled_interval(
    errors: list[float], intervals: list[Interval], same_rows: bool
) -> Interval | None:
    """Return the 95% interval for the mean error of some runs, given each run's own.

    A run's interval covers both its noise and the luck of its rows. Repeats on the `same_rows`
    draw only the noise afresh, so their spread measures that part. The rest belongs to the rows,
    and no number of repeats makes it smaller.
    """
    if len(errors) < 2:
        return intervals[0] if intervals else None
    own = np.ptp(intervals, axis=1).mean() / 2
    of_rows = same_rows * max(own**2 - 1.96**2 * np.var(errors, ddof=1), 0.0)
    margin = float(np.sqrt(margin_95(errors) ** 2 + of_rows))
    return max(fmean(errors) - margin, 0.0), fmean(errors) + margin
