"""`sensimnet reproduce`, run small."""

import html

import pytest

from sensimnet import InputError
from sensimnet.lessons.reproduction import (
    FILE_NAMES,
    PAGE,
    files,
    learning_paper,
    replication_pngs,
    reproduction_files,
)
from sensimnet.lessons.reproduction.claims import claims
from sensimnet.lessons.reproduction.figures import NAMES, figures
from sensimnet.lessons.reproduction.learning_problems import synthetic
from sensimnet.lessons.reproduction.published import published_beside_measured
from sensimnet.lessons.reproduction.replication import Study, plant_file, plant_study, replicate
from tests.browser import PHONE, chromium, visit

ROUNDS = 4000


def ignore(*_):
    """Take progress, and show none."""


def little_learning(_):
    problem, family = synthetic("ridge", 2, "strong").changed(readings=400), learning_paper.RIDGE
    return learning_paper.Experiments(
        synthetic=(learning_paper.compare(problem, family, seeds=2),),
        mnist=(),
        tuned=(learning_paper.compare_tuned(problem, family, (100, 200), 2, 100),),
    )


@pytest.fixture(scope="module")
def replication():
    return replicate(None, ignore, ROUNDS)


@pytest.fixture(scope="module")
def written(replication, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "replicate", lambda *_: replication)
        return reproduction_files(tmp_path_factory.mktemp("empty"), ignore, ROUNDS, little_learning)


def test_every_simulated_point_agrees_with_the_closed_form(replication):
    points = [error for study in replication for error in study.errors()]
    study = replication.figure_3
    points += [study.ratio("uniform", "greedy", budget) for budget in study.budgets]
    for simulated, (low, high), closed_form in points:
        assert 0 < abs(simulated - closed_form) < high - low  # Four standard errors.
        assert high - low < 0.12 * closed_form


def test_the_table_has_the_paper_s_numbers_beside_independent_ones(replication):
    lines = [line for group in published_beside_measured(replication).values() for line in group]
    assert {(line.published, line.closed_form) for line in lines} >= {
        ("1025", "1025.00"),
        ("341.7", "341.67"),
        ("205.8", "205.80"),
        ("38.03", "38.03"),
        ("about half", "0.562"),  # 253 / 450.5
        ("32.2", "32.53"),
        ("27", "26.95"),
        ("5, 1, 1, 1", "5, 1, 1, 1"),
        ("−1.7761", "−1.7722"),
        ("0.0772", "0.0621"),
    }


def test_each_claim_is_judged_by_a_figure(replication):
    judged = claims(replication)
    assert [claim.holds for claim in judged] == [True] + [False] * 6
    shown = ["times", "at 1.159", "(0.18, 5.82)", "73.410", "misses (2, 2, 2)", "36.64", "32.55"]
    for claim, figure in zip(judged, shown, strict=True):
        assert figure in claim.evidence


def test_a_claim_follows_the_measurements(replication):
    swap = {"uniform": "greedy", "greedy": "uniform"}
    study = replication.figure_3
    rows = [row.model_copy(update={"policy": swap[row.policy]}) for row in study.rows]
    rigged = Study(study.problem, study.data, rows)
    assert not claims(replication._replace(figure_3=rigged))[0].holds


def test_a_figure_s_points_are_simulated_and_its_lines_are_the_closed_form(replication):
    errors = figures(replication)["replication-figure-2"].axes[0]
    measured = [replication.figure_2.mse("uniform", n) for n in replication.figure_2.budgets]
    assert errors.lines[0].get_ydata()[0] == pytest.approx(220)
    assert list(errors.containers[0].lines[0].get_ydata()) == [m.simulated for m in measured]


def test_the_page_says_what_stood_in_and_shows_every_figure(written, tmp_path):
    assert {PAGE, *(f"{name}.png" for name in NAMES)} <= set(written) <= FILE_NAMES
    text = html.unescape(written[PAGE].decode())
    assert "rows were not found in the data folder, so Gaussian rows" in text
    assert "the synthetic learning problems stand in" in text
    (tmp_path / PAGE).write_bytes(written[PAGE])
    with chromium() as browser, visit(browser, tmp_path / PAGE, PHONE) as seen:
        drawn = seen.page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
        assert drawn == [True] * 5
        assert seen.overflow_px() == 0
        assert seen.requests == seen.errors == []


def test_the_manual_s_figures_are_those_of_the_command(replication, written, monkeypatch):
    monkeypatch.setattr(files, "replicate", lambda *_: replication)
    first = {NAMES[0]: figures(replication)[NAMES[0]]}  # One is enough, and drawing is slow.
    monkeypatch.setattr(files.replication_figures, "figures", lambda _: first)
    assert replication_pngs(None) == {f"{NAMES[0]}.png": written[f"{NAMES[0]}.png"]}


@pytest.mark.parametrize("place", ["ccpp/ccpp.csv", "ccpp.csv"])
def test_the_plant_s_rows_are_found_in_either_layout(tmp_path, place):
    assert plant_file(tmp_path) is None
    (tmp_path / place).parent.mkdir(exist_ok=True)
    (tmp_path / place).touch()
    assert plant_file(tmp_path) == tmp_path / place


def test_real_rows_are_replayed(replication, real_data):
    plant = plant_study(real_data("ccpp/ccpp.csv").parent, rounds=200)
    assert replication._replace(plant=plant).real_rows
    assert not replication.real_rows
    assert plant.data.rows_used == 9568
    assert plant.mse("joint", 8).closed_form == pytest.approx(26.9533, abs=1e-4)


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="nowhere is not a folder"):
        reproduction_files(tmp_path / "nowhere", ignore)
