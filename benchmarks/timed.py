"""The timed policies on real logs, against each other and a deadband, on the last quarter."""

from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd

import sensimnet as sn
from benchmarks.advice import NATURAL_TARGETS, log_path
from sensimnet.scenario.schema import TIMED_POLICIES

WITHIN = 0.25  # The allowed miss, in standard deviations of the training rows.
MOTES = [str(mote) for mote in range(1, 55) if mote not in (5, 15)]
LAB = {"file": "intel-lab/subsfin.txt.gz", "columns": MOTES}
AIR = ["PT08.S1(CO)", "PT08.S2(NMHC)", "PT08.S3(NOx)", "PT08.S4(NO2)", "PT08.S5(O3)"]
# The keys of `[data]`, the sensors, and their noise: by default a quarter of each one's spread.
LOGS: dict[str, tuple[dict[str, Any], list[str], float | None]] = {
    "lab, all 52": (LAB | {"targets": "all"}, MOTES, 0.25),
    "lab, mote 1": (LAB | {"target": "1"}, MOTES[1:], 0.25),
    "house, 9 rooms": (
        {"file": "appliances/energydata_complete.csv.gz", "targets": "all"},
        [f"T{room}" for room in range(1, 10)],
        0.25,
    ),
    "turbine, TEY": (
        {"file": "gas-turbine/gt_2011.csv", "target": "TEY"},
        ["AT", "AP", "AH", "AFDP", "GTEP", "TIT", "TAT", "CDP"],
        None,
    ),
    "air, CO": (
        {"file": "air-quality/AirQualityUCI.csv", "target": "CO(GT)", "missing": [-200]},
        [*AIR, "T", "RH", "AH"],
        None,
    ),
}
GOALS = (  # The log, the policy, its frames a round, and the most MSE that a test allows.
    ("lab, all 52", "on-change", 1, 0.06),
    ("lab, all 52", "staggered", 5.2, 0.08),
    ("lab, mote 1", "on-change", 1, 0.05),
)


def scenario(data_dir: Path, log: str, loss: float = 0.0) -> dict[str, Any]:
    """Return a log as a scenario, with one reading a round at most."""
    data, names, noise = LOGS[log]
    tables: dict[str, Any] = {
        "format": 1,
        "data": data | {"file": str(data_dir / data["file"]), "split": "time"},
        "sensors": {"names": names, "noise_variance": noise or 1.0, "max_replicas": 1},
        "link": {"loss": loss},
        "budget": {"frames": 1},
    }
    if noise is None:
        variance = sn.load_problem(tables).covariance.diagonal()
        tables["sensors"]["noise_variance"] = (variance / 16).tolist()
    return tables


def held_out(tables: dict[str, Any], problem: sn.Problem, policy: str, frames: float) -> Any:
    """Plan on the training rows, and return the row of three passes over the others."""
    assert problem.rows is not None
    plan = sn.allocate(problem, policy=policy, frames=frames)
    run = {"run.rounds": len(problem.rows), "run.policies": policy}
    return sn.simulate(tables, plan, run, jobs=1).to_dict()["results"][0]


