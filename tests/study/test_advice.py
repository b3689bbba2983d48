"""Advice on a log, through public names: matches, allowed misses, alternatives and delay."""

import numpy as np
import pandas as pd
import pytest

import sensimnet as sn

ROWS, TRAINING = 1600, 1200


def walks(count, seed=0, rows=ROWS):
    return np.random.default_rng(seed).standard_normal((count, rows)).cumsum(axis=1) / 10


def scenario(columns, data, budget, policies="on-change", **tables):
    return {
        "data": {"file": pd.DataFrame(columns), "split": "time", "noise_included": True} | data,
        "sensors": {"noise_variance": 0},
        "budget": budget,
        "run": {"policies": policies, "period_s": 600, "rounds": ROWS - TRAINING},
    } | tables


def logged(budget, policies="on-change", later=1.0, **tables):
    """y is 2a - b and a residual. `later` scales the weight of a in the held-out rows."""
    a, b, c = walks(3)
    weight = 2 * np.repeat([1, later], [TRAINING, ROWS - TRAINING])
    y = weight * a - b + np.random.default_rng(1).normal(0, 0.3, ROWS)
    plans = {"as-logged": {"replicas": 1, "refit": True}}
    columns = {"a": a, "b": b, "c": c, "y": y}
    return scenario(columns, {"target": "y"}, budget, policies, plans=plans, **tables)


def rooms(budget, policies="on-change", **tables):
    a, b, c = walks(3)
    columns = {"hall": a, "loft": 10 * b, "porch": a + 0.02 * c}
    return scenario(columns, {"targets": "all"}, budget, policies, **tables)


def run(tables, overrides=None):
    return sn.run(tables, overrides, jobs=1).to_dict()


def row(results, policy):
    return next(each for each in results["results"] if each["policy"] == policy)


def deadband_frames(values, threshold, heartbeat):
    frames, last, silent = 0, np.inf, 0
    for value in values:
        silent += 1
        if abs(value - last) > threshold or silent >= heartbeat:
            frames, last, silent = frames + 1, value, 0
    return frames


@pytest.fixture(scope="module")
def matched():
    return run(logged({"match": "as-logged"}, ["periodic", "on-change"]))


def test_the_recommendation_is_the_cheapest_row_that_matches(matched):
    ours, everything = matched["recommended"], row(matched, "as-logged")
    assert (ours["policy"], ours["budget_kind"], ours["aim"]) == ("on-change", "match", "match")
    assert ours["rules"] == row(matched, "on-change")["rules"]
    assert ours["replicas"][2] == 0
    assert ours["expected_mse"] <= 1.1 * everything["expected_mse"]
    assert ours["mse"] <= 1.2 * everything["mse"]
    assert ours["frames_per_round"] < 0.4 * everything["frames_per_round"]
    assert (ours["baseline"]["policy"], ours["saving_from"]) == ("periodic", "frames")


def test_alternatives_are_cheaper_and_dearer_and_none_beats_the_recommendation(matched):
    ours, others = matched["recommended"], matched["alternatives"]
    energies = [each["predicted_energy_mj"] for each in others]
    assert 3 <= len(others) <= 5
    assert energies == sorted(energies)
    assert energies[0] < ours["predicted_energy_mj"] < energies[-1]
    for each in others:
        assert each["plan"]["predicted_energy_mj"] == each["predicted_energy_mj"]
        cheaper = each["predicted_energy_mj"] <= ours["predicted_energy_mj"]
        assert not (cheaper and each["expected_mse"] <= ours["expected_mse"])


def test_one_bad_block_does_not_let_any_plan_match():
    tables = logged({"match": "as-logged"})
    tables["data"]["file"].loc[:149, "y"] += np.random.default_rng(2).normal(0, 3, 150)
    results = run(tables)
    assert results["recommended"]["mse"] <= 1.25 * row(results, "as-logged")["mse"]


def test_the_test_rows_change_no_choice_and_can_contradict_it(matched):
    changed = run(logged({"match": "as-logged"}, ["periodic", "on-change"], later=3))
    for key in "rules", "coefficients", "expected_mse_range", "why":
        assert changed["recommended"][key] == matched["recommended"][key]
    assert [a["rules"] for a in changed["alternatives"]] == [
        a["rules"] for a in matched["alternatives"]
    ]
    assert "was expected" in changed["recommended"]["contradiction"]


