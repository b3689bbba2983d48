"""Measure every ratio of docs/benchmarks.md in one run, and print its tables."""

import argparse
import importlib
import os
import platform
from pathlib import Path

BENCHMARKS = (
    "peers",
    "engines",
    "optimal",
    "planning",
    "nodes",
    "reader",
    "studies",
    "validation",
    "intel_lab",
    "backtest",
    "timed",
    "fusion",
    "learning",
    "field",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}")
    parser.add_argument("--data-dir", type=Path, help="real data; see docs/data-sources.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Idle threads would count as CPU time.
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for name in arguments.names or BENCHMARKS:
        module = importlib.import_module(f"benchmarks.{name}")
        print(f"\n## {name}\n\n{module.table(arguments.data_dir)}", flush=True)


if __name__ == "__main__":
    main()
