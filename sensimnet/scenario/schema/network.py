"""The keys of `[link]` and `[network]`."""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag

from sensimnet.network import LINKS, MACS
from sensimnet.network.spec import NetworkSpec, PathLoss
from sensimnet.scenario import limits
from sensimnet.scenario.schema.keys import Keys, NameIn, table_or_not
from sensimnet.scenario.values import (
    ONE,
    TABLE,
    Decibels,
    Each,
    Name,
    NotNegative,
    Number,
    Probability,
    Whole,
    Word,
)

Coordinates = Annotated[list[Number], Field(min_length=2, max_length=2)]


class LinkKeys(Keys):
    kind: Word[Annotated[str, NameIn(LINKS)]] = "gaussian"
    """`gaussian` adds noise; `packet` has a CRC, and is LoRa's default; `bits` has none."""
    noise_variance: Each[NotNegative] = 0.0
    """What a Gaussian link adds to each frame on each hop, by sensor."""
    loss: Each[Probability] = 0.0
    """The chance that a node's frame is lost, on top of the rest."""
    burst_s: Each[Annotated[float, Field(ge=1e-6, le=1e12)]] | None = None
    """`loss` comes in bad spells of this mean length, in which a node's every frame is lost."""
    snr_db: Each[Decibels] | None = None
    """Each node's signal-to-noise ratio, in place of `noise_variance`."""
    bit_error_rate: Each[Probability] | None = None
    """Each node's chance of a flipped bit, in place of `snr_db`."""
    protection: Word[Literal["equal", "informed"]] = "equal"
    """On a `bits` link, `informed` sends a node's mean, with the copies that each bit is worth."""
    path_loss_exponent: Annotated[float, Field(ge=0, le=10)] = PathLoss.exponent
    """How fast the signal fades with distance, where nodes have positions."""
    reference_loss_db: Decibels = PathLoss.reference_loss_db
    """The path loss at 1 m, and at any less."""
    shadowing_db: Annotated[float, Field(ge=0, le=50)] = 0.0
    """The standard deviation of each link's own lasting departure from the path loss."""
    noise_floor_dbm: Decibels | None = None
    """By default the radio's sensitivity; on LoRa, 20 dB above the gateway's at SF12."""


class LayoutKeys(Keys):
    width_m: Annotated[float, Field(gt=0, le=1e9)]
    """The field's width. The fusion centre stands in the middle."""
    height_m: Annotated[float, Field(gt=0, le=1e9)]
    """The field's height."""
    relays: Whole[Annotated[int, Field(ge=0, le=limits.NODES)]] = 0
    """Further nodes with no sensor, named relay1, relay2, ..."""


class NetworkKeys(Keys):
    mac: Word[Annotated[str, NameIn(MACS)]] = "tdma"
    """`tdma` has slots; `csma` is unslotted 802.15.4 CSMA/CA; `lorawan` is LoRa's default."""
    acks: bool = False
    """Acknowledge each frame on each hop, and retry."""
    max_retries: Whole[Annotated[int, Field(ge=0, le=255)]] = NetworkSpec.max_retries
    """Further attempts when no ACK comes."""
    queue_frames: Whole[Annotated[int, Field(ge=1)]] = NetworkSpec.queue_frames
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
    positions: (
        Annotated[
            Annotated[Name, Tag(ONE)] | Annotated[dict[str, Coordinates], Tag(TABLE)],
            Discriminator(table_or_not),
        ]
        | None
    ) = None
    """A file of name, x and y in metres, or a table of `[x, y]` by name."""
    layout: LayoutKeys | None = None
    """Random positions for the nodes that have none, drawn again for each repeat."""
    links: Name | None = None
    """A file of sender, receiver and measured delivery. Positions then only draw the map."""
    routing: Word[Literal["etx", "direct"]] = "etx"
    """`etx` takes the route with the fewest expected transmissions; `direct` uses no relay."""
