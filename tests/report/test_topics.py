import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensimnet.core.toml_text import toml_text
from sensimnet.report import draw_files, html_table
from sensimnet.report.topics import accuracy, answer, energy, network, overview, sensors, standing
from sensimnet.report.topics.recommendation import DEVICES, PLAN
from sensimnet.study.results import History, NodeRecord
from tests.report.builders import (
    LOGGED,
    awkward,
    blocks,
    cells,
    chosen,
    deployment,
    facts,
    failed,
    findings,
    printed,
    row,
    run,
    unwrapped,
)
from tests.report.test_claims import page_and_json


def test_sensors_that_do_the_same_share_a_line():
    one = row("optimal", 10, [1, 3, 1, 0, 1])
    assert cells(DEVICES, run(one, recommended=chosen(one))) == [
        ["B", "takes 3 readings every 1 s"],
        ["A, C and E", "takes 1 reading every 1 s"],
    ]


def test_the_users_own_plan_is_not_said_to_match_itself_or_to_pass_a_budget():
    today = row("today", 9, [2, 1], given=True)
    best = chosen(today, aim="match", matched="today")
    results = run(today, row("joint", 20, [1, 1], budget=2), recommended=best)
    text = unwrapped(printed(results))
    assert "as given in “today”: no cheaper plan was found that is as accurate" in text
    assert "over the budget" not in text


@pytest.mark.parametrize(
    ("nodes", "start"),
    [
        (
            {"battery_mah": 40, "self_discharge_per_year": 0.02},
            "40 mAh usable in each battery, less 2%",
        ),
        (
            {"battery": "cr2032", "battery_mah": 170, "shelf_years": 3},
            "170 mAh usable in each cr2032, for at most 3 years;",
        ),
        ({"battery": {"A": "cr2032"}}, "each battery as the scenario gives it;"),
    ],
)
def test_a_life_comes_with_the_cell_that_it_assumes(nodes, start):
    results = run(row("joint", 10), scenario={"nodes": nodes})
    assert facts(PLAN, results)["That life assumes"].startswith(start)


def test_a_life_of_decades_says_what_bounds_it():
    place = {"position_m": None, "next_hop": "fusion", "slot": 0, "lifetime_days": 7300}
    nodes = {"A": NodeRecord(sensors=["A"], shelf_days=7300, **place)}
    results = run(row("joint", 10, nodes=nodes, lifetime_days=7300))
    assert facts(PLAN, results)["Battery"].endswith("shelf life ends")


def test_a_controller_is_shown_by_what_it_asked_for_on_average():
    results = run(row("mine", 10, [3, 0], mean_replicas=[2.5, 0.5]))
    assert cells(overview.RESULTS, results)[0][1] == "2.5+0.5"
    assert cells(DEVICES, results)[1] == ["B", "takes 0.5 readings every 1 s, on average"]


def test_a_table_of_several_periods_gives_power():
    rows = [row("joint", 10, energy=mj, sweep={"run.period_s": s}) for s, mj in ((1, 1), (10, 2))]
    assert [line[-2] for line in cells(overview.RESULTS, run(*rows))] == ["1.000", "0.2000"]


def test_an_alarm_is_told_in_misses_and_false_alarms_and_never_as_a_root():
    alarm = {"cut": 0.3, "miss_rate": 0.1, "false_alarm_rate": 0.2, "mean_only_mse": 0.25}
    one = row("joint", 0.04, [7, 1], **alarm)
    results = run(row("uniform", 0.09, **alarm), one, recommended=chosen(one), data=LOGGED)
    page, _ = page_and_json(results)
    assert "misses 10% of the alarms, and raises a false one in 20% of the quiet rounds" in page
    assert "has a Brier score of 0.0400 against 0.0900" in page
    assert not re.search("misse?s? by|RMSE|°C", page.partition('"about-what-is-compared">')[0])


def test_nodes_that_need_not_exist_are_named():
    place = {"position_m": None, "next_hop": "fusion", "slot": 0, "lifetime_days": 9}
    nodes = {
        "n1": NodeRecord(sensors=["A"], **place),
        "n2": NodeRecord(sensors=["B"], installed=False, **place),
    }
    one = row("optimal", 10, [8, 0], nodes=nodes, nodes_used=1)
    results = run(one, recommended=chosen(one))
    assert facts(PLAN, results)["Energy"].endswith("on 1 of 2 nodes")
    assert (
        "“B” is never read. Node “n2” need not be installed." in blocks(DEVICES, results)[0].notes
    )


@pytest.mark.parametrize(
    ("saving", "said"),
    [
        (-0.2, "20% more energy than the cheapest “uniform” plan of the same error"),
        (0.0, "none against the cheapest “uniform”"),
        (None, "none is claimed, since no “uniform” plan is as accurate"),
    ],
)
def test_no_saving_is_claimed_where_there_is_none(saving, said):
    one = row("joint", 10)
    results = run(one, recommended=chosen(one, row("uniform", 25), saving=saving))
    assert facts(PLAN, results)["Saving"].startswith(said)


