"""A results file whose parts disagree gets one message, which says where."""

import json
from functools import reduce
from operator import getitem

import pytest

import sensimnet as sn
from tests.builders import ran


@pytest.fixture(scope="module")
def text():
    return ran({"run.policies": "greedy"}).to_json()


@pytest.mark.parametrize(
    ("where", "value"),
    [
        ("results.0.replicas", [1]),
        ("results.0.replicas", [-1, 2]),
        ("results.0.replicas", None),
        ("results.0.coefficients", [1, 2, 3]),
        ("results.0.coefficients", [[1, 2], [3]]),
        ("results.0.sensor_mse", []),
        ("results.0.every", [1]),
        ("results.0.mse", None),
        ("results.0.history.mse", [1]),
        ("results.0.node_energy_mj", {"x1": 1}),
        ("results.0.matches.uniform.baseline.replicas", [2]),
        ("results.0.within_1_percent.replicas", [2]),
        ("recommended.replicas", [1]),
        ("recommended.baseline.replicas", [1]),
        ("recommended.replay.truth.y", [1]),
        ("timeline.row", 7),
        ("summary", []),
        ("results", []),
        ("scenario.run", 3),
    ],
)
def test_damage_is_named(tmp_path, text, where, value):
    stored = json.loads(text)
    *parents, last = (int(part) if part.isdigit() else part for part in where.split("."))
    reduce(getitem, parents, stored)[last] = value
    (tmp_path / "results.json").write_text(json.dumps(stored))
    with pytest.raises(sn.InputError, match=f"is damaged at {where}: "):
        sn.load_results(tmp_path)


def test_the_recommendation_comes_back_as_a_plan(tmp_path, text):
    (tmp_path / "results.json").write_text(text)
    plan, row = sn.load_results(tmp_path).recommended, json.loads(text)["recommended"]
    assert (plan.replicas.tolist(), plan.coefficients.tolist()) == (row["replicas"], [2, -1])
    assert plan.fuser().update({"x1": 3, "x2": 1}) == pytest.approx(5)
