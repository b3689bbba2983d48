"""The keys of the hardware: sensors and their faults, nodes, the radio, links and the network."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field

from sensimnet.core.stored import Share
from sensimnet.network import LINKS, MACS
from sensimnet.network.radios import PRESETS
from sensimnet.network.radios.lora import (
    GREATEST_FACTOR,
    LEAST_FACTOR,
    MOST_PAYLOAD_BYTES,
    REGIONS,
    Lora,
)
from sensimnet.network.spec import NetworkSpec, PathLoss
from sensimnet.network.supply import BATTERY_CELLS
from sensimnet.rules.devices import QUANTITIES
from sensimnet.scenario.values import (
    MAX_NODES,
    ONE,
    AtLeastOne,
    Decibels,
    Each,
    Forms,
    Keys,
    Name,
    NotNegative,
    Number,
    OneOrTable,
    Positive,
    ReplicaCount,
    Several,
    Size,
    Whole,
    Word,
    name_in,
    shape,
)

_TOPIC = r"^(([^+#/\x00]*|\+)/)*([^+#/\x00]*|\+|#)$"  # A wildcard stands for a whole level.


class SensorKeys(Keys):
    names: Several[Name] | None = None
    """By default the file's other numeric columns, or x1, x2, ..."""
    node: Each[Name] | None = None
    """The node that carries each sensor. By default, one of the sensor's own name."""
    unit: Each[str] | None = None
    """Each sensor's unit, for display. By default, the one in the log's header."""
    quantity: Each[Word[Annotated[str, name_in(QUANTITIES)]]] | None = None
    """On a Zigbee node, what it measures: `temperature`, `humidity`, `pressure`, `soil_moisture` or
    `co2`. That decides its cluster and its raw unit."""
    noise_variance: Each[NotNegative] | None = None
    """Fresh noise in every reading. This or `noise_std` is required."""
    noise_std: Each[Annotated[float, Field(ge=0, le=1e50)]] | None = None
    """The same, as a standard deviation."""
    noise_shape: Each[Word[Literal["gaussian", "laplace", "student"]]] = "gaussian"
    """At the same variance. `student` has 3 degrees of freedom, and the heaviest tails."""
    offset_variance: Each[NotNegative] = 0.0
    """An error drawn once a round, which averaging cannot remove."""
    reading_mj: Each[NotNegative] = 0.0
    """The energy of taking one reading."""
    min_replicas: Each[ReplicaCount] = 0
    """The fewest readings a round that a policy may choose."""
    max_replicas: Each[ReplicaCount] = 255
    """The most readings a round that a policy may choose."""
    topic: Each[Annotated[str, Field(pattern=_TOPIC, max_length=1000)]] | None = None
    """The MQTT topic on which `sensimnet serve` finds its readings. By default, the uplinks of The
    Things Stack and ChirpStack, and `sensimnet/readings`. On a Zigbee node, `zigbee2mqtt/NODE`."""
    field: Each[Name] | None = None
    """The dotted path to its value in the JSON there. By default its name, or a bare number. On a
    Zigbee node, its quantity."""
    heartbeat_s: Each[Size] | None = None
    """The longest that a policy may let a sensor be silent. By default the shortest that adds under
    5% to its frames, and at most the longest of a day, 24 rounds and `budget.delay_s`."""
    averaging: Each[Word[Literal["fusion", "node"]]] = "fusion"
    """`fusion` sends every reading; `node` sends their mean in one frame."""
    bits: Each[Whole[Annotated[int, Field(ge=1, le=32)]]] | None = None
    """The size of a reading in a frame: by default 16, or 8 in a payload of one byte. A `gaussian`
    link does not round to it."""
    range_low: Each[Number] | None = None
    """The lowest value that the node can send, on any link. By default the range is as wide as the
    bits allow: at 16 bits, 100 standard deviations or more each way, but 6 on a `bits` link."""
    range_high: Each[Number] | None = None
    """The highest value that the node can send."""


FAULT_KEYS = {  # The keys that each kind of fault needs.
    "dead": ("node",),
    "stuck": ("sensor", "value"),
    "drift": ("sensor", "drift_per_day"),
}


Moment = Annotated[float, Field(ge=0, le=1e12)]


class FaultKeys(Keys):
    kind: Word[Literal["dead", "stuck", "drift"]]
    """`dead` names a node; `stuck` and `drift` name a sensor."""
    node: Name | None = None
    """The node that dies."""
    sensor: Name | None = None
    """The sensor that sticks or drifts."""
    start_s: Moment = 0.0
    """When the fault begins."""
    end_s: Moment | None = None
    """When it ends. By default, never."""
    value: Number | None = None
    """What a stuck sensor reads."""
    drift_per_day: Number | None = None
    """How fast a drifting sensor's error grows."""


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


Power = OneOrTable[NotNegative, HarvestKeys]
EachPower = Annotated[Forms[Power, list[Power], dict[str, Power]], Discriminator(_form)]


class NodeKeys(Keys):
    device: Each[Word[Literal["custom", "zigbee", "esphome"]]] = "custom"
    """`custom` runs the exported C. On a stock `zigbee` or `esphome` device, policies use only what
    that device can do."""
    poll_s: Each[Annotated[float, Field(ge=0.1, le=1e9)]] = 7.5
    """How often a Zigbee node wakes to ask its parent for messages."""
    battery: Each[Word[Annotated[str, name_in(BATTERY_CELLS)]]] | None = None
    """`aa-alkaline`, `aa-lithium`, `cr2032` or `aa-lisocl2`. It sets the next three keys."""
    battery_mah: Each[Positive] | None = None
    """The usable charge of a node's battery or store. With no cell named, 2,500."""
    self_discharge_per_year: Each[Share] | None = None
    """The share of a full battery that leaks away in a year. With no cell named, 0.02."""
    shelf_years: Each[Positive] | None = None
    """The longest life that may be claimed. With no cell named, 20."""
    harvest_mw: EachPower | None = None
    """Power into the store: a steady number, or a table that follows the log."""
    optional: Each[bool] = False
    """With no reading and nothing to relay, the node is not installed and costs nothing."""


