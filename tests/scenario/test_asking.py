"""The keys with which a user asks: a match, an allowed miss, a delay, a heartbeat and units."""

import pytest

import sensimnet as sn
from sensimnet.scenario.loading import load
from tests.builders import experiment, write_table

SLOW = {"data.synthetic.persistence": 0.99, "run.policies": None}
TWO_TARGETS = {"data.targets": "all"}


def test_an_allowed_miss_is_a_number_a_list_or_a_table():
    def misses(within):
        return [each.within for each in experiment(TWO_TARGETS | {"budget.within": within}).budgets]

    assert misses(0.5) == [(0.5, 0.5)]
    assert misses([0.5, 2]) == [(0.5, 0.5), (2, 2)]
    assert misses({"X2": 3, "default": 1}) == [(1, 3)]


def test_a_delay_and_a_heartbeat_are_whole_rounds():
    changes = {"budget.frames": 1, "budget.delay_s": 3600, "sensors.heartbeat_s": {"x2": 1500}}
    made = experiment(changes | {"run.period_s": 600})
    assert made.budgets[0].delay == 6
    assert made.problem(made.deployment(0)).heartbeat.tolist() == [0, 2]


def test_batched_joins_the_default_policies_under_a_delay():
    names = [
        [policy.name for policy in experiment(SLOW | {"budget.within": 1} | delay).policies]
        for delay in ({}, {"budget.delay_s": 60})
    ]
    assert names[1] == [*names[0], "batched"]


def test_setting_a_delay_keeps_the_budget_and_setting_a_budget_keeps_the_delay(tmp_path):
    file = tmp_path / "s.toml"
    file.write_text("[budget]\nwithin = 1\ndelay_s = 60\n")

    assert load(file, {"budget.delay_s": 5}).scenario.budget.within == 1
    other = load(file, {"budget.frames": 2}).scenario.budget
    assert (other.within, other.frames, other.delay_s) == (None, 2, 60)
    assert load(file, {"budget.within.a": 2}).scenario.budget.within == {"default": 1, "a": 2}


@pytest.mark.parametrize(
    "asked",
    [
        {"budget.within": 1},
        {"budget.match": "all", "plans.all": 1},
        {"budget.energy_mj": 1, "budget.delay_s": 9},
    ],
)
def test_the_default_policies_are_timed_where_the_rows_run_in_time(asked, tmp_path):
    def timed(rows):
        return {policy.timed for policy in experiment(asked | rows).policies}

    assert timed(SLOW) == {True}
    assert timed({"run.policies": None}) == {False}
    assert timed(write_table(tmp_path / "shuffled.csv") | {"run.policies": None}) == {False}
    in_order = write_table(tmp_path / "log.csv", a=range(99), b=[1, 5, 2] * 33, y=range(99))
    assert timed(in_order | {"run.policies": None}) == {True}


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        (
            TWO_TARGETS | {"budget.within": {"x1": 1, "x22": 1}},
            'no target "x22". Did you mean "x2"',
        ),
        (TWO_TARGETS | {"budget.within": {"x1": 1}}, "budget.within has no value for x2"),
        ({"budget.within": 0}, "budget.within must be more than 0"),
        ({"budget.within": 1, "budget.within_share": 99}, "within_share must be at most 1"),
        ({"budget.within": 1, "budget.frames": 1}, "stand in for each other"),
        ({"budget.within": 1, "data.alarm_above": 0}, "within cannot stand beside an alarm"),
        ({"budget.match": "al", "plans.all": 1}, 'no plan "al". Did you mean "all"'),
        ({"budget.match": "all"}, r"there is no \[plans\] table"),
        ({"budget.frames": 1, "budget.delay_s": 0.5}, "delay_s is shorter than one period"),
        ({"budget.frames": 1, "budget.delay_s": 5, "data.alarm_above": 0}, "beside an alarm"),
        ({"budget.frames": 1, "budget.delay_s": 200_000}, "past the limit of 100,000"),
        (
            {"plans.late": {"rule": "batched", "delay": 5}, "data.alarm_above": 0},
            "plans.late has a delay, which cannot stand beside an alarm",
        ),
        ({"budget.replicas": 2, "budget.delay_s": 5}, "a budget that timed policies take"),
        ({"sensors.heartbeat_s": 0.5}, "heartbeat_s is shorter than one period"),
        (SLOW | {"budget.frames": 1, "plans.periodic": 1}, 'a plan named "periodic"'),
    ],
)
def test_what_cannot_be_asked_is_refused_with_the_reason(changes, said):
    with pytest.raises(sn.InputError, match=said):
        experiment(changes)


def test_given_units_come_before_those_of_the_log():
    assert experiment({"sensors.unit": {"x1": "°C"}, "data.unit": "kW"}).units == {
        "x1": "°C",
        "y": "kW",
    }
