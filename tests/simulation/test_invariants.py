"""What holds on every network, whatever goes wrong in it."""

import json
import math
from collections import Counter, defaultdict
from dataclasses import asdict, replace

import numpy as np
import pytest

from sensimnet.network import PathLoss
from sensimnet.network.radios import ieee802154, lora
from sensimnet.simulation import Fault
from tests.simulation.networks import battery, build, names_of

ROUNDS = 25


def random_case(seed):
    """Return a star or a field with small batteries and a tight period, and some faults."""
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    sensors = names_of(rng.integers(1, 7))
    homes = [pick(name, name, "a") for name in sensors]
    relays = [f"relay {n}" for n in range(rng.integers(4))]
    nodes = list(dict.fromkeys([*homes, *relays]))
    radios = [*nodes, "fusion"]
    period_us = pick(6000, 15_000, 60_000, 1_000_000)
    geometry = pick(
        {},
        {
            "positions": {name: tuple(rng.uniform(0, 150, 2)) for name in radios},
            "path_loss": PathLoss(noise_floor_dbm=-95, shadowing_db=4),
        },
        {
            "measured_delivery": {
                (a, b): rng.random() for a in radios for b in radios if rng.random() < 0.45
            }
        },
    )
    link_kind = pick("gaussian", "packet", "bits")
    # To refit on a majority of noisy words takes a slow integral, so there let the offset vary.
    noise = {"noise_variance": 0.0, "offset_variance": 1.0} if link_kind == "bits" else {}
    case = build(
        rng.integers(0, pick(3, 9), len(sensors)),
        on=homes,
        relays=relays,
        sensor={
            name: {"averaging": pick("fusion", "node"), "reading_mj": pick(0.0, 0.02)} | noise
            for name in sensors
        },
        node={
            name: battery(pick(1e6, 1e6, rng.uniform(0, 8)))
            | {"loss": pick(0.0, 0.3), "self_discharge_per_year": pick(0.0, 0.9)}
            for name in nodes
        },
        radio=replace(pick(*ieee802154.PRESETS.values()).radio, payload_bytes=pick(2, 20)),
        period_us=period_us,
        link_kind=link_kind,
        mac=pick("tdma", "csma"),
        acks=pick(False, True),
        max_retries=pick(0, 1, 3),
        queue_frames=pick(1, 32),
        **geometry,
    )
    faults = []
    for _ in range(rng.integers(4)):
        start_s = (rng.integers(ROUNDS) * period_us + pick(0, rng.integers(6000))) / 1e6
        end_s = pick(None, start_s + rng.uniform(0, 5) * period_us / 1e6)
        kind = pick("dead", "dead", "stuck", "drift")
        faults.append(Fault(kind, pick(*nodes), pick(*sensors), start_s, end_s, 3.0, 100.0))
    return case, {"faults": tuple(faults), "fill": pick("mean", "last", "refit"), "seed": seed}


def check_the_books(case, outcome):
    spec = case.deployment.spec
    delivered = round((outcome.delivery_ratio or 0) * outcome.frames)
    assert outcome.frames == delivered + sum(outcome.lost_frames.values()) + outcome.queued_frames
    assert all(count > 0 for count in outcome.lost_frames.values())
    for node, charge_mj in zip(spec.nodes, case.deployment.costs.battery_mj, strict=True):
        state_us = outcome.node_state_us[node.name]
        assert sum(state_us.values()) == ROUNDS * spec.period_us
        assert min(state_us.values()) >= 0
        years = (ROUNDS * spec.period_us - state_us["dead"]) / 1e6 / 86_400 / 365
        leaked_mj = charge_mj * node.self_discharge_per_year * years
        assert outcome.node_energy_mj[node.name] * ROUNDS + leaked_mj <= charge_mj * (1 + 1e-12)
    assert sum(outcome.state_energy_mj.values()) == pytest.approx(outcome.energy_mj)
    assert math.isfinite(outcome.mse)
    assert "NaN" not in json.dumps(asdict(outcome))  # Which also needs plain Python values.


