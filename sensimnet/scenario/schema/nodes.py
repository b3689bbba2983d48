"""The keys of `[nodes]` and `[radio]`."""

from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag

from sensimnet.network.radios import PRESETS
from sensimnet.network.radios.lora import (
    GREATEST_FACTOR,
    LEAST_FACTOR,
    MOST_PAYLOAD_BYTES,
    REGIONS,
    Lora,
)
from sensimnet.network.supply import BATTERY_CELLS
from sensimnet.scenario.schema.keys import Keys, NameIn, table_or_not
from sensimnet.scenario.values import (
    LIST,
    ONE,
    TABLE,
    Decibels,
    Each,
    Name,
    NotNegative,
    Positive,
    Probability,
    Whole,
    Word,
    shape,
)

SpreadingFactor = Whole[Annotated[int, Field(ge=LEAST_FACTOR, le=GREATEST_FACTOR)]]


class HarvestKeys(Keys):
    column: Name
    """A column of the log, such as the light."""
    scale: NotNegative = 1.0
    """Milliwatts for each unit of that column."""


def _form(value: Any) -> str:
    """A table with a key of `HarvestKeys` is one harvest, and any other is by node."""
    is_one = isinstance(value, dict) and not value.keys().isdisjoint(HarvestKeys.model_fields)
    return ONE if is_one or isinstance(value, HarvestKeys) else shape(value)


Power = Annotated[
    Annotated[NotNegative, Tag(ONE)] | Annotated[HarvestKeys, Tag(TABLE)],
    Discriminator(table_or_not),
]
EachPower = Annotated[
    Annotated[Power, Tag(ONE)]
    | Annotated[list[Power], Tag(LIST)]
    | Annotated[dict[str, Power], Tag(TABLE)],
    Discriminator(_form),
]


class NodeKeys(Keys):
    battery: Each[Word[Annotated[str, NameIn(BATTERY_CELLS)]]] | None = None
    """`aa-alkaline`, `aa-lithium`, `cr2032` or `aa-lisocl2`. It sets the next three keys."""
    battery_mah: Each[Positive] | None = None
    """The usable charge of a node's battery or store. With no cell named, 2,500."""
    self_discharge_per_year: Each[Probability] | None = None
    """The share of a full battery that leaks away in a year. With no cell named, 0.02."""
    shelf_years: Each[Positive] | None = None
    """The longest life that may be claimed."""
    harvest_mw: EachPower | None = None
    """Power into the store: a steady number, or a table that follows the log."""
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
    """Bits a second on the air, for IEEE 802.15.4."""
    tx_power_dbm: Decibels | None = None
    """The transmit power."""
    payload_bytes: Whole[Annotated[int, Field(ge=1, le=MOST_PAYLOAD_BYTES)]] = 2
    """For each value. IEEE 802.15.4 allows 116 and adds 17; LoRaWAN adds 13 to a node's all."""
    spreading_factor: Each[SpreadingFactor] | None = None
    """LoRa's, by node. By default the least that reaches the gateway with 10 dB to spare."""
    coding_rate: Whole[Annotated[int, Field(ge=5, le=8)]] = Lora.coding_rate
    """LoRa's: 5 to 8, for 4/5 to 4/8."""
    region: Word[Annotated[str, NameIn(REGIONS)]] = Lora.region
    """Sets LoRaWAN's channels, payloads, duty cycle and dwell time."""
    rx2_spreading_factor: SpreadingFactor = Lora.rx2_spreading_factor
    """That of LoRaWAN's second receive window."""
