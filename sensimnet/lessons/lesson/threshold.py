"""Step 7: a slowly changing value and its readings, which the page sends on change."""

import math
from typing import Any

import numpy as np

from sensimnet.lessons.lesson.case import Case
from sensimnet.lessons.lesson.labels import short, stops
from sensimnet.study.experiment import Experiment

ROUNDS = 200
_SWING_ROUNDS = 14


def threshold(case: Case, experiment: Experiment) -> dict[str, Any]:
    """Return a made-up run of the sensor that matters most, and the slider's stops."""
    sensor = int((case.model.coefficients**2 * np.diag(case.problem.covariance)).argmax())
    signal, noise = case.problem.covariance[sensor, sensor], case.problem.noise_variance[sensor]
    rng = experiment.streams(repeat=0).get("lesson", "threshold")
    window = np.exp(-(np.linspace(-4, 4, 8 * _SWING_ROUNDS + 1) ** 2) / 2)
    wave = np.convolve(rng.standard_normal(ROUNDS + len(window) - 1), window, "valid")
    truth = math.sqrt(signal) * (wave - wave.mean()) / wave.std()
    spread = math.sqrt(signal + noise) or 1.0
    values = stops([], spread / 25, 2 * spread)
    return {
        "sensor": sensor,
        "weight": float(case.model.coefficients[sensor]),
        "truth": truth.tolist(),
        "readings": (truth + math.sqrt(noise) * rng.standard_normal(ROUNDS)).tolist(),
        "values": values,
        "labels": [short(value) for value in values],
    }