class RadioKeys(Keys):
    preset: Word[Annotated[str, name_in(PRESETS)]] = "cc2420"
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
    """LoRa's, by node. By default the least that reaches the gateway with `margin_db` to spare."""
    margin_db: Annotated[float, Field(ge=0, le=100)] = Lora.margin_db
    """What LoRaWAN's server keeps in hand when it picks a spreading factor."""
    coding_rate: Whole[Annotated[int, Field(ge=5, le=8)]] = Lora.coding_rate
    """LoRa's: 5 to 8, for 4/5 to 4/8."""
    region: Word[Annotated[str, name_in(REGIONS)]] = Lora.region
    """Sets LoRaWAN's band, channels, payloads, most power, duty cycle and dwell time."""
    rx2_spreading_factor: SpreadingFactor = Lora.rx2_spreading_factor
    """That of LoRaWAN's second receive window."""


Coordinates = Annotated[list[Number], Field(min_length=2, max_length=2)]


class LinkKeys(Keys):
    kind: Word[Annotated[str, name_in(LINKS)]] = "gaussian"
    """`gaussian` adds noise; `packet` has a CRC, and is LoRa's default; `bits` has none."""
    noise_variance: Each[NotNegative] = 0.0
    """What a Gaussian link adds to each frame on each hop, by sensor."""
    loss: Each[Share] = 0.0
    """The chance that a node's frame is lost, on top of the rest."""
    burst_s: Each[Annotated[float, Field(ge=1e-6, le=1e12)]] | None = None
    """`loss` comes in bursts of this mean length, in which a node's every frame is lost."""
    snr_db: Each[Decibels] | None = None
    """Each node's signal-to-noise ratio, in place of `noise_variance`."""
    bit_error_rate: Each[Share] | None = None
    """Each node's chance of a flipped bit, in place of `snr_db`."""
    protection: Word[Literal["equal", "informed"]] = "equal"
    """On a `bits` link, `informed` sends a node's mean, with the copies that each bit is worth."""
    path_loss_exponent: Annotated[float, Field(ge=0, le=10)] = PathLoss.exponent
    """How fast the signal fades with distance, where nodes have positions."""
    reference_loss_db: Decibels | None = None
    """The path loss at 1 m or less. By default 40, and on LoRa 31.2 in `eu868`, 31.7 in `us915`."""
    shadowing_db: Annotated[float, Field(ge=0, le=50)] = 0.0
    """The standard deviation of each link's own lasting departure from the path loss."""
    noise_floor_dbm: Decibels | None = None
    """By default the radio's sensitivity; on LoRa, 20 dB above the gateway's at SF12."""


class LayoutKeys(Keys):
    width_m: Size
    """The field's width. The fusion centre stands in the middle."""
    height_m: Size
    """The field's height."""
    relays: Whole[Annotated[int, Field(ge=0, le=MAX_NODES)]] = 0
    """Further nodes with no sensor, named relay1, relay2, ..."""


class NetworkKeys(Keys):
    mac: Word[Annotated[str, name_in(MACS)]] = "tdma"
    """`tdma` has slots; `csma` is unslotted 802.15.4 CSMA/CA; `lorawan` is LoRa's default."""
    acks: bool = False
    """Acknowledge each frame on each hop, and retry."""
    max_retries: Whole[Annotated[int, Field(ge=0, le=255)]] = NetworkSpec.max_retries
    """Further attempts when no ACK comes."""
    queue_frames: AtLeastOne = NetworkSpec.queue_frames
    """How many of others' frames a relay can hold under CSMA/CA."""
    clock_ppm: Annotated[float, Field(ge=0, le=100_000)] = 0.0
    """How far each clock may drift. Above 0, TDMA nodes pay for beacons and guard times."""
    channels: Whole[Annotated[int, Field(ge=1, le=1000)]] | None = None
    """LoRaWAN's uplink channels. By default 3 in `eu868` and 8 in `us915`."""
    capture: bool = True
    """On LoRaWAN, a frame survives one that is 6 dB weaker."""
    duty_cycle: Annotated[float, Field(ge=1e-9, le=1)] | None = None
    """The share of the time that a LoRaWAN node may send. By default 0.01 in `eu868`, else 1."""
    airtime_s_per_day: Annotated[float, Field(ge=1e-6, le=86_400)] | None = None
    """A LoRaWAN node's daily allowance of time on the air."""
    fusion_node: Name = "fusion"
    """The fusion centre's name in `positions` and `links`."""
    positions: OneOrTable[Name, dict[str, Coordinates]] | None = None
    """A file of name, x and y in metres, or a table of `[x, y]` by name."""
    layout: LayoutKeys | None = None
    """Random positions for the nodes that have none, drawn again for each repeat."""
    links: Name | None = None
    """A file of sender, receiver and measured delivery. Positions then only draw the map."""
    routing: Word[Literal["etx", "direct"]] = "etx"
    """`etx` takes the route with the fewest expected transmissions; `direct` uses no relay."""
