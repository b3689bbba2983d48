"""The numbers for the first two steps, whose plans the page works out itself."""

from typing import Any

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.lessons.lesson.case import Case
from sensimnet.lessons.lesson.labels import short, stops


def playground(case: Case) -> dict[str, Any]:
    """Return the case's numbers, and each slider's stops."""
    weights, noise = case.model.coefficients, case.problem.noise_variance
    return {
        "weights": weights.tolist(),
        "noise": noise.tolist(),
        "floor": case.floor,
        "replicas": case.replicas,
        "most_replicas": case.most_replicas,
        "weight_sliders": _sliders(weights, reach=2),
        "noise_sliders": _sliders(noise, reach=16),
    }


def _sliders(own: FloatArray, reach: float) -> list[dict[str, Any]]:
    """Give all sensors the same sizes to choose from, so that a student can make two alike."""
    sizes = np.abs(own)
    present = sizes[sizes > 0] if sizes.any() else np.ones(1)
    shared = stops([*sizes, *(2 * sizes)], present.min() / reach, present.max() * reach)
    sliders = []
    for value in own.tolist():
        values = [-size if value < 0 else size for size in shared]
        labels = [short(each) for each in values]
        sliders.append({"values": values, "labels": labels, "start": shared.index(abs(value))})
    return sliders
