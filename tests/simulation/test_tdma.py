"""TDMA against hand calculations."""

from dataclasses import replace

import numpy as np
import pytest

from sensimnet.core.errors import InputError
from sensimnet.core.model import LinearModel
from sensimnet.core.streams import Draws
from sensimnet.network import PRESETS, PathLoss
from sensimnet.simulation.sensing import Sensing
from tests.builders import slots
from tests.simulation.networks import (
    ENGINES,
    RADIO,
    both_ways,
    build,
    drawn_world,
    plan_of,
    replayed_world,
)

TWO_HOPS = {"relays": ["relay"], "measured_delivery": both_ways(a_relay=1.0, relay_fusion=1.0)}


def script(monkeypatch, readings, luck):
    """Fix a round's readings, and the links' draws: a low one lets a frame or an ACK through."""
    singly, draws = Draws.singly, iter(luck)

    def scripted(self, draw, purpose, name):
        return draws.__next__ if purpose == "link" else singly(self, draw, purpose, name)

    monkeypatch.setattr(Draws, "singly", scripted)
    monkeypatch.setattr(Sensing, "payloads", lambda *_: np.array([readings], dtype=float).T)


def mean_heard(replicas, **rules):
    """Return a case whose squared error is the square of the mean that the fusion centre heard."""
    world = replayed_world([[0.0]], [0.0])
    case = build([replicas], world=world, node={"loss": 0.5}, **rules)
    return replace(case, plan=plan_of(world, [replicas], LinearModel(np.ones(1), 0.0)))


@pytest.mark.parametrize("engine", ENGINES)
def test_two_sensors_on_one_node_share_its_wake_up(engine):
    outcome = build([2, 1], on=["mast", "mast"], sensor={"reading_mj": 0.01}).run(10, engine)
    expected = {
        "sleep": 3 * 0.001 * (1 - 0.001 - 3 * 0.0008),
        "wake": 0.06,
        "receive": 3 * 0.192 * 0.06,
        "transmit": 3 * 0.608 * 0.03,
        "reading": 0.03,
    }
    assert outcome.state_energy_mj == pytest.approx(expected, rel=1e-12)
    assert outcome.node_energy_mj == pytest.approx({"mast": sum(expected.values())}, rel=1e-12)
    assert outcome.energy_mj == pytest.approx(sum(expected.values()), rel=1e-12)
    assert outcome.latency_ms == pytest.approx((0.8 + 1.6 + 2.4) / 3)


@pytest.mark.parametrize("engine", ENGINES)
def test_averaging_on_the_node_pays_for_every_reading_and_one_frame(engine):
    outcome = build([5], sensor={"reading_mj": 0.01, "averaging": "node"}).run(10, engine)
    assert (outcome.frames, outcome.transmissions) == (10, 10)
    assert outcome.state_energy_mj["reading"] == pytest.approx(0.05)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_two_hop_line_with_acks(engine):
    outcome = build([1], acks=True, max_retries=1, **TWO_HOPS).run(1, engine)
    # A sender turns round, sends, and waits 192 + 352 µs for its ACK. The relay also hears a frame
    # (800 µs), turns round for its ACK, and finds the slot for the retry empty (320 µs).
    sending = 192 + 544
    receiving = 800 + 192 + 320
    for node, receive_us, transmit_us in [("a", sending, 608), ("relay", sending + receiving, 960)]:
        assert outcome.node_state_us[node] == {
            "wake": 1000,
            "receive": receive_us,
            "transmit": transmit_us,
            "sleep": 999_000 - receive_us - transmit_us,
            "dead": 0,
        }
    assert outcome.latency_ms == pytest.approx(2 * (0.8 + 0.864) + 0.8)
    assert (outcome.frames, outcome.transmissions) == (1, 2)


def test_the_event_log_of_two_rounds():
    _, events = build([2], period_us=10_000).log(rounds=2)
    one_round = [
        (0, "a", "wake", None, None, None, 1000),
        (1000, "a", "read", "a", 0, None, None),
        (1000, "a", "read", "a", 1, None, None),
        (1000, "a", "listen", None, None, None, 192),
        (1192, "a", "transmit", "a", 0, "fusion", 608),
        (1800, "fusion", "deliver", "a", 0, "a", None),
        (1800, "a", "listen", None, None, None, 192),
        (1992, "a", "transmit", "a", 1, "fusion", 608),
        (2600, "fusion", "deliver", "a", 1, "a", None),
    ]
    assert events == [
        (number * 10_000 + time_us, node, what, sensor, number, *rest, None)
        for number in (0, 1)
        for time_us, node, what, sensor, *rest in one_round
    ]


