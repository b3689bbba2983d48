"""`optimal` beyond the reach of exhaustive search, and what it says of its plans."""

from dataclasses import replace

import numpy as np
import pytest

import sensimnet as sn
from sensimnet.planning import Budget, Problem, allocate
from sensimnet.planning.policies.optimal.options import Effort, movable_diagonal
from tests.frontiers import allocate_each, cheapest_plans
from tests.planning.networks import on_network, random_field, tree_costs
from tests.planning.published import figure_2, power_plant


def best(problem, kind, value, lifetime_days=None):
    return allocate(problem, Budget(kind, value, lifetime_days), "optimal")


@pytest.mark.parametrize(("sensors", "total"), [(8, 16), (12, 6), (12, 24), (12, 300), (20, 40)])
def test_small_fields_are_proved(sensors, total):
    for seed in range(3):
        plan = best(random_field(sensors, seed), "replicas", total)
        assert plan.proved
        assert plan.mse_lower_bound == pytest.approx(plan.predicted_mse, rel=2e-9)


@pytest.mark.parametrize("sensors", [30, 80, 200])
def test_the_first_box_alone_leaves_large_fields_within_half_a_percent(sensors, monkeypatch):
    monkeypatch.setattr(Effort, "for_proof", lambda sensors: Effort(0))
    plan = best(random_field(sensors, seed=0), "replicas", 2 * sensors)
    assert 0.995 * plan.predicted_mse <= plan.mse_lower_bound <= plan.predicted_mse


def test_a_search_that_is_cut_short_says_so_and_repeats_itself(monkeypatch):
    monkeypatch.setattr(Effort, "for_proof", lambda sensors: Effort(20_000))
    first, second = (best(random_field(60, seed=1), "energy_mj", 5) for _ in range(2))
    assert not first.proved
    assert first.mse_lower_bound < first.predicted_mse * (1 - 1e-6)
    assert first.replicas.tolist() == second.replicas.tolist()
    assert first.mse_lower_bound == second.mse_lower_bound


def test_the_frontier_never_rises_even_without_proofs(monkeypatch):
    monkeypatch.setattr(Effort, "for_proof", lambda sensors: Effort(0))
    budgets = [Budget("energy_mj", value) for value in np.linspace(2.2, 2.0, 9)]
    errors = [plan.predicted_mse for plan in allocate_each(random_field(25, 2), budgets, "optimal")]
    assert errors == sorted(errors)


def test_thousands_of_replicas_follow_the_square_root_rule():
    problem = figure_2(covariance=1e4, max_replicas=10_000)
    plan = best(problem, "replicas", 6000)
    merit = problem.coefficients * np.sqrt(problem.noise_variance)
    assert plan.proved
    assert plan.replicas == pytest.approx(6000 * merit / merit.sum(), abs=1)


def test_identical_sensors_are_proved_without_trying_every_tie():
    plan = best(Problem.from_model(np.ones(30), noise_variance=1), "replicas", 75)
    assert plan.proved
    assert sorted(plan.replicas) == [2] * 15 + [3] * 15


def test_a_generous_budget_buys_nothing_that_gains_nothing():
    """One sensor is noiseless, one does not matter, one is constant, and one is never heard."""
    problem = Problem.from_model([1, 0, 1, 1, 1], [0, 1, 1, 1, 1], covariance=[1, 1, 0, 1, 1])
    problem = on_network(problem, delivery=np.array([1, 1, 1, 0, 1]), most=20)
    for total in 50, 1000:
        assert best(problem, "replicas", total).replicas.tolist() == [1, 0, 0, 0, 20]


def test_noiseless_sensors_of_low_rank_need_as_many_awake_as_the_rank():
    root = np.random.default_rng(0).normal(size=(12, 8))
    problem = Problem.from_model(random_field(12, 0).coefficients, 0, root @ root.T)
    plan = best(problem, "replicas", 20)
    assert sorted(plan.replicas) == [0] * 4 + [1] * 8
    assert plan.predicted_mse < 1e-12


