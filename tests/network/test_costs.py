"""The closed form of energy, against calculations by hand. At 3 V, 1 mA for 1 µs is 3e-6 mJ."""

import numpy as np
import pytest

from tests.builders import deployment, slots


def energy_mj(tx_us=0.0, rx_us=0.0):
    return 3e-6 * (17.4 * tx_us + 18.8 * rx_us + 0.0051 * (1e6 - tx_us - rx_us))


def node_energy_mj(changes, replicas):
    return deployment(changes).costs.node_energy_mj(np.array(replicas))


def test_a_node_pays_its_wake_up_and_frames_and_a_sleeping_one_only_sleep():
    expected = [energy_mj(3 * 608, 1000 + 3 * 192) + 3 * 0.01, energy_mj()]
    assert node_energy_mj({"sensors.reading_mj": 0.01}, [3, 0]) == pytest.approx(expected)


def test_two_sensors_on_one_node_share_the_wake_up():
    expected = [energy_mj(5 * 608, 1000 + 5 * 192)]
    assert node_energy_mj({"sensors.node": "mast"}, [3, 2]) == pytest.approx(expected)


def test_averaging_on_the_node_pays_for_every_reading_and_one_frame():
    changes = {"sensors.averaging": "node", "sensors.reading_mj": 0.01}
    assert node_energy_mj(changes, [9, 0])[0] == pytest.approx(energy_mj(608, 1192) + 0.09)


def test_retries():
    # A quarter of attempts are acknowledged, so there are 1.75 of the two allowed.
    changes = {"link.loss": 0.5, "network.acks": True, "network.max_retries": 1}
    wait_us = 0.25 * 544 + 0.75 * 864
    expected = energy_mj(1.75 * 608, 1000 + 1.75 * (192 + wait_us))
    assert node_energy_mj(changes, [1, 0])[0] == pytest.approx(expected)
    assert deployment(changes).delivery.tolist() == [0.75, 0.75]


def test_a_relay_listens_always_and_forwards_what_it_gets(tmp_path):
    (tmp_path / "links.txt").write_text("x2 x1 0.8\nx1 fusion 0.9\n")
    changes = {"network.links": str(tmp_path / "links.txt")}
    relay = energy_mj(0.8 * 608, 1000 + 800 + 0.8 * 192)
    assert node_energy_mj(changes, [0, 1]) == pytest.approx([relay, energy_mj(608, 1192)])
    network = deployment(changes)
    assert network.delivery == pytest.approx([0.9, 0.72])
    assert network.costs.channel_us(np.array([1, 2])) == 5 * 800
    assert slots(network, [0, 2]) == [1, 0]


def test_slots():
    assert deployment().costs.frame_us.tolist() == [608 + 192] * 2
    with_acks = deployment({"network.acks": True})
    assert with_acks.costs.frame_us.tolist() == [4 * (608 + 192 + 864)] * 2
    assert slots(with_acks, [2, 1]) == [0, 8]
    assert with_acks.costs.available_us == 999_000


def test_a_year_asleep_at_one_microamp_costs_94_608_joules():
    changes = {"radio.sleep_ma": 0.001, "run.period_s": 365 * 86_400}
    assert node_energy_mj(changes, [0, 0]) == pytest.approx([94_608, 94_608])


def test_self_discharge_shortens_life_and_is_not_energy():
    # 8.76 mAh last a year at 1 µA. A leak of the whole battery each year halves that.
    changes = {"radio.sleep_ma": 0.001, "nodes.battery_mah": 8.76}
    costs = deployment(changes | {"nodes.self_discharge_per_year": [0, 1]}).costs
    asleep_mj = costs.node_energy_mj(np.array([0, 0]))
    assert asleep_mj == pytest.approx([0.003, 0.003])
    assert costs.node_lifetime_days(asleep_mj) == pytest.approx([365, 182.5])
    assert costs.node_allowance_mj(182.5) == pytest.approx([0.006, 0.003])
