"""Short event logs, pinned. Tuning must not move them; a commit that does must say why."""

import hashlib

import pytest

from sensimnet.network import PathLoss
from sensimnet.scenario.loading import load
from sensimnet.scenario.source import shipped
from sensimnet.simulation import Fault
from sensimnet.study.experiment import prepare
from tests.simulation.networks import Case, battery, both_ways, build, plan_of

FIELD = {
    "relays": ["near", "far"],
    "positions": {
        "fusion": (0, 0),
        "near": (50, 5),
        "far": (105, -10),
        "a": (160, 0),
        "b": (150, 30),
        "c": (-30, 20),
        "d": (90, 40),
    },
    "path_loss": PathLoss(noise_floor_dbm=-95, shadowing_db=2),
    "link_kind": "packet",
    "acks": True,
}
LINE = both_ways(a_b=0.8, b_fusion=0.9, a_c=0.5, c_fusion=0.6)
NETWORKS = {
    "Gaussian star": ([3, 1, 2], {"node": {"loss": 0.2, "snr_db": 5}}),
    "noisy bits": ([3, 2], {"link_kind": "bits", "node": {"bit_error_rate": 0.05, "loss": 0.1}}),
    "crowded star": ([2] * 12, {"mac": "csma"}),
    "crowded star with ACKs": ([1] * 30, {"mac": "csma", "acks": True, "link_kind": "packet"}),
    "TDMA field": ([2, 1, 3, 1], FIELD),
    "CSMA/CA field": ([4, 3, 3, 2], FIELD | {"mac": "csma", "queue_frames": 2}),
    "TDMA until it dies": ([2, 1, 1], {"measured_delivery": LINE, "node": battery(2.0)}),
    "CSMA/CA until it dies": (
        [4, 2, 2],
        {"mac": "csma", "acks": True, "measured_delivery": LINE, "node": battery(9.0)}
        | {"period_us": 20_000},
    ),
}
PINNED = {
    "Gaussian star": ("eff84cab6368bde2", 9.7832799),
    "noisy bits": ("734aa4142c6ebb1f", 46.95219),
    "crowded star": ("04c3eb87b1101084", 465.45156),
    "crowded star with ACKs": ("7c260ee0488212a5", 11675.466),
    "TDMA field": ("c79c22f6e1c24a41", 25.026828),
    "CSMA/CA field": ("bf917399ed4a5c19", 18.309213),
    "TDMA until it dies": ("f0bb3129c053f248", 11.884917),
    "CSMA/CA until it dies": ("3ebf29c29055eb01", 7.8821074),
}


SHIPPED = {
    "cold-store": "a094ea1e4933c299",
    "crowded-star": "e31ab051803972d2",
    "farm": "b026195a8b49bd0d",
    "field": "0b2e503489fdf357",
    "figure-2": "0e37c33e76cc5b8c",
    "figure-3": "0e37c33e76cc5b8c",
    "greenhouse": "594d67c0c0a359fb",
    "intel-lab": "fa40073f8da52b2a",
    "introduction": "10c2e854782d12e9",
    "layout-study": "65121f0bf66c66ed",
    "learning": "334a8fbf4eed0f86",
    "noisy-bits": "3b32c9629faaaa58",
    "power-plant": "334a8fbf4eed0f86",
    "until-it-dies": "9ec5f2efb7ba4704",
}


def digest(events):
    """The order counts too: it is the order of a trace's rows."""
    return hashlib.sha256(repr(events).encode()).hexdigest()[:16]


def shipped_digest(name):
    """Give the sensors 1, 2, 1, 2, ... replicas, so that no policy has a say."""
    experiment = prepare(load(name))[0]
    replicas = [1 + place % 2 for place in range(len(experiment.world.moments.names))]
    case = Case(plan_of(experiment.world, replicas), experiment.world, experiment.deployment(0))
    return digest(case.log(3)[1])


@pytest.mark.parametrize("name", NETWORKS)
def test_the_event_log_and_the_error_are_as_pinned(name):
    replicas, rules = NETWORKS[name]
    case = build(replicas, **rules)
    faults = (Fault("dead", node=case.plan.sensors[1], start_s=3.003, end_s=5),)
    outcome, events = case.log(20, faults=faults)
    assert digest(events) == PINNED[name][0]
    assert outcome.mse == pytest.approx(PINNED[name][1], rel=1e-6)


@pytest.mark.parametrize("name", shipped())
def test_a_shipped_scenarios_event_log_is_as_pinned(name, request, monkeypatch):
    if name == "intel-lab":
        monkeypatch.chdir(request.getfixturevalue("real_data")("intel-lab"))
    assert shipped_digest(name) == SHIPPED[name]
