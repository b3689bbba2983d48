"""The one plan to deploy, against exhaustive search, and what it saves."""

import itertools

import numpy as np
import pandas as pd
import pytest

import sensimnet as sn
from tests.builders import experiment, planned, ran, write_table

THREE = {
    "data.synthetic.coefficients": [3, -1, 0.2],
    "data.synthetic.residual_variance": 4,
    "sensors.max_replicas": 9,
    "run.policies": ["uniform", "optimal"],
}


@pytest.fixture(scope="module")
def every_plan():
    """The energy, error and replicas of all thousand plans, cheapest first."""
    setup = experiment(THREE)
    problem = setup.problem(setup.deployment(0))
    plans = map(list, itertools.product(range(10), repeat=3))
    return sorted((problem.energy_mj(n), problem.mse(n, refit=True), n) for n in plans)


def cheapest(plans, aim_mse, allowed=lambda replicas: True):
    return next(plan for plan in plans if plan[1] <= aim_mse and allowed(plan[2]))


@pytest.mark.parametrize(
    ("budget", "allowed"),
    [
        ({"replicas": [4, 20]}, lambda n: sum(n) <= 20),
        ({"frames": 7}, lambda n: sum(n) <= 7),
        ({"lifetime_days": 30}, lambda n: True),
        ({"nodes": 1}, lambda n: n.count(0) >= 2),
    ],
)
@pytest.mark.parametrize("tolerance", [0, 0.05])
def test_it_is_the_cheapest_within_the_tolerance(every_plan, budget, allowed, tolerance):
    found = planned(THREE | {"budget": budget, "run.tolerance": tolerance}).recommended
    aim_mse = (1 + tolerance) * min(mse for _, mse, n in every_plan if allowed(n))
    assert (found.aim, found.aim_mse) == ("tolerance", pytest.approx(aim_mse))
    assert found.replicas == cheapest(every_plan, aim_mse, allowed)[2]


def test_it_keeps_to_the_replicas_though_more_would_cost_less():
    # A reading of x1 is cheap and poor, and one of x2 is dear and good.
    twins = {"data.synthetic.covariance": [[1, 1], [1, 1]], "run.policies": "optimal"}
    twins |= {"sensors.noise_variance": [4, 1], "sensors.reading_mj": [0, 5]}
    assert planned(twins | {"budget.replicas": 3}).recommended.replicas == [0, 3]
    assert planned(twins | {"budget.target_mse": 0.2501}).recommended.replicas == [12, 0]


def test_it_reaches_the_strictest_target_that_can_be_reached(every_plan):
    found = planned(THREE | {"budget.target_mse": [4.01, 6, 9]}).recommended
    assert (found.aim, found.aim_mse, found.aim_met) == ("target", 6, True)
    assert found.replicas == cheapest(every_plan, 6)[2]


def test_it_matches_a_given_plan_with_no_budget_and_is_simulated(every_plan):
    results = ran(THREE | {"budget": {}, "plans.today": [4, 4, 4], "run.rounds": 5000})
    [today], found = results.results, results.recommended
    assert (found.aim, found.matched, results.warnings) == ("match", "today", [])
    assert found.replicas == cheapest(every_plan, today.predicted_mse)[2]
    assert abs(found.mse - found.predicted_mse) < found.mse_ci95[1] - found.mse_ci95[0]
    assert (results.timeline.row, today.replay, len(found.replay.truth["y"])) == (-1, None, 400)


def test_a_given_plan_that_cannot_be_bettered_is_recommended_itself():
    own = {"budget": {}, "plans.today": {"replicas": [3, 0, 0], "refit": True}}
    found = planned(THREE | own).recommended
    assert (found.policy, found.given) == ("today", True)


def test_on_a_file_a_target_is_met_by_the_expected_error(tmp_path):
    changes = write_table(tmp_path / "rows.csv", rows=60) | {"run.policies": "optimal"}
    changes |= {"sensors.noise_variance": 0.125, "sensors.max_replicas": 32}
    results = planned(changes | {"budget.target_mse": 0.3})
    [row], found = results.results, results.recommended
    assert row.predicted_mse <= 0.3 < row.expected_mse
    assert found.expected_mse <= 0.3
    assert sum(found.replicas) > sum(row.replicas)
    # The training rows allow this one, and the blocks do not.
    nearest = planned(changes | {"budget.target_mse": row.mse_floor + 0.021}).recommended
    assert not nearest.aim_met
    assert "comes nearest" in nearest.why


