"""What planning expects of CSMA/CA, against hand calculations, ns-3 and the event engine."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sensimnet as sn
from sensimnet.core.streams import Streams
from sensimnet.network import PathLoss, scatter
from tests.simulation.networks import ENGINES, RADIO, both_ways, build, names_of
from tests.simulation.test_csma import NS3_STAR

RADIO_37_BYTES = replace(RADIO, payload_bytes=20)
SAMPLED = 8000  # The least frames that a prediction rests on.
LINE = both_ways(a_b=1.0, b_c=1.0, c_fusion=1.0)
HIDDEN = {(name, "fusion"): 1.0 for name in names_of(6)}
ONE_FRAME_US = 3.5 * 320 + 128 + 192 + 1184  # Backoff, check, turnaround and air time.


def network(replicas, **rules):
    rules = {"mac": "csma", "link_kind": "packet", "radio": RADIO_37_BYTES, **rules}
    return build(replicas, **rules)


def loaded(replicas, **rules):
    return network(replicas, **rules).deployment.under_load(np.array(replicas))


def field(nodes, width_m, seed):
    positions = scatter([*names_of(nodes), "fusion"], width_m, width_m, Streams(seed))
    return {"positions": positions, "path_loss": PathLoss(-95, shadowing_db=2)}


def awake_mj(listening_us, sending_us):
    """Return what RADIO uses above sleep."""
    return 3e-6 * (19.999 * listening_us + 9.999 * sending_us)


def frames_mj(deployment):
    """Return each node's energy for the load, without its sleep and its wake-up."""
    return deployment.costs.frame_mj @ deployment.load.replicas[:, 0]


@pytest.mark.parametrize("frames", [1, 3, 200])
@pytest.mark.parametrize(("acks", "ack_us"), [(False, 0), (True, 192 + 352)])
def test_a_lone_sender_equals_a_hand_calculation(frames, acks, ack_us):
    alone = loaded([frames], acks=acks, period_us=10**7)
    listening_us = frames * (ONE_FRAME_US - 1184 + ack_us) + (frames - 1) * 640
    assert alone.delivery == pytest.approx([1], abs=1e-3)
    assert frames_mj(alone) == pytest.approx([awake_mj(listening_us, frames * 1184)], rel=1e-3)


def test_a_lone_sender_retries_on_a_lossy_link_and_a_duplicate_counts_once():
    alone = loaded([1], acks=True, measured_delivery={("a", "fusion"): 0.5, ("fusion", "a"): 0.4})
    sent = 1 + 0.8 + 0.8**2 + 0.8**3
    listening_us = sent * (ONE_FRAME_US - 1184 + 0.2 * 544 + 0.8 * 864)
    assert alone.delivery == pytest.approx([1 - 0.5**4], abs=3 * np.sqrt(0.06 / SAMPLED))
    error = 0.45 / np.sqrt(SAMPLED)  # A frame's attempts vary by 42% of their mean.
    assert frames_mj(alone) == pytest.approx([awake_mj(listening_us, sent * 1184)], rel=3 * error)


def test_a_lone_frame_never_collides_with_itself_and_each_relay_waits_for_it():
    line = loaded([1, 0, 0], measured_delivery=LINE)
    assert line.delivery[0] == pytest.approx(1, abs=1e-3)
    expected_mj = [awake_mj(hops * ONE_FRAME_US - 1184, 1184) for hops in (1, 2, 3)]
    assert frames_mj(line) == pytest.approx(expected_mj, rel=0.01)


@pytest.mark.parametrize(("nodes", "acks", "received", "transmissions", "delay_ms"), NS3_STAR)
def test_the_star_is_near_ns3(nodes, acks, received, transmissions, delay_ms):
    star = loaded([1] * nodes, acks=acks)
    sent = (
        star.mac.hops(star, star.load._replace(size_bytes=np.full(nodes, 20))).sender_tx_us / 1184
    )
    assert star.delivery == pytest.approx([received] * nodes, abs=0.02)
    assert sent == pytest.approx([transmissions] * nodes, rel=0.03)


