"""What an engineer is told: each target in its own unit, the alternatives, and what comes first."""

import json
import re

import pytest

from sensimnet.report import draw_files, main_figure
from sensimnet.report.comparison import Comparison
from sensimnet.report.topics import answer as targets
from sensimnet.report.topics import conclude, overview, sections, standing
from sensimnet.report.topics.recommendation import ALTERNATIVES, PLAN
from sensimnet.study.results import NodeRecord
from tests.report.builders import (
    LOGGED,
    answer,
    cells,
    chosen,
    facts,
    findings,
    other,
    planned,
    printed,
    row,
    run,
    unwrapped,
)
from tests.report.test_claims import page_and_json
from tests.report.test_figures import chart

ROOMS = LOGGED.model_copy(
    update={"targets": list("ABC"), "unit": None, "units": {"A": "°C", "B": "°C", "C": "%"}}
)
MATCH = {"budget_kind": "match", "budget": "as-logged"}


def by_room(*figures):
    return dict(zip("ABC", figures, strict=True))


def rooms(policy="on-change", **fields):
    """Return a plan for three rooms, in which B is inferred from the others."""
    figures = {
        "mse_by_target": by_room(0.01, 0.25, 0.64),
        "worst_miss_by_target": by_room(0.2, 5.5, 1.5),
        "measured_targets": ["A", "C"],
    }
    return row(policy, 0.3, [1, 0, 1], **figures | fields)


def within(**fields):
    asked = {"budget_kind": "within", "budget": by_room(0.2, 0.2, 1.5), "within_share": 0.99}
    asked |= {"within_by_target": asked["budget"], "guaranteed_targets": ["A", "C"]}
    return rooms(**asked | {"share_within_by_target": by_room(1, 0.71, 1)} | fields)


def test_each_target_has_a_line_in_its_own_unit_and_the_one_that_fails_comes_first():
    results = run(within(), recommended=chosen(within(), aim="within", aim_mse=None), data=ROOMS)
    assert cells(targets.TARGETS, results) == [
        ["B !", "°C", "0.200", "0.500", "5.50", "71%", "inferred"],
        ["A", "°C", "0.200", "0.100", "0.200", "100%", "measured †"],
        ["C", "%", "1.50", "0.800", "1.50", "100%", "measured †"],
    ]
    said = unwrapped(printed(results))
    assert "B ! °C 0.200 0.500 5.50 71% inferred" in said
    assert "in only 71% of the rounds, where 99% was asked for" in said


@pytest.mark.parametrize("plan", [within(), rooms()])
@pytest.mark.parametrize("data", [ROOMS, ROOMS.model_copy(update={"units": {}, "unit": "°C"})])
def test_no_miss_is_pooled_over_units_or_over_measured_and_inferred_targets(plan, data):
    results = run(plan, recommended=chosen(plan), data=data)
    page, _ = page_and_json(results)
    assert "0.548" not in printed(results, verbose=True) + re.sub("<[^>]*>", "", page)  # √0.3
    assert "score" not in printed(results)


def test_the_hardest_target_of_each_unit_speaks_for_it():
    results = run(rooms(), recommended=chosen(rooms()), data=ROOMS)
    assert facts(PLAN, results)["Typical miss"].startswith("at most 0.500 °C and 0.800 % for any")
    assert [axes.get_ylabel() for axes in main_figure(results).axes] == [
        "Hardest RMSE (°C)",
        "Hardest RMSE (%)",
    ]


def test_a_plan_that_is_not_simulated_gives_the_allowed_misses():
    results = planned(within()).model_copy(update={"data": ROOMS})
    assert "Allowed Allowed Life a day miss °C miss % years" in unwrapped(printed(results))


