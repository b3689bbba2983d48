"""A problem's closed form, its costs, and the checks on what it is made from."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sensimnet as sn
from sensimnet.core.errors import InputError
from sensimnet.core.model import LinearModel
from sensimnet.planning import Problem
from tests.frontiers import given_plan
from tests.planning.networks import on_network, ragged, random_field
from tests.planning.published import figure_2

ROUNDS = 100_000


def drawn_rows(problem, rng):
    moments = problem.moments
    mean = np.append(moments.mean, moments.target_mean)
    rows = rng.multivariate_normal(mean, moments.joint_covariance, ROUNDS)
    return rows[:, :-1], rows[:, -1]


def assert_simulated(plan, estimates, y):
    squares = (plan.model.predict(estimates) - y) ** 2
    assert squares.mean() == pytest.approx(plan.predicted_mse, abs=4 * squares.std() / ROUNDS**0.5)


@pytest.mark.parametrize("refit", [False, True])
def test_the_closed_form_matches_frames_drawn_with_loss_and_offsets(refit):
    rng, delivery, replicas = np.random.default_rng(1), np.array([0.4, 0.9, 1]), [3, 2, 0]
    problem = on_network(random_field(3, 0), delivery=delivery, offset_variance=0.3)
    x, y = drawn_rows(problem, rng)
    arrived = rng.binomial(replicas, delivery, x.shape)
    noise = np.sqrt(0.3 + problem.noise_variance / arrived.clip(1)) * rng.normal(size=x.shape)
    estimates = np.where(arrived > 0, x + noise, problem.moments.mean)
    assert_simulated(given_plan(problem, replicas, refit), estimates, y)


@pytest.mark.parametrize(("refit", "keep_intercept"), [(False, False), (False, True), (True, True)])
def test_the_closed_form_matches_estimates_drawn_with_a_gain_and_a_bias(refit, keep_intercept):
    rng = np.random.default_rng(2)
    problem = on_network(Problem.from_model([1, -2], 0.2, mean=[5, 1], intercept=3), most=4)
    table = ragged(problem.network.table, rng)
    problem = replace(
        problem,
        network=replace(problem.network, table=table),
        model=LinearModel(np.array([1.5, -2]), intercept=1.0),
        keep_intercept=keep_intercept,
    )
    x, y = drawn_rows(problem, rng)
    gain, variance, bias = (each[:, 3] for each in (table.gain, table.variance, table.bias))
    noise = np.sqrt(variance) * rng.normal(size=x.shape)
    estimates = [5, 1] + bias + gain * (x - [5, 1] + noise)
    plan = given_plan(problem, [3, 3], refit)
    assert_simulated(plan, estimates, y)
    if keep_intercept and not refit:
        assert plan.intercept == 1
    else:
        assert (plan.model.predict(estimates) - y).mean() == pytest.approx(0, abs=0.02)


def test_a_silent_sensor_costs_its_share_of_the_variance():
    assert Problem.from_model([2], noise_variance=1).mse([0]) == 4


def test_energy_and_lifetime_equal_a_hand_calculation():
    problem = Problem.from_model([1, 1], noise_variance=1)
    receiving_s, sending_s = 1e-3 + 3 * 192e-6, 3 * 608e-6
    busy_mj = 3 * (18.8 * receiving_s + 17.4 * sending_s + 0.0051 * (1 - receiving_s - sending_s))
    assert problem.energy_mj([3, 0]) == pytest.approx(busy_mj + 3 * 0.0051, rel=1e-12)
    assert problem.replica_mj == pytest.approx(
        problem.energy_mj([4, 0]) - problem.energy_mj([3, 0])
    )
    battery_mj = 2500 * 3.6 * 3 * 1000
    daily_mj = busy_mj * 86_400 + 0.02 * battery_mj / 365
    assert problem.lifetime_days([3, 0]) == pytest.approx(battery_mj / daily_mj, rel=1e-12)


def test_a_data_frame_names_the_sensors_and_values_may_be_given_by_name():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["wind", "name"])
    noise = pd.Series({"name": 2.0, "wind": 1.0})
    problem = Problem.from_data(x, 2 * x[["wind"]] + 1, noise, max_replicas={"name": 3})
    assert problem.names == ("wind", "name")
    assert problem.noise_variance.tolist() == [1, 2]
    assert problem.max_replicas.tolist() == [255, 3]
    assert problem.coefficients == pytest.approx([2, 0])
    assert problem.mse({"wind": 4, "default": 0}) == pytest.approx(4 / 4)
    assert Problem.from_data(x["wind"], x["name"], 1).names == ("wind",)


def test_a_name_is_found_whatever_its_case():
    problem = Problem.from_model([1, 2], noise_variance={"X2": 3, "x1": 1})
    assert problem.noise_variance.tolist() == [1, 3]


def test_a_labelled_covariance_is_put_in_the_sensors_order():
    covariance = pd.DataFrame([[9, 1], [1, 4]], index=["b", "a"], columns=["b", "a"])
    problem = Problem.from_model({"a": 1, "b": 2}, 1, covariance)
    assert problem.covariance.tolist() == [[4, 1], [1, 9]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"coefficients": []}, "coefficients is empty"),
        ({"coefficients": [[1, 2], [3, 4]]}, r"coefficients has shape \(2, 2\)"),
        ({"coefficients": [1, "two"]}, "coefficients must hold numbers"),
        ({"coefficients": [1, 1j]}, "coefficients must hold numbers"),
        ({"coefficients": [1, 1e200]}, r"coefficients holds 1e\+200"),
        ({"noise_variance": [1, 2, 3]}, "noise_variance has 3 values for 2 sensors"),
        ({"noise_variance": [1, -2]}, 'noise_variance is -2 for "x2"'),
        ({"noise_variance": [1, np.nan]}, r"noise_variance holds nan at index \[1\]"),
        ({"noise_variance": None}, "noise_variance must hold numbers"),
        ({"noise_variance": {"x1": 1, "x22": 1}}, 'Did you mean "x2"'),
        ({"noise_variance": {"x1": 1}}, "no value for x2"),
        ({"covariance": [[1, 2], [2, 1]]}, "not positive semidefinite"),
        ({"covariance": [[1, 0], [0.5, 1]]}, "not symmetric"),
        ({"covariance": [[1, 0], [0]]}, "rows of equal length"),
        ({"covariance": np.eye(3)}, r"shape \(3, 3\) for 2 sensors"),
        ({"covariance": -1}, "covariance is -1"),
        ({"residual_variance": -1}, "residual_variance is -1"),
        ({"offset_variance": np.inf}, "offset_variance holds inf"),
        ({"names": "ab"}, "list of names"),
        ({"names": ["a"]}, "1 entries for 2 sensors"),
        ({"names": ["a", "a"]}, 'Two sensors are named "a"'),
        ({"min_replicas": 0.5}, "whole number"),
        ({"max_replicas": 10**9}, "at most 100,000"),
        ({"min_replicas": [0, 5], "max_replicas": 4}, "above max_replicas for x2"),
    ],
)
def test_a_bad_model_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        Problem.from_model(**{"coefficients": [1, 2], "noise_variance": 1} | change)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([[1, 2], [3, np.nan]], [1, 2], r"x holds nan at index \[1, 1\]"),
        (np.ma.masked_equal([[1, 2], [3, -999]], -999), [1, 2], r"x holds nan at index \[1, 1\]"),
        ([[1, 2], [3, 4]], [1, 2, 3], "one value for each row"),
        ([[1, 2]], [1], "at least two rows"),
        (np.empty((3, 0)), [1, 2, 3], "one sensor"),
        (pd.DataFrame({"t": [1, 2], "site": ["a", "b"]}), [1, 2], 'Column "site"'),
        (pd.DataFrame([[1, 2], [3, 5]], columns=["t", "t"]), [1, 2], 'named "t"'),
    ],
)
def test_bad_rows_are_refused(x, y, message):
    with pytest.raises(InputError, match=message):
        Problem.from_data(x, y, noise_variance=1)


@pytest.mark.parametrize("copy", [lambda each: each, lambda each: pickle.loads(pickle.dumps(each))])
def test_nothing_that_a_policy_reads_can_be_written(copy):
    problem = copy(figure_2())
    names = "coefficients covariance noise_variance replica_mj min_replicas max_replicas"
    arrays = [getattr(problem, name) for name in names.split()]
    for array in *arrays, problem.moments.cross, problem.costs.wake_mj, problem.curves(3).gain:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


def test_a_problem_made_by_hand_has_room_for_any_plan_and_claims_no_period():
    plan = sn.allocate(Problem.from_model([1], 1, max_replicas=5000), 5000, "uniform")
    assert plan.replicas.tolist() == [5000]
    assert plan.to_dict()["period_s"] is None


def test_the_callers_arrays_are_copied():
    coefficients, noise = np.array([1.0, 2.0]), np.ones(2)
    problem = Problem.from_model(coefficients, noise)
    coefficients[:], noise[:] = 0, 0
    assert problem.mse([1, 1]) == 5
