"""Boosting beside the line, and an alarm, with 16 replicas on the last quarter of real logs."""

from pathlib import Path
from statistics import fmean
from typing import Any

import sensimnet as sn
from benchmarks.timed import LOGS as TIMED_LOGS

SEEDS = range(8)
_TURBINE, _SENSORS, _ = TIMED_LOGS["turbine, TEY"]
LOGS = {
    "turbine, NOX": (_TURBINE | {"target": "NOX"}, _SENSORS),
    "air, CO": TIMED_LOGS["air, CO"][:2],
}


def scenario(data_dir: Path, log: str, **data: float) -> dict[str, Any]:
    """Return a log as a scenario, with noise of a quarter of each sensor's spread."""
    keys, names = LOGS[log]
    tables: dict[str, Any] = {
        "format": 1,
        "data": keys | data | {"file": str(data_dir.resolve() / keys["file"]), "split": "time"},
        "sensors": {"names": names, "noise_variance": 1.0},
    }
    tables["sensors"]["noise_variance"] = sn.load_problem(tables).covariance.diagonal() / 16
    return tables


def held_out(tables: dict[str, Any], policy: str, seed: int = 0) -> Any:
    """Plan on the training rows, and return the row of a simulation on the others."""
    plan = sn.allocate(sn.load_problem(tables, {"run.seed": seed}), 16, policy)
    return sn.simulate(tables, plan, {"run.seed": seed}, jobs=1).to_dict()["results"][0]


def table(data_dir: Path | None) -> str:
    """Give each figure's mean and range over the seeds."""
    if data_dir is None or not all((data_dir / log[0]["file"]).exists() for log in LOGS.values()):
        return "Skipped: it needs the turbine and the air in --data-dir."
    lines = ["| held out | `uniform-refit` | `joint` | its line |", "|---|--:|--:|--:|"]
    for log in LOGS:
        equal, joint = _runs(scenario(data_dir, log) | {"model": {"kind": "boosting"}})
        figures = [[row["mse"] for row in rows] for rows in (equal, joint)]
        line = fmean(row["linear_mse"] for row in joint)
        lines.append(f"| {log}: MSE | {' | '.join(map(_spread, figures))} | {line:.3g} |")
    figures = [
        [(row["miss_rate"] + row["false_alarm_rate"]) / 2 for row in rows]
        for rows in _runs(scenario(data_dir, "turbine, NOX", alarm_above=80))
    ]
    lines.append(f"| NOX>80: balanced error | {' | '.join(map(_spread, figures))} | |")
    return "\n".join(lines)


def _runs(tables: dict[str, Any]) -> list[list[Any]]:
    return [[held_out(tables, each, seed) for seed in SEEDS] for each in ("uniform-refit", "joint")]


def _spread(values: list[float]) -> str:
    return f"{fmean(values):.3g} ({min(values):.3g}–{max(values):.3g})"