def frontier(**fields):
    """Return a recommendation between two alternatives, and a third that is the same plan."""
    cheap, middle, dear = (
        row("joint", mse, [n, 1], energy=n, lifetime_days=days, **MATCH)
        for n, mse, days in ((1, 9, 3650), (2, 4, 1825), (4, 1, 365))
    )
    files = [other(one, plan={"sensors": [], "mse": one.mse}) for one in (cheap, middle, dear)]
    today = row("as-logged", 4, [9, 9], given=True, energy=8, own=(1, -1, 1, -1))
    best = chosen(middle, today, aim="match", matched="as-logged", saving=0.75, **fields)
    scenario = {"run": {"period_s": 86_400}}
    return run(today, middle, recommended=best, alternatives=files, data=LOGGED, scenario=scenario)


def test_alternatives_have_a_row_a_point_and_a_file_each_with_life_in_one_unit():
    results = frontier()
    assert cells(ALTERNATIVES, results) == [
        ["alternative-1", "2.00", "2", "3.00", "1.000", "10.0"],
        ["joint (recommended)", "3.00", "2", "2.00", "2.000", "5.00"],
        ["alternative-3", "5.00", "2", "1.00", "4.000", "1.00"],
    ]
    line = chart(results, "alternatives").axes[0].lines[0]
    assert line.get_xydata().tolist() == [[3, 10], [2, 5], [1, 1]]
    assert json.loads(draw_files(results)["alternative-3.json"])["mse"] == 1


def test_a_plan_has_one_name_in_every_table_and_the_recommendation_is_tested():
    results = frontier()
    tables = [
        b for blocks in sections(Comparison(results)).values() for b in blocks if hasattr(b, "rows")
    ]
    names = [
        {row.cells["Plan"] for row in one.rows} for one in tables if "Plan" in one.rows[0].cells
    ]
    assert len(names) == 4
    assert all("joint (recommended)" in each and "joint" not in each for each in names)
    assert cells(standing.STANDING, results) == [
        ["joint (recommended)", "0", "equal", "−6.00", "better"]
    ]


def test_a_recommendation_and_a_baseline_that_are_other_plans_get_rows_of_their_own():
    best = chosen(row("joint", 9, [2, 1], energy=0.5), row("uniform", 9, [9, 9], energy=2))
    results = run(row("uniform", 20), row("joint", 8, [7, 1]), recommended=best)
    assert [line[0] for line in cells(overview.RESULTS, results)] == [
        "joint (recommended)",
        "uniform (baseline)",
        "uniform",
        "joint",
    ]


def test_the_one_saving_says_where_it_comes_from_and_what_life_it_costs():
    lasting = row("uniform", 9, [9, 9], energy=2, lifetime_days=608, nodes_used=3)
    plan = row("joint", 9, lifetime_days=521)
    results = run(plan, recommended=chosen(plan, lasting, saving=0.5, saving_from="nodes"))
    assert facts(PLAN, results)["Saving"].endswith(
        "from fewer nodes (2 against 3); but the first battery lasts 521 days against 608 days"
    )


def test_a_baseline_that_is_both_dearer_and_less_accurate_is_said_to_be():
    today, plan = row("today", 25, [9, 9], given=True, energy=4), row("joint", 9)
    assert facts(PLAN, run(today, plan, recommended=chosen(plan, today)))["Saving"] == (
        "75% less energy than “today”, and a smaller error too"
    )


def test_a_baseline_with_the_smaller_error_is_not_called_less_accurate():
    today, plan = row("today", 4, [9, 9], given=True, energy=4), row("joint", 9)
    assert facts(PLAN, run(today, plan, recommended=chosen(plan, today)))["Saving"] == (
        "75% less energy than “today”, but a larger error"
    )


def test_a_cheaper_row_that_fails_one_block_is_explained():
    plan, cheap = row("joint", 9, expected_mse=9), row("greedy", 8, energy=0.5, expected_mse=8)
    ours = chosen(plan, aim="match", matched="as-logged")
    said = "“greedy” has a cheaper plan with no more expected error"
    assert said in printed(run(plan, cheap, recommended=ours))
    assert "cheaper plan" not in printed(run(plan, recommended=ours))


