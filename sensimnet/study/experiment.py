"""One point of a sweep with all that competes in it: what a worker needs to run its cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import product

import numpy as np

from sensimnet.core.aliases import ByName
from sensimnet.core.by_name import find_name
from sensimnet.core.ends import delay_of
from sensimnet.core.errors import InputError
from sensimnet.core.installation import Installation
from sensimnet.core.series import Series
from sensimnet.network import Deployment
from sensimnet.planning import Budget, Policy, Problem, find_policy
from sensimnet.planning.policies.control import Controller
from sensimnet.planning.problem import TrainingLog
from sensimnet.planning.solve import GivenPlan
from sensimnet.rules import OUR_KINDS, RULES
from sensimnet.scenario.aims import (
    alarm_of,
    budget_values,
    budgets_of,
    fusion_settings,
    has_timed_plan,
    plan_rules,
)
from sensimnet.scenario.loading import Loaded, blaming
from sensimnet.scenario.schema import POLICIES, PlanKeys, Scenario
from sensimnet.scenario.setup import Setup, set_up
from sensimnet.scenario.values import as_list
from sensimnet.scenario.world import true_moments
from sensimnet.study.results import DataRecord


@dataclass(frozen=True, eq=False)
class Experiment(Setup):
    """A setup, and its budgets, policies and given plans."""

    budgets: tuple[Budget, ...]
    policies: tuple[Policy, ...]
    given: tuple[GivenPlan, ...]
    baseline: str | None  # The name of one of them.

    def problem_in(self, repeat: int) -> Problem:
        """Return what a policy sees of one repeat's network."""
        return _problem(self, self.deployment(repeat))

    def problem(self, deployment: Deployment) -> Problem:
        """Return what a policy sees of a network."""
        return _problem(self, deployment)

    @cached_property
    def test_rows(self) -> Series:
        """The held-out rows, on which a saving is measured."""
        assert self.built.held_out is not None
        return self.built.held_out.thinned()

    def policy(self, name: str) -> Policy:
        """Return one of its policies, which a worker may know from nowhere else, or one of ours."""
        return next((each for each in self.policies if each.name == name), None) or find_policy(
            name
        )

    @cached_property
    def reference_errors(self) -> ByName:
        """The errors that a row's own is to be read against, by field."""
        trained = self.world.moments
        tested = self.world.test_moments
        best = trained.least_squares()
        return {
            "mse_floor": trained.mse(best),
            "test_mse_floor": tested.floor(),
            "noiseless_mse": tested.mse(best),
            "mean_only_mse": tested.mse(trained.unbiased(np.zeros_like(best.coefficients))),
        }

    @cached_property
    def data(self) -> DataRecord:
        """Where the rows came from."""
        data = self.scenario.data
        rows = self.rows
        built = self.built
        targets = list(self.world.moments.target_names)
        alarm = alarm_of(data)
        drawn = targets[0] if len(targets) == 1 else "all sensors"
        return DataRecord(
            source=", ".join(as_list(data.file or "synthetic")),
            sha256=rows.sha256 if rows else None,
            rows_read=rows.rows_read if rows else None,
            rows_used=len(rows.y) if rows else None,
            target=(rows.target if rows else drawn) + (f" {alarm}" if alarm else ""),
            targets=targets,
            unit=None if alarm else data.unit,
            units=self.units,
            drawn=rows is None or (data.noise_included and not self.timed),
            test_rows=len(built.held_out) * bool(built.split) if built.held_out else None,
            split=built.split,
            layout=rows.layout if rows else None,
            rows_dropped=rows.dropped if rows else {},
        )


def prepare(
    loaded: Loaded, timed: bool = False, installed: Installation | None = None
) -> list[Experiment]:
    """Build every point of the sweep, so that any mistake shows before anything runs.

    With `timed`, rows are consecutive even if no plan of the scenario's own needs them so.
    For a stored plan, the network is built as that plan is `installed`.
    """
    with blaming(loaded.origin):
        setups = set_up(loaded, lambda scenario: timed or _is_timed(scenario), installed)
        return [_experiment(setup) for setup in setups]


