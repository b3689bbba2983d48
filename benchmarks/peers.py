"""The engines' speed beside ns-3's and wsnsimpy's, on a CSMA/CA star with ACKs.

ns-3 needs g++ and Debian's libns3-dev; wsnsimpy comes with the `benchmark` extra. A peer that is
absent is left out, with the reason.
"""

import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

from benchmarks.engines import Engine
from benchmarks.validation import (
    PAYLOAD_BYTES,
    Figures,
    csma_star,
    largest_differences,
    markdown,
    ns3_figures,
)

SIZES = (10, 40)
TRIES = 5  # Taken in turns, so that all meet the machine in the same state.
_NS3_MODULES = ("lr-wpan", "spectrum", "propagation", "mobility", "network", "core")

Speed = Callable[[int], float]
"""Measures frames handed over per CPU-second, on a star of this many nodes."""


class Absent(Exception):
    """A peer cannot run here. The message says what to install."""


@contextmanager
def ns3_driver() -> Iterator[Path]:
    """Compile ns3_star.cc into a temporary folder, and give the program."""
    compiler = shutil.which("g++")
    if compiler is None:
        raise Absent("ns-3 was not measured: there is no g++. Install g++ and libns3-dev.")
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(__file__).with_name("ns3_star.cc"), Path(folder) / "ns3_star"
        libraries = [f"-lns3-{module}" for module in _NS3_MODULES]
        command = [compiler, "-O2", "-std=c++17", str(source), "-o", str(program), *libraries]
        built = subprocess.run(command, capture_output=True, text=True, check=False)
        if built.returncode:
            error = next((line for line in built.stderr.splitlines() if "error" in line), "")
            raise Absent(
                "ns-3 was not measured: its driver did not compile. It needs ns-3 3.37, as in "
                f"Debian 12's libns3-dev. g++ said: {error.replace(str(source), source.name)}"
            )
        yield program


def run_ns3(program: Path, nodes: int, acks: bool, rounds: int) -> tuple[Figures, float]:
    """Return ns-3's figures, and its frames per CPU-second without its start-up."""
    command = [str(program), str(nodes), str(int(acks)), str(rounds)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    frames, received, transmissions, delay_ms, seconds = map(float, printed.split())
    return Figures(received / frames, transmissions / frames, delay_ms), frames / seconds


def ns3_speed(program: Path, nodes: int) -> float:
    return run_ns3(program, nodes, acks=True, rounds=2000 // nodes)[1]


def engine_speed(engine: Engine, nodes: int) -> float:
    """Time a whole run: readings, energy and the regression as well as the packets."""
    case, rounds = (
        csma_star(nodes, acks=True),
        {"events": 10_000, "batch": 400_000}[engine] // nodes,
    )
    case.run(1, engine)
    start = time.process_time()
    frames = case.run(rounds, engine).frames
    return frames / (time.process_time() - start)


def wsnsimpy_speed(nodes: int) -> float:
    """wsnsimpy runs its own MAC, which is not the standard's: it retries without limit."""
    wsn, rounds = import_module("wsnsimpy.wsnsimpy"), 80 // nodes
    simulator = wsn.Simulator(until=rounds, timescale=0)
    sink, *senders = (simulator.add_node(wsn.LayeredNode, (n / 10, 0)) for n in range(nodes + 1))
    for node in (sink, *senders):
        node.tx_range = 100

    def hand_over() -> Iterator[object]:
        while True:
            for sender in senders:
                sender.send(sink.id, nbits=8 * PAYLOAD_BYTES)
            yield simulator.timeout(1)

    simulator.env.process(hand_over())
    start = time.process_time()
    simulator.run()
    return nodes * rounds / (time.process_time() - start)


def speed_table(peers: dict[str, Speed]) -> str:
    """Return each simulator's median speed, and the range of its ratio to ns-3's over the tries."""
    simulators: dict[str, Speed] = {
        "batch engine": partial(engine_speed, "batch"),
        "event engine": partial(engine_speed, "events"),
        **peers,
    }
    rows = []
    for nodes in SIZES:
        tries = [{name: speed(nodes) for name, speed in simulators.items()} for _ in range(TRIES)]
        for name in simulators:
            speed, span = statistics.median(each[name] for each in tries), ""
            if "ns-3" in peers and name != "ns-3":
                ratios = [each[name] / each["ns-3"] for each in tries]
                span = f"{_rounded(min(ratios))} to {_rounded(max(ratios))}"
            rows.append([str(nodes), name, _rounded(speed), span])
    return markdown(["nodes", "simulator", "frames a CPU-second", "times ns-3's"], rows)


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.10g}"


def driver_check(program: Path) -> str:
    """Say how near the driver comes to the stored ns-3 figures, so that it times the same star."""
    pairs = [
        (run_ns3(program, nodes, acks, rounds=min(2000, 6000 // nodes))[0], stored)
        for (nodes, acks), stored in ns3_figures().items()
    ]
    return (
        "The ns-3 program that was timed came within "
        f"{largest_differences(pairs)} of the stored figures."
    )


def table(data_dir: Path | None) -> str:
    """Measure, and return a Markdown table with its notes. It needs no data."""
    peers: dict[str, Speed] = {}
    with ExitStack() as stack:
        try:
            program = stack.enter_context(ns3_driver())
        except Absent as absent:
            notes = [str(absent)]
        else:
            peers["ns-3"], notes = partial(ns3_speed, program), [driver_check(program)]
        try:
            import_module("wsnsimpy.wsnsimpy")
        except ImportError:
            notes.append("wsnsimpy was not measured. Install sensimnet's `benchmark` extra.")
        else:
            peers["wsnsimpy"] = wsnsimpy_speed
        return "\n\n".join([speed_table(peers), *notes])
