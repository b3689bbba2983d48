import itertools
from dataclasses import replace

import numpy as np
import pytest

from sensimnet.core.errors import InputError
from sensimnet.core.model import LinearModel
from sensimnet.lessons.reproduction import learning_paper
from sensimnet.lessons.reproduction.learning_curves import STEP_CONSTANTS, Curve, budget_curve
from sensimnet.lessons.reproduction.learning_figures import figures
from sensimnet.lessons.reproduction.learning_problems import held_out, mnist, synthetic
from sensimnet.report.style import figure_bytes


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """All the experiments at a hundredth of their size, with nine-pixel images for MNIST."""
    folder = tmp_path_factory.mktemp("data")
    rng = np.random.default_rng(0)
    np.savez(folder / "mnist_3_5.npz", x=rng.integers(256, size=(60, 3, 3)), y=[3, 5, 8] * 20)
    compare, compare_tuned = learning_paper.compare, learning_paper.compare_tuned
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            learning_paper,
            "compare",
            lambda problem, family, **_: compare(problem.changed(readings=500), family, seeds=2),
        )
        patch.setattr(
            learning_paper,
            "compare_tuned",
            lambda problem, family, *_, **__: compare_tuned(problem, family, (100, 200), 2, 100),
        )
        return learning_paper.experiments(folder)


def test_an_interval_is_student_s():
    curve = Curve.of("aerr", [10], np.array([[1.0], [2.0], [3.0]]) + 5)
    assert (*curve.low, *curve.high) == pytest.approx((7 - 2.4841, 7 + 2.4841), abs=1e-4)


@pytest.mark.parametrize("norm", ["ridge", "lasso"])
def test_a_synthetic_score_is_the_error_on_its_own_rows(norm):
    problem = synthetic(norm, decay=1, signal="spread")
    rows = list(itertools.islice(problem.rows(np.random.default_rng(0)), 5000))
    x, y = (np.array(part) for part in zip(*rows, strict=True))
    model = LinearModel(-0.5 * np.eye(100)[0], 0.0)
    on_rows = np.mean((model.predict(x) - y) ** 2) / np.mean(y**2)
    assert problem.error(model) == pytest.approx(on_rows, rel=0.03)
    assert x[0] ** 2 / x[0, 0] ** 2 == pytest.approx(1 / np.arange(1, 101))
    assert problem.setting.norm_bound == 10  # The 2-norm of 100 signs, and the 1-norm of 10.


def test_test_rows_are_never_learnt_from():
    numbers = np.arange(20.0)
    problem = held_out("", numbers[:, None], numbers, sensors_per_round=2, readings=10)
    seen = {y for _, y in itertools.islice(problem.rows(np.random.default_rng(0)), 500)}
    assert set(numbers) - seen == {4, 9, 14, 19}
    assert problem.error(LinearModel(np.zeros(1), intercept=9.0)) == 1


def test_tuning_finds_a_step_that_beats_a_timid_one():
    problem = synthetic("ridge", decay=2, signal="strong")
    tuned = budget_curve(problem, "full", [2000], seeds=3, tuning_readings=2000)
    timid = budget_curve(problem.changed(step_constant=STEP_CONSTANTS[0]), "full", [2000], seeds=3)
    assert tuned.step_constants[0] >= 4
    assert tuned.high < timid.low


def test_each_final_error_stands_beside_an_expected_one(small):
    checks = {(check.problem, check.learner): check for check in small.checks()}
    assert len(checks) == 5 + 5 + 6 + 6
    check = checks["Lasso, decay 2, strong", "ddaelr"]
    assert check.measured == small.synthetic[1].curve("ddaelr").error[-1]
    assert (check.readings, check.expected.mean) == (500, 0.033)
    assert small.mnist[0].sensors == 9


def test_a_claim_follows_the_measurements(small):
    def with_partial_error(error):
        def rigged(comparison):
            *rivals, partial = comparison.curves
            return replace(comparison, curves=(*rivals, replace(partial, error=(error, error))))

        return replace(small, tuned=tuple(map(rigged, small.tuned))).claims()[-1]

    assert with_partial_error(0.0).holds
    assert not with_partial_error(5.0).holds
    assert "ddaelr has an error of 5.000" in with_partial_error(5.0).evidence


def test_the_figures_draw_what_was_measured(small):
    drawn = figures(small)
    assert list(drawn) == ["learning-synthetic", "learning-claim", "mnist-ridge", "mnist-lasso"]
    lines = drawn["learning-claim"].axes[1].get_lines()
    assert {line.get_label(): tuple(line.get_ydata()) for line in lines} == {
        curve.learner: curve.error for curve in small.tuned[1].curves
    }
    assert b"mathdefault" not in figure_bytes(drawn["learning-synthetic"], "svg")


@pytest.mark.parametrize("content", [b"", b"pixels", {"x": np.ones((5, 4))}, {"x": [1], "y": [7]}])
def test_a_file_that_is_not_mnist_gets_a_message(tmp_path, content):
    path = tmp_path / "digits.npz"
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        np.savez(path, **content)
    with pytest.raises(InputError, match=r"Cannot read threes and fives from .*digits.npz"):
        mnist(path)
