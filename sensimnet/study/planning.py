"""Planning the cells of a study: a row for each policy, budget and repeat."""

from collections.abc import Iterator, Sequence
from typing import Any

from sensimnet.allocation import (
    Budget,
    Policy,
    Problem,
    allocate_each,
    cheapest_plans,
    find_policy,
    given_plan,
)
from sensimnet.core.errors import Infeasible
from sensimnet.core.plan import Plan
from sensimnet.network import Deployment
from sensimnet.study.experiment import Experiment, Given
from sensimnet.study.fingerprints import is_built_in, policy_fingerprint
from sensimnet.study.jobs import Job
from sensimnet.study.results import BASELINES, Alternative, Match, NodeRecord, PlanRow

NEARLY = 1.01


def planning_jobs(experiment: Experiment) -> Iterator[Job[list[PlanRow]]]:
    """Yield the jobs that plan an experiment, in the order of its rows."""
    sensors = len(experiment.world.moments.names)
    for repeat in range(experiment.scenario.run.repeats):
        for policy in experiment.policies if experiment.budgets else ():
            # Our policies share work between budgets. A user's may be slow, so each is saved alone.
            budgets = experiment.budgets
            for group in [budgets] if is_built_in(policy) else [(budget,) for budget in budgets]:
                identity = (repeat, policy_fingerprint(policy), group)
                guess_s = len(group) * sensors * (0.01 if policy.name == "optimal" else 0.001)
                label = f'"{policy.name}"' + (f" for {group[0]}" if len(group) == 1 else "")
                arguments = (repeat, policy, group)
                yield Job(_policy_rows, experiment, arguments, identity, guess_s, label)
        for given in experiment.given:
            cell = (repeat, given)
            yield Job(_given_rows, experiment, cell, cell, guess_s=0.001, label=f'"{given.name}"')


def _policy_rows(
    experiment: Experiment, repeat: int, policy: Policy, budgets: Sequence[Budget]
) -> list[PlanRow]:
    deployment = experiment.deployment(repeat)
    problem = experiment.problem(deployment)
    plans = allocate_each(problem, budgets, policy, experiment.streams(repeat))
    feasible = {
        budget: plan for budget, plan in zip(budgets, plans, strict=True) if isinstance(plan, Plan)
    }
    others = _alternatives(experiment, problem, policy, feasible) if repeat == 0 else {}
    common = _common_fields(experiment, repeat, deployment)
    return [
        PlanRow(
            policy=policy.name,
            budget_kind=budget.kind,  # type: ignore[arg-type]
            budget=budget.value,
            **common,
            **_plan_fields(deployment, plan),
            at_max_replicas=_capped(problem, plan),
            **others.get(budget, {}),
        )
        for budget, plan in zip(budgets, plans, strict=True)
    ]


def _given_rows(experiment: Experiment, repeat: int, given: Given) -> list[PlanRow]:
    deployment = experiment.deployment(repeat)
    plan = _given_plan(experiment.problem(deployment), given)
    return [
        PlanRow(
            policy=given.name,
            budget_kind="replicas",
            budget=sum(given.replicas),
            given=True,
            **_common_fields(experiment, repeat, deployment),
            **_plan_fields(deployment, plan),
        )
    ]


def _given_plan(problem: Problem, given: Given) -> Plan | Infeasible:
    try:
        return given_plan(problem, given.replicas, given.refit)
    except Infeasible as error:
        return error


def _common_fields(experiment: Experiment, repeat: int, deployment: Deployment) -> dict[str, Any]:
    """Return what all the rows of one repeat have."""
    return {
        "sweep": experiment.sweep,
        "repeat": repeat,
        "sensors": list(experiment.world.moments.names),
        "mse_floor": experiment.world.moments.floor(),
        "test_mse_floor": experiment.world.test_moments.floor(),
        "sleep_mj": float(deployment.costs.sleep_mj.sum()),
    }


def _plan_fields(deployment: Deployment, plan: Plan | Infeasible) -> dict[str, Any]:
    if isinstance(plan, Infeasible):
        return {"feasible": False, "reason": str(plan)}
    blueprint = deployment.blueprint
    return {
        **{name: value for name, value in vars(plan).items() if name != "sensors"},
        "replicas": plan.replicas.tolist(),
        "coefficients": plan.coefficients.tolist(),
        "nodes": _nodes(deployment, plan),
        "fusion_position_m": blueprint.positions.get(blueprint.fusion_node),
    }