def test_every_table_of_the_plan_shows_the_recommendation():
    spent = {"state_energy_mj": {"sleep": 0.1, "transmit": 0.4}, "energy": 0.5}
    best = chosen(row("optimal", 12, [2, 1], **spent))
    results = run(row("optimal", 10, [7, 1]), recommended=best)
    assert cells(energy.ENERGY, results)[0] == ["optimal (recommended)", "20%", "80%", "0.500"]
    assert cells(sensors.READINGS, results) == [
        ["B", "1", "2.00"],
        ["A", "2", "1.00"],
    ]


def in_error(results):
    return [line[:3] for line in cells(standing.STANDING, results)]


def test_each_policy_has_a_verdict_against_the_baseline_or_else_the_winner():
    rows = (
        row("uniform", 20, own=(1, -1, 1, -1)),
        row("greedy", 11, [6, 2], own=(1, -1, 1, -1)),
        row("joint", 10, [7, 1]),
        row("optimal", 10, [7, 1], proved=True),
        row("today", 12, [1, 1], budget=2, given=True),
    )
    assert in_error(run(*rows)) == [
        ["today", "+2.00 ±0", "worse"],
        ["uniform", "+10.0 ±1.8", "worse"],
        ["greedy", "+1.00 ±1.8", "within the noise"],
        ["joint", "0", "same plan"],
    ]
    assert in_error(run(*rows, scenario={"run": {"baseline": "today"}})) == [
        ["uniform", "+8.00 ±1.8", "worse"],
        ["greedy", "−1.00 ±1.8", "within the noise"],
        ["joint", "−2.00 ±0", "better"],
        ["optimal", "−2.00 ±0", "better"],
    ]


def test_lost_frames_are_shown_from_the_sweep_point_that_loses_most():
    lost = {"lost_frames": {"collision": 150, "late": 50}, "delivery_ratio": 0.8, "latency_ms": 3}
    results = run(row("a", 10, sweep={"mac": "tdma"}), row("a", 20, sweep={"mac": "csma"}, **lost))
    assert cells(network.LOSSES, results) == [
        ["a", "15%", "5%", "80%", "3.00"],
        ["a", "0%", "0%", "100%", "–"],
    ]


def test_a_small_loss_has_a_small_bar_in_its_causes_own_colour():
    def last_loss(lost):
        return blocks(network.LOSSES, run(row("a", 10, lost_frames=lost)))[1].rows[0].bar[-2]

    alone, among = last_loss({"late": 1}), last_loss({"collision": 5, "late": 1})
    assert alone == (0.001, among[1])


def test_a_prediction_that_misses_is_counted_and_explained():
    results = run(row("a", 10), row("b", 20, [7, 1], predicted_mse=9, prediction_exact=False))
    said = blocks(accuracy.ACCURACY, results)[1]
    assert "in 1 of 2 cases" in said
    assert "a prediction that is only approximate" in said
    assert cells(overview.RESULTS, results)[1][3:6] == ["4.47 (20.00)", "±4.0", "~9.000"]


def test_a_fit_to_the_test_rows_never_passes_for_noiseless_readings():
    known = run(row("a", 10, noiseless_mse=9, mean_only_mse=100), data=LOGGED)
    said = "3.00 °C, and always answering the mean would miss by 10.0"
    assert said in blocks(accuracy.ACCURACY, known)[0]
    assert "noiseless" not in blocks(accuracy.ACCURACY, run(row("a", 10), data=LOGGED))[0]


def test_a_field_lists_its_targets_the_worst_first_and_names_what_screening_set_aside():
    results = deployment(list("ABCD"), scenario={"run": {"period_s": 60}})
    assert [line[:2] for line in cells(answer.TARGETS, results)][::3] == [
        ["D", "2.00"],
        ["A", "1.00"],
    ]
    assert "Screening set aside “A” in round 20" in findings(results)


@pytest.mark.parametrize(
    "topic",
    [answer.TRUTH, answer.TARGETS, energy.HISTORY, network.LOSSES, network.MAP, standing.STANDING],
)
def test_a_topic_with_nothing_to_say_is_left_out(topic):
    steady = History(day=[1, 2], mse=[9, 11], live_nodes=[2, 2])
    assert blocks(topic, run(row("joint", 10, history=steady))) == []


def test_every_row_of_the_data_is_accounted_for():
    data = LOGGED.model_copy(update={"rows_dropped": {"a missing value": 200}})
    assert {
        "Rows read": "1,200",
        "Dropped: a missing value": "200",
        "Rows used": "1,000",
        "Held out for testing": "250",
    }.items() <= facts(overview.RECORD, run(row("a", 10), data=data)).items()


VALUES = st.recursive(
    st.text() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(st.text(), VALUES.filter(lambda value: value != {}), max_size=3))
def test_the_scenario_on_the_page_reads_back_the_same(scenario):
    assert tomllib.loads(toml_text(scenario)) == scenario


def test_a_study_with_nothing_feasible_still_has_a_page_with_the_reason():
    files = draw_files(run(failed("uniform")))
    assert set(files) == {"report.html", "results.csv", "table.md", "table.tex"}
    assert b"It takes 2 replicas." in files["report.html"]


def test_a_notebook_gets_a_table_in_which_names_are_text():
    html = html_table(awkward())
    assert html.count("<tr") == 1 + (1 + 4) + 2 * (1 + 5)
    assert "&lt;script&gt;" in html
    assert "<script" not in html
