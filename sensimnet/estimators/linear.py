"""A regression on the sensors' values, with something to stand in for a silent sensor."""

from typing import Annotated, Literal

import numpy as np

from sensimnet.core.aliases import Fields
from sensimnet.core.arrays import BoolArray, FloatArray
from sensimnet.core.compiled import compiled
from sensimnet.core.estimator import Estimator, Fused, Received, Regression, RunningEstimator
from sensimnet.core.stored import numbers
from sensimnet.estimators.inference import NEVER, Refit, StandIns


class _RunningLinear(RunningEstimator):
    held: Annotated[FloatArray, numbers("sensors", missing=True)]
    # The rounds since each sensor's last frame. They are counted only for those with stand-ins.
    held_rounds: Annotated[FloatArray, numbers("sensors", least=0, most=2 * NEVER)]

    def block(self, received: Received) -> Fused:
        own = self.estimator
        estimates = received.values
        silent = received.frames == 0
        if own.remembers:
            estimates = hold_last(estimates, silent, self.held)
            self.held = estimates[:, -1].copy()
            if own.stand_ins:
                sensors = own.stand_ins.sensors
                silences = np.broadcast_to(silent, estimates.shape)[sensors]
                ages = ages_of(silences, self.held_rounds[sensors])
                self.held_rounds[sensors] = ages[:, -1]
                own.stand_ins.replace(estimates, ages)
        elif silent.any():
            estimates = np.where(silent, own.mean[:, None], estimates)
        answers = own.model.answers(estimates)
        if own.refit:
            own.refit.correct(answers, estimates, received.frames)
        return Fused(answers, estimates)

    def skip(self, rounds: int) -> None:
        self.held_rounds = self.held_rounds + rounds


class LinearEstimator(Estimator):
    """A regression in which a silent sensor has its training mean, or the last value received.

    With `refit`, a round in which an awake sensor is silent gets a regression of its own.

    >>> from sensimnet.core.model import LinearModel
    >>> line = LinearModel(np.array([2.0]), 1.0)
    >>> running = LinearEstimator(model=line, mean=np.zeros(1), fill="last").start()
    >>> running.block(Received(np.array([[9.0, 3.0, 9.0]]), frames=np.array([[0, 1, 0]]))).answers
    array([[1., 7., 7.]])
    """

    running = _RunningLinear

    kind: Literal["linear"] = "linear"
    model: Regression
    mean: Annotated[FloatArray, numbers("sensors", missing=True)]
    """Where a sensor's mean is not known, there is no answer while it is silent."""
    fill: Literal["mean", "last", "refit"] = "mean"
    refit: Refit | None = None
    stand_ins: StandIns | None = None
    """Under "last", they replace the value of a sensor that is overdue."""

    @property
    def remembers(self) -> bool:
        return self.fill == "last"

    def cold(self) -> Fields:
        return {"held": self.mean, "held_rounds": np.full(len(self.mean), NEVER)}


def hold_last(values: FloatArray, silent: BoolArray, before: FloatArray) -> FloatArray:
    """Return (sensors, rounds) of the last value received, which at first is `before`."""
    if not silent[:, 1:].any():  # So a fuser, which takes one round at a time, never loads Numba.
        return np.where(silent, before[:, None], values)
    held = np.broadcast_to(values, silent.shape).astype(float, order="C")
    compiled(_fill_forward)(held, np.ascontiguousarray(silent), before.astype(float))
    return held


def _fill_forward(held: FloatArray, silent: BoolArray, before: FloatArray) -> None:
    """Overwrite the value of each silent round with the one before it."""
    for sensor, last in enumerate(before):
        for now in range(held.shape[1]):
            value = held[sensor, now]
            held[sensor, now] = last = last if silent[sensor, now] else value


def ages_of(silent: BoolArray, before: FloatArray) -> FloatArray:
    """Return (sensors, rounds) of the rounds since a frame last arrived, at first `before`.

    >>> ages_of(np.array([[True, False, True, True]]), before=np.array([5.0]))
    array([[6., 0., 1., 2.]])
    """
    rounds = np.arange(1.0, silent.shape[1] + 1)
    return rounds - hold_last(rounds, silent, -before)