@pytest.mark.parametrize("refit", [True, False])
def test_sending_everything_holds_the_last_value_for_a_lost_one(refit):
    tables = rooms({"match": "as-logged"}, plans={"as-logged": {"replicas": 1, "refit": refit}})
    lost = row(run(tables, {"link.loss": 0.1}), "as-logged")
    # The loft moves by a variance of 1 a round, and a value is 1/9 of a round old on average.
    assert lost["mse_by_target"]["loft"] == pytest.approx(1 / 9, rel=0.6)


def test_the_recommendation_never_passes_the_budget():
    budget_mj = sn.load_problem(logged({"frames": 1})).energy_mj(0) + 0.003
    ours = run(logged({"energy_mj": budget_mj}))["recommended"]
    assert ours["predicted_energy_mj"] <= budget_mj
    assert not ours["aim_met"]


@pytest.mark.parametrize("budget", [{"match": "as-logged"}, {"frames": 1}])
def test_nothing_is_recommended_where_the_sensors_do_not_tell_the_target(budget):
    tables = logged(budget, ["on-change", "optimal"])
    tables["data"]["file"]["y"] = np.random.default_rng(3).standard_normal(ROWS)
    results = run(tables)
    assert results["recommended"] is None
    assert results["no_recommendation"].startswith("These sensors do not tell y")


def test_a_measured_target_is_always_within_for_a_deadbands_frames():
    within = {"hall": 0.25, "loft": 3, "porch": 0.4}
    tables = rooms({"within": within}, ["periodic", "on-change"])
    ours = run(tables, {"sensors.heartbeat_s": 60_000})["recommended"]
    assert ours["guaranteed_targets"] == ours["measured_targets"] == list(within)
    assert ours["heartbeat"] == [100] * 3
    log = tables["data"]["file"][:TRAINING]
    for name, miss in within.items():
        assert 0.9 * miss < ours["worst_miss_by_target"][name] <= miss
    frames = sum(deadband_frames(log[name], miss, 100) for name, miss in within.items())
    assert ours["predicted_frames_per_round"] == pytest.approx(frames / TRAINING, rel=0.03)


def test_a_target_whose_node_is_left_out_is_inferred_or_named():
    ours = run(rooms({"within": {"default": 0.4, "loft": 3}, "nodes": 2}))["recommended"]
    assert len(ours["measured_targets"]) == ours["nodes_used"] == 2
    assert min(ours["share_within_by_target"].values()) > 0.97
    with pytest.raises(sn.InputError, match=r'cannot keep "(hall|porch)" within 0.4\. Its nearest'):
        run(rooms({"within": {"default": 0.4, "loft": 3}, "nodes": 1}))


def test_under_loss_the_share_is_kept_and_nothing_is_guaranteed():
    tables = rooms({"within": {"default": 0.3, "loft": 3}, "within_share": 0.95})
    ours = run(tables, {"link.loss": 0.1, "run.rounds": 4000})["recommended"]
    assert ours["guaranteed_targets"] == []
    assert min(ours["share_within_by_target"].values()) >= 0.95
    assert ours["frames_per_round"] < 1