def test_a_contradiction_is_the_first_thing_said():
    results = frontier(contradiction="The held-out rows disagree.")
    assert conclude(Comparison(results)).first == ["The held-out rows disagree."]
    assert printed(results).splitlines()[3] == "The held-out rows disagree."


def test_where_nothing_helps_that_is_the_answer_and_no_plan_is_offered():
    results = run(row("joint", 9), no_recommendation="These sensors do not tell y.")
    assert answer(results) == printed(results).splitlines()[3] == "These sensors do not tell y."
    assert {"The plan", "What to set on each device"}.isdisjoint(sections(Comparison(results)))


def test_a_row_that_misses_its_target_is_marked_and_does_not_win():
    target = {"budget_kind": "target_mse", "budget": 10}
    cheap = row("greedy", 20, [1, 1], energy=0.5, **target)
    results = run(cheap, row("joint", 9, **target))
    assert answer(results).startswith("“joint” wins")
    assert [line[0] for line in cells(overview.RESULTS, results)] == ["greedy !", "joint"]
    assert answer(run(cheap)).startswith("No policy is as accurate as was asked")


def test_the_life_with_a_delay_stands_beside_the_best_live_plans():
    plan = row("batched", 9, threshold=[1, 1], lifetime_days=3650, delay_s=3600)
    live = row("on-change", 9, [1, 1], threshold=[1, 1], lifetime_days=365)
    results = run(plan, recommended=chosen(plan, live=live))
    assert facts(PLAN, results)["Delay"].endswith("lasts 1.00 years, against 10.0 years")
    assert "on-change (live)" in printed(results)
    alone = run(plan, recommended=chosen(plan))
    assert "for an answer that is 1 h late" in answer(alone)
    assert "each answer comes 1 h late; no policy here has a live plan" in printed(alone)


def test_a_delay_that_the_recommendation_does_not_use_is_said_to_be_unused():
    plan = row("on-change", 9, threshold=[1, 1])
    allowed = run(plan, recommended=chosen(plan), scenario={"budget": {"delay_s": 3600}})
    assert facts(PLAN, allowed)["Delay"].startswith("none: answers come at once")
    assert not facts(PLAN, run(plan, recommended=chosen(plan))).get("Delay")


def test_where_shelf_life_decides_a_plan_is_said_not_to_help():
    place = {"position_m": None, "next_hop": "fusion", "lifetime_days": 1000, "shelf_days": 1000}
    results = run(row("joint", 9, nodes={"A": NodeRecord(sensors=["A", "B"], **place)}))
    assert "no plan can lengthen the life. A cell that keeps longer would" in findings(results)


def test_readings_out_of_range_are_named_as_the_cause():
    results = run(row("joint", 9, clipped_share={"A": 0, "B": 0.2}))
    assert "out of range, and were sent as its limit: 20% of those of “B”" in findings(results)
    assert "range" not in findings(run(row("joint", 9, clipped_share={"A": 0, "B": 0})))


def test_a_plan_for_esphome_has_messages_and_neither_life_nor_energy():
    plan = row("on-change", 9, threshold=[1, 1], lifetime_days=None)
    results = run(plan, recommended=chosen(plan), scenario={"nodes": {"device": "esphome"}})
    said = unwrapped(printed(results))
    assert "no life is stated, since ESPHome's Wi-Fi is not modelled" in said
    assert not re.search("mJ|years|no limit", said)
    assert main_figure(results).axes[0].get_xlabel().startswith("Messages a day")


def test_only_warnings_about_the_recommendation_stand_above_it():
    warnings = {"warnings": ["About it.", "About another."], "other_warnings": ["About another."]}
    page, _ = page_and_json(run(row("joint", 9), **warnings))
    assert page.index("About it.") < page.index("<h2>The plan") < page.index("About another.")
