"""What delay buys: `batched` against a live deadband on LoRaWAN, and the size of its C."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd

import sensimnet as sn
from benchmarks.advice import NATURAL_TARGETS, log_path
from benchmarks.timed import WITHIN, log_tables
from sensimnet.field.node_code import c_header

HOUSE = "appliances/energydata_complete.csv.gz"
DELAYS = (6, 24, 144)
SF9 = {"preset": "sx1276", "spreading_factor": 9}


def air_time_ratios(path: Path) -> tuple[list[float], float]:
    """Return a deadband's held-out air time ÷ `batched`'s at each delay, and the worst miss.

    Each sensor has its own node. The miss is in allowed misses, over the runs that lost no frame.
    """
    scenario = log_tables(path) | {"radio": SF9, "sweep": {"run.seed": [0]}}
    scenario["sensors"]["heartbeat_s"] = 1000 * 600

    def run(policy: str, **tables: object) -> dict[str, Any]:
        return sn.run(scenario | tables, {"run.policies": policy}, jobs=1).to_dict()["results"][0]

    def air_time(row: dict[str, Any]) -> float:
        return sum(node["duty_cycle"] for node in row["nodes"].values())

    live = run("live", plans={"live": {"replicas": 1, "threshold": WITHIN, "heartbeat": 1000}})
    rows = [run("batched", budget={"within": WITHIN, "delay_s": 600 * delay}) for delay in DELAYS]
    whole = [row for row in rows if row["delivery_ratio"] == 1]
    worst = max((max(row["worst_miss_by_target"].values()) for row in whole), default=0)
    return [air_time(live) / air_time(row) for row in rows], worst / WITHIN


FIRMWARE = """
#define SENSIMNET_BUFFERS 1
#define SENSIMNET_METERS 1
#include "plan.h"
static sensimnet_sensor s[SENSIMNET_SENSORS];
void start(void) { for (int i = 0; i < SENSIMNET_SENSORS; i++) sensimnet_start(&s[i], i); }
int play(uint32_t round, const double *means, uint8_t *bytes, uint8_t *port) {
    sensimnet_frame frame = {0};
    float value;
    for (int i = 0; i < SENSIMNET_SENSORS; i++)
        if (sensimnet_readings(&s[i], round) && sensimnet_update(&s[i], round, means[i], &value))
            sensimnet_add(&frame, i, value);
    return sensimnet_pack(&frame, bytes, port);
}
"""


def cortex_m0_bytes(plan: dict[str, object], sensors: int, period_s: float) -> tuple[int, int]:
    """Return the code and the static RAM of one node, without the compiler's own library."""
    log = pd.DataFrame(np.random.default_rng(0).normal(size=(400, sensors)).cumsum(axis=0))
    scenario = {
        "data": {"file": log.add_prefix("x"), "targets": "all"},
        "sensors": {"noise_variance": 0, "node": "mast"},
        "radio": SF9,
        "run": {"period_s": period_s, "rounds": 100, "policies": ["p"]},
        "plans": {"p": {"replicas": 1, "threshold": 2} | plan},
    }
    recommended = sn.run(scenario, jobs=1).recommended
    assert recommended.rules[0].kind == "batched"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "plan.h").write_text(c_header(recommended))
        Path(folder, "node.c").write_text(FIRMWARE)
        build = ["arm-none-eabi-gcc", "-mcpu=cortex-m0", "-mthumb", "-Os", "-c", "node.c"]
        subprocess.run(build, cwd=folder, check=True)
        said = subprocess.check_output(["arm-none-eabi-size", "node.o"], cwd=folder, text=True)
    code, data, zeros = map(int, said.splitlines()[1].split()[:3])
    return code + data, data + zeros


def house_lives(data_dir: Path, factor: int) -> list[str]:
    """Return the first battery's life for the house's nine rooms, each within 0.2 °C."""
    rooms = [f"T{number}" for number in range(1, 10)]
    live = {"replicas": 1, "threshold": 0.2, "heartbeat": 144}
    scenario = {
        "data": {"file": str(data_dir / HOUSE), "targets": "all", "noise_included": True},
        "sensors": {"names": rooms, "noise_variance": 0},
        "radio": SF9 | {"spreading_factor": factor},
        "run": {"rounds": 4900},
        "sweep": {"run.seed": [0]},  # A sweep has no recommendation to search for.
        "plans": {
            "at once": live,
            "within an hour": live | {"rule": "batched", "delay": 6},
            "within a day": live | {"rule": "batched", "delay": 144},
        },
    }
    return [
        f"| SF{factor}, {row['policy']} | {row['frames_per_round'] * 144 / 9:.1f} "
        f"| {row['energy_mj'] / 9:.1f} | {row['lifetime_days'] / 365:.1f} |"
        for row in sn.run(scenario, jobs=1).to_dict()["results"]
    ]


def table(data_dir: Path | None) -> str:
    if data_dir is None or not shutil.which("arm-none-eabi-gcc"):
        return (
            "Skipped: it needs the seven logs and the house in --data-dir, and arm-none-eabi-gcc."
        )
    found = {log: air_time_ratios(log_path(data_dir, log)) for log in NATURAL_TARGETS}
    ratios = {log: each for log, (each, _) in found.items()}
    ratios["geometric mean"] = [*map(geometric_mean, np.transpose([*ratios.values()]))]
    lines = ["| log | a delay of 6 rounds | 24 | 144 |", "|---|--:|--:|--:|"]
    lines += ["| {} | {:.1f} | {:.1f} | {:.1f} |".format(log, *row) for log, row in ratios.items()]
    worst = max(miss for _, miss in found.values())
    lines += [
        "",
        f"With no frame lost, the worst held-out miss is {worst:.3f} of the allowed.",
        "",
    ]

    lines += ["| answers | a node's frames a day | its mJ a round | first battery, years |"]
    lines += ["|---|--:|--:|--:|", *house_lives(data_dir, 9), *house_lives(data_dir, 12), ""]

    lines += ["| one node | code, bytes | RAM, bytes |", "|---|--:|--:|"]
    batched = {"rule": "batched", "delay": 24}
    for name, *case in (
        ("1 sensor", batched, 1, 600),
        ("4 sensors", batched, 4, 600),
        ("4 sensors, and the air-time limiter", batched, 4, 10),
    ):
        lines.append("| {} | {:,} | {} |".format(name, *cortex_m0_bytes(*case)))
    return "\n".join(lines)