@lru_cache(maxsize=2)  # Policies share the tables that a problem builds.
def _problem(setup: Experiment, deployment: Deployment) -> Problem:
    scenario = setup.scenario
    world = setup.world
    typed = setup.scenario.model
    series = world.series and world.series.thinned()
    log = None
    if training := setup.built.training:
        moments_of = partial(true_moments, scenario, world.moments)
        log = TrainingLog(
            series or training.thinned(), moments_of, setup.timed or not training.noisy
        )
    elif world.sample:  # An alarm on drawn rows, whose target is no Gaussian.
        log = TrainingLog(world.sample, partial(true_moments, scenario, world.moments), whole=False)
    asked = any(budget.kind in ("match", "within") for budget in setup.budgets)
    return Problem(
        world.moments,
        deployment,
        setup.min_replicas,
        setup.max_replicas,
        setup.model,
        keep_intercept=typed is not None and typed.intercept is not None,
        # An alarm on drawn rows brings a sample, since its target is not Gaussian.
        rows=series if log else series or world.sample,
        fusion=fusion_settings(scenario),
        heartbeat=setup.heartbeat,
        devices=setup.devices,
        log=log,
        steadied=bool(
            setup.timed and series and setup.rows and (asked or world.moments.presence is not None)
        ),
    )


def _experiment(setup: Setup) -> Experiment:
    scenario = setup.scenario
    policies = _policies(scenario)
    for device, policy in product(set(filter(None, setup.devices)), policies):
        own_rule = policy.name in RULES.keys() - OUR_KINDS
        if own_rule or isinstance(policy, Controller) or policy.name in device.refused_policies:
            raise InputError(
                f'run.policies: a stock {device.name} device cannot do what "{policy.name}" asks '
                "of it. Leave that policy out, or use custom nodes."
            )
    given = tuple(_given_plans(setup))
    if (baseline := scenario.run.baseline) is not None:
        names = [policy.name for policy in policies] + [plan.name for plan in given]
        baseline = find_name(baseline, names, "run.baseline", "listed policy or plan")
    budgets = tuple(
        Budget(**each) for each in budgets_of(scenario, setup.world.moments.target_names)
    )
    return Experiment(
        **vars(setup),
        budgets=budgets,
        policies=policies,
        given=given,
        baseline=baseline,
    )


def _is_timed(scenario: Scenario) -> bool:
    fusion = fusion_settings(scenario)
    remembers = fusion.recalibrate_rounds is not None or fusion.fill == "kalman"
    plannable = scenario.budget.replicas is None  # No timed policy takes that budget.
    timed_policy = plannable and any(policy.timed for policy in _policies(scenario))
    # Gaussian rows in place of a noisy log's would have none of its curves and tails.
    replays = fusion.model is not None and scenario.data.noise_included and bool(scenario.data.file)
    return remembers or timed_policy or replays or has_timed_plan(scenario)


def _policies(scenario: Scenario) -> tuple[Policy, ...]:
    """Return each named policy once. The name of one of `[plans]` may stand in the list too."""
    found = [_policy(name) for name in scenario.run.policies if name not in scenario.plans]
    return tuple({policy.name: policy for policy in found}.values())


def _policy(name: str) -> Policy:
    """Find a policy by its name as it is, or else in small letters."""
    with blaming("run.policies"):
        return find_policy(name if _names_policy(name) else name.strip().lower())


def _names_policy(name: str) -> bool:
    try:
        return bool(find_policy(name))
    except InputError:
        return False


def _given_plans(setup: Setup) -> Iterator[GivenPlan]:
    scenario = setup.scenario
    names = setup.world.moments.names
    for name, plan in scenario.plans.items():
        competes = name in scenario.run.policies and budget_values(scenario)[0]
        if name in POLICIES or (competes and _names_policy(name)) or not name.strip():
            raise InputError(
                f'[plans] has a plan named "{name}", which could not be told from a policy. '
                "Give it a name of its own."
            )
        refit = isinstance(plan, PlanKeys) and plan.refit
        rules = setup.on_devices(plan_rules(scenario, name, names), f"plans.{name}")
        if alarm_of(scenario.data) and delay_of(rules):
            raise InputError(
                f"plans.{name} has a delay, which cannot stand beside an alarm, whose answer is "
                "due at once. Remove the one or the other."
            )
        yield GivenPlan(name, refit=refit, rules=rules)