def log_tables(path: Path) -> dict[str, Any]:
    """Return a log as a scenario with no added noise, and every sensor a target in its own σ."""
    log = pd.read_csv(path).iloc[:, 1:].ffill().bfill()
    training = log[: len(log) * 3 // 4]
    return {
        "data": {
            "file": (log - training.mean()) / training.std(),
            "targets": "all",
            "split": "time",
        },
        "sensors": {"noise_variance": 0},
        "run": {"period_s": 600, "rounds": len(log) - len(training), "policies": "on-change"},
    }


def deadband(x: np.ndarray, threshold: float, heartbeat: float, first: int) -> np.ndarray:
    """Hold each value until it is too far off. Return the mean frames and MSE from `first`."""
    held, silent, rounds = x[0].copy(), np.zeros(x.shape[1]), []
    for row in x:
        silent += 1
        sends = (np.abs(row - held) > threshold) | (silent >= heartbeat)
        held[sends], silent[sends] = row[sends], 0
        rounds.append((sends.sum(), np.mean((row - held) ** 2)))
    return np.mean(rounds[first:], axis=0)


def against_a_deadband(path: Path) -> dict[str, float]:
    """Compare `on-change` with this file's own deadband, on the held-out rows of one log."""
    tables = log_tables(path)
    x = tables["data"]["file"].to_numpy()
    first = len(x) * 3 // 4
    plain = {"sweep": {"run.seed": [0]}}  # A sweep has no recommendation to search for.
    within, at_frames = (
        sn.run(tables | plain | {"budget": budget}, jobs=1).to_dict()["results"][0]
        for budget in ({"within": WITHIN}, {"frames": deadband(x[:first], WITHIN, np.inf, 0)[0]})
    )
    heartbeat = np.array([rule["heartbeat"] for rule in within["rules"].values()])
    frames, mse = np.log([deadband(x, t, np.inf, first) for t in np.geomspace(0.02, 2, 15)]).T
    needed = np.exp(np.interp(np.log(at_frames["mse"]), mse, frames))
    with_heartbeat = deadband(x, WITHIN, heartbeat, first)[0]
    return {
        "equal_mse": needed / at_frames["frames_per_round"],
        "heartbeats": with_heartbeat / deadband(x, WITHIN, np.inf, first)[0] - 1,
        "frames": within["frames_per_round"] / with_heartbeat,
        "worst_miss": max(within["worst_miss_by_target"].values()) / WITHIN,
    }


def targets_that_keep_the_share(path: Path) -> tuple[int, int]:
    """Return how many targets are within in 95% of the rounds when a tenth of frames is lost."""
    asked = {"link": {"loss": 0.1}, "budget": {"within": WITHIN, "within_share": 0.95}}
    results = sn.run(log_tables(path) | asked | {"sweep": {"run.seed": [0]}}, jobs=1)
    shares = results.to_dict()["results"][0]["share_within_by_target"].values()
    return sum(share >= 0.95 for share in shares), len(shares)


def _seven_logs(data_dir: Path) -> list[str]:
    found = {log: against_a_deadband(log_path(data_dir, log)) for log in NATURAL_TARGETS}

    def tabled(*columns: tuple[str, str, str]) -> str:
        lines = [["log", *(heading for heading, _, _ in columns)], ["---", *["--:"] * len(columns)]]
        lines += [
            [log, *(format(row[key], form) for _, key, form in columns)]
            for log, row in found.items()
        ]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    mean = geometric_mean(row["equal_mse"] for row in found.values())
    kept = [
        "{} of the {} targets of {}".format(
            *targets_that_keep_the_share(log_path(data_dir, log)), log
        )
        for log in ("greenhouse_slabs", "sparkling_lake")
    ]
    return [
        tabled(("a deadband's frames ÷ `on-change`'s, at equal MSE", "equal_mse", ".2f"))
        + f"\n| geometric mean | {mean:.2f} |",
        tabled(("frames that heartbeats add", "heartbeats", ".1%")),
        tabled(
            ("worst miss ÷ the allowed miss", "worst_miss", ".3f"),
            ("frames ÷ a deadband's", "frames", ".3f"),
        )
        + f"\n<!-- -->\nWith 10% of frames lost, {' and '.join(kept)} keep a share of 0.95.",
    ]


def table(data_dir: Path | None) -> str:
    """Simulate each plan on rows that its policy never saw."""
    if data_dir is None or not all((data_dir / log[0]["file"]).exists() for log in LOGS.values()):
        return "Skipped: it needs the seven logs and four others in --data-dir."
    data_dir = data_dir.resolve()
    return "\n\n".join(
        [
            *_seven_logs(data_dir),
            _goals(data_dir),
            _policies(data_dir, 0.0),
            _policies(data_dir, 0.2),
        ]
    )


def _goals(data_dir: Path) -> str:
    lines = [
        "| log | policy | budget, frames a round | held-out frames | held-out MSE |",
        "|---|---|--:|--:|--:|",
    ]
    for log, policy, frames, _ in GOALS:
        tables = scenario(data_dir, log)
        row = held_out(tables, sn.load_problem(tables), policy, frames)
        lines.append(
            f"| {log} | `{policy}` | {frames} | {row['frames_per_round']:.2f} | {row['mse']:.4f} |"
        )
    return "\n".join(lines)


def _policies(data_dir: Path, loss: float) -> str:
    lines = [
        f"| {loss:.0%} lost | {' | '.join(f'`{policy}`' for policy in TIMED_POLICIES)} |",
        "|---|--:|--:|--:|--:|",
    ]
    for log in LOGS:
        tables = scenario(data_dir, log, loss)
        problem = sn.load_problem(tables)
        rows = [held_out(tables, problem, policy, 1) for policy in TIMED_POLICIES]
        cells = [f"{row['mse']:.3g} ({row['frames_per_round']:.2f})" for row in rows]
        lines.append(f"| {log} | {' | '.join(cells)} |")
    return "\n".join(lines)
