from pathlib import Path

import numpy as np
import pytest

from sensimnet.core.errors import InputError
from tests.builders import deployment


def test_packet_success_equals_ns3():
    table = np.loadtxt(
        Path(__file__).with_name("ns3_packet_success.csv"), delimiter=",", skiprows=1
    )
    assert len(table) == 51
    for snr_db, size_bytes, success in table:
        link = {
            "link.kind": "packet",
            "link.snr_db": snr_db,
            "radio.payload_bytes": size_bytes - 17,
        }
        assert deployment(link).delivery[0] == pytest.approx(success, rel=1e-9)


def test_127_mac_bytes_last_4256_us_and_128_are_refused():
    assert deployment({"radio.payload_bytes": 116}).spec.radio.frame_us == 4256
    with pytest.raises(InputError, match=r"payload_bytes = 117 .* at most 116"):
        deployment({"radio.payload_bytes": 117})


@pytest.mark.parametrize(
    ("preset", "tx_power_dbm", "tx_ma"),
    [("cc2420", 0, 17.4), ("cc2420", -2, 15.85), ("cc2538", 7, 34), ("nrf52840", -40, 2.3)],
)
def test_transmit_power_sets_the_current(preset, tx_power_dbm, tx_ma):
    radio = {"radio.preset": preset, "radio.tx_power_dbm": tx_power_dbm}
    assert deployment(radio).spec.radio.tx_ma == pytest.approx(tx_ma)


def test_a_power_that_the_radio_lacks_needs_its_own_current():
    with pytest.raises(InputError, match=r"-25 to 0 dBm\. Give radio\.tx_ma"):
        deployment({"radio.tx_power_dbm": 5})
    assert deployment({"radio.tx_power_dbm": 5, "radio.tx_ma": 30}).spec.radio.tx_ma == 30
