"""Both engines against the closed form, which neither of them uses."""

import numpy as np
import pytest

from sensimnet.network import PathLoss
from tests.simulation.networks import ENGINES, both_ways, build, drawn_world, replayed_world

LINE = both_ways(a_b=0.7, b_relay=0.9, relay_fusion=0.8, c_relay=0.6) | {("fusion", "relay"): 0.5}
LINKS = {
    "gaussian": {
        "node": {"loss": 0.3, "snr_db": 3, "c": {"loss": 0.0}},
        "sensor": {"link_noise_variance": 0.5, "offset_variance": 0.3, "reading_mj": 0.02},
    },
    "packet": {"link_kind": "packet", "node": {"snr_db": -1.5}, "bits": 8},
    "bits": {
        "link_kind": "bits",
        "node": {"bit_error_rate": 0.15, "loss": 0.2},
        "sensor": {"noise_variance": 0.0, "offset_variance": 2.0},
        "bits": 4,
    },
}
SHAPES = {
    "star": {},
    "averaged on one node": {"on": ["mast", "mast", "c"], "averaging": "node"},
    "three hops": {"relays": ["relay"], "measured_delivery": LINE},
}


def case_for(link, shape, acks):
    rules = {**LINKS[link], **SHAPES[shape]}
    rules["sensor"] = rules.get("sensor", {}) | {"averaging": rules.pop("averaging", "fusion")}
    if "measured_delivery" in rules:  # An SNR by node would be for a star.
        rules["node"] = {key: value for key, value in rules["node"].items() if key != "snr_db"}
    world = drawn_world([1, -2, 3], correlation=0.4, residual_variance=0.5, mean=5.0)
    return build([3, 1, 2], world=world, acks=acks, max_retries=2, **rules)


def standard_error(outcome):
    low, high = outcome.mse_ci95
    return (high - low) / (2 * 1.96)


@pytest.mark.parametrize("acks", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(("engine", "rounds"), [("events", 500), ("batch", 8000)])
def test_error_energy_and_delivery_meet_the_closed_form(engine, rounds, link, shape, acks):
    case = case_for(link, shape, acks)
    outcomes = [case.run(rounds, engine, seed=seed) for seed in range(8)]
    deployment, replicas = case.deployment, case.plan.replicas
    assert deployment.exact

    mse = np.mean([outcome.mse for outcome in outcomes])
    error = np.mean([standard_error(outcome) for outcome in outcomes]) / np.sqrt(8)
    assert mse == pytest.approx(case.closed_form_mse(), abs=3.5 * error)

    frames = [s.frames(k) for s, k in zip(deployment.spec.sensors, replicas, strict=True)]
    delivery = np.average(deployment.delivery, weights=frames)
    error = np.sqrt(delivery * (1 - delivery) / (8 * outcomes[0].frames))
    simulated = np.mean([outcome.delivery_ratio for outcome in outcomes])
    assert simulated == pytest.approx(delivery, abs=3.5 * error)

    # A round's energy varies by less than its mean, which bounds the standard error.
    node_mj = np.mean([list(outcome.node_energy_mj.values()) for outcome in outcomes], axis=0)
    tolerance = 1e-9 if shape != "three hops" and not acks else 1.5 / np.sqrt(8 * rounds)
    assert node_mj == pytest.approx(deployment.costs.node_energy_mj(replicas), rel=tolerance)


@pytest.mark.parametrize("engine", ENGINES)
def test_gaussian_noise_adds_up_over_hops(engine):
    positions = {"fusion": (0, 0), "a": (160, 0), "relay": (80, 0)}
    case = build(
        [2],
        relays=["relay"],
        positions=positions,
        path_loss=PathLoss(noise_floor_dbm=-95),
        sensor={"link_noise_variance": 1.0},
    )
    snr = 10 ** ((95 - 40 - 30 * np.log10(80)) / 10)
    outcome = case.run(4000, engine)
    assert outcome.transmissions == 2 * outcome.frames
    assert outcome.mse == pytest.approx(
        (1 + 2 * (1 + 1 / snr)) / 2, abs=3 * standard_error(outcome)
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_majority_of_noisy_words_meets_the_integrated_curves(engine):
    case = build([4, 3], link_kind="bits", node={"bit_error_rate": 0.1}, bits=3)
    outcome = case.run(6000, engine)
    assert outcome.mse == pytest.approx(case.closed_form_mse(), abs=3 * standard_error(outcome))


@pytest.mark.parametrize("acks", [False, True])
def test_the_engines_agree_on_latency_and_transmissions(acks):
    case = case_for("gaussian", "three hops", acks)
    events, batch = case.run(4000, "events"), case.run(100_000, "batch")
    assert events.latency_ms == pytest.approx(batch.latency_ms, rel=0.02)
    assert events.transmissions / 4000 == pytest.approx(batch.transmissions / 100_000, rel=0.01)


def test_without_loss_the_engines_give_the_same_outcome():
    line = both_ways(a_b=1.0, b_fusion=1.0, c_b=1.0)
    case = build([3, 0, 2], acks=True, measured_delivery=line, sensor={"offset_variance": 1.0})
    events, batch = case.run(2100, "events"), case.run(2100, "batch")
    assert events.mse_batches == pytest.approx(batch.mse_batches, rel=1e-9)
    assert events.sensor_mse == pytest.approx(batch.sensor_mse, rel=1e-9)
    assert (events.node_state_us, events.latency_ms) == (batch.node_state_us, batch.latency_ms)


@pytest.mark.parametrize("engine", ENGINES)
def test_noise_and_each_sensors_part_are_the_papers_loss(engine):
    case = build([1, 4, 0], world=drawn_world([1, 2, 3], residual_variance=10.0))
    outcome, tolerance = case.run(5000, engine), 3 * np.sqrt(2 / 5000)
    assert outcome.sensor_mse == pytest.approx([1, 4 / 4, 9], rel=tolerance)
    assert outcome.noise_mse == pytest.approx(11, rel=tolerance)
    assert outcome.mse == pytest.approx(21, rel=tolerance)


def coverage(case, truth, rounds, engine, runs, **settings):
    intervals = [case.run(rounds, engine, seed=seed, **settings).mse_ci95 for seed in range(runs)]
    return np.mean([low <= truth <= high for low, high in intervals])


@pytest.mark.parametrize(
    ("engine", "rounds", "runs"), [("batch", 2000, 400), ("batch", 20, 400), ("events", 150, 200)]
)
def test_about_95_of_100_intervals_cover_the_true_error(engine, rounds, runs):
    case = build([2, 1], node={"loss": 0.2}, sensor={"offset_variance": 0.5})
    covered = coverage(case, case.closed_form_mse(), rounds, engine, runs)
    assert covered == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / runs))


def test_no_fewer_cover_it_on_replayed_rows():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((500, 2)).cumsum(axis=0)
    case = build([2, 1], world=replayed_world(x, x @ [1, 2] + 2 * rng.standard_t(4, 500)))
    assert coverage(case, case.closed_form_mse(), 1000, "batch", 200) >= 0.95


def test_intervals_allow_for_errors_that_last_under_fill_last():
    case = build([1], node={"loss": 0.97}, sensor={"noise_variance": 0.0})
    assert coverage(case, 2 * 0.97, 8000, "batch", 150, fill="last") >= 0.9
