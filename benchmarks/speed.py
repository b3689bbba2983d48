"""The CPU time of whole commands and programs, and how it grows with the rows and the sensors.

Each log is studied with the scenario that `init` writes for it. To compare with another release,
set SENSIMNET_BEFORE to the Python that has it: the two then take turns. SENSIMNET_CASES is a
regular expression that picks cells of the table, such as `run.*/usual`.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.advice import NATURAL_TARGETS, log_path

SIZES = {"usual": (2_000, 20), "rows × 10": (20_000, 20), "sensors × 10": (2_000, 200)}
LONG_SIZES = {name: (10 * rows, sensors) for name, (rows, sensors) in SIZES.items()}
RUN = "run log.toml --out results"
UNTIMED = "--set budget={replicas=16} --policy joint"
ALLOCATE = "plan = sn.allocate(sn.load_problem('log.toml'), policy='on-change', frames=2)"
FUSE = """
plan = sn.load_plan('results/plan.json')
fuser = plan.fuser()
for row in pd.read_csv('log.csv')[list(plan.sensors)].to_dict('records'):
    fuser.update(row)
"""
SERVE = """
import json
from sensimnet.field.serve import Service
service = Service(sn.load_plan('results/plan.json'), 'sensimnet', None, 0, print)
for minute, row in enumerate(pd.read_csv('log.csv')[service.sensors].to_dict('records')):
    service.take('sensimnet/readings', json.dumps(row).encode(), False, 60 * minute)
    service.answers(60 * minute + 60)
