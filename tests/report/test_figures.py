import itertools
import math

import matplotlib
import numpy as np
import pytest
from matplotlib.collections import LineCollection

from sensimnet.core.errors import InputError
from sensimnet.report import main_figure
from sensimnet.report.comparison import Comparison
from sensimnet.report.files import charts
from sensimnet.report.maps import pushed_apart
from sensimnet.report.style import figure_bytes, figure_style, look_of, looks_of
from sensimnet.report.topics import sections
from sensimnet.report.topics.timeline import timeline_figure, visible_spans
from tests.report.builders import LOGGED, chosen, deployment, failed, learner, learnt, row, run

POLICIES = ["uniform", "uniform-refit", "lagrange", "greedy", "joint", "optimal"]


def drawn(figure, panel=0):
    """Return the points of a panel's lines, by the labels of the legend."""
    labels = [text.get_text() for text in figure.legends[0].get_texts()]
    lines = (one.get_xydata().tolist() for one in figure.axes[panel].lines)
    return dict(zip(labels, lines, strict=False))


def chart(results, name):
    with figure_style():
        return charts(sections(Comparison(results)))[name].draw()


def test_the_frontier_joins_the_recommendation_to_the_baseline_that_it_saves_on():
    best = chosen(
        row("optimal", 16, energy=0.5, noiseless_mse=4), row("uniform", 16, [9, 9]), saving=0.5
    )
    rows = row("uniform", 25, mse_ci95=(16, 36)), row("optimal", 9, [7, 1], energy=0.9)
    figure = main_figure(run(*rows, recommended=best))
    assert drawn(figure) == {
        "uniform": [[1, 5]],
        "optimal": [[0.9, 3]],
        "recommended": [[0.5, 4]],
        "its baseline": [[0.5, 4], [1, 4]],
        "noiseless readings": [[0, 2], [1, 2]],
    }
    assert figure.axes[0].collections[0].get_segments()[0].tolist() == [[1, 4], [1, 6]]
    assert "(mJ)" in figure.axes[0].get_xlabel()


def test_on_a_files_rows_the_expected_error_comes_first_and_no_fit_to_the_test_rows_is_drawn():
    figure = main_figure(run(row("joint", 9, expected_mse=16), data=LOGGED))
    assert [axes.get_ylabel() for axes in figure.axes] == [
        "Expected RMSE (°C)",
        "Held-out RMSE (°C)",
    ]
    assert (drawn(figure), drawn(figure, 1)) == ({"joint": [[1, 4]]}, {"joint": [[1, 3]]})


def test_an_error_of_nought_but_for_rounding_does_not_stretch_the_axis():
    results = run(row("uniform", 20), row("joint", 1e-30, [7, 1], energy=2))
    assert main_figure(results).axes[0].get_yscale() == "linear"


def test_a_sliver_of_a_difference_in_error_does_not_fill_the_axis():
    exact = {"mse_ci95": None, "mse_floor": 0}
    results = run(row("uniform", 100.1, **exact), row("joint", 100, [7, 1], energy=2, **exact))
    assert np.ptp(main_figure(results).axes[0].get_ylim()) >= 1


def test_a_baseline_that_cannot_match_is_drawn_all_the_same():
    one = row("joint", 9)
    results = run(one, recommended=chosen(one, row("uniform", 25, energy=2)))
    assert drawn(main_figure(results))["its baseline"][-1] == [2, 5]


def test_timed_plans_are_drawn_against_power_and_against_frames():
    timed = row("on-change", 9, threshold=[0.1, 0.2], frames_per_round=0.5, energy=3)
    results = run(timed, scenario={"run": {"period_s": 30}})
    assert drawn(chart(results, "frontier"))["on-change"] == [[0.1, 3]]
    assert drawn(chart(results, "frontier-frames"))["on-change"] == [[0.5 * 86_400 / 30, 3]]


def test_truth_answer_frames_and_screening_share_one_time_axis():
    results = deployment(list("ABCD"), scenario={"run": {"period_s": 60}})
    *targets, frames = chart(results, "answer").axes
    assert {axes.get_xlim() for axes in (*targets, frames)} == {(0, 100)}
    assert frames.get_xlabel() == "Time (minutes)"
    replay = results.recommended.replay
    assert [line.get_ydata().tolist() for line in targets[0].lines] == [
        replay.truth["A"],
        replay.answer["A"],
    ]
    heard = ~frames.images[0].get_array().mask[2::4]
    assert heard.sum(axis=1).tolist() == [100, 50, 34, 25]
    assert frames.collections[0].get_segments()[0] == pytest.approx(np.array([[20, 0], [50, 0]]))


def test_a_sweep_of_the_period_is_drawn_as_power_so_that_slow_looks_cheap():
    rows = [row("a", 9, energy=mj, sweep={"run.period_s": s}) for s, mj in ((1, 1), (10, 2))]
    assert drawn(chart(run(*rows), "sweep-energy")) == {"a": [[1, 1], [10, 0.2]]}


def test_where_sleep_dwarfs_the_plans_the_frontier_starts_from_it():
    rows = [
        row("joint", 16 / spent**2, energy=600 + spent, budget=spent, sleep_mj=600)
        for spent in (1, 2)
    ]
    figure = main_figure(run(*rows))
    assert drawn(figure)["joint"] == [[1, 4], [2, 2]]
    assert figure.axes[0].get_xlabel() == "Energy a round, above sleep (mJ)"


