"""Budgets of each kind, given plans, contention and replanning."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from sensimnet.core.errors import Infeasible, InputError
from sensimnet.planning import Budget, Problem, allocate
from tests.frontiers import cheapest_plans, given_plan
from tests.planning.networks import CrowdedNetwork, on_network, random_problem
from tests.planning.published import figure_2, power_plant

POLICIES = ["uniform", "uniform-refit", "lagrange", "greedy", "joint", "optimal"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("energy", 1), 'Did you mean "energy_mj"'),
        (("replicas", 2.5), "whole number"),
        (("replicas", -1), "0 or more"),
        (("replicas", True), "one number"),
        (("replicas", [4, 8]), "one number"),
        (("replicas", "8"), "numbers only"),
        (("energy_mj", float("nan")), "holds nan"),
        (("target_mse", float("inf")), "holds inf"),
        (("lifetime_days", 0), "above 0"),
        (("replicas", 8, -3), "lifetime_days is -3"),
    ],
)
def test_a_bad_budget_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Budget(*arguments)


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(
    ("budget", "possible"),
    [
        (Budget("energy_mj", 0.05), r"every sensor asleep.* 0\.0612 mJ"),
        (Budget("lifetime_days", 20_000), r'asleep.* node "AT" has a shelf life of 7300'),
        (Budget("target_mse", 25, 20_000), r'asleep.* node "AT" has a shelf life of 7300'),
        (Budget("target_mse", 20), r"within max_replicas; the floor.* 20\.7674"),
        (Budget("target_mse", 22, 700), r"is 24\.\d+, within a lifetime of 700 days"),
    ],
    ids=str,
)
def test_an_impossible_budget_says_what_is_possible(policy, budget, possible):
    with pytest.raises(Infeasible, match=possible):
        allocate(power_plant(max_replicas=30), budget, policy)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_plans_own_figures_are_budgets_that_it_meets(policy):
    problem = power_plant()
    plan = allocate(problem, Budget("energy_mj", 1.0), policy)
    again = allocate(problem, Budget("energy_mj", plan.predicted_energy_mj), policy)
    reaching = allocate(problem, Budget("target_mse", plan.predicted_mse), policy)
    lasting = allocate(problem, Budget("lifetime_days", plan.predicted_lifetime_days), policy)
    assert again.replicas.sum() == plan.replicas.sum() == reaching.replicas.sum()
    assert reaching.predicted_mse <= plan.predicted_mse
    assert lasting.replicas.tolist() == [plan.replicas.max()] * 4


@pytest.mark.parametrize("policy", POLICIES[:-1])
def test_a_target_takes_the_least_energy_at_which_the_policy_ever_reaches_it(policy):
    uneven = 0
    for seed in range(12):
        problem = random_problem(seed, sensors=4, most=6)
        plans, energy_mj = [], problem.energy_mj(problem.max_replicas)
        with suppress(Infeasible):
            while True:  # Every plan that the policy makes, from the dearest down.
                plans.append(allocate(problem, Budget("energy_mj", energy_mj), policy))
                energy_mj = plans[-1].predicted_energy_mj * (1 - 1e-9)
        errors = [plan.predicted_mse for plan in plans]
        uneven += errors != sorted(errors)
        targets = [error * (1 + 1e-9) + 1e-9 for error in errors[::3]]
        for target, found in zip(targets, cheapest_plans(problem, policy, targets), strict=True):
            least = min(plan.predicted_energy_mj for plan in plans if plan.predicted_mse <= target)
            assert found.predicted_energy_mj == pytest.approx(least)
    assert uneven or policy in ("greedy", "joint")


@pytest.mark.parametrize("policy", POLICIES)
def test_cheapest_plans_keep_their_order_and_a_further_limit(policy):
    plans = cheapest_plans(power_plant(), policy, [25, 1, 40, 22], "replicas", lifetime_days=700)
    assert [plan is None for plan in plans] == [False, True, False, True]
    assert plans[2].replicas.sum() < plans[0].replicas.sum()
    assert plans[0].predicted_mse <= 25
    assert plans[0].predicted_lifetime_days >= 700


def test_a_given_plan_is_predicted_like_any_other():
    fixed, refitted = (given_plan(power_plant(), [2, 2, 2, 2], refit) for refit in (False, True))
    assert (fixed.predicted_mse, refitted.predicted_mse) == pytest.approx((36.6429, 32.528), 2e-6)
    assert fixed.intercept == pytest.approx(454.609274)
    assert not fixed.proved


@pytest.mark.parametrize(
    ("replicas", "message"),
    [([1, 2], "2 values for 4"), ([1, 1.5, 1, 1], '1.5 for "V"'), ([1, 1, -1, 1], '-1 for "AP"')],
)
def test_a_bad_given_plan_is_refused(replicas, message):
    with pytest.raises(InputError, match=message):
        power_plant().mse(replicas)


def test_frames_must_fit_in_a_period():
    problem = power_plant()
    problem = on_network(problem, replace(problem.costs, available_us=8000.0))
    assert given_plan(problem, [7, 1, 1, 1]).replicas.sum() == 10
    with pytest.raises(Infeasible, match=r"needs 8\.8 ms .* room for 8 ms"):
        given_plan(problem, [8, 1, 1, 1])
    for policy in POLICIES:
        assert allocate(problem, Budget("replicas", 99), policy).replicas.sum() == 10
    with pytest.raises(Infeasible, match="within the frames that fit in a period"):
        allocate(problem, Budget("target_mse", 22), "optimal")


@pytest.mark.parametrize("policy", POLICIES)
def test_lost_sensors_get_nothing(policy):
    problem = power_plant(min_replicas=1)
    left = problem.without(np.array([True, False, False, False]), problem.network)
    plan = allocate(left, Budget("replicas", 9), policy)
    assert (plan.replicas[0], plan.replicas[1:].min() > 0, plan.replicas.sum()) == (0, True, 9)
    nothing = problem.without(np.full(4, True), problem.network)
    plan = allocate(nothing, Budget("energy_mj", 9), policy)
    assert plan.predicted_mse == pytest.approx(problem.moments.target_variance)


def crowded():
    problem = on_network(figure_2(), most=40)
    return replace(problem, network=CrowdedNetwork(problem.network, np.ones(4)))


def under_own_load(problem, plan):
    return replace(problem, network=problem.network.under_load(plan.replicas))


@pytest.mark.parametrize("policy", POLICIES)
def test_under_contention_a_plan_is_predicted_and_affordable_under_its_own_load(policy):
    problem = crowded()
    plan = allocate(problem, Budget("energy_mj", 1.5), policy)
    loaded = under_own_load(problem, plan)
    refit = policy in ("uniform-refit", "joint", "optimal")
    assert plan.predicted_mse == loaded.mse(plan.replicas, refit)
    assert plan.predicted_energy_mj == loaded.energy_mj(plan.replicas) <= 1.5
    # 0.2868 mJ for sleep and wake-ups, and N frames at 0.04255 (1 + N / 20): 15 fit, 16 do not.
    assert plan.replicas.sum() == 15 or policy == "optimal"
    assert (plan.prediction_exact, plan.mse_lower_bound, plan.proved) == (False, None, False)


def test_under_contention_optimal_is_no_worse_and_reaches_a_target():
    problem = crowded()
    spent = [allocate(problem, Budget("energy_mj", 1.5), policy) for policy in POLICIES]
    assert spent[-1].predicted_mse == min(plan.predicted_mse for plan in spent)
    joint, best = (allocate(problem, Budget("target_mse", 70), name) for name in POLICIES[-2:])
    assert under_own_load(problem, best).mse(best.replicas, refit=True) <= 70
    assert best.predicted_energy_mj <= joint.predicted_energy_mj
    assert best.energy_lower_bound_mj is None


@pytest.mark.parametrize("policy", POLICIES)
def test_under_contention_the_search_for_a_target_asks_for_few_loads(policy, monkeypatch):
    problem, loads, under_load = crowded(), set(), CrowdedNetwork.under_load
    monkeypatch.setattr(
        CrowdedNetwork,
        "under_load",
        lambda network, load: loads.add(load.tobytes()) or under_load(network, load),
    )
    plan = allocate(problem, Budget("replicas", 12), policy)
    loads.clear()
    [found] = cheapest_plans(problem, policy, [plan.predicted_mse], by="replicas")
    assert found.predicted_mse <= plan.predicted_mse * (1 + 1e-9)
    assert found.replicas.sum() <= 12
    assert len(loads) <= 10


def test_a_cap_that_cannot_bind_asks_for_no_long_curves():
    problem = Problem.from_model([3, 9, 7, 4], [2, 2, 4, 4])
    # This network refuses to give more than 520 replicas' curves.
    problem = on_network(problem, offset_variance=1, most=520)
    problem = replace(problem, max_replicas=np.full(4, 10_000))
    refitted = allocate(problem, Budget("replicas", 8), "uniform-refit").predicted_mse
    assert cheapest_plans(problem, "uniform", [refitted]) == [None]  # The offsets keep it above.
    assert cheapest_plans(problem, "optimal", [refitted])[0].replicas.sum() <= 8


def test_a_budget_that_only_an_idle_channel_could_meet_is_infeasible():
    problem = crowded()
    with pytest.raises(Infeasible, match="contending for the channel"):
        allocate(problem, Budget("energy_mj", problem.energy_mj([1, 1, 1, 1])), "greedy")


def test_a_given_plan_is_predicted_under_its_own_load():
    problem = crowded()
    plan = given_plan(problem, [5, 5, 5, 5])
    assert plan.predicted_mse == under_own_load(problem, plan).mse([5] * 4) != problem.mse([5] * 4)


def test_something_that_is_no_problem_is_refused():
    with pytest.raises(InputError, match=r"Problem\.from_model"):
        allocate("power-plant", Budget("replicas", 4), "greedy")


def test_a_network_that_drains_nothing_lasts_its_shelf_life():
    problem = Problem.from_model([1], 1)
    none = np.zeros(1)
    free = replace(problem.costs, sleep_mj=none, self_discharge_mj=none, battery_mj=none + 1)
    plan = allocate(on_network(problem, free), Budget("lifetime_days", 7300), "optimal")
    assert (plan.replicas.tolist(), plan.predicted_lifetime_days) == ([0], 7300)