@pytest.mark.parametrize("acks", [False, True])
@pytest.mark.parametrize(
    ("replicas", "rules"),
    [
        pytest.param([1] * 5, {}, id="small star"),
        pytest.param([2] * 20, {}, id="crowded star"),
        pytest.param([20, 8, 4, 2, 1, 1, 1, 0], {}, id="unequal"),
        pytest.param([2] * 8, {"node": {"loss": 0.3}}, id="lossy"),
        pytest.param([4] * 5, {"period_us": 30_000}, id="late"),
        pytest.param(
            [5, 5], {"measured_delivery": both_ways(a_fusion=1.0, b_fusion=1.0)}, id="hidden"
        ),
        pytest.param([4] * 6, {"measured_delivery": HIDDEN}, id="six hidden"),
        pytest.param([4, 4, 4], {"measured_delivery": LINE}, id="line"),
        pytest.param([30, 30, 30], {"measured_delivery": LINE, "queue_frames": 4}, id="overflow"),
    ],
)
def test_delivery_and_energy_are_near_the_event_engine(replicas, rules, acks):
    case = network(replicas, acks=acks, **rules)
    outcome, predicted = (
        case.run(2000 // sum(replicas), "events"),
        loaded(replicas, acks=acks, **rules),
    )
    delivery = np.average(predicted.delivery, weights=replicas)
    assert delivery == pytest.approx(outcome.delivery_ratio, abs=0.05)
    energy_mj = predicted.costs.node_energy_mj(predicted.load.replicas[:, 0]).sum()
    assert energy_mj == pytest.approx(outcome.energy_mj, rel=0.05)


def test_in_a_field_each_node_is_near_the_event_engine():
    rules = {"acks": True, **field(12, 200, seed=2)}
    outcome, predicted = network([3] * 12, **rules).run(100, "events"), loaded([3] * 12, **rules)
    assert max(map(len, predicted.paths)) >= 3
    assert predicted.delivery.mean() == pytest.approx(outcome.delivery_ratio, abs=0.03)
    node_mj = predicted.costs.node_energy_mj(predicted.load.replicas[:, 0])
    assert node_mj == pytest.approx(list(outcome.node_energy_mj.values()), rel=0.15)


def test_a_strong_sender_captures_the_receiver_from_weak_ones():
    star = loaded([2] * 6, node={"snr_db": 10, "a": {"snr_db": 30}})
    assert star.delivery[0] > loaded([2] * 6).delivery[0] > star.delivery[1]


def test_nodes_that_cannot_hear_one_another_lose_more():
    hidden = loaded([1, 1], measured_delivery=both_ways(a_fusion=1.0, b_fusion=1.0))
    assert hidden.delivery.max() < loaded([1, 1]).delivery.min() - 0.2


def test_equal_nodes_share_the_mean_of_their_figures():
    everyone = [*names_of(5), "fusion"]
    links = {(one, other): 1.0 for one in everyone for other in everyone if one != other}
    grouped = loaded([3, 1, 3, 0, 1], acks=True)
    one_by_one = loaded([3, 1, 3, 0, 1], acks=True, measured_delivery=links)
    for alike in [0, 2], [1, 4]:
        assert grouped.delivery[alike] == pytest.approx([one_by_one.delivery[alike].mean()] * 2)
        assert frames_mj(grouped)[alike] == pytest.approx([frames_mj(one_by_one)[alike].mean()] * 2)


@pytest.mark.parametrize("acks", [False, True])
def test_a_sleeping_sensor_gets_the_figures_that_it_would_meet_and_disturbs_nobody(acks):
    asleep, awake = loaded([1] * 20 + [0], acks=acks), loaded([1] * 21, acks=acks)
    error = 0.5 / np.sqrt(SAMPLED / 20 / 2)  # It is tried in half as many rounds as the load.
    assert asleep.delivery[-1] == pytest.approx(awake.delivery[-1], abs=3 * error)
    assert asleep.costs.frame_mj[-1, -1] == pytest.approx(
        awake.costs.frame_mj[-1, -1], rel=3 * error
    )
    assert asleep.delivery[:-1] == pytest.approx(loaded([1] * 20, acks=acks).delivery, abs=1e-4)


def test_with_all_asleep_a_sensor_is_priced_as_if_alone():
    asleep, alone = (loaded(load, measured_delivery=LINE) for load in ([0, 0, 0], [1, 0, 0]))
    assert asleep.delivery == pytest.approx([1, 1, 1], abs=1e-3)
    assert asleep.costs.frame_mj[:2, 0] == pytest.approx(alone.costs.frame_mj[:2, 0], rel=0.01)


def test_readings_averaged_on_the_node_contend_as_one_frame():
    averaged = loaded([9] * 6, sensor={"averaging": "node"})
    assert averaged.delivery == pytest.approx(loaded([1] * 6).delivery)


def test_dead_nodes_do_not_contend():
    survivors = network([1] * 8).deployment.without(range(2, 8)).under_load(np.ones(8, dtype=int))
    assert survivors.delivery == pytest.approx([*loaded([1, 1]).delivery, *[0] * 6], abs=1e-4)


def test_frames_that_outlast_the_round_are_lost_and_no_time_is_billed_past_it():
    swamped = loaded([100], period_us=101_000)
    assert 100 * swamped.delivery[0] == pytest.approx(100_000 / (ONE_FRAME_US + 640), abs=1)
    assert 0.95 < frames_mj(swamped)[0] / awake_mj(100_000 - 31 * 1184, 31 * 1184) < 1.01


def test_planning_does_not_meet_the_luck_of_the_run_that_checks_it():
    case, rounds = network([1] * 20), SAMPLED // 20
    for engine in ENGINES:
        assert case.run(rounds, engine).delivery_ratio != loaded([1] * 20).delivery[0]


@settings(max_examples=25)
@given(
    replicas=st.lists(st.sampled_from([0, 1, 2, 40, 255]), min_size=1, max_size=8),
    width_m=st.sampled_from([None, 1, 150, 5000]),
    period_us=st.sampled_from([500, 1001, 20_000, 86_400 * 10**6]),
    bit_rate=st.sampled_from([1000, 250_000, 2 * 10**7]),
    max_retries=st.sampled_from([None, 0, 3, 20]),
    link_kind=st.sampled_from(["gaussian", "packet", "bits"]),
    loss=st.sampled_from([0.0, 0.5, 1.0]),
)
def test_every_network_gets_possible_figures(
    replicas, width_m, period_us, bit_rate, max_retries, link_kind, loss
):
    rules = field(len(replicas), width_m, seed=1) if width_m else {}
    if max_retries is not None:
        rules |= {"acks": True, "max_retries": max_retries}
    radio = replace(RADIO, bit_rate=bit_rate, tx_ma=RADIO.rx_ma)
    rules |= {"period_us": period_us, "radio": radio, "link_kind": link_kind}
    deployment = loaded(replicas, node={"loss": loss}, **rules)
    assert ((deployment.delivery >= 0) & (deployment.delivery <= 1)).all()
    assert np.isfinite(deployment.costs.frame_mj).all()
    assert (deployment.costs.frame_mj >= 0).all()
    assert (frames_mj(deployment) <= 1.001 * awake_mj(max(period_us - 1000, 0), 0)).all()


def planned_for_the_crowded_star(**budget):
    problem = sn.load_problem("crowded-star", {"network.mac": "csma", "sweep": {}})
    plan = sn.allocate(problem, policy="uniform-refit", **budget)
    assert not plan.prediction_exact
    return plan, replace(network(plan.replicas), deployment=problem.network).run(60)


def test_a_plan_for_an_energy_budget_holds_in_simulation():
    plan, outcome = planned_for_the_crowded_star(energy_mj=40)
    assert 35 < plan.predicted_energy_mj <= 40
    assert outcome.energy_mj == pytest.approx(plan.predicted_energy_mj, rel=0.05)


def test_a_plan_for_a_lifetime_holds_in_simulation():
    plan, outcome = planned_for_the_crowded_star(lifetime_days=100)
    # The shortest of many noisy lifetimes is biased, so the busiest nodes are taken together.
    days = np.array(list(outcome.node_lifetime_days.values()))[plan.replicas == plan.replicas.max()]
    assert plan.predicted_lifetime_days >= 100
    assert days.mean() == pytest.approx(plan.predicted_lifetime_days, rel=0.05)
