"""A controller, the median and informed bits, each beside what it replaces."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import sensimnet as sn

ALIKE = {"coefficients": [1] * 4, "covariance": 0.9 + 0.1 * np.eye(4)}
NETWORKS = {
    "4 sensors correlated by 0.9": (ALIKE, 1, [500, 2500, 2500, 2500]),
    "4 independent sensors": (
        {"coefficients": [3, 9, 7, 4]},
        [2, 2, 4, 4],
        [2500, 500, 2500, 2500],
    ),
    "the same, equal batteries": ({"coefficients": [3, 9, 7, 4]}, [2, 2, 4, 4], 2500),
}


def _rows(scenario: dict[str, Any], policies: list[str], rounds: int) -> list[dict[str, Any]]:
    run = {"run.policies": policies, "run.rounds": rounds}
    return list(sn.run(scenario, run, jobs=1).to_dict()["results"])


def _batteries() -> list[str]:
    lines = [
        "| 12 replicas a round | `joint`: days | MSE | `battery-aware`: days | MSE |",
        "|---|--:|--:|--:|--:|",
    ]
    for name, (synthetic, noise, battery_mah) in NETWORKS.items():
        scenario = {
            "data": {"synthetic": synthetic},
            "sensors": {"noise_variance": noise},
            "nodes": {"battery_mah": battery_mah},
            "budget": {"replicas": 12},
        }
        rows = _rows(scenario, ["joint", "battery-aware"], 200_000)
        figures = (f"{row['lifetime_days']:,.0f} | {row['mse']:.3g}" for row in rows)
        lines.append(f"| {name} | {' | '.join(figures)} |")
    return lines


def _replicas() -> list[str]:
    laplace = {
        "data": {"synthetic": {"coefficients": [1]}},
        "sensors": {"noise_variance": 1, "noise_shape": "laplace"},
        "budget": {"replicas": 9},
        "sweep": {"fusion.combine": ["mean", "median"]},
    }
    levels = np.tile(np.arange(256), 4)
    byte = {
        "data": {
            "file": pd.DataFrame({"x": levels, "y": levels}),
            "target": "y",
            "test_fraction": 0,
        },
        "sensors": {"noise_variance": 0, "bits": 8, "range_low": 0, "range_high": 255},
        "link": {"kind": "bits", "bit_error_rate": 0.1},
        "budget": {"replicas": 3},
        "sweep": {"link.protection": ["equal", "informed"]},
    }
    cases = {
        "9 Laplace readings of variance 1": laplace,
        "a uniform byte in 24 bits, a tenth flipped": byte,
    }
    lines = ["| case | by | predicted MSE | simulated |", "|---|---|--:|--:|"]
    for name, scenario in cases.items():
        for row in _rows(scenario, ["uniform"], 1_000_000):
            [choice], (low, high) = row["sweep"].values(), row["mse_ci95"]
            simulated = f"{row['mse']:.4g} ± {(high - low) / 2:.2g}"
            lines.append(f"| {name} | `{choice}` | {row['predicted_mse']:.4g} | {simulated} |")
    return lines


def table(data_dir: Path | None) -> str:
    """It needs no data."""
    return "\n".join([*_batteries(), "", *_replicas()])