def _nodes(deployment: Deployment, plan: Plan) -> dict[str, NodeRecord]:
    blueprint = deployment.blueprint
    costs = deployment.under_load(plan.replicas).costs
    lifetime_days = costs.node_lifetime_days(costs.node_energy_mj(plan.replicas))
    slots, names = deployment.node_slots(plan.replicas), blueprint.radio_names
    carried: dict[str, list[str]] = {name: [] for name in names}
    for sensor in blueprint.sensors:
        carried[sensor.node].append(sensor.name)
    return {
        name: NodeRecord(
            sensors=carried[name],
            position_m=blueprint.positions.get(name),
            next_hop=names[deployment.next_hop[node]] if deployment.routed[node] else None,
            slot=slots[node],
            lifetime_days=lifetime_days[node],
        )
        for node, name in enumerate(costs.nodes)
    }


def _capped(problem: Problem, plan: Plan | Infeasible) -> list[str]:
    if isinstance(plan, Infeasible):
        return []
    at_cap = (plan.replicas == problem.max_replicas) & (plan.replicas > 0)
    return [name for name, capped in zip(problem.names, at_cap, strict=True) if capped]


def _alternatives(
    experiment: Experiment, problem: Problem, policy: Policy, plans: dict[Budget, Plan]
) -> dict[Budget, dict[str, Any]]:
    """Find what the policy needs for each baseline's error, and for nearly its own."""
    if not plans:
        return {}
    first = next(iter(plans))
    baselines = _baselines(experiment, problem, list(plans))
    errors = [plan.predicted_mse for named in baselines.values() for plan in named.values()]

    def cheapest(by: str, targets: list[float]) -> dict[float, Plan | None]:
        found = cheapest_plans(
            problem, policy, targets, by, first.least_days, experiment.streams(0)
        )
        return dict(zip(targets, found, strict=True))

    least = cheapest("energy_mj", errors + [NEARLY * plan.predicted_mse for plan in plans.values()])
    fewest = cheapest("replicas", errors) if first.kind == "replicas" else {}
    fields: dict[Budget, dict[str, Any]] = {}
    for budget, own in plans.items():
        matches = {}
        for name, baseline in baselines[budget].items():
            error = baseline.predicted_mse
            # Under `target_mse` both plans already answer one question: the least energy for it.
            asked = budget.kind == "target_mse" and name in BASELINES
            matches[name] = Match(
                baseline=_alternative(baseline),
                least_energy=_alternative(own) if asked else _cheaper(least[error], own, error),
                fewest_replicas=_alternative(plan) if (plan := fewest.get(error)) else None,
            )
        nearly = NEARLY * own.predicted_mse
        fields[budget] = {
            "matches": matches,
            "within_1_percent": _cheaper(least[nearly], own, nearly),
        }
    return fields


def _baselines(
    experiment: Experiment, problem: Problem, budgets: list[Budget]
) -> dict[Budget, dict[str, Plan]]:
    """Return the plans to measure against at each budget: equal replicas, and the user's own."""
    by_name = {name: allocate_each(problem, budgets, find_policy(name)) for name in BASELINES}
    for given in experiment.given:
        by_name[given.name] = [_given_plan(problem, given)] * len(budgets)
    return {
        budget: {
            name: plan for name, plans in by_name.items() if isinstance(plan := plans[place], Plan)
        }
        for place, budget in enumerate(budgets)
    }


def _cheaper(found: Plan | None, own: Plan, target_mse: float) -> Alternative | None:
    """Return what the search found, unless the row's own plan does as well for less."""
    reaching = [plan for plan in (own if own.predicted_mse <= target_mse else None, found) if plan]
    if not reaching:
        return None
    return _alternative(min(reaching, key=lambda plan: plan.predicted_energy_mj))


def _alternative(plan: Plan) -> Alternative:
    return Alternative(
        replicas=plan.replicas.tolist(),
        mse=plan.predicted_mse,
        energy_mj=plan.predicted_energy_mj,
        lifetime_days=plan.predicted_lifetime_days,
    )
