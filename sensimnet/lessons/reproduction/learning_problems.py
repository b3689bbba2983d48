"""The problems on which learners are compared: the papers' synthetic ones, and MNIST."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.core.errors import InputError
from sensimnet.core.model import LinearModel
from sensimnet.core.moments import Moments
from sensimnet.core.streams import Streams
from sensimnet.learning import Example, Setting, drawn_rows, make_learner, replay

_BLOCK_ROUNDS = 256


@dataclass(frozen=True, eq=False)
class LearningProblem:
    """Rows to learn from, and a score: the test error over that of predicting 0."""

    title: str
    setting: Setting
    moments: Moments  # of the rows that it learns from
    rows: Callable[[np.random.Generator], Iterator[Example]]
    error: Callable[[LinearModel], float]

    def changed(self, **options: Any) -> "LearningProblem":
        """Return the problem with other options in its setting."""
        return replace(self, setting=replace(self.setting, **options))

    def errors(self, name: str, seed: int, marks: Sequence[float] = (np.inf,)) -> list[float]:
        """Run a learner once, and score it as it passes each number of readings.

        With one seed all learners meet the same rows.
        """
        streams = Streams(seed)
        learner = make_learner(name, self.setting, streams.get("learner"))
        rows = self.rows(streams.get("rows"))
        return [self.error(replay(learner, rows, until=mark)) for mark in marks]

    def final_errors(self, name: str, seeds: Sequence[int]) -> FloatArray:
        """Return a learner's error at the end of the budget, for each seed."""
        return np.array([self.errors(name, seed)[0] for seed in seeds])


def synthetic(norm: str, decay: int, signal: str, sensors: int = 100) -> LearningProblem:
    """Return independent sensors x_i = ±sqrt(mu_i), with mu_i ∝ i^-decay, and y = w·x.

    `norm` is "ridge" or "lasso". A "strong" signal is in the three strongest sensors; a "spread"
    one is in every sensor (ridge) or in every tenth (lasso). The norm bound is the norm of w.
    """
    rank = np.arange(1, sensors + 1)
    squares = rank ** -float(decay)
    if norm == "ridge":
        squares /= squares.sum()
    if signal == "strong":
        weights = (-1.0) ** rank * (rank <= 3)
    else:
        weights = (-1.0) ** rank if norm == "ridge" else -1.0 * (rank % 10 == 1)
    names = [f"x{number}" for number in rank]
    truth = LinearModel(weights, 0.0)
    moments = Moments.from_model(names, truth, np.zeros(sensors), np.diag(squares), 0.0)
    setting = Setting.ideal(
        names,
        sensors_per_round=5,
        readings=50_000,
        scale="none",
        norm_bound=float(np.linalg.norm(weights, 2 if norm == "ridge" else 1)),
        moments=moments,
    )
    return LearningProblem(
        f"{norm.capitalize()}, decay {decay}, {signal}",
        setting,
        moments,
        rows=partial(sign_rows, np.sqrt(squares), weights),
        error=lambda model: moments.mse(model) / moments.target_variance,
    )


def sign_rows(
    sizes: FloatArray, weights: FloatArray, rng: np.random.Generator
) -> Iterator[Example]:
    """Yield fresh rows for ever: each value is its size with a fair sign, and y = weights · x."""
    while True:
        signs = 2 * rng.integers(2, size=(_BLOCK_ROUNDS, len(sizes)), dtype=np.int8) - 1
        x = signs * sizes
        yield from zip(x, (x @ weights).tolist(), strict=True)


def held_out(title: str, x: FloatArray, y: FloatArray, **options: Any) -> LearningProblem:
    """Test on every fifth row, and draw from the rest. `options` go to the setting.

    The score divides by the error of predicting 0, or the training mean if there is an intercept.
    """
    tested = np.arange(len(y)) % 5 == 4
    x_train, y_train, x_test, y_test = x[~tested], y[~tested], x[tested], y[tested]
    names = [f"x{number + 1}" for number in range(x.shape[1])]
    moments = Moments.from_rows(names, x_train, y_train)
    setting = Setting.ideal(names, moments=moments, **options)
    baseline = np.mean((y_test - (0 if setting.scale == "none" else y_train.mean())) ** 2)
    return LearningProblem(
        title,
        setting,
        moments,
        rows=partial(drawn_rows, x_train, y_train),
        error=lambda model: float(np.mean((model.predict(x_test) - y_test) ** 2) / baseline),
    )


def mnist(path: Path) -> tuple[LearningProblem, LearningProblem]:
    """Return the ridge and the lasso problem of telling a written 3 (-1) from a 5 (+1)."""
    try:
        with np.load(path) as file:
            pixels, digits = file["x"], file["y"]
        kept = np.isin(digits, (3, 5))
        x = pixels[kept].reshape(kept.sum(), -1) / 255
    except (OSError, ValueError, LookupError, TypeError, EOFError, BadZipFile) as error:
        raise InputError(
            f"Cannot read threes and fives from {path}. Give a NumPy .npz file with the images "
            "in x (0 to 255) and their digits in y."
        ) from error
    y = np.where(digits[kept] == 5, 1.0, -1.0)
    ridge = held_out(
        "MNIST ridge", x, y, sensors_per_round=56, readings=560_000, scale="none", norm_bound=1.0
    )
    lasso = ridge.changed(sensors_per_round=4, readings=40_000, norm_bound=5.0)
    return ridge, replace(lasso, title="MNIST lasso")
