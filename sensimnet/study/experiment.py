"""One point of a sweep, built and checked: all that a worker needs to run its cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sensimnet.allocation import Budget, Policy, Problem, find_policy
from sensimnet.core.arrays import IntArray
from sensimnet.core.errors import InputError, listed
from sensimnet.core.model import LinearModel
from sensimnet.core.streams import Streams
from sensimnet.data import Rows
from sensimnet.data.world import DrawnWorld, World
from sensimnet.network import Deployment
from sensimnet.scenario.amounts import budget_values, run_rounds
from sensimnet.scenario.fusion import fusion_settings
from sensimnet.scenario.loading import Loaded, Point, blaming
from sensimnet.scenario.network import Site, build_site
from sensimnet.scenario.schema import Scenario
from sensimnet.scenario.schema.plans import PlanKeys
from sensimnet.scenario.unused import fault_keys
from sensimnet.scenario.values import find_name, spread, spread_all
from sensimnet.scenario.world import BuiltWorld, build_world, read_rows
from sensimnet.simulation import Fault, Run
from sensimnet.study.results import DataRecord


@dataclass(frozen=True)
class Given:
    """One of `[plans]`."""

    name: str
    replicas: tuple[int, ...]
    refit: bool


@dataclass(frozen=True, eq=False)
class Experiment:
    """A scenario's world, site, budgets and contestants."""

    sweep: dict[str, Any]
    scenario: Scenario
    data: DataRecord
    world: World
    site: Site
    model: LinearModel | None
    min_replicas: IntArray
    max_replicas: IntArray
    budgets: tuple[Budget, ...]
    policies: tuple[Policy, ...]
    given: tuple[Given, ...]
    run: Run
    warnings: tuple[str, ...]

    def streams(self, repeat: int) -> Streams:
        return Streams(self.scenario.run.seed, repeat)

    def deployment(self, repeat: int) -> Deployment:
        return self.site.deploy(self.streams(repeat))

    def problem(self, deployment: Deployment) -> Problem:
        """Return what a policy sees of this world and network."""
        typed = self.scenario.model
        return Problem(
            self.world.moments,
            deployment,
            self.min_replicas,
            self.max_replicas,
            self.model,
            keep_intercept=typed is not None and typed.intercept is not None,
            fusion=fusion_settings(self.scenario),
        )


def prepare(loaded: Loaded) -> list[Experiment]:
    """Build every point of the sweep, so that any mistake shows before anything runs."""
    read: dict[str, Rows | None] = {}
    worlds: dict[str, BuiltWorld] = {}
    experiments = []
    with blaming(loaded.origin):
        for point in loaded.points:
            scenario = point.scenario
            rows_key = repr((scenario.data, scenario.sensors.names))
            if rows_key not in read:
                read[rows_key] = read_rows(scenario)
            noise = scenario.sensors if scenario.data.noise_included else None
            world_key = repr((rows_key, scenario.run.seed, noise))
            if world_key not in worlds:
                worlds[world_key] = build_world(scenario, read[rows_key])
            experiments.append(_experiment(point, read[rows_key], worlds[world_key]))
    return experiments


def _experiment(point: Point, rows: Rows | None, built: BuiltWorld) -> Experiment:
    scenario, world = point.scenario, built.world
    names = world.moments.names
    site = build_site(scenario, world)
    kind, values, beside = budget_values(scenario)
    budgets = tuple(Budget(kind, value, **beside) for value in values) if kind else ()
    fewest, most = _replica_range(scenario, names)
    return Experiment(
        sweep=point.sweep,
        scenario=scenario,
        data=_data_record(scenario, rows, built),
        world=world,
        site=site,
        model=_model(scenario, names) or built.model,
        min_replicas=fewest,
        max_replicas=most,
        budgets=budgets,
        policies=_policies(scenario),
        given=tuple(_given_plans(scenario, names)),
        run=Run(
            rounds=run_rounds(scenario.run),
            engine=scenario.run.engine,
            fill=scenario.fusion.fill,
            faults=tuple(_faults(scenario, site)),
        ),
        warnings=built.warnings + site.warnings,
    )


