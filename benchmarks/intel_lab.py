"""The Intel Lab on its real links: what informed replicas save, with each mote as the target."""

import contextlib
from pathlib import Path

import numpy as np

import sensimnet as sn
from benchmarks.backtest import MOTES

POLICIES = ["joint", "optimal"]


def table(data_dir: Path | None) -> str:
    if data_dir is None or not (data_dir / "intel-lab").is_dir():
        return "Skipped: it needs intel-lab/ in --data-dir."
    with contextlib.chdir(data_dir / "intel-lab"):
        equal, *informed = np.array([_simulated(mote) for mote in MOTES]).transpose(1, 2, 0)
    lines = [
        "| policy | energy saved: median | least to most | MSE over 10% lower | over 10% higher "
        "| MSE ÷ equal's, at worst |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for name, (energy, mse) in zip(POLICIES, informed / equal, strict=True):
        saved = 1 - energy
        lines.append(
            f"| `{name}` | {np.median(saved):.0%} | {saved.min():.0%} to {saved.max():.0%} "
            f"| {np.sum(mse < 0.9)} targets | {np.sum(mse > 1.1)} | {mse.max():.1f} |"
        )
    return "\n".join(lines)


def _simulated(mote: str) -> list[tuple[float, float]]:
    """Return the energy and held-out error of equal replicas, and then of each policy."""
    keys = {"data.target": mote, "data.split": "time", "run.rounds": 3600}
    problem = sn.load_problem("intel-lab", keys)
    equal = sn.allocate(problem, 4 * len(problem.names), "uniform-refit")
    plans = [sn.allocate(problem, policy=name, target_mse=equal.predicted_mse) for name in POLICIES]
    runs = [sn.simulate("intel-lab", plan, keys, jobs=1) for plan in (equal, *plans)]
    return [(row["energy_mj"], row["mse"]) for run in runs for row in run.to_dict()["results"]]
