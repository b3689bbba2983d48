import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensimnet.core.covariance import check_covariance, covariance_root
from sensimnet.core.errors import InputError
from sensimnet.core.model import LinearModel
from sensimnet.core.moments import Moments


def random_rows(seed, sensors=3, rows=60):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, sensors)) @ rng.standard_normal((sensors, sensors))
    return x, x @ rng.standard_normal(sensors) + rng.standard_normal(rows)


def test_moments_are_divided_by_the_number_of_rows():
    moments = Moments.from_rows("a", np.array([[1.0], [3.0]]), np.array([0.0, 6.0]))
    assert moments.joint_covariance.tolist() == [[1, 3], [3, 9]]
    assert (moments.mean.tolist(), moments.target_mean) == ([2], 3)


@given(st.integers(0, 1000))
def test_least_squares_equals_numpy_whatever_the_units(seed):
    x, y = random_rows(seed)
    design = np.column_stack([x, np.ones(len(y))])
    weights = np.linalg.lstsq(design, y)[0]
    units = np.array([1e-7, 1, 1e8])
    moments = Moments.from_rows("abc", x * units + [0, 1e5, 0], y)
    assert moments.least_squares().coefficients * units == pytest.approx(weights[:3], rel=1e-5)
    assert moments.floor() == pytest.approx(np.mean((design @ weights - y) ** 2))


def test_constant_and_duplicate_columns_change_no_prediction():
    x, y = random_rows(1, sensors=1)
    alone = Moments.from_rows("a", x, y)
    padded = Moments.from_rows("abc", np.column_stack([x, x, np.full(len(y), 0.1)]), y)
    half = alone.least_squares().coefficients[0] / 2
    assert padded.least_squares().coefficients == pytest.approx([half, half, 0])
    assert padded.floor() == pytest.approx(alone.floor())


def test_error_of_a_biased_model_equals_its_error_on_the_rows():
    x, y = random_rows(2)
    model = LinearModel(np.array([1.0, 0.0, -2.0]), intercept=3.0)
    expected = np.mean((model.predict(x) - y) ** 2)
    assert Moments.from_rows("abc", x, y).mse(model) == pytest.approx(expected)


def test_taking_off_the_noise_that_was_added_restores_the_moments():
    clean = Moments.from_rows("abc", *random_rows(3))
    noise = np.array([0.5, 0.0, 2.0])
    noisy = Moments(**vars(clean) | {"covariance": clean.covariance + np.diag(noise)})
    assert noisy.less_noise(noise).joint_covariance == pytest.approx(clean.joint_covariance)


@given(st.integers(0, 1000), st.floats(0, 20))
def test_taking_off_too_much_noise_leaves_moments_that_data_can_have(seed, noise):
    moments = Moments.from_rows("abc", *random_rows(seed)).less_noise(np.full(3, noise))
    assert np.linalg.eigvalsh(moments.joint_covariance)[0] > -1e-9


def test_root_of_a_singular_covariance():
    covariance = np.array([[4.0, 2, 0], [2, 1, 0], [0, 0, 0]])
    root = covariance_root(covariance)
    assert root @ root.T == pytest.approx(covariance)


@pytest.mark.parametrize(
    ("matrix", "complaint"),
    [
        ([[1, 2], [2, 1]], "not positive semidefinite"),
        ([[1e-12, 2e-6], [2e-6, 1]], "not positive semidefinite"),
        ([[-1e-12, 0], [0, 1]], "not positive semidefinite"),
        ([[1, 0.5], [0.4, 1]], "row 1, column 2"),
        ([[1, 0], [0, np.nan]], "NaN"),
    ],
)
def test_impossible_covariances_are_refused(matrix, complaint):
    with pytest.raises(InputError, match=complaint):
        check_covariance(np.array(matrix, dtype=float), "covariance")


def test_a_regression_on_alike_columns_survives_their_gaps():
    """Each column is one signal, and 1% of noise. So the best error is known: 1e-4 (1 + 1/10)."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 1)) + 0.01 * rng.normal(size=(3000, 11))
    x, y = np.where(rng.random((3000, 10)) < 0.2, np.nan, rows[:, 1:]), rows[:, 0]
    moments = Moments.from_rows([*"abcdefghij"], x, y)
    error = np.mean((moments.least_squares().predict(rows[:, 1:]) - y) ** 2)
    assert [moments.floor(), error] == pytest.approx([1.1e-4] * 2, rel=4 * np.sqrt(2 / 3000))
    rebuilt = Moments.from_rows([*"abcdefghij"], x, x)
    assert rebuilt.floor() == pytest.approx(0, abs=1e-12)
