"""How the time of `sensimnet plan` grows with the sensors, contention and `max_replicas`."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from sensimnet.scenario.loading import load
from sensimnet.study.studies import plan_study
from sensimnet.study.workers import Workers

VOTING = {
    "data.synthetic.coefficients": [3, 9, 7, 4],
    "sensors.noise_variance": [2, 2, 4, 4],
    "link": {"kind": "bits", "bit_error_rate": 0.01, "loss": 0.1},
    "budget.replicas": 8,
}


def star(sensors: int) -> dict[str, Any]:
    """Return the keys of independent sensors with two replicas each to spend."""
    rng = np.random.default_rng(0)
    return {
        "data.synthetic.coefficients": rng.normal(size=sensors),
        "data.synthetic.residual_variance": 0.1,
        "sensors.noise_variance": rng.uniform(0.1, 4, sensors),
        "budget.replicas": 2 * sensors,
    }


def seconds(keys: dict[str, Any]) -> float:
    """Return the CPU time of planning with the six default policies."""
    policies = ["uniform", "uniform-refit", "lagrange", "greedy", "joint", "optimal"]
    common = {"data.synthetic.covariance": 1, "run.period_s": 60, "run.policies": policies}
    loaded, start = load("introduction", common | keys), time.process_time()
    plan_study(loaded, Workers(jobs=1))
    return time.process_time() - start


def table(data_dir: Path | None) -> str:
    """Time each case beside its plainer twin."""
    seconds(VOTING | {"network.mac": "csma"})  # The first plan pays for imports.
    cases = {
        "200 sensors under CSMA/CA, against TDMA": (star(200) | {"network.mac": "csma"}, star(200)),
        "2,000 sensors, against 200": (star(2000), star(200)),
        "`max_replicas` of 10,000, against 255": tuple(
            VOTING | {"sensors.max_replicas": most} for most in (10_000, 255)
        ),
    }
    lines = ["| planning | CPU time | against | ratio | range |", "|---|--:|--:|--:|--:|"]
    for name, pair in cases.items():
        # In turn, so that a slow spell of the machine falls on both.
        slow, plain = np.transpose([[seconds(keys) for keys in pair] for _ in range(5)])
        least, ratio, most = np.quantile(slow / plain, [0, 0.5, 1])
        times = f"{np.median(slow):.2f} s | {np.median(plain):.2f} s"
        lines.append(f"| {name} | {times} | {ratio:.1f} | {least:.1f} to {most:.1f} |")
    return "\n".join(lines)