def _data_record(scenario: Scenario, rows: Rows | None, built: BuiltWorld) -> DataRecord:
    data = scenario.data
    if rows is None:
        label = data.target if isinstance(data.target, str) else "y"
        return DataRecord(
            source="synthetic",
            sha256=None,
            rows_read=None,
            rows_used=None,
            target=label,
            drawn=True,
        )
    return DataRecord(
        source=str(data.file),
        sha256=rows.sha256,
        rows_read=rows.rows_read,
        rows_used=len(rows.y),
        target=rows.target,
        drawn=isinstance(built.world, DrawnWorld),
        test_rows=built.test_rows,
        split=built.split,
        layout=rows.layout,
        rows_dropped=rows.dropped,
    )


def _model(scenario: Scenario, names: tuple[str, ...]) -> LinearModel | None:
    if scenario.model is None:
        return None
    coefficients = spread_all(scenario.model.coefficients, names, "model.coefficients")
    return LinearModel(np.array(coefficients), scenario.model.intercept or 0.0)


def _replica_range(scenario: Scenario, names: tuple[str, ...]) -> tuple[IntArray, IntArray]:
    fewest = np.array(spread(scenario.sensors.min_replicas, names, "sensors.min_replicas", 0))
    most = np.array(spread(scenario.sensors.max_replicas, names, "sensors.max_replicas", 255))
    if crossed := [name for name, wrong in zip(names, fewest > most, strict=True) if wrong]:
        raise InputError(
            f"sensors.min_replicas is above sensors.max_replicas for {listed(crossed)}. "
            "Lower the one or raise the other."
        )
    return fewest, most


def _policies(scenario: Scenario) -> tuple[Policy, ...]:
    """Return each named policy once. The name of one of `[plans]` may stand in the list too."""
    found = [_policy(name) for name in scenario.run.policies if name not in scenario.plans]
    return tuple({policy.name: policy for policy in found}.values())


def _policy(name: str) -> Policy:
    try:
        return find_policy(name)
    except InputError as error:
        try:
            return find_policy(name.strip().lower())
        except InputError:
            raise InputError(f"run.policies: {error}") from None


def _given_plans(scenario: Scenario, names: tuple[str, ...]) -> Iterator[Given]:
    for name, plan in scenario.plans.items():
        if name in Scenario().run.policies or not name.strip():
            raise InputError(f'[plans] has a plan named "{name}". Give it a name of its own.')
        typed, refit = (plan.replicas, plan.refit) if isinstance(plan, PlanKeys) else (plan, False)
        yield Given(name, tuple(spread(typed, names, f"plans.{name}", 0)), refit)


def _faults(scenario: Scenario, site: Site) -> Iterator[Fault]:
    nodes = [node.name for node in site.blueprint.nodes]
    sensors = [sensor.name for sensor in site.blueprint.sensors]
    for number, typed in enumerate(scenario.faults, start=1):
        key = f"faults[{number}]"
        for name in fault_keys(typed.kind):
            if getattr(typed, name) is None:
                raise InputError(f'{key}.{name} is missing. A "{typed.kind}" fault needs it.')
        if typed.end_s is not None and typed.end_s <= typed.start_s:
            raise InputError(f"{key}.end_s is not after start_s. Raise it, or leave it out.")
        dead = typed.kind == "dead"
        yield Fault(
            kind=typed.kind,
            node=find_name(str(typed.node), nodes, f"{key}.node", "node") if dead else None,
            sensor=None
            if dead
            else find_name(str(typed.sensor), sensors, f"{key}.sensor", "sensor"),
            start_s=typed.start_s,
            end_s=typed.end_s,
            value=typed.value or 0.0,
            drift_per_day=typed.drift_per_day or 0.0,
        )