def check_each_frame_has_one_fate(outcome, events):
    def frames(*whats):
        return Counter((e.round, e.sensor, e.replica) for e in events if e.what in whats)

    made, ended = frames("read"), frames("deliver", "lose")
    assert made.total() == len(made) == outcome.frames
    assert not ended - made
    assert (made - ended).total() == outcome.queued_frames
    assert Counter(e.cause for e in events if e.what == "lose") == outcome.lost_frames
    assert frames("transmit").total() == outcome.transmissions


def check_each_radio_does_one_thing_at_a_time_and_none_while_dead(case, outcome, events, faults):
    state_of = {"wake": "wake", "listen": "receive", "transmit": "transmit", "ack": "transmit"}
    period_us = case.deployment.spec.period_us
    busy_until_us, spent_us = Counter(), defaultdict(Counter)
    for event in (event for event in events if event.what in state_of):
        start_us, end_us = event.time_us, event.time_us + event.duration_us
        assert max(busy_until_us[event.node], event.round * period_us) <= start_us
        assert end_us <= (event.round + 1) * period_us
        assert end_us <= outcome.node_death_day.get(event.node, math.inf) * 86_400e6 + 0.5
        for fault in faults:
            if (fault.kind, fault.node) == ("dead", event.node):
                assert end_us <= fault.start_us or start_us >= fault.end_us
        busy_until_us[event.node] = end_us
        spent_us[event.node][state_of[event.what]] += event.duration_us
    for node, state_us in outcome.node_state_us.items():
        assert spent_us[node] == Counter({state: state_us[state] for state in state_of.values()})


@pytest.mark.parametrize("seed", range(100))
def test_a_random_network_with_random_faults(seed):
    case, settings = random_case(seed)
    outcome, events = case.log(ROUNDS, **settings)
    assert [event.time_us for event in events] == sorted(event.time_us for event in events)
    check_the_books(case, outcome)
    check_each_frame_has_one_fate(outcome, events)
    check_each_radio_does_one_thing_at_a_time_and_none_while_dead(
        case, outcome, events, settings["faults"]
    )
    check_the_books(case, case.run(ROUNDS, "batch", **settings))


@pytest.mark.parametrize("seed", range(40))
def test_a_random_lorawan_star_with_random_faults(seed):
    """Periods are short, so that many frames overrun their rounds."""
    rng = np.random.default_rng(seed)
    homes, period_s = rng.choice(list("abc"), 4).tolist(), int(rng.choice([3, 6, 60]))
    case = build(
        rng.integers(0, 3, 4),
        on=homes,
        node={
            name: battery(rng.choice([1e6, rng.uniform(0, 400)]))
            | {"loss": rng.choice([0, 0.3]), "spreading_factor": int(rng.choice([7, 7, 10]))}
            for name in dict.fromkeys(homes)
        },
        radio=lora.PRESETS["sx1276"].radio,
        period_us=period_s * 10**6,
        mac="lorawan",
        channels=1,
        acks=bool(rng.integers(2)),
    )
    starts_s = period_s * (rng.integers(ROUNDS, size=2) + rng.choice([0, 0.01, 0.5], 2))
    faults = tuple(Fault("dead", homes[0], None, at, at + 2.2 * period_s) for at in starts_s)
    outcome, events = case.log(ROUNDS, faults=faults, seed=seed)
    check_the_books(case, outcome)
    assert sum(event.what == "transmit" for event in events) == outcome.transmissions
    assert Counter(e.cause for e in events if e.what == "lose") == outcome.lost_frames
    check_the_books(case, case.run(ROUNDS, "batch", faults=faults, seed=seed))


def test_the_random_networks_meet_every_cause_of_loss():
    causes = set()
    for case, settings in map(random_case, range(100)):
        if case.deployment.spec.mac == "csma":
            causes.update(case.run(ROUNDS, **settings | {"fill": "mean"}).lost_frames)
    assert causes == {
        "link_loss",
        "unreachable",
        "collision",
        "channel_busy",
        "queue_full",
        "late",
        "dead_node",
    }