assert service.fuser.rounds > minute and not service.fuser.overdue
"""
# `init` keeps at most 60 sensors, and these have all of the log's.
EVERY_SENSOR = """
scenario = {
    'data': {'file': 'log.csv', 'target': 'y', 'noise_included': True},
    'sensors': {'noise_variance': 0.0025},
    'nodes': {'optional': True, 'battery': 'aa-alkaline'},
    'plans': {'all': {'replicas': 1, 'refit': True}},
    'run': {'rounds': len(pd.read_csv('log.csv')) // 4},
}
"""
MATCH = "sn.run(scenario | {'budget': {'match': 'all'}})"
FILTER = (
    "sn.run(scenario | {'fusion': {'fill': 'kalman', 'screen': True}}, {'run.policies': 'all'})"
)
DELAY = "--set radio.preset=sx1276 --set run.period_s=600 --set budget.delay_s=3600"
TRIES = 3  # For the runs that have a goal. Each figure is the least.
# The arguments of `sensimnet`, or a program. Those after `run` use the plan that it has stored.
ON_A_LOG = {
    "`init`": "init log.csv --target y",
    "`plan`": "plan log.toml --out planned",
    "`run`": RUN,
    "`report`": "report results",
    "`apply`": "apply results/plan.json log.csv",
    "`export`": "export results/plan.json --to c",
    "the fuser, row by row": FUSE,
    "`serve`, with no broker": SERVE,
    "`sn.allocate`, on change": f"\n{ALLOCATE}",
    "`sn.run`, every sensor": EVERY_SENSOR + MATCH,
    "`sn.run`, every sensor, filtered and screened": EVERY_SENSOR + FILTER,
    "`demo`": "demo log.toml",
    "`demo`, boosting": "demo log.toml --set model.kind=boosting",
    "`learn`": "learn log.toml --set learning.repeats=1",
    "`run`, under CSMA/CA": f"{RUN}-csma --set network.mac=csma",
    "`run`, with a delay": f"{RUN}-delay {DELAY}",
    "`run`, a rule of one's own": f"{RUN}-own --plugin rule.py --policy trend",
    "`run`, a controller": f"{RUN}-control --set budget={{replicas=16}} --policy battery-aware",
    "`run`, an alarm": f"{RUN}-alarm {UNTIMED} --set data.alarm_above=0",
    "`run`, boosting": f"{RUN}-boosting {UNTIMED} --set model.kind=boosting",
}
OWN_RULE = Path(__file__).parents[1] / "scenarios/dual_prediction.py"
HOUSE = "appliances/energydata_complete.csv.gz"


def table(data_dir: Path | None) -> str:
    """Return CPU-seconds, which count start-up and any workers, and their ratios."""
    lines = [
        "| | before | now | now ÷ before | rows × 10 | sensors × 10 |",
        "|---" + "|--:" * 5 + "|",
    ]
    with tempfile.TemporaryDirectory() as name:
        timer = Timer(Path(name))
        timer.row("compiling", f"{RUN} --set network.mac=csma", {"usual": (200, 4)})
        rows = {"`run`, the default scenario": timer.row("default", "run", {"usual": None}, TRIES)}
        if data_dir:
            rows["`run`, the house"] = timer.row(
                "house", RUN, {"usual": (data_dir / HOUSE, "T2")}, TRIES
            )
            logs = [
                timer.row("seven", RUN, {"usual": (log_path(data_dir, log), target)}, TRIES)
                for log, target in NATURAL_TARGETS.items()
            ]
            means = {key: geometric_mean(log[key] for log in logs) for key in logs[0]}
            rows["`run`, seven logs (geometric mean)"] = means
        rows["`run`, 20,000 rows of 20 sensors"] = timer.row("long", RUN, LONG_SIZES)
        rows |= {case: timer.row(case, command, SIZES) for case, command in ON_A_LOG.items()}
        rows["`run`, boosting, timed"] = timer.row(
            "timed boosting", f"{RUN}-trees --set model.kind=boosting", {"usual": SIZES["usual"]}
        )
    for case, seconds in rows.items():
        before, now, *larger = (seconds.get(key, np.nan) for key in ("before", *SIZES))
        cells = [f"{before:.1f} s", f"{now:.1f} s", f"{now / before:.2f}"]
        cells += [f"× {each / now:.1f}" for each in larger]
        if seconds:
            lines.append(f"| {case} | {' | '.join('' if 'nan' in c else c for c in cells)} |")
    return "\n".join(lines)


class Timer:
    """Runs commands, each release and log in a folder of its own."""

    def __init__(self, folder):
        self._folder, self._before = folder, os.environ.get("SENSIMNET_BEFORE")

    def row(self, case, command, logs, tries=1):
        """Return a command's seconds by column. A log is a size, or a file and its target."""
        turns = [(column, column, sys.executable) for column in logs]
        if self._before:
            turns.insert(0, ("before", "usual", self._before))
        seconds = {}
        for column, size, python in turns * tries:
            if re.search(os.environ.get("SENSIMNET_CASES", ""), f"{case}/{column}"):
                folder = self._prepared(python, logs[size])
                try:
                    taken = _cpu_seconds(python, command, folder)
                    seconds[column] = min(taken, seconds.get(column, taken))
                except subprocess.CalledProcessError:
                    if column != "before":  # An earlier release may lack the feature.
                        raise
                print(case, seconds, file=sys.stderr)
        return seconds

    def _prepared(self, python, log):
        folder = self._folder / str(abs(hash((python, log))))
        if not folder.exists():
            folder.mkdir()
            if log:
                real = isinstance(log[0], Path)
                file, target = (log[0].resolve(), log[1]) if real else ("log.csv", "y")
                if not real:
                    write_log(folder / file, *log)
                init = "-m", "sensimnet", "init", file, "--target", target, "--out", "log.toml"
                subprocess.run([python, *init], cwd=folder, check=True, capture_output=True)
                (folder / "rule.py").write_bytes(OWN_RULE.read_bytes())
        return folder


def write_log(path, rows, sensors):
    """Write slowly moving sensors that share three causes, and a target that sums them."""
    rng = np.random.default_rng(0)
    slow = lfilter([0.14], [1, -0.99], rng.normal(size=(rows, sensors + 3)), axis=0)
    true = 20 + slow[:, :3] @ rng.normal(size=(3, sensors)) + 0.5 * slow[:, 3:]
    log = pd.DataFrame(true + 0.05 * rng.normal(size=true.shape)).add_prefix("s").add_suffix("x")
    target = true @ rng.random(sensors) / sensors + 0.02 * rng.normal(size=rows)
    log["y"] = target - target.mean()
    log.insert(0, "time", pd.date_range("2024-01-01", periods=rows, freq="60s"))
    log.to_csv(path, index=False, float_format="%.3f")


def _cpu_seconds(python, command, folder):
    arguments = ["-m", "sensimnet", *command.split()]
    if "\n" in command:
        arguments = ["-c", f"import pandas as pd, sensimnet as sn{command}"]
    before = os.times()
    subprocess.run([python, *arguments], cwd=folder, check=True, capture_output=True)
    after = os.times()
    return after.children_user + after.children_system - sum(before[2:4])
