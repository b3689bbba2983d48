"""What `init` writes for logs whose noise, period and faults are known."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sensimnet as sn
from sensimnet.core.errors import InputError
from sensimnet.core.moments import Moments
from sensimnet.data.layout import Layout
from sensimnet.data.rows import load_rows
from sensimnet.scenario.loading import load
from sensimnet.scenario.log import read_rows
from sensimnet.scenario.schema import POLICIES, TIMED_POLICIES
from sensimnet.scenario.starter.draft import starter_scenario
from sensimnet.study.experiment import prepare

NOISE = {"a": 0.01, "b": 0.25, "c": 4.0}


def smooth_log(size=2000, step_s=30.0, seed=0):
    """Three sines with known noise, and a target that depends on the sines alone."""
    rng = np.random.default_rng(seed)
    true = 10 * np.sin(np.arange(size)[:, None] / [4, 23, 150] + [0, 1, 2])
    log = pd.DataFrame(
        true + rng.normal(size=true.shape) * np.sqrt([*NOISE.values()]), columns=[*NOISE]
    )
    log["y"] = true @ [1, 2, -1] + rng.normal(0, 0.1, size)
    log.insert(
        0, "time", pd.Timestamp("2024-03-05") + pd.to_timedelta(np.arange(size) * step_s, "s")
    )
    return log


def start(folder, log, target="y", settings=None, **data):
    log.to_csv(folder / "log.csv", index=False)
    settings = {f"data.{key}": value for key, value in data.items()} | (settings or {})
    starter = starter_scenario(folder / "log.csv", target, folder, settings)
    return tomllib.loads(starter.text), starter


@pytest.mark.parametrize("seed", range(3))
def test_known_noise_is_found_within_a_fifth(tmp_path, seed):
    scenario, starter = start(tmp_path, smooth_log(seed=seed))
    assert scenario["sensors"]["noise_variance"] == pytest.approx(NOISE, rel=0.2)
    assert scenario["data"]["noise_included"]
    assert starter.text.count("# estimate from row-to-row differences") == 3


def test_the_estimate_survives_shuffling_gaps_and_steps(tmp_path):
    log = smooth_log(3000).drop(range(500, 540)).drop(range(900, 3000, 200))
    log.loc[1500:, ["b", "y"]] += [30, 60]
    scenario, _ = start(tmp_path, log.sample(frac=1, random_state=1))
    assert scenario["sensors"]["noise_variance"] == pytest.approx(NOISE, rel=0.2)
    assert scenario["run"]["period_s"] == 30


def test_rows_in_order_with_no_times_are_split_by_order(tmp_path):
    scenario, starter = start(tmp_path, smooth_log().drop(columns="time"))
    assert scenario["data"]["split"] == "time"
    assert "assumed" in starter.notes[-1]


def test_times_with_no_unit_give_a_period_that_is_marked_as_assumed(tmp_path):
    scenario, starter = start(tmp_path, smooth_log(100).assign(time=np.arange(100) * 2.5))
    assert scenario["run"]["period_s"] == 2.5
    assert "assumed to count seconds" in starter.notes[-1]


def test_unrelated_rows_get_a_guess_that_says_so(tmp_path):
    log = smooth_log().drop(columns="time").sample(frac=1, random_state=1)
    scenario, starter = start(tmp_path, log)
    assert scenario["data"]["split"] == "auto"
    assert scenario["title"].endswith("with guessed noise")
    assert starter.text.count("# a guess") == 3
    assert all(
        0 < v <= log[name].var() / 99 for name, v in scenario["sensors"]["noise_variance"].items()
    )


def test_noise_is_not_taken_off_where_the_target_was_worked_out_from_the_readings(tmp_path):
    log = smooth_log()
    scenario, _ = start(tmp_path, log.assign(y=log.a + log.b + log.c))
    assert scenario["sensors"]["noise_variance"] == pytest.approx(NOISE, rel=0.2)
    assert not scenario["data"]["noise_included"]


def test_changes_that_columns_share_are_not_noise(tmp_path):
    rng = np.random.default_rng(4)
    walk = rng.normal(size=3000).cumsum()
    log = pd.DataFrame({name: walk + rng.normal(0, 0.05, 3000) for name in "aby"})
    variances = start(tmp_path, log)[0]["sensors"]["noise_variance"].values()
    assert max(variances) < 2 * 0.05**2  # The walk's own differences would give about 0.3.


def test_what_is_no_sensor_is_left_out_with_its_reason(tmp_path):
    log = smooth_log(200)
    log = log.assign(n=range(200), volts=3.3, site="hall", twin=log.a, none=np.nan)
    log["rare"] = log.b.where(log.n % 10 == 0) + 1
    scenario, starter = start(tmp_path, log)
    assert scenario["sensors"]["names"] == ["a", "b", "c"]
    reasons = {"a time": "time", "a counter": "n", "constant": "volts", "text": "site"}
    reasons |= {'a copy of "a"': "twin", "empty": "none", "mostly empty": "rare"}
    for reason, name in reasons.items():
        assert f"Left out ({reason}): {name}" in starter.notes
        assert f"# Left out ({reason}): {name}" in starter.text


def test_missing_codes_go_by_column_where_one_is_also_a_reading(tmp_path):
    log = smooth_log(200)
    log.loc[[3, 9], "a"], log.loc[5, "b"] = 999, np.inf
    assert start(tmp_path, log)[0]["data"]["missing"] == [999, "inf"]
    log["c"] = (log.c + 1000).round()
    assert start(tmp_path, log)[0]["data"]["missing"] == {"a": [999], "b": ["inf"]}


@pytest.mark.parametrize(
    ("step_s", "period_s", "budgets", "rounds"),
    [
        (600, 600, [3, 6, 12, 24], 10_000),
        (0.01, 0.01, [3, 6], 10_000),  # 11 frames of 800 µs fit after a wake-up of 1 ms.
        (0.001, 0.02, [3, 6, 12], 10_000),
        (86_400, 86_400, [3, 6, 12, 24], 1825),
    ],
)
def test_every_budget_fits_in_the_period(tmp_path, step_s, period_s, budgets, rounds):
    scenario, _ = start(tmp_path, smooth_log(99, step_s))
    assert scenario["run"] == {"period_s": period_s, "rounds": rounds}
    assert scenario["budget"]["replicas"] == budgets


def test_few_rows_keep_the_columns_most_related_to_the_target(tmp_path):
    log = pd.DataFrame(np.random.default_rng(5).normal(size=(15, 30))).add_prefix("s")
    scenario, _ = start(tmp_path, log.assign(y=log.s20 + 0.1 * log.s3))
    assert len(scenario["sensors"]["names"]) == 5
    assert "s20" in scenario["sensors"]["names"]
    assert scenario["data"]["test_fraction"] == 0


def test_any_name_stays_a_name(tmp_path):
    names = {"a": 'x" = 1 # \\u0041', "b": "[run]\x1b[2J", "c": "a.b °C 𝛼", "y": "'y\\"}
    log = smooth_log(100).rename(columns=names).assign(**{"z\x7f\u2028[budget]": 1})
    scenario, starter = start(tmp_path, log, names["y"])
    assert [*scenario["sensors"]["noise_variance"], scenario["data"]["target"]] == [*names.values()]
    assert all(line.isprintable() for line in [*starter.text.split("\n"), *starter.notes])


def test_overrides_are_written_down(tmp_path):
    layout = {"columns": ("t", "p", "q", "r", "y"), "delimiter": ",", "header_line": 1}
    data = start(tmp_path, smooth_log(100), **layout)[0]["data"]
    assert {key: data[key] for key in layout} == layout | {"columns": list(layout["columns"])}


def test_the_path_resolves_from_where_the_scenario_is_saved(tmp_path):
    start(tmp_path, smooth_log(100))
    for folder in (
        tmp_path,
        tmp_path / "plans" / "new",
        tmp_path.parent,
        Path(tmp_path.anchor, "far"),
    ):
        text = starter_scenario(tmp_path / "log.csv", "y", folder).text
        assert (folder / tomllib.loads(text)["data"]["file"]).resolve() == tmp_path / "log.csv"


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (None, r'(?s)--target.*"time"  \(a time\)\n  "a"\n.*"volts"  \(constant\)'),
        ("volts", "is constant"),
        ("time", "is a time"),
        ("a", r"no column to predict .* \(constant\): volts"),
    ],
)
def test_a_target_that_cannot_be_planned_for_is_explained(tmp_path, target, message):
    with pytest.raises(InputError, match=message):
        start(tmp_path, smooth_log(50)[["time", "a"]].assign(volts=3.3), target)


@pytest.mark.parametrize(
    ("name", "target", "missing", "complete"),
    [
        ("air-quality/AirQualityUCI.csv", "CO(GT)", [-200], 6941),
        ("wild/ndbc_historical.txt", "ATMP", {"DEWP": [999]}, 3251),
        ("gas-turbine/gt_2011.csv", "TEY", [], 7411),
    ],
)
def test_one_reading_each_gives_a_published_log_its_own_error(
    real_data, tmp_path, name, target, missing, complete
):
    scenario = tomllib.loads(starter_scenario(real_data(name), target, tmp_path).text)
    noise = scenario["sensors"]["noise_variance"]
    assert scenario["data"].get("missing", []) == missing
    rows = load_rows(
        real_data(name), Layout(), target=target, sensors=tuple(noise), missing=missing
    )
    assert len(rows.y) == complete
    logged = Moments.from_rows(rows.names, rows.x, rows.y)
    clean = logged.less_noise(variance := np.array([*noise.values()]))
    explained = clean.cross @ np.linalg.solve(clean.covariance + np.diag(variance), clean.cross)
    assert clean.target_variance - explained == pytest.approx(logged.floor(), rel=1e-3)
    assert clean.floor() > 0.45 * logged.floor()


@pytest.mark.parametrize(("size", "period_s"), [(200, 60), (330, 600)])
def test_part_days_do_not_set_the_period_of_rows_with_bare_dates(tmp_path, size, period_s):
    log = smooth_log(size, step_s=600)
    log["time"] = (log["time"] + pd.Timedelta(hours=9)).dt.date
    scenario, starter = start(tmp_path, log)
    assert scenario["run"]["period_s"] == period_s
    assert ("# assumed" in starter.text) == (period_s == 60)


def test_a_log_in_order_is_replayed_beside_the_log_as_it_is(tmp_path):
    scenario, _ = start(tmp_path, smooth_log(400))
    assert (scenario["budget"], scenario["run"]["rounds"]) == ({"match": "as-logged"}, 100)
    assert scenario["plans"] == {"as-logged": {"replicas": 1, "refit": True}}
    shuffled, _ = start(
        tmp_path, smooth_log(400).drop(columns="time").sample(frac=1, random_state=0)
    )
    assert (shuffled["budget"], "plans" in shuffled) == ({"replicas": [3, 6, 12, 24]}, False)


def test_every_target_gets_a_round_allowed_miss_and_a_line_for_its_unit(tmp_path):
    log = smooth_log(2000).drop(columns="y").rename(columns={"a": "a (°C)"})
    log["b"] *= 0.004  # Each sine has a standard deviation of about 7.
    scenario, _ = start(tmp_path, log, "all")
    assert scenario["budget"] == {"within": {"a (°C)": 1, "b": 0.005, "c": 1}}
    assert scenario["sensors"]["unit"] == {"a (°C)": "°C", "b": "", "c": ""}


def test_a_given_budget_is_written_as_it_is_and_timed_policies_meet_it(tmp_path):
    scenario, _ = start(tmp_path, smooth_log(400), settings={"budget.within": 0.3})
    assert (scenario["budget"], scenario["data"]["unit"]) == ({"within": 0.3}, "")
    _, starter = start(tmp_path, smooth_log(400), settings={"budget.energy_mj": 9})
    (tmp_path / "s.toml").write_text(starter.text)
    [made] = prepare(load(tmp_path / "s.toml"))
    assert [policy.name for policy in made.policies] == [*TIMED_POLICIES, "optimal"]


def test_a_lora_radio_is_told_of_delay(tmp_path):
    texts = [
        start(tmp_path, smooth_log(400, step_s=600), settings={"radio.preset": radio})[1].text
        for radio in ("sx1276", "cc2420")
    ]
    assert ["delay_s" in text for text in texts] == [True, False]


def test_zigbee_quantities_are_told_from_names_and_units_or_left_out(tmp_path):
    names = {"a": "hall temp", "b": "RH_2 (%)", "c": "roof temp (°F)", "y": "Press_mm_hg"}
    log = smooth_log(400).rename(columns=names)
    log["Press_mm_hg"] += 755
    scenario, starter = start(tmp_path, log, "all", {"nodes.device": "zigbee"})
    assert scenario["sensors"]["quantity"] == {"hall temp": "temperature", "RH_2 (%)": "humidity"}
    assert "roof temp (°F), Press_mm_hg" in starter.notes[-1]
    (path := tmp_path / "log.toml").write_text(starter.text)
    assert sn.load_problem(path).names == ("hall temp", "RH_2 (%)")


def test_a_budget_of_replicas_works_on_a_scenario_that_replays(tmp_path):
    (path := tmp_path / "log.toml").write_text(start(tmp_path, smooth_log(200))[1].text)
    rows = sn.run(path, {"budget.replicas": 8, "run.repeats": 1}, jobs=1).to_frame()
    assert set(rows.policy[rows.feasible]) == {*POLICIES, "as-logged"}


def test_any_key_can_be_given_and_codes_are_added_to_those_given(tmp_path):
    log = smooth_log(99)
    log.loc[3, "a"], log.loc[[5, 8], "b"] = 0.125, -999
    settings = {"radio.preset": "nrf52840", "budget.energy_mj": 5, "sensors.noise_std": 2}
    scenario, starter = start(tmp_path, log, settings=settings, missing=0.125)
    assert (scenario["data"]["missing"], scenario["budget"]) == ([0.125, -999], {"energy_mj": 5})
    assert (scenario["radio"]["preset"], scenario["sensors"]["noise_std"]) == ("nrf52840", 2)
    assert "noise_variance" not in scenario["sensors"]
    assert "96 used" in starter.notes[1]


def test_gaps_are_kept_where_dropping_rows_would_cost_much(tmp_path):
    log = smooth_log(2000)
    lost = np.random.default_rng(1).random((2000, 3))
    for share, gaps in ((0.02, None), (0.2, "keep")):
        scenario, _ = start(tmp_path, log.assign(**log[[*NOISE]].mask(lost < share)))
        assert (scenario["data"].get("gaps"), scenario["run"]["period_s"]) == (gaps, 30)
        assert scenario["sensors"]["noise_variance"] == pytest.approx(NOISE, rel=0.3)


def test_sensors_named_without_their_units_keep_that_name_throughout(tmp_path):
    log = smooth_log(99).rename(columns={"a": "a (°C)"})
    sensors = start(tmp_path, log, settings={"sensors.names": ["a", "B"]})[0]["sensors"]
    assert sensors["names"] == [*sensors["noise_variance"]] == ["a", "B"]


def test_names_give_the_unit_the_nodes_and_the_angles(tmp_path):
    log = smooth_log(99).rename(columns={"a": "T1", "b": "RH_1", "c": "T2", "y": "heat (kW)"})
    scenario, _ = start(tmp_path, log.assign(wind_dir=log.T2**3 / 99 % 360), "heat")
    assert (scenario["data"]["unit"], scenario["data"]["angles"]) == ("kW", ["wind_dir"])
    assert scenario["sensors"]["node"] == {"T1": "node 1", "RH_1": "node 1"}


def test_every_sensor_may_be_the_target_and_unlike_ones_count_alike(tmp_path):
    log = smooth_log(400).drop(columns="y")
    data = start(tmp_path, log, "all")[0]["data"]
    assert (data["targets"], "target_weights" in data) == ("all", False)
    weights = start(tmp_path, log.assign(c=100 * log.b**2), "all")[0]["data"]["target_weights"]
    assert weights["a"] == pytest.approx(1 / log.a[:300].var(), rel=0.02)


def test_all_sheets_are_taken_unless_they_repeat_each_other(tmp_path):
    log = smooth_log(60)
    again = log[:30][::-1].rename(columns={"y": "Y"})
    for second, sheet in ((log[30:], "all"), (again, "one")):
        with pd.ExcelWriter(path := tmp_path / "log.xlsx") as book:
            log[:30].to_excel(book, sheet_name="one", index=False)
            second.to_excel(book, sheet_name="two", index=False)
        assert tomllib.loads(starter_scenario(path, "y", tmp_path).text)["data"]["sheet"] == sheet


def test_several_files_are_found_from_where_the_scenario_is_saved(tmp_path):
    files = [tmp_path / "1.csv", tmp_path / "2.csv"]
    for file, part in zip(files, (smooth_log(60)[:30], smooth_log(60)[30:]), strict=True):
        part.to_csv(file, index=False)
    (path := tmp_path / "log.toml").write_text(starter_scenario(files, "y", tmp_path).text)
    assert len(read_rows(load(path).scenario).y) == 60
