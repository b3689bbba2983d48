"""Boosting and a user's estimator: training on noisy copies, the line beside them, and faults."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import sensimnet as sn
from sensimnet.core.errors import InputError
from sensimnet.scenario.loading import load
from sensimnet.study.studies import run_study
from sensimnet.study.workers import Workers

QUADRATIC = make_pipeline(PolynomialFeatures(2), LinearRegression())
DRAWN = {
    "format": 1,
    "data": {"synthetic": {"coefficients": [2, -1], "covariance": 1}},
    "sensors": {"noise_variance": 1},
    "run": {"rounds": 20_000},
}


def curved(model, rows=2000):
    """y = 2a² + b / 2, in which a line sees nothing of a."""
    a, b = np.random.default_rng(0).standard_normal((2, rows))
    return {
        "format": 1,
        "data": {"file": pd.DataFrame({"a": a, "b": b, "y": 2 * a**2 + b / 2}), "target": "y"},
        "sensors": {"noise_variance": 0.25},
        "model": model,
        "budget": {"replicas": 8},
        "run": {"rounds": 1000, "policies": ["joint"]},
    }


def planned(scenario, policy="joint", changes=None, **budget):
    return sn.allocate(sn.load_problem(scenario, changes), policy=policy, **budget)


def row_of(scenario, plan, changes=None):
    return sn.simulate(scenario, plan, changes, jobs=1).to_dict()["results"][0]


@pytest.mark.parametrize(("policy", "weights", "mse"), [("uniform", 1, 5), ("joint", 0.5, 2.5)])
def test_only_a_refitting_policy_trains_on_the_noise(policy, weights, mse):
    """With one reading of variance 1 each, the best weights are half of the true ones."""
    scenario = DRAWN | {"model": {"estimator": LinearRegression()}}
    plan = planned(scenario, policy, {"sensors.max_replicas": 1}, replicas=2)
    assert plan.fuser().update({"x1": 1, "x2": 0}) == pytest.approx(2 * weights, abs=0.05)
    row = row_of(scenario, plan)
    assert row["mse"] == pytest.approx(mse, rel=4 * (2 / 20_000) ** 0.5)
    assert row["linear_mse"] == pytest.approx(row["mse"], rel=0.01)
    assert (row["mse_lower_bound"], row["proved"], row["noise_mse"]) == (None, False, None)


@pytest.mark.parametrize("model", [{"kind": "boosting"}, {"estimator": QUADRATIC}])
def test_replicas_go_to_a_sensor_in_which_a_line_sees_nothing(model):
    scenario = curved(model)
    plan = planned(scenario, replicas=8)
    assert plan.replicas[0] >= 6
    row = row_of(scenario, plan)
    assert row["mse"] < 0.2 * row["linear_mse"]


@pytest.mark.parametrize(
    "changes",
    [
        {"link.loss": 0.3, "run.engine": "events"},
        {"link.loss": 0.3, "fusion.fill": "last", "fusion.recalibrate_rounds": 50},
        {"fusion.fill": "kalman", "fusion.screen": True},
        {"plans.own.every": 2, "plans.own.threshold": 0.2},
    ],
)
def test_the_line_beside_a_model_is_the_run_that_has_no_model(changes):
    own = {"plans.own.replicas": [3, 1], "plans.own.refit": True, "sweep": {"run.seed": [1]}}
    scenarios = [curved(model, 400) | {"budget": None} for model in ({"estimator": QUADRATIC}, {})]
    [ours], [line] = (
        sn.run(each, own | changes, jobs=1).to_dict()["results"] for each in scenarios
    )
    assert ours["linear_mse"] == pytest.approx(line["mse"], rel=1e-9)
    assert ours["expected_linear_mse"] == pytest.approx(line["expected_mse"], rel=1e-9)
    assert (ours["model_name"], line["model_name"]) == ("Pipeline", "linear")


def test_the_seed_draws_the_training_noise():
    scenario = curved({"estimator": QUADRATIC}, 400)
    plans = [planned(scenario, "uniform-refit", {"run.seed": n}, replicas=2) for n in (1, 1, 2)]
    assert plans[0].predicted_mse == plans[1].predicted_mse != plans[2].predicted_mse


def test_a_target_is_reached_and_one_out_of_reach_is_refused():
    scenario = curved({"estimator": QUADRATIC}, 400)
    assert 0.7 < planned(scenario, target_mse=1).predicted_mse <= 1
    with pytest.raises(InputError, match="out of reach"):
        planned(scenario, changes={"sensors.max_replicas": 4}, target_mse=0.01)


def test_a_model_is_used_from_python_and_never_saved(tmp_path):
    scenario, kept = curved({"estimator": QUADRATIC}, 400), tmp_path / "kept"
    kept.mkdir()
    first, again = (run_study(load(scenario, None), Workers(1, keep_in=kept)) for _ in range(2))
    assert first.to_json() == again.to_json()
    assert first.recommended.plan is None
    plan = sn.Results(again).recommended
    assert plan.fuser().update({"a": 1.5, "b": 0}) == pytest.approx(4.5, abs=0.3)
    assert "Model: Pipeline" in plan._repr_html_()
    with pytest.raises(InputError, match=r'never a pickle.*"Pipeline"'):
        plan.save(tmp_path / "plan.json")
    assert not (tmp_path / "plan.json").exists()


class Faulty:
    def __init__(self, answer):
        self.answer = answer

    def fit(self, x, y):
        self.noisy = len(np.unique(y)) < len(y)  # Only copies repeat their targets.

    def predict(self, x):
        return self.answer(x) if self.noisy else x[:, 0]


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (lambda x: 1 / 0, "raised ZeroDivisionError"),
        (lambda x: np.full(len(x), np.nan), "returned nan"),
        (lambda x: x[:1, 0], r"returned the shape \(1,\)"),
        (lambda x: "warm", "returned a str"),
    ],
)
def test_a_faulty_estimator_fails_its_own_cells(answer, said):
    scenario = curved({"estimator": Faulty(answer)}, 200)
    results = sn.run(scenario, {"run.policies": ["uniform", "joint"]}, jobs=1)
    rows = results.to_frame()
    assert rows.feasible.tolist() == [True, False]
    assert rows.reason.str.contains(f'^Model "Faulty".*{said}')[1]
    assert rows.reason.str.contains(r"test_models\.py, line \d+")[1]
    assert any(warning.startswith(rows.reason[1]) for warning in results.warnings)


def test_an_estimator_that_fails_on_the_test_rows_alone_is_named():
    class Bounded(LinearRegression):
        def predict(self, x):
            assert x.max() < 50
            return super().predict(x)

    scenario = curved({"estimator": Bounded()}, 200)
    scenario["data"]["file"].loc[199, "b"] = 100
    changes = {"data.split": "time", "plans.blind.replicas": [8, 0], "plans.blind.refit": True}
    results = sn.run(scenario, changes | {"run.policies": "uniform"}, jobs=1)
    assert results.to_frame().feasible.tolist() == [False, True]
    assert any('Model "Bounded" raised AssertionError' in each for each in results.warnings)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"model.estimator": "Ridge"}, "only a scenario built in Python"),
        ({"model.estimator": LinearRegression}, "a scikit-learn estimator"),
        ({"model.estimator": LogisticRegression()}, "needs a target of yes or no"),
        ({"model.estimator": QUADRATIC, "model.kind": "boosting"}, "two models"),
        ({"model.kind": "boosting", "model.coefficients": 1}, "are a line's"),
        ({"model.kind": "boosting", "fusion.fill": "refit"}, "cannot serve model.kind"),
        ({"model.kind": "boosting", "run.policies": "battery-aware"}, "is a controller"),
        ({"model.intercept": 1}, "model.coefficients is missing"),
    ],
)
def test_what_cannot_work_is_refused(changes, said):
    with pytest.raises(InputError, match=said):
        sn.run(DRAWN | {"budget": {"replicas": 2}}, changes, jobs=1)
