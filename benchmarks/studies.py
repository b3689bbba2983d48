"""Whole commands. The sweep is timed by the clock on the wall, so run it on an idle machine."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SWEEP = "run layout-study --engine events --rounds 1000 --set run.repeats=5"


def table(data_dir: Path | None) -> str:
    """Time the commands that users wait for, and a sweep on one worker and on two."""
    lines = ["| `sensimnet` | CPU-seconds |", "|---|--:|"]
    with tempfile.TemporaryDirectory() as folder:
        _seconds(folder, "run --rounds 10")  # Python compiles what it imports.
        for command in "--help", "plan", "run", "run --engine batch", "learn":
            cpu_s, _ = _seconds(folder, command if command == "--help" else f"{command} --jobs 1")
            lines.append(f"| `{command}` | {cpu_s:.1f} |")
        for when in "the first time", "after that":
            cpu_s, _ = _seconds(folder, "plan crowded-star --jobs 1")
            lines.append(f"| `plan crowded-star`, {when} | {cpu_s:.1f} |")
        one_s, two_s = (_seconds(folder, f"{SWEEP} --jobs {n} --out {n}")[1] for n in "12")
        one, two = (json.loads(Path(folder, jobs, "results.json").read_bytes()) for jobs in "12")
    return "\n".join(lines) + (
        f"\n\nA sweep of {len(one['results'])} cells ran {one_s / two_s:.1f} times as fast on two "
        f"cores as on one, with {'the same' if one == two else 'DIFFERENT'} results."
    )


def _seconds(folder: str, arguments: str) -> tuple[float, float]:
    """Return a command's CPU time and elapsed time. Compiled code is kept in the folder."""
    command = [sys.executable, "-m", "sensimnet", *arguments.split()]
    caches = {"NUMBA_CACHE_DIR": folder, "PYTHONPYCACHEPREFIX": folder}
    environment = os.environ | caches | {"PYTHONDONTWRITEBYTECODE": ""}
    before, start_s = os.times(), time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    after = os.times()
    cpu_s = after.children_user + after.children_system
    return cpu_s - before.children_user - before.children_system, time.perf_counter() - start_s