def test_sleep_stays_on_the_axis_where_plans_have_different_nodes():
    rows = [row("joint", 16, energy=101, sleep_mj=100), row("uniform", 4, energy=121, sleep_mj=120)]
    figure = main_figure(run(*rows))
    assert drawn(figure)["uniform"] == [[121, 2]]
    assert figure.axes[0].get_xlabel() == "Energy a round, all nodes (mJ)"


def test_series_that_coincide_all_show():
    *behind, front, _floor = main_figure(run(*(row(name, 10) for name in POLICIES))).axes[0].lines
    assert all(line.get_markerfacecolor() == "none" for line in behind)
    assert all(line.get_markersize() > front.get_markersize() for line in behind)
    assert len({line.get_marker() for line in (*behind, front)}) == len(POLICIES)


def test_a_sweep_runs_along_its_numeric_key_with_a_panel_for_each_text_value():
    rows = [
        row("joint", 35 - 2 * snr + repeat, sweep={"mac": mac, "link.snr_db": snr}, repeat=repeat)
        for mac in ("tdma", "csma")
        for snr in (10, 0)
        for repeat in (0, 2)
    ]
    figure = main_figure(run(*rows))
    assert [axes.get_title("left") for axes in figure.axes] == ["mac = tdma", "mac = csma"]
    assert drawn(figure) == {"joint": [[0, 6], [10, 4]]}
    assert figure.axes[1].get_xlabel() == "link.snr_db"


def test_a_sweep_over_the_budget_itself_is_one_line():
    rows = [row("joint", 64 / n**2, budget=n, sweep={"budget.replicas": n}) for n in (2, 4)]
    assert drawn(main_figure(run(*rows))) == {"joint": [[2, 4], [4, 2]]}


def test_under_a_target_a_sweep_of_text_values_shows_power():
    rows = [
        row("joint", 7, energy=energy, budget_kind="target_mse", sweep={"radio.preset": radio})
        for radio, energy in (("old", 2), ("new", 1))
    ]
    figure = main_figure(run(*rows))
    assert drawn(figure) == {"joint": [[0, 2], [1, 1]]}
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["old", "new"]


def test_learning_curves_lie_between_the_mean_and_the_floor():
    assert drawn(main_figure(learnt(learner("aerr", 16, test_mse_floor=4)))) == {
        "aerr": [[1, 8], [10, math.sqrt(32)], [100, 4]],
        "best possible fit": [[0, 2], [1, 2]],
        "answering the mean": [[0, 10], [1, 10]],
    }


def test_nothing_feasible_is_a_message():
    with pytest.raises(InputError, match="nothing to plot"):
        main_figure(run(failed("uniform")))


def test_the_map_joins_each_node_to_its_next_hop():
    results = deployment(list("ABCD"))
    one, axes = results.recommended, chart(results, "map").axes[1]
    (routes,) = (each for each in axes.collections if isinstance(each, LineCollection))
    places = {name: node.position_m for name, node in one.nodes.items()} | {"fusion": (50, 50)}
    hops = [(places[name], places[node.next_hop]) for name, node in one.nodes.items()]
    found = sorted(segment.ravel().tolist() for segment in routes.get_segments())
    assert np.array(found) == pytest.approx(np.array(sorted(hops)).reshape(-1, 4), abs=0.01)


def test_nodes_on_one_spot_are_moved_apart():
    centres = pushed_apart(np.zeros((7, 2)), apart=10)
    assert min(np.hypot(*(a - b)) for a, b in itertools.combinations(centres, 2)) > 9.9


def test_a_long_round_keeps_its_first_nodes_and_has_its_start_enlarged():
    spans = [(f"n{node}", "transmit", 10_000 * node, 10_000 * node + 600) for node in range(100)]
    assert visible_spans(spans[::-1]) == spans[:20]
    with figure_style():
        whole, start = timeline_figure(spans[:20]).axes
    assert (whole.get_xlim()[1], start.get_xlim()[1]) == pytest.approx((190.6, 24), rel=0.02)


def test_a_name_keeps_its_look_and_names_shown_together_differ():
    assert looks_of(["mine", "optimal"])["mine"] == look_of("mine") == ("#999933", "h")
    looks = looks_of([*POLICIES, *(f"plan {number}" for number in range(28))])
    assert len(set(looks.values())) == len(looks)


@pytest.mark.parametrize("ending", ["png", "svg", "pdf"])
def test_files_repeat_whatever_the_users_settings_and_leave_those_alone(ending):
    results = run(row(r"$\frac{$", 10))
    first = figure_bytes(main_figure(results), ending)
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True, "savefig.bbox": "tight"}):
        assert figure_bytes(main_figure(results), ending) == first
        assert matplotlib.rcParams["font.size"] == 30


def test_the_figure_can_be_drawn_outside_the_style(tmp_path):
    rows = [row("_mine", 10**n, sweep={"k": r"$\frac{$" * n}) for n in (1, 3)]
    figure = main_figure(run(*rows))
    figure.savefig(tmp_path / "figure.png", dpi=30)
    assert list(drawn(figure)) == ["_mine"]
