import itertools

import numpy as np
import pytest

from sensimnet.core.covariance import check_covariance
from sensimnet.core.moments import Moments
from sensimnet.learning import is_warming_up, learnt_moments
from sensimnet.learning.pair_fit import fit_pairs
from sensimnet.learning.pair_sums import PairSums
from tests.learning.builders import (
    NOTHING,
    new_learner,
    plant_like,
    play_in_order,
    setting_for,
)

X, Y = plant_like()


def pairwise_on(x, y, **options):
    learner = new_learner("pairwise", setting_for(x, y, **options))
    play_in_order(learner, x, y)
    return learner


def sums_of(x, y, heard):
    sums = PairSums(x.shape[1])
    for values, target, arrived in zip(x, y, heard, strict=True):
        sums.add(np.flatnonzero(arrived), values[arrived], target)
    return sums


def pair_by_pair(x, y, heard):
    """The method in slow motion: a line fitted for each pair, and the normal equations."""
    sensors = x.shape[1]
    lines = [np.polyfit(y[heard[:, i]], x[heard[:, i], i], 1) for i in range(sensors)]
    std = np.array([(x[:, i] - np.polyval(lines[i], y))[heard[:, i]].std() for i in range(sensors)])
    measured, error, seen_error = np.zeros((sensors, sensors)), 0.0, 0.0
    for i, j in itertools.permutations(range(sensors), 2):
        both = heard[:, i] & heard[:, j]
        if both.sum() < 4:
            error += 0.25
            continue
        left = [z - np.polyval(np.polyfit(y[both], z, 1), y[both]) for z in x[both][:, [i, j]].T]
        measured[i, j] = np.corrcoef(left)[0, 1]
        seen_error += (1 - measured[i, j] ** 2) ** 2 / both.sum()
    kept = 1 - min(1, seen_error / (measured**2).sum())
    values, vectors = np.linalg.eigh(np.eye(sensors) + kept * measured)
    values = np.maximum(values, 2 * kept * np.sqrt((error + seen_error) / sensors))
    residual = vectors @ np.diag(values) @ vectors.T * np.outer(std, std)
    slope = np.array(lines)[:, 0]
    weights = np.linalg.solve(y.var() * np.outer(slope, slope) + residual, y.var() * slope)
    return weights, y.mean() - weights @ [np.polyval(line, y.mean()) for line in lines]


@pytest.mark.parametrize(("rows", "apart"), [(60, False), (2000, False), (2000, True)])
def test_the_model_is_that_of_fitting_each_pair_separately(rows, apart):
    heard = np.random.default_rng(1).random((rows, 5)) < 0.45
    heard[:, 0] &= ~(apart & heard[:, 1])  # Two sensors that are never heard together.
    fit = fit_pairs(sums_of(X[:rows], Y[:rows], heard).means())
    weights, intercept = pair_by_pair(X[:rows], Y[:rows], heard)
    for model in (fit.model(), fit.moments(tuple("abcde")).least_squares()):
        assert model.coefficients == pytest.approx(weights)
        assert model.intercept == pytest.approx(intercept)


def test_sums_over_many_sensors_with_few_heard():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(300, 200)), rng.normal(size=300)
    heard = rng.random(x.shape) < 0.01
    heard[::5, :2] = True
    means = sums_of(x, y, heard).means()
    both = heard[:, 0] & heard[:, 1]
    z = x[both, :2] - means.origin[:2]
    assert (means.count == heard.T.astype(int) @ heard).all()
    assert means.z[0, 1] == pytest.approx(z[:, 0].mean())
    assert means.product[0, 1] == pytest.approx(z.prod(axis=1).mean())


def test_shifting_or_rescaling_a_column_changes_no_prediction():
    moved = X * [1e-6, 1, -1e5, 1, 1] + [0, 1e8, 0, -1e6, 0]
    plain, changed = pairwise_on(X, Y).model(), pairwise_on(moved, Y).model()
    assert np.abs(changed.predict(moved) - plain.predict(X)).max() < 1e-6 * Y.std()


def test_twin_constant_and_perfect_sensors_do_no_harm():
    x = np.column_stack([X[:, 0], X[:, 0], np.full(len(X), 0.1), 2 * Y + 1])
    model = pairwise_on(x, Y).model()
    assert model.coefficients[2] == 0
    assert model.predict(x) == pytest.approx(Y, abs=1e-4)


def test_every_pair_wakes_equally_often():
    woken = play_in_order(new_learner("pairwise", setting_for(X, Y, sensors_per_round=2)), X, Y)
    counts = [woken.count(list(pair)) for pair in itertools.combinations(range(5), 2)]
    assert sum(counts) == 1500
    assert counts == pytest.approx([150] * 10, abs=4 * np.sqrt(1500 * 0.1 * 0.9))


def test_it_warms_up_until_each_sensor_has_thirty_readings():
    delivery = np.array([1.0, 1, 1, 1, 0])
    for readings, warming in ((4 * 29, True), (4 * 30, False)):
        learner = pairwise_on(X, Y, sensors_per_round=9, readings=readings, delivery=delivery)
        assert is_warming_up(learner) is warming


def test_it_does_not_wait_for_ever_for_dead_sensors():
    learner = new_learner("pairwise", setting_for(X, Y, sensors_per_round=5))
    marks = []
    for target in Y[:120]:
        learner.choose()
        learner.observe(*NOTHING, target)
        marks.append(is_warming_up(learner))
    assert marks == [True] * 119 + [False]
    assert learner.model().intercept == pytest.approx(Y[:120].mean())


def test_learnt_moments_are_those_of_the_true_values():
    x, y = plant_like(rows=20_000)
    noise = np.array([2.0, 4, 1, 0.5, 0])
    noisy = x + np.sqrt(noise) * np.random.default_rng(1).normal(size=x.shape)
    learnt = learnt_moments(pairwise_on(noisy, y, readings=60_000), noise)
    truth = Moments.from_rows("abcde", x, y)
    spread = np.sqrt(np.append(noisy.var(axis=0), y.var()))
    error = (learnt.joint_covariance - truth.joint_covariance) / np.outer(spread, spread)
    assert np.abs(error).max() < 4 / np.sqrt(6000)  # A pair is heard in 6,000 rounds.
    assert np.abs((learnt.mean - truth.mean) / spread[:5]).max() < 4 / np.sqrt(12_000)


@pytest.mark.parametrize("readings", [3, 30, 3000])
def test_learnt_moments_are_always_possible_ones(readings):
    learner = pairwise_on(X, Y, readings=readings, delivery=np.array([1.0, 1, 1, 1, 0]))
    learnt = learnt_moments(learner, np.array([100, 1, 1, 0.2, np.inf]))
    check_covariance(learnt.joint_covariance, "the learnt moments")
    assert not learnt.covariance[4].any()


def test_other_learners_have_no_moments_and_no_mark():
    learner = new_learner("aerr", setting_for(X, Y))
    assert learnt_moments(learner, np.zeros(5)) is None
    assert not is_warming_up(learner)
