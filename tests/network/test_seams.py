"""A link or a MAC of one's own is one class and one entry in a table."""

import re
from pathlib import Path

import numpy as np
import pytest
import simpy

import sensimnet
from sensimnet.core.errors import InputError
from sensimnet.network import LINKS, MACS, PRESETS
from sensimnet.network.costs import Hops
from sensimnet.network.links.base import LinkKind
from sensimnet.network.macs.base import EventMac, Mac
from sensimnet.network.supply import Battery
from tests.builders import loaded, simulated_rows
from tests.simulation.networks import ENGINES, battery, both_ways, build


class Hum(LinkKind):
    """Each hop adds 2 or takes 2 away."""

    quantises = False

    def link_variance(self, sensor, distortions):
        return 4.0 * len(distortions)

    def carry(self, sensor, payloads, distortions, draws):
        hum = draws.stream("hum", sensor.name).choice([-2, 2], (len(distortions), *payloads.shape))
        return payloads + hum.sum(axis=0)


class OwnChannels(Mac):
    """Each node of a star has a channel of its own, and sends at once."""

    label, contends = "own channels", False

    def hops(self, topology, load):
        radio, each = self.spec.radio, np.ones(topology.fusion)
        delivery = topology.along_routes(topology.channel.delivery)
        sending = each * radio.frame_us, each * radio.turnaround_us
        return Hops(delivery, *sending, *[0 * each] * 4, channel_us=0)

    def longest_us(self, node, hop):
        return self.spec.radio.turnaround_us + self.spec.radio.frame_us

    def events(self, network):
        return self.Events(network)

    class Events(EventMac):
        def send(self, node, frames, relayed, number, ready_us):
            hop, radio = self.network.hop(node.number), self.network.topology.spec.radio
            yield self.env.timeout(ready_us - self.env.now)
            for frame in (frame for own in frames.values() for frame in own):
                node.transmit(self.env.now, radio.frame_us, "transmit", frame, hop.receiver.number)
                yield self.env.timeout(radio.turnaround_us + radio.frame_us)
                if hop.draw(self.env.now) < hop.delivery:
                    hop.hand_over(frame, self.env.now)
                else:
                    hop.lose(frame, self.env.now, hop.loss_cause)


@pytest.mark.parametrize(
    ("mac", "engine", "latency_ms"),
    [("own", "auto", 1.2), ("tdma", "batch", 2.0), ("tdma", "events", 2.0)],
)
def test_a_link_and_a_mac_of_ones_own_plan_and_simulate(monkeypatch, mac, engine, latency_ms):
    changes = {"link.kind": "hum", "network.mac": mac, "run.engine": engine, "run.rounds": 2000}
    with pytest.raises(InputError, match='kind cannot be "hum"'):
        loaded(changes)
    monkeypatch.setitem(LINKS, "hum", Hum)
    monkeypatch.setitem(MACS, "own", OwnChannels)
    [row] = simulated_rows(changes)
    assert row.predicted_mse == pytest.approx((2**2 + 1**2) * (1 + 4) / 2)
    assert row.mse == pytest.approx(row.predicted_mse, rel=4 * np.sqrt(2 / 2000))
    assert row.energy_mj == pytest.approx(row.predicted_energy_mj)
    assert row.latency_ms == pytest.approx(latency_ms)


def test_a_mac_may_wake_a_node_so_late_that_it_overruns_the_round(monkeypatch):
    monkeypatch.setitem(MACS, "own", OwnChannels)
    monkeypatch.setattr(OwnChannels.Events, "wake_delay_us", lambda _, node, n: 999_000 * (n % 2))
    monkeypatch.setattr("sensimnet.simulation.plans._BLOCK_ROUNDS", 4)
    late, prompt = build([2, 1], mac="own").run(10), build([2, 1]).run(10, "events")
    assert (late.frames, late.delivery_ratio) == (30, 1)
    assert (late.mse, late.energy_mj) == pytest.approx((prompt.mse, prompt.energy_mj))


class Swapped(Battery):
    """It is full again at every tenth second."""

    def drain(self, charge_mj, used_mj, live_us, span_us):
        left_mj = super().drain(charge_mj, used_mj, live_us, span_us)
        return self.capacity_mj if span_us.stop % 10**7 == 0 else left_mj

    def restart_us(self, flat, charge_mj, round_mj, now_us):
        return np.full(len(charge_mj), -(-now_us // 10**7) * 10**7)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_node_comes_back_when_its_supply_says(monkeypatch, engine):
    monkeypatch.setattr("sensimnet.network.deployment.Battery", Swapped)
    outcome = build([1], node=battery(0.4)).run(30, engine)  # 0.093 mJ a round.
    assert outcome.history["live_nodes"] == ([1] * 4 + [0] * 6) * 3
    assert outcome.frames == 12
    assert outcome.node_death_day["a"] * 86_400 == pytest.approx(4)


def test_nothing_above_the_network_asks_for_a_kind():
    names = "|".join([*LINKS, *MACS])
    asks = re.compile(rf"""(link_kind|link\.kind|\.mac)\s*(==|!=|in\b)|["']({names})["']""")
    classes = "|".join(kind.__name__ for kind in (*LINKS.values(), *MACS.values()))
    kinds = {type(each.radio) for each in PRESETS.values()}
    classes += "".join(rf"|import .*\b{kind.__name__}" for kind in kinds)
    package = Path(sensimnet.__file__).parent
    found = [
        f"{path.relative_to(package)}: {line.strip()}"
        for folder in ("planning", "estimators", "simulation", "study", "report")
        for path in (package / folder).rglob("*.py")
        for line in path.read_text(encoding="utf-8").splitlines()
        if ">>>" not in line and (asks.search(line) or re.search(rf"\b({classes})\b", line))
    ]
    assert found == []


@pytest.mark.parametrize("mac", ["tdma", "csma"])
def test_each_node_is_a_process_and_each_frame_an_event(monkeypatch, mac):
    environments, timeouts = [], []

    class Watched(simpy.Environment):
        def __init__(self):
            super().__init__()
            self.started = []
            environments.append(self)

        def process(self, generator):
            self.started.append(generator.__qualname__)
            return simpy.Process(self, generator)

        def timeout(self, delay):
            timeouts.append(delay)
            return simpy.Timeout(self, delay)

    monkeypatch.setattr(simpy, "Environment", Watched)
    links = both_ways(a_r=1, r_fusion=1, b_fusion=1, c_fusion=1)
    case = build([3, 2, 1], relays=["r"], measured_delivery=links, mac=mac)
    outcome = case.run(5, "events")
    [env] = environments
    assert sorted(env.started) == ["FusionCentre.live"] + ["SensorNode.live"] * 4
    assert len(timeouts) - 5 >= outcome.transmissions >= outcome.frames == 30
