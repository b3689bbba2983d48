import json

import numpy as np
import pandas as pd
import pytest

import sensimnet as sn

QUICK = {"run.rounds": 50, "budget.replicas": [2, 8], "run.policies": ["greedy", "optimal"]}


def test_a_problem_from_a_model_costs_what_a_default_scenario_does():
    plain = sn.Problem.from_model([3, 9, 7, 4], noise_variance=[2, 2, 4, 4], covariance=100)
    scenario = sn.load_problem("figure-2")
    for replicas in ([0, 0, 0, 0], [4, 13, 0, 8]):
        assert plain.energy_mj(replicas) == pytest.approx(scenario.energy_mj(replicas))
        assert plain.lifetime_days(replicas) == pytest.approx(scenario.lifetime_days(replicas))
        assert plain.mse(replicas, refit=True) == pytest.approx(scenario.mse(replicas, refit=True))


def test_each_kind_of_budget():
    problem = sn.load_problem("power-plant")
    plan = sn.allocate(problem, 8)
    assert plan.replicas.tolist() == [6, 1, 0, 1]
    assert plan.mse_lower_bound == pytest.approx(26.4411, abs=1e-4)
    assert sn.allocate(problem, energy_mj=0.5).predicted_energy_mj <= 0.5
    assert sn.allocate(problem, target_mse=30, policy="joint").predicted_mse <= 30
    assert sn.allocate(problem, lifetime_days=1000).replicas.tolist() == [5, 5, 5, 5]
    assert sn.allocate(problem, 8, lifetime_days=1000).replicas.max() == 5


@pytest.mark.parametrize("budgets", [{}, {"replicas": 8, "energy_mj": 1}])
def test_one_budget_is_needed(budgets):
    with pytest.raises(sn.InputError, match="Give one budget"):
        sn.allocate(sn.load_problem("figure-2"), **budgets)


def test_run_writes_nothing_and_its_results_survive_saving(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = sn.run("power-plant", QUICK)
    assert list(tmp_path.iterdir()) == []
    frame = results.to_frame()
    assert frame["replicas"].tolist() == [None, [5, 1, 1, 1], [1, 1, 0, 0], [6, 1, 0, 1]]
    assert np.isnan(frame["mse"][0])
    assert results.to_frame(summary=True)["infeasible"].tolist() == [1, 0, 0, 0]
    assert "RMSE" in results.plot().axes[0].get_ylabel()
    assert "optimal" in repr(results)
    results.save("out")
    assert sn.load_results("out").to_dict() == results.to_dict()


def test_rows_of_pandas_objects_must_belong_together():
    frame = pd.DataFrame({"a": [1.0, 2, 4], "y": [2.0, 4, 8]})
    assert sn.Problem.from_data(frame[["a"]], frame["y"], 1).coefficients == pytest.approx([2])
    with pytest.raises(sn.InputError, match="different indexes"):
        sn.Problem.from_data(frame[["a"]], frame["y"][::-1], 1)


def test_a_study_with_no_feasible_cell_is_bad_input():
    with pytest.raises(ValueError, match=r"20\.767") as raised:
        sn.run("power-plant", {"budget.target_mse": 20})
    assert isinstance(raised.value, sn.InputError)


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ("{", "is not JSON"),
        ("[]", "no format number"),
        (json.dumps({"format": 2}), "has format 2, and this version reads up to format 1"),
        (json.dumps({"format": 1, "kind": "run"}), "is damaged at name"),
    ],
)
def test_results_that_cannot_be_read(tmp_path, stored, message):
    (tmp_path / "results.json").write_text(stored)
    with pytest.raises(sn.InputError, match=message):
        sn.load_results(tmp_path)


@pytest.mark.parametrize("arguments", [({"run.rounds": 5},), ("figure-2", ["run.rounds=5"])])
def test_arguments_of_the_wrong_kind_get_an_example(arguments):
    with pytest.raises(sn.InputError, match="overrides as a dictionary"):
        sn.run(*arguments)


def test_a_folder_is_not_a_scenario(tmp_path):
    with pytest.raises(sn.InputError, match="is a folder"):
        sn.load_problem(tmp_path)
