"""The keys of `[nodes]` and `[radio]`."""

from typing import Annotated

from pydantic import Field

from sensimnet.network.radios import PRESETS
from sensimnet.network.radios.ieee802154 import MAX_PAYLOAD_BYTES
from sensimnet.scenario.schema.keys import Keys, NameIn
from sensimnet.scenario.values import (
    Decibels,
    Each,
    NotNegative,
    Positive,
    Probability,
    Whole,
    Word,
)


class NodeKeys(Keys):
    battery_mah: Each[Positive] = 2500.0
    """The capacity of each node's battery."""
    self_discharge_per_year: Each[Probability] = 0.02
    """The share of a full battery that leaks away in a year."""
    optional: Each[bool] = False
    """With no reading and nothing to relay, the node is not installed and costs nothing."""


class RadioKeys(Keys):
    preset: Word[Annotated[str, NameIn(PRESETS)]] = "cc2420"
    """The transceiver. Each key below overrides one of its figures."""
    voltage: Positive | None = None
    """The supply, in volts."""
    tx_ma: NotNegative | None = None
    """The current while a frame is on the air. By default, the preset's at `tx_power_dbm`."""
    rx_ma: NotNegative | None = None
    """The current while waking, turning round, backing off and listening."""
    sleep_ma: NotNegative | None = None
    """The current at all other times."""
    wake_ms: NotNegative | None = None
    """The time that waking takes, once a round."""
    bit_rate: Annotated[float, Field(ge=1, le=1e9)] | None = None
    """Bits a second on the air."""
    tx_power_dbm: Decibels | None = None
    """The transmit power."""
    payload_bytes: Whole[Annotated[int, Field(ge=1, le=MAX_PAYLOAD_BYTES)]] = 2
    """A frame is 17 bytes more on the air. IEEE 802.15.4 allows no more than 116."""