def test_frames_go_out_in_the_slots_that_the_deployment_names():
    links = both_ways(a_b=1.0, b_fusion=1.0, c_fusion=1.0)
    case = build([2, 0, 3], acks=True, measured_delivery=links)
    sent = [event for event in reversed(case.log()[1]) if event.what == "transmit"]
    first = {event.node: (event.time_us - 1192) / (800 + 864) for event in sent}
    assert [first[name] for name in "abc"] == slots(case.deployment, case.plan.replicas.tolist())


@pytest.mark.parametrize("engine", ENGINES)
def test_a_frame_is_charged_once(engine):
    radio = replace(PRESETS["cc2420"].radio, payload_bytes=9)  # 26 bytes on the air.
    outcome = build([1], radio=radio).run(3, engine)
    assert outcome.state_energy_mj["transmit"] == pytest.approx(0.0434304, rel=1e-12)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_longest_frame_lasts_4256_us(engine):
    outcome = build([1], radio=replace(RADIO, payload_bytes=116)).run(1, engine)
    assert outcome.node_state_us["a"]["transmit"] == 4256


@pytest.mark.parametrize("engine", ENGINES)
def test_ten_seconds_of_listening_cost_600_mj(engine):
    case = build([1], radio=replace(RADIO, wake_ms=10_000), period_us=20_000_000)
    assert case.run(1, engine).state_energy_mj["wake"] == pytest.approx(600, rel=1e-12)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_year_asleep_costs_94_608_mj(engine):
    outcome = build([0], period_us=3600 * 10**6).run(365 * 24, engine)
    assert outcome.energy_mj * outcome.rounds == pytest.approx(94_608, rel=1e-12)
    assert (outcome.frames, outcome.delivery_ratio, outcome.latency_ms) == (0, None, None)


def test_ten_rounds_of_a_tenth_of_a_second_start_on_time():
    _, events = build([1], period_us=100_000).log(rounds=10)
    assert [e.time_us for e in events if e.what == "wake"] == list(range(0, 1_000_000, 100_000))


@pytest.mark.parametrize("mac", ["tdma", "csma"])
def test_a_retry_is_not_new_data(monkeypatch, mac):
    script(monkeypatch, readings=[1, 4], luck=[0, 0.9, 0, 0, 0, 0])  # The first ACK is lost.
    outcome = mean_heard(2, acks=True, mac=mac).run(1, "events")
    assert outcome.node_state_us["a"]["transmit"] == 3 * 608
    assert (outcome.transmissions, outcome.delivery_ratio) == (3, 1.0)
    assert outcome.mse == 2.5**2


@pytest.mark.parametrize("mac", ["tdma", "csma"])
def test_the_first_and_the_257th_reading_are_both_used(monkeypatch, mac):
    script(monkeypatch, readings=range(1, 258), luck=[0] + [0.9] * 255 + [0])
    assert mean_heard(257, mac=mac).run(1, "events").mse == 129**2


@pytest.mark.parametrize("mac", ["tdma", "csma"])
@pytest.mark.parametrize("engine", ENGINES)
def test_with_never_an_ack_a_frame_goes_out_four_times_and_counts_once(mac, engine):
    deaf = {("a", "fusion"): 1.0, ("fusion", "a"): 0.0}
    outcome = build([1], acks=True, mac=mac, measured_delivery=deaf).run(5, engine)
    assert (outcome.frames, outcome.transmissions, outcome.delivery_ratio) == (5, 20, 1.0)


@pytest.mark.parametrize("mac", ["tdma", "csma"])
@pytest.mark.parametrize("engine", ENGINES)
def test_an_unreachable_node_sends_in_vain_and_its_silence_costs_its_share(mac, engine):
    case = build(
        [1],
        world=drawn_world([2], mean=7.0),
        mac=mac,
        positions={"fusion": (0, 0), "a": (900, 0)},
        path_loss=PathLoss(noise_floor_dbm=-95),
    )
    outcome = case.run(2000, engine)
    assert outcome.mse == pytest.approx(4, rel=3 * np.sqrt(2 / 2000))
    assert (outcome.lost_frames, outcome.transmissions) == ({"unreachable": 2000}, 2000)
    assert (outcome.delivery_ratio, outcome.latency_ms) == (0.0, None)


@pytest.mark.parametrize("engine", ENGINES)
def test_too_few_slots_are_shared_and_the_rest_of_the_frames_are_late(engine):
    outcome = build([5, 5, 1], period_us=1000 + 7 * 800).run(4000, engine)
    assert (outcome.transmissions, outcome.lost_frames) == (7 * 4000, {"late": 4 * 4000})
    assert outcome.sensor_mse == pytest.approx([1 / 3, 4 / 3, 9], rel=3 * np.sqrt(2 / 4000))


def test_a_period_shorter_than_the_wake_up_is_refused():
    with pytest.raises(InputError, match=r"run\.period_s is 0\.0005.*longer period"):
        build([1], period_us=500).run(1)