def test_a_far_sensor_is_left_for_a_near_one_that_tells_as_much():
    problem = Problem.from_model([1, 1], 1, covariance=[[1, 0.99], [0.99, 1]])
    line = on_network(problem, tree_costs(home=[2, 0], parent=[-1, 0, 1], frame_mj=0.04))
    assert best(line, "energy_mj", 0.03 + 10 * 0.04).replicas.tolist() == [0, 10]


def test_a_lifetime_protects_the_relay():
    costs = tree_costs(home=[1, 2], parent=[-1, 0, 0], frame_mj=0.04)
    problem = on_network(Problem.from_model([1, 1], noise_variance=1), costs)
    days = 2.7e7 / (0.01 + 0.005 + 6 * 0.08) / 86_400  # The relay can pass on six frames.
    plan = best(problem, "lifetime_days", days)
    assert plan.replicas.tolist() == [3, 3]
    assert plan.predicted_lifetime_days == pytest.approx(days)


def test_sensors_on_one_node_share_its_wake_up():
    costs = tree_costs(home=[0, 0, 1], parent=[-1, -1], frame_mj=0.04, wake_mj=0.5)
    problem = on_network(Problem.from_model([1, 1, 1.2], noise_variance=0.1), costs)
    assert best(problem, "energy_mj", 0.02 + 0.5 + 2 * 0.04).replicas.tolist() == [1, 1, 0]


def test_of_equally_cheap_plans_that_reach_a_target_the_most_accurate_is_given():
    plan = best(power_plant(), "target_mse", 24.9)
    assert plan.replicas.tolist() == best(power_plant(), "replicas", 11).replicas.tolist()
    assert plan.mse_lower_bound is None


@pytest.mark.parametrize("budget", [("replicas", 8), ("target_mse", 27)])
def test_no_bound_is_claimed_where_the_curves_only_approximate(budget):
    problem = on_network(power_plant())
    exact = best(problem, *budget)
    plan = best(replace(problem, network=replace(problem.network, exact=False)), *budget)
    assert plan.replicas.tolist() == exact.replicas.tolist()
    assert (plan.mse_lower_bound, plan.energy_lower_bound_mj) == (None, None)
    assert (plan.proved, plan.prediction_exact, exact.proved) == (False, False, True)


@pytest.mark.parametrize("rank", [3, 9, 10, 30])
def test_the_moved_diagonal_leaves_a_covariance_with_no_room_to_spare(rank):
    root = np.random.default_rng(rank).normal(size=(10, rank))
    correlation = np.corrcoef(root) if rank > 10 else root @ root.T
    scale = np.sqrt(correlation.diagonal())
    correlation = correlation / np.outer(scale, scale)
    diagonal = movable_diagonal(correlation)
    assert (diagonal >= 0).all()
    assert np.linalg.eigvalsh(correlation - np.diag(diagonal))[0] > -1e-13
    assert np.linalg.eigvalsh(correlation - np.diag(1.01 * diagonal))[0] < 1e-13


def test_many_independent_sensors_reach_a_target_with_the_fewest_replicas():
    rng = np.random.default_rng(0)
    changes = {"data.synthetic.coefficients": rng.normal(size=60), "data.synthetic.covariance": 1}
    changes["sensors.noise_variance"] = rng.uniform(0.1, 4, 60)
    problem = sn.load_problem("introduction", changes)
    [plan] = cheapest_plans(problem, "optimal", [20.0], by="replicas")
    # Each sensor's returns diminish on their own, so the largest gains are the best plan.
    noise = problem.noise_variance[:, None]
    errors = problem.coefficients[:, None] ** 2 * noise / (noise + np.arange(100))
    gains = np.sort(-np.diff(errors), axis=None)[::-1]
    fewest = 1 + np.argmax(errors[:, 0].sum() - gains.cumsum() <= 20)
    assert plan.predicted_mse <= 20
    assert plan.replicas.sum() == fewest > 60
