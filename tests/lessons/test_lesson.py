"""The lesson's numbers and sentences, as Python works them out."""

import numpy as np
import pytest

from sensimnet.lessons.lesson import lesson_page
from sensimnet.lessons.lesson.answers import answers
from sensimnet.lessons.lesson.caveats import departures, simplifications
from sensimnet.lessons.lesson.greedy import greedy_frames
from sensimnet.lessons.lesson.rounds import play, rounds
from sensimnet.lessons.lesson.sleep import sleep
from sensimnet.lessons.lesson.training import training
from sensimnet.scenario.loading import load
from tests.lessons.scenarios import steps_of, taught, variant


@pytest.fixture(scope="module")
def introduction():
    return taught(variant())[0]


def test_greedy_steps_match_a_hand_calculation(introduction):
    frames = greedy_frames(introduction)
    assert [frame["error"] for frame in frames] == ["1,025", "513.0", "342.3", "257.0", "205.8"]
    gains = [frame["sensors"][1]["gain"] for frame in frames]
    assert gains == ["512.0", "170.7", "85.33", "51.20", "34.13"]  # 1024 / (k (k + 1))
    assert [frame["sensors"][1]["size"] for frame in frames] == [1, 0.3333, 0.1667, 0.1, 0.0667]
    assert [frame["sensors"][1]["chosen"] for frame in frames] == [True] * 4 + [False]
    assert frames[-1]["says"] == "The budget is spent. This plan has 40% less error than uniform."


def test_training_halves_a_weight_where_the_noise_equals_the_signal():
    step = training(taught(variant(budget={"replicas": 5}))[0])
    assert step["frames"][step["start"]]["setting"] == "4"
    by_noise = {frame["setting"]: frame for frame in step["frames"]}
    assert by_noise["400"]["joint"]["plan"] == "1, 4"  # 400 / 4 is the signal's variance.
    assert by_noise["400"]["sensors"][1]["trained"]["weight"] == "8"
    assert by_noise["400"]["says"].startswith("Training shrinks the weight of “x2” by 50%.")
    assert by_noise["0"]["says"].startswith("Training leaves the weight of “x2” as it was.")


def test_the_light_sensor_sleeps_until_the_budget_can_spare_a_replica(introduction):
    step = sleep(introduction)
    own, generous = step["frames"][step["start"]], step["frames"][7]
    assert own["optimal"]["plan"] == "0, 6"
    assert own["optimal"]["error"] == "194.5"  # 25 + 25600 × (4/6) / (100 + 4/6)
    assert own["says"].startswith("“x1” sleeps.")
    assert generous["optimal"]["plan"] == "1, 7"
    assert generous["says"].startswith("No sensor sleeps.")
    assert step["hint"].startswith("Raise the budget.")
    assert step["frames"][0]["uniform"]["plan"] == "too few replicas"


def test_the_plant_is_taught_with_the_errors_that_a_study_predicts():
    step = sleep(taught(load("power-plant", {"budget.replicas": 8}))[0])
    frame = step["frames"][step["start"]]
    errors = [frame[name]["error"] for name in ("uniform", "greedy", "joint", "optimal")]
    assert errors == ["36.64", "27.49", "26.95", "26.44"]


def test_the_rounds_are_simulated_and_agree_with_the_formula():
    case, experiment, _ = taught(load("power-plant"))
    for policy in "uniform", "greedy":
        played = play(case, experiment, case.plan(policy))
        squares = played.misses**2
        standard_error = squares.std() / np.sqrt(len(squares))
        assert 0 < abs(squares.mean() - played.plan.predicted_mse) < 4 * standard_error


def test_a_round_shows_each_replica_and_their_average():
    case, experiment, _ = taught(variant())
    for frame in rounds(case, experiment)["frames"]["greedy"]:
        lanes = frame["sensors"]
        assert [len(lane["dots"]) for lane in lanes] == [1, 5]
        assert [np.mean(lane["dots"]) for lane in lanes] == pytest.approx(
            [lane["at"] for lane in lanes], abs=0.01
        )
        texts = [lane["average"] for lane in lanes] + [frame["prediction"]]
        first, second, prediction = (float(text.replace("−", "-")) for text in texts)
        assert prediction == pytest.approx(0.5 * first + 16 * second, abs=0.14)


