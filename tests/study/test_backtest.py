"""The error to expect on later rows, against calculations of its own."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import sensimnet as sn
from tests.builders import planned, ran, write_table

BY_TIME = {"data.split": "time"}


def drifting(rows=400, seed=0):
    """Columns in which the weight of `a` grows with time, so that later rows surprise."""
    a, b, residual = np.random.default_rng(seed).standard_normal((3, rows))
    return {"a": a, "b": b, "y": np.linspace(1, 3, rows) * a - b + 0.3 * residual}


def test_each_block_is_scored_by_a_plan_made_without_it(tmp_path):
    columns = drifting()
    changes = write_table(tmp_path / "rows.csv", **columns) | BY_TIME
    [row] = planned(changes | {"run.policies": "uniform-refit"}).results
    x, y = np.column_stack([columns["a"], columns["b"]])[:300], columns["y"][:300]
    errors = []
    for block in np.split(np.arange(300), np.arange(1, 8) * 300 // 8):
        rest_x, rest_y = np.delete(x, block, axis=0), np.delete(y, block)
        joint = np.cov(rest_x.T, rest_y, bias=True)
        weights = np.linalg.solve(joint[:2, :2] + np.eye(2) / 2, joint[:2, 2])  # Two replicas each.
        answers = (x[block] - rest_x.mean(axis=0)) @ weights + rest_y.mean()
        errors.append(np.mean((answers - y[block]) ** 2) + weights @ weights / 2)
    assert row.expected_mse == pytest.approx(np.mean(errors))
    logs = np.log(errors)
    limit = np.exp(
        logs.mean() + 2.3646 * logs.std(ddof=1) * (1 + 1 / 8) ** 0.5
    )  # Student's, for 7.
    assert row.expected_mse_range == pytest.approx((min(errors), max(limit, *errors)), rel=1e-4)
    assert row.expected_mse > row.predicted_mse


def test_a_timed_plan_is_scored_with_just_the_sensors_that_the_other_blocks_pick():
    """`b` tells the target in the first block alone, so only a plan that saw that block has it."""
    a, b, residual = lfilter([0.45], [1, -0.9], np.random.default_rng(0).normal(size=(3, 3200)))
    b[:300] *= 10
    y = a + 0.3 * residual + b * (np.arange(3200) < 300)
    log = pd.DataFrame({"a": a, "b": b, "y": y})
    scenario = {
        "data": {"file": log, "target": "y", "split": "time", "noise_included": True},
        "sensors": {"noise_variance": 0},
        "budget": {"frames": 1, "nodes": 1},
        "run": {"policies": ["periodic"]},
    }
    [row] = sn.run(scenario, jobs=1).to_dict()["results"]
    assert row["replicas"] == [0, 1]
    errors = []
    for block in np.split(np.arange(2400), 8):
        x = b if block[0] else a
        line = np.polyfit(np.delete(x[:2400], block), np.delete(y[:2400], block), 1)
        errors.append(np.mean((np.polyval(line, x[block]) - y[block]) ** 2))
    assert row["expected_mse"] == pytest.approx(np.mean(errors), rel=0.02)
    assert row["expected_mse_range"][0] == pytest.approx(min(errors), rel=0.1)


def test_a_schedule_cannot_lean_on_the_hour_at_which_the_log_happens_to_start():
    """Read at one hour of each day, `x` gives the level exactly, but only if that hour is known."""
    hours = np.arange(4808)  # The held-out rows begin six hours later in the day than the log.
    level = np.sin(hours / 200)
    log = pd.DataFrame({"x": level + 2 * np.sin(hours * np.pi / 12), "y": level})
    scenario = {
        "data": {"file": log, "target": "y", "split": "time"},
        "sensors": {"noise_variance": 0},
        "plans": {"daily": {"replicas": 1, "every": 24, "refit": True}},
        "run": {"policies": ["daily"], "period_s": 3600},
    }
    [row] = sn.run(scenario, jobs=1).to_dict()["results"]
    assert row["expected_mse"] > level.var() / 2
    assert row["mse"] < row["expected_mse_range"][1]


def test_the_reference_errors_use_only_what_training_knew(tmp_path):
    columns = drifting()
    [row] = planned(write_table(tmp_path / "rows.csv", **columns) | BY_TIME).results
    x, y = np.column_stack([columns["a"], columns["b"], np.ones(400)]), columns["y"]
    weights = np.linalg.lstsq(x[:300], y[:300])[0]
    assert row.noiseless_mse == pytest.approx(np.mean((x[300:] @ weights - y[300:]) ** 2))
    assert row.mean_only_mse == pytest.approx(np.mean((y[300:] - y[:300].mean()) ** 2))
    assert row.test_mse_floor < row.noiseless_mse / 2


@pytest.mark.parametrize(
    "aim", [{"budget.replicas": [8, 60]}, {"budget.target_mse": 1}, {"plans.now": [5, 5]}]
)
def test_other_test_rows_change_neither_the_expected_error_nor_the_recommendation(tmp_path, aim):
    def chosen(columns):
        changes = write_table(tmp_path / "rows.csv", **columns) | BY_TIME | aim
        results = ran(changes | {"run.policies": "joint", "sensors.max_replicas": 30})
        rows = [*results.results, results.recommended]
        kept = (
            "policy",
            "budget",
            "replicas",
            "coefficients",
            "expected_mse",
            "expected_mse_range",
        )
        return [[getattr(row, name) for name in kept] for row in rows], results.recommended

    columns, other = drifting(), drifting(seed=1)
    changed = {name: np.append(columns[name][:300], 3 * other[name][300:]) for name in columns}
    (before, first), (after, second) = chosen(columns), chosen(changed)
    assert (before, first.why) == (after, second.why)
    assert second.mse > 1.5 * first.mse


def test_drawn_rows_have_no_backtest_but_a_noisy_file_has(tmp_path):
    assert planned().results[0].expected_mse is None
    noisy = write_table(tmp_path / "rows.csv", rows=2000) | {"data.noise_included": True}
    [row] = planned(noisy | {"sensors.noise_variance": 0.02}).results
    assert row.expected_mse == pytest.approx(row.predicted_mse, rel=0.03)


def test_too_few_rows_get_a_note_and_still_a_recommendation(tmp_path):
    results = ran(write_table(tmp_path / "rows.csv", rows=20) | {"sensors.noise_variance": 0.1})
    [row], [note] = results.results, results.notes
    assert (row.expected_mse, row.expected_mse_range) == (None, None)
    assert note.startswith("15 training rows are too few for a backtest")
    assert results.recommended.replicas == [2, 2]


def test_a_random_split_of_rows_in_order_gets_a_warning(tmp_path):
    a, b = np.random.default_rng(0).standard_normal((2, 300)).cumsum(axis=1)
    walk = write_table(tmp_path / "walk.csv", a=a, b=b, y=a - b)
    [warning] = planned(walk | {"data.split": "random"}).warnings
    assert warning.startswith("The rows run in order")
    by_default = planned(walk)
    assert by_default.results == planned(walk | BY_TIME).results
    assert not any("in order" in warning for warning in by_default.warnings)
    assert planned(write_table(tmp_path / "shuffled.csv")).warnings == []


def test_the_error_to_expect_allows_for_a_refit_in_silent_rounds(tmp_path):
    """Three copies of the target each lose half their frames, and have weights of a half.

    In one round of 8 none is heard, and in one all are, which answers 1.5 y. The mean in place of
    a refit would leave a quarter of the variance.
    """
    y = np.random.default_rng(0).standard_normal(4000)
    changes = write_table(tmp_path / "rows.csv", a=y, b=y, c=y, y=y)
    changes |= {"sensors.noise_variance": 1e-6, "link.loss": 0.5, "fusion.fill": "refit"}
    [row] = planned(changes | {"budget.replicas": 3, "run.policies": "uniform-refit"}).results
    # The share is from 2,000 rounds, with a standard error of about 4%.
    assert row.expected_mse == pytest.approx((1 + 0.5**2) / 8 * y.var(), rel=0.12)


def test_a_sensor_that_is_silent_in_all_the_test_rows_counts_as_its_mean(tmp_path):
    a, b, residual = np.random.default_rng(0).standard_normal((3, 400))
    y, logged = a + b + 0.3 * residual, [*(1000 + b[:300]), *[""] * 100]
    changes = write_table(tmp_path / "rows.csv", a=a, b=logged, y=y) | BY_TIME
    [row] = planned(changes | {"data.gaps": "keep"}).results
    x = np.column_stack([a, b - b[:300].mean(), np.ones(400)])
    weights = np.linalg.lstsq(x[:300], y[:300])[0] * [1, 0, 1]
    assert row.noiseless_mse == pytest.approx(np.mean((x[300:] @ weights - y[300:]) ** 2))