def test_the_nearest_to_a_target_out_of_reach_may_be_a_timed_plan():
    """One reading of a slow value leaves half its variance. Remembering leaves far less."""
    slow = {"data.synthetic": {"coefficients": [1], "persistence": 0.99}, "run.rounds": 100}
    slow |= {"sensors": {"noise_variance": 1, "max_replicas": 1}, "budget": {"target_mse": 1e-3}}
    slow |= {"run.policies": ["optimal", "on-change"], "plans.today": {"replicas": 1}}
    found = planned(slow).recommended
    assert (found.policy, found.aim_met) == ("on-change", False)
    assert found.predicted_mse < 0.25


def test_a_given_plan_that_breaks_the_lifetime_is_not_recommended():
    own = {"plans.today": {"replicas": 1}, "nodes.shelf_years": 1}
    results = planned(THREE | own | {"budget": {"lifetime_days": 400}})
    assert [row.feasible for row in results.results] == [False, False, True]
    assert results.recommended is None


def test_the_saving_is_against_the_cheapest_equal_plan_of_the_same_error(every_plan):
    found = ran(THREE | {"budget.replicas": 7, "run.rounds": 2000}).recommended
    equal = cheapest(
        every_plan, found.predicted_mse, lambda n: n[0] - n[2] <= 1 and n == sorted(n)[::-1]
    )
    assert (found.baseline.policy, found.baseline.replicas) == ("uniform-refit", equal[2])
    assert found.saving == pytest.approx(1 - found.predicted_energy_mj / equal[0])
    assert found.baseline.mse is not None
    low, high = found.saving_ci95
    assert 0 < low <= found.saving <= high
    assert low < high


def test_the_baseline_may_be_named():
    changes = THREE | {"run.policies": ["greedy", "optimal"], "budget.replicas": 7}
    results = planned(changes | {"run.baseline": "Greedy"})
    assert results.recommended.baseline.policy == "greedy"
    assert results.results[1].matches["greedy"].baseline.replicas == results.results[0].replicas
    with pytest.raises(sn.InputError, match=r'run\.baseline.*Did you mean "greedy"'):
        planned(changes | {"run.baseline": "gredy"})


def test_no_saving_is_claimed_where_no_baseline_is_as_accurate():
    found = planned(
        THREE | {"plans.today": [1, 1, 1], "run.baseline": "today", "budget.target_mse": 8}
    ).recommended
    assert found.predicted_mse < found.baseline.predicted_mse
    assert (found.baseline.policy, found.saving) == ("today", None)


def test_a_users_policy_is_searched_too():
    sn.policy("lopsided")(
        lambda problem, budget: [max(n for n in range(10) if budget.allows([n, 0, 0])), 0, 0]
    )
    changes = THREE | {"run.policies": "lopsided", "budget.replicas": 9, "run.tolerance": 0.1}
    # Its error is 5.04 + 9 / n: 6.04 with nine replicas, and within a tenth of that with six.
    assert planned(changes).recommended.replicas == [6, 0, 0]


def test_a_sweep_has_none():
    assert ran({'sweep."link.loss"': [0, 0.5]}).recommended is None


def test_a_plan_is_judged_over_the_life_that_was_asked_for():
    changes = {"budget.lifetime_days": 0.05, "nodes.battery_mah": 0.1, "run.policies": "optimal"}
    [row] = ran(changes | {"run.rounds": None, "run.days": 0.15}).results
    # 4,320 squared Gaussian errors: their mean has a standard error of 2.2%.
    assert row.asked_life_mse == pytest.approx(row.predicted_mse, rel=0.09)
    assert row.live_energy_mj == pytest.approx(row.predicted_energy_mj, rel=1e-3)
    assert (row.asked_days, row.mse > 2 * row.asked_life_mse) == (0.05, True)


def test_the_sleep_of_optional_nodes_does_not_hide_needless_replicas():
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc"))
    log["y"] = log.a + log.b + rng.normal(0, 0.2, 400)
    scenario = {
        "data": {"file": log, "target": "y"},
        "sensors": {"noise_variance": 0.04},
        "budget": {"nodes": 2},
        "plans": {"today": {"replicas": [2, 2, 1], "refit": True}},
        "run": {"policies": "optimal", "period_s": 600, "rounds": 10},
    }
    replicas = sn.run(scenario).recommended.replicas
    assert replicas[2] == 0
    assert replicas.sum() in (4, 5)  # Today's, less the sensor that tells nothing.