@pytest.mark.parametrize(
    ("loaded", "neediest", "catching_up"),
    [
        (variant(), "“x2”. A weight", "47% less"),  # 1 − (1 + 32)² / (2 × 1025)
        (variant([1, 2], noise=[100, 1]), "“x1”. A weight", "31% less"),
        (variant([2, 2, 1]), "“x1”, in a tie", "7.4% less"),
        (variant([1, -2], noise=[4, 1]), "None stands out", "never behind"),
        (variant(noise=0), "No noise reaches", "never behind"),
    ],
)
def test_an_answer_follows_the_numbers(loaded, neediest, catching_up):
    said = answers(taught(loaded)[0])
    assert neediest in said["neediest"]
    assert catching_up in said["catching_up"]


@pytest.mark.parametrize(
    ("budget", "replicas", "said"),
    [
        ({"replicas": [3, 7, 40]}, 7, None),
        ({"replicas": 40}, 40, None),
        ({"replicas": [2, 500]}, 6, "no budget from 3 to 100 replicas"),
        ({"energy_mj": 5}, 6, "not in replicas"),
        (None, 6, "has no budget, so"),
    ],
)
def test_the_budget_is_the_teacher_s_or_the_lesson_says_why_not(budget, replicas, said):
    case, experiment, _ = taught(variant(budget=budget))
    assert case.replicas == replicas
    sentences = departures(case, experiment)
    assert said in sentences[0] if said else sentences == []


@pytest.mark.parametrize(
    ("tables", "said"),
    [
        ({"link": {"loss": 0.2}}, "at worst 20% of a sensor's"),
        ({"link": {"snr_db": 10}}, "counted as part of each sensor's noise"),
        ({"link": {"kind": "packet"}}, "rounds each reading"),
        ({"link": {"kind": "bits", "bit_error_rate": 0.01}}, "a vote on each bit"),
        ({"sensors": {"offset_variance": 1}}, "have offsets"),
        ({"sensors": {"max_replicas": 3}}, "ignores those limits"),
        ({"faults": [{"kind": "dead", "node": "x1", "start_s": 1}]}, "faults do not happen"),
        ({"sweep": {'"run.seed"': [1, 2]}}, "the first point"),
    ],
)
def test_each_simplification_is_named_only_where_it_is_made(tables, said):
    assert simplifications(*taught(variant())) == []
    [sentence] = simplifications(*taught(variant(**tables)))
    assert said in sentence


def test_of_many_sensors_the_lesson_keeps_those_that_tell_most():
    weights = [0.1] * 51
    weights[3], weights[10], weights[20], weights[50] = 5, -4, 3, 2
    case, experiment, _ = taught(variant(weights))
    assert case.names == ("x4", "x11", "x21", "x51")
    assert case.model.coefficients == pytest.approx([5, -4, 3, 2])
    assert case.floor == pytest.approx(47 * 0.1**2 * 100)
    assert "has 51 sensors" in departures(case, experiment)[0]


def test_with_one_noiseless_sensor_the_page_claims_no_gain():
    page = lesson_page(variant([3], noise=0))
    steps = steps_of(page)
    [only] = steps["greedy"]
    assert only["says"].endswith("the same error as uniform.")
    assert steps["rounds"]["tallies"]["uniform"]["simulated"] == "0"
    assert "every plan ties" in page
    assert "the same error as uniform: 0 against 0" in page


def test_rows_from_a_file_give_the_weights_and_rounding_is_no_weight(tmp_path):
    rows = np.random.default_rng(0).integers(100, size=(40, 2))
    file = tmp_path / "class.csv"
    file.write_text("sun,wind,heat\n" + "".join(f"{a},{b},{3 * a + 7}\n" for a, b in rows))
    page = lesson_page(load("introduction", {"data.file": str(file), "data.target": "heat"}))
    assert steps_of(page)["playground"]["weights"] == [pytest.approx(3), 0]
    assert "rows of class.csv" in page
    assert "with a constant of 7" in page
    assert "held out for testing" in page
    assert str(tmp_path) not in page
