"""What acknowledging costs a relay under TDMA, by hand. At 3 V, 1 mA for 1 µs is 3e-6 mJ."""

import numpy as np
import pytest

from sensimnet.core.streams import Streams
from sensimnet.network import NetworkSpec, Node, Sensor, deploy
from sensimnet.network.radios.ieee802154 import Ieee802154


def test_a_relay_pays_for_the_acks_that_never_get_back():
    spec = NetworkSpec(
        (Sensor("a", "a", mean=0.0, variance=1.0, noise_variance=1.0),),
        (Node("a"), Node("relay")),
        Ieee802154(3.0, tx_ma=10.0, rx_ma=20.0, sleep_ma=0.0, wake_ms=0.0, sensitivity_dbm=-95),
        acks=True,
        max_retries=1,
        measured_delivery={("a", "relay"): 1.0, ("relay", "a"): 0.5, ("relay", "fusion"): 1.0},
    )
    # Half the first ACKs are lost, so the relay answers 1.5 copies and finds 0.5 slots empty.
    answering_tx_us, answering_rx_us = 1.5 * 352, 1.5 * (192 + 608 + 192) + 0.5 * (192 + 128)
    forwarding_tx_us, forwarding_rx_us = 608, 192 + 192 + 352
    tx_us, rx_us = answering_tx_us + forwarding_tx_us, answering_rx_us + forwarding_rx_us
    _, relay_mj = deploy(spec, Streams()).costs.node_energy_mj(np.array([1]))
    assert relay_mj == pytest.approx(3e-6 * (10 * tx_us + 20 * rx_us))
