"""The radios beside ns-3 3.37, and what planning expects of CSMA/CA beside the event engine.

ns-3's figures are stored with the tests, so ns-3 itself is not needed.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.engines import Case, Engine, star
from sensimnet.core.streams import Streams
from sensimnet.network import PRESETS, PathLoss, scatter
from sensimnet.network.radios.base import from_db, intact
from sensimnet.network.radios.ieee802154 import oqpsk_error_rate

PAYLOAD_BYTES = 20
STAR_ROUNDS = 2000  # As many as ns-3 ran.
FRAMES = 10_000  # Made in each run that a prediction is held against.
_PACKET_SUCCESS = Path(__file__).parents[1] / "tests" / "network" / "ns3_packet_success.csv"


class Figures(NamedTuple):
    """Means for a frame that is handed to the MAC."""

    delivery: float
    transmissions: float
    delay_ms: float


def ns3_figures() -> dict[tuple[int, bool], Figures]:
    """Return the stored figures, by the number of nodes and whether there are ACKs."""
    rows = import_module("tests.simulation.test_csma").NS3_STAR
    return {(nodes, acks): Figures(*figures) for nodes, acks, *figures in rows}


def csma_star(
    nodes: int, acks: bool, replicas: int = 1, payload_bytes: int = PAYLOAD_BYTES, **rules: Any
) -> Case:
    """Return ns-3's star, or with `rules` another network of the same nodes."""
    radio = replace(PRESETS["cc2420"].radio, payload_bytes=payload_bytes)
    return star(nodes, replicas, mac="csma", acks=acks, link_kind="packet", radio=radio, **rules)


def simulated(case: Case, engine: Engine) -> Figures:
    outcome = case.run(STAR_ROUNDS, engine)
    assert outcome.delivery_ratio is not None
    assert outcome.latency_ms is not None
    transmissions = outcome.transmissions / outcome.frames
    return Figures(outcome.delivery_ratio, transmissions, outcome.latency_ms)


def largest_differences(pairs: Iterable[tuple[Figures, Figures]]) -> str:
    """Describe how far the first of each pair is from the second, at worst."""
    ours, theirs = np.array(list(pairs)).transpose(1, 0, 2)
    _, transmissions, delay = np.abs(ours / theirs - 1).max(axis=0)
    delivery = np.abs(ours - theirs)[:, 0].max()
    return (
        f"{delivery:.3f} in delivery, {transmissions:.1%} in transmissions and {delay:.1%} in delay"
    )


def packet_success() -> str:
    snr_db, size_bytes, theirs = np.loadtxt(_PACKET_SUCCESS, delimiter=",", skiprows=1).T
    ours = intact(oqpsk_error_rate(from_db(snr_db)), 8 * size_bytes)
    return (
        f"The chance that a frame survives noise is within {np.abs(ours - theirs).max():.0e} of "
        "ns-3's, over "
        f"{len(theirs)} cases from {snr_db.min():g} to {snr_db.max():g} dB and "
        f"{size_bytes.min():g} to {size_bytes.max():g} bytes."
    )


def star_table() -> str:
    """Return the table of delivery, and then a sentence on all three figures."""
    stored = ns3_figures()
    events, batch = (
        [simulated(csma_star(*key), engine) for key in stored] for engine in ("events", "batch")
    )
    rows = [
        [str(nodes), "yes" if acks else "no", *(f"{each.delivery:.3f}" for each in three)]
        for (nodes, acks), *three in zip(stored, stored.values(), events, batch, strict=True)
    ]
    gaps = [
        largest_differences(zip(each, stored.values(), strict=True)) for each in (events, batch)
    ]
    return (
        f"{markdown(['nodes', 'ACKs', 'ns-3', 'event engine', 'batch engine'], rows)}\n\n"
        f"The event engine is within {gaps[0]}.\nThe batch engine is within {gaps[1]}."
    )


def families(acks: bool) -> Iterator[tuple[str, list[Case]]]:
    """Yield the kinds of network on which the predictions' accuracy is measured."""
    sizes = (1, 2, 5, 10, 20, 40)
    yield "stars of 1 to 40 nodes", [csma_star(n, acks) for n in sizes]
    yield "the same, with 4 frames each", [csma_star(n, acks, 4) for n in sizes]
    yield (
        "stars with other payloads, loss or short rounds",
        [
            csma_star(n, acks, 2, **rules)
            for n in (5, 20)
            for rules in list[dict[str, Any]](
                [{"payload_bytes": 2}, {"payload_bytes": 100}, {"loss": 0.3}, {"period_us": 30_000}]
            )
        ],
    )
    yield (
        "2 or 6 nodes hidden from one another",
        [_linked(["fusion"] * n, acks, k) for n in (2, 6) for k in (1, 4)],
    )
    yield (
        "lines of 3 and 6 hops",
        [_linked(["fusion", *_names(n - 1)], acks, k) for n in (3, 6) for k in (1, 4)],
    )
    yield (
        "random fields of 12 and 30 nodes",
        [_field(n, width, acks, k) for n in (12, 30) for width in (100, 200) for k in (1, 3)],
    )


def _names(nodes: int) -> list[str]:
    return [f"x{n}" for n in range(nodes)]


def _linked(next_hops: list[str], acks: bool, replicas: int) -> Case:
    """Return a network in which each node hears only its next hop and those that send to it."""
    links = dict.fromkeys(zip(_names(len(next_hops)), next_hops, strict=True), 1.0)
    return csma_star(len(next_hops), acks, replicas, measured_delivery=links)


def _field(nodes: int, width_m: float, acks: bool, replicas: int) -> Case:
    positions = scatter(_names(nodes), width_m, width_m, Streams(replicas))
    positions["fusion"] = (width_m / 2, width_m / 2)
    path_loss = PathLoss(noise_floor_dbm=-95, shadowing_db=2)
    return csma_star(nodes, acks, replicas, positions=positions, path_loss=path_loss)


def errors(case: Case) -> tuple[float, float, float]:
    """Return the prediction's error in delivery, and relative errors in energy."""
    replicas = case.plan.replicas
    outcome = case.run(FRAMES // int(replicas.sum()), "events")
    assert outcome.delivery_ratio is not None
    network = case.deployment.under_load(replicas)
    node_mj = network.costs.node_energy_mj(replicas)
    return (
        float(np.average(network.delivery, weights=replicas)) - outcome.delivery_ratio,
        node_mj.sum() / outcome.energy_mj - 1,
        node_mj.max() / max(outcome.node_energy_mj.values()) - 1,
    )


def accuracy_table() -> str:
    """Return the largest error of a prediction on each kind of network, with its sign."""
    rows = []
    for (title, without), (_, with_acks) in zip(families(False), families(True), strict=True):
        measured = np.array([errors(case) for case in (*without, *with_acks)])
        delivery, energy, busiest = (max(column, key=abs) for column in measured.T)
        rows.append([title, f"{delivery:+.3f}", f"{energy:+.1%}", f"{busiest:+.1%}"])
    return markdown(["networks", "delivery", "energy", "the busiest node's energy"], rows)


def markdown(header: list[str], rows: list[list[str]]) -> str:
    head, *lines = (f"| {' | '.join(row)} |" for row in [header, *rows])
    return "\n".join([head, "|---" * len(header) + "|", *lines])


def table(data_dir: Path | None) -> str:
    """Measure, and return Markdown tables with their conclusions. It needs no data."""
    return "\n\n".join([packet_success(), star_table(), accuracy_table()])
