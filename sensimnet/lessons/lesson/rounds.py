"""Step 3: rounds to watch, and many more to count. Both plans meet the same rows and noise."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.core.plan import Plan
from sensimnet.lessons.lesson.case import Case
from sensimnet.lessons.lesson.labels import resolved, share
from sensimnet.report.words import number
from sensimnet.study.experiment import Experiment

ROUNDS = 20_000
_WATCHED = 24
_REACH = 3.5  # A scale runs this many standard deviations to either side of the truth.
_BINS = 41


@dataclass(frozen=True, eq=False)
class Played:
    """Every round of one plan."""

    plan: Plan
    x: FloatArray  # (rounds, sensors)
    y: FloatArray  # (rounds,)
    readings: list[FloatArray]  # For each sensor, (rounds, replicas).
    averages: FloatArray  # (rounds, sensors)
    misses: FloatArray  # (rounds,) the prediction less the target


def play(case: Case, experiment: Experiment, plan: Plan) -> Played:
    """Draw the rows, add noise to each replica, average, and predict."""
    streams = experiment.streams(repeat=0)
    x, y = experiment.world.training_rows(streams)(ROUNDS)
    x = x[:, list(case.columns)]
    readings = []
    for j, name in enumerate(plan.sensors):
        noise = streams.get("lesson", name).standard_normal((plan.replicas[j], ROUNDS)).T
        readings.append(x[:, [j]] + math.sqrt(case.problem.noise_variance[j]) * noise)
    averages = np.column_stack([each.mean(axis=1) for each in readings])
    return Played(plan, x, y, readings, averages, plan.model.predict(averages) - y)


def rounds(case: Case, experiment: Experiment) -> dict[str, Any]:
    """Return, for uniform and for the best plan, frames to watch and a tally of all the rounds."""
    played = {name: play(case, experiment, case.plan(name)) for name in ("uniform", "greedy")}
    spread = _spread(played["uniform"].plan.predicted_mse)
    reach = _REACH * spread
    counts = {
        name: np.histogram(np.clip(each.misses, -reach, reach), _BINS, (-reach, reach))[0]
        for name, each in played.items()
    }
    tallest = max(each.max() for each in counts.values())
    return {
        "count": ROUNDS,
        "reach": resolved(reach, 10 * spread),
        "lane_reaches": [
            resolved(_REACH * each, 10 * each) for each in map(_spread, case.problem.noise_variance)
        ],
        "frames": {
            name: [_frame(case, each, index, spread) for index in range(_WATCHED)]
            for name, each in played.items()
        },
        "tallies": {
            name: _tally(case, each) | {"heights": [share(n, tallest) for n in counts[name]]}
            for name, each in played.items()
        },
    }


def _tally(case: Case, played: Played) -> dict[str, Any]:
    squares = played.misses**2
    return {
        "plan": ", ".join(map(str, played.plan.replicas)),
        "simulated": number(case.tidy(float(squares.mean()))),
        "margin": number(case.tidy(1.96 * float(squares.std(ddof=1)) / math.sqrt(ROUNDS)), 2),
        "formula": number(played.plan.predicted_mse),
    }


def _frame(case: Case, played: Played, index: int, spread: float) -> dict[str, Any]:
    truth, miss = float(played.y[index]), float(played.misses[index])
    prediction, true_value = resolved(truth + miss, spread), resolved(truth, spread)
    return {
        "sensors": [_lane(case, played, index, sensor) for sensor in range(case.count)],
        "prediction": prediction,
        "truth": true_value,
        "at": _place(miss, spread),
        "says": (
            f"Round {index + 1} of {_WATCHED} predicts {prediction} where the truth is "
            f"{true_value}: a miss of {resolved(abs(miss), spread)}."
        ),
    }


def _lane(case: Case, played: Played, index: int, sensor: int) -> dict[str, Any]:
    spread = _spread(case.problem.noise_variance[sensor])
    truth, average = played.x[index, sensor], played.averages[index, sensor]
    return {
        "dots": [_place(reading - truth, spread) for reading in played.readings[sensor][index]],
        "at": _place(average - truth, spread),
        "average": resolved(average, spread),
        "truth": resolved(truth, spread),
    }


def _spread(variance: float) -> float:
    """Return the standard deviation that sets a scale: 1 where nothing varies."""
    return math.sqrt(variance) or 1.0


def _place(offset: float, spread: float) -> float:
    """Return where a value stands on a scale whose middle is the truth."""
    return share(offset + _REACH * spread, 2 * _REACH * spread)