def test_a_default_heartbeat_adds_under_a_twentieth_to_the_frames():
    tables = rooms({"within": {"default": 0.3, "loft": 3}})
    ours, log = run(tables)["recommended"], tables["data"]["file"][:TRAINING]
    for name, rule in ours["rules"].items():
        without, with_it, halved = (
            deadband_frames(log[name], rule["threshold"], rounds)
            for rounds in (144, rule["heartbeat"], rule["heartbeat"] // 2)
        )
        assert with_it < 1.05 * without < halved


def test_a_delay_buys_battery_with_the_same_worst_miss():
    budget = {"within": {"default": 0.3, "loft": 3}, "delay_s": 14_400}
    tables = rooms(budget, radio={"preset": "sx1276"})
    del tables["run"]["policies"]
    ours = run(tables)["recommended"]
    assert (ours["policy"], ours["delay_s"], ours["live"]["delay_s"]) == ("batched", 14_400, None)
    assert ours["worst_miss_by_target"]["hall"] <= 0.3
    assert ours["frames_per_round"] < 0.5 * ours["live"]["frames_per_round"]


@pytest.mark.parametrize("budget", [{"frames": 0.1}, {"target_mse": 0.2}, {"match": "as-logged"}])
def test_batched_takes_other_budgets_and_needs_a_delay(budget):
    results = run(logged(budget | {"delay_s": 14_400}, ["batched", "on-change"]))
    assert row(results, "batched")["feasible"]
    assert row(results, "batched")["frames_per_round"] < 0.15
    assert "budget.delay_s" in row(run(logged(budget, "batched")), "batched")["reason"]


def test_a_plan_that_waits_too_long_is_neither_recommended_nor_the_baseline():
    late = {"late": {"rule": "batched", "threshold": 0.1, "delay": 144}}
    tables = rooms(
        {"within": 3, "delay_s": 3600}, "batched", plans=late, radio={"preset": "sx1276"}
    )
    results = run(tables)
    ours = results["recommended"]
    assert row(results, "late")["energy_mj"] < ours["energy_mj"]
    assert (ours["policy"], ours["baseline"]["policy"]) == ("batched", "periodic")


def test_under_a_budget_the_most_accurate_live_plan_stands_beside_a_delayed_one():
    results = run(rooms({"frames": 0.15, "delay_s": 14_400}, ["batched", "on-change"]))
    ours = results["recommended"]
    assert (ours["policy"], ours["live"]["policy"]) == ("batched", "on-change")
    assert ours["mse"] < ours["live"]["mse"] / 2


def test_another_budget_for_the_scenario_of_a_log_still_gets_a_timed_plan():
    budget_mj = sn.load_problem(logged({"frames": 1})).energy_mj(0) + 0.003  # Under one frame.
    tables = logged({"energy_mj": budget_mj})
    del tables["run"]["policies"]
    results = run(tables)
    assert row(results, "optimal")["replicas"] == [0, 0, 0]
    assert results["recommended"]["mse"] < results["recommended"]["mean_only_mse"] / 4


def test_two_policies_with_the_same_rules_each_get_the_alarms_model():
    tables = logged({"frames": 3}, ["optimal", "periodic"])
    del tables["plans"]
    rows = run(tables, {"data.alarm_above": float(tables["data"]["file"].y.median())})["results"]
    assert [each["model_name"] for each in rows] == ["logistic"] * 2
    assert rows[1]["mse"] == pytest.approx(rows[0]["mse"], rel=0.1)


def test_a_saving_under_match_has_no_interval_and_names_its_rival_truly():
    results = sn.run(logged({"match": "as-logged"}, ["periodic", "on-change"]), jobs=1)
    ours = results.to_dict()["recommended"]
    assert (ours["saving"] > 0, ours["saving_ci95"]) == (True, None)
    assert "“periodic” plan that matches “as-logged”" in " ".join(str(results).split())


def test_lost_frames_are_named_where_they_contradict_the_recommendation():
    """All the rooms change at once in the held-out rows, and so their frames collide."""
    tables = rooms({"within": 3}, network={"mac": "csma"}, link={"kind": "packet"})
    log = tables["data"]["file"]
    log["loft"] /= 10
    log.iloc[TRAINING:] += 4 * (np.arange(ROWS - TRAINING) // 5 % 2)[:, None]
    assert "try network.acks" in run(tables)["recommended"]["contradiction"]


def test_under_match_a_limit_that_no_match_keeps_gives_the_nearest_plan():
    ours = run(logged({"match": "as-logged", "nodes": 1}))["recommended"]
    assert (ours["nodes_used"], ours["aim_met"]) == (1, False)


def test_the_safer_plan_keeps_to_the_limit_on_nodes():
    """The sensor that the training rows do not need matters later, and only `as-logged` has it."""
    tables = logged({"match": "as-logged", "nodes": 2})
    log = tables["data"]["file"]
    log["c"] = log["a"] + np.random.default_rng(2).normal(0, 0.01, ROWS)
    log.loc[TRAINING:, "a"] += 0.2
    log.loc[TRAINING:, "c"] -= 0.2
    results = run(tables)
    assert row(results, "as-logged")["mse"] < results["recommended"]["mse"] / 2
    assert "No plan here" in results["recommended"]["contradiction"]


def test_a_target_that_the_later_rows_miss_is_said_first_with_any_overspending():
    said = run(logged({"target_mse": 0.2}, later=2))["recommended"]["contradiction"]
    assert "where 0.447 was asked for" in said
    tables = logged({"frames": 0.3})
    tables["data"]["file"].loc[TRAINING:, "a"] += np.random.default_rng(2).normal(0, 1, 400)
    assert "; and it makes" in run(tables)["recommended"]["contradiction"]
