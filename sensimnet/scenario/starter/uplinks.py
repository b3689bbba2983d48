"""What a first run on LoRaWAN can send, with the nodes that share a frame."""

import math
from collections import Counter
from collections.abc import Collection

from sensimnet.network.radios.lora import WINDOW_DELAYS_US, Lora
from sensimnet.scenario.network import build_radio
from sensimnet.scenario.schema import Scenario
from sensimnet.scenario.values import as_list


def shortest_period_s(given: Scenario, nodes: Collection[str], skips: bool) -> int | None:
    """Return the least period on LoRaWAN. `nodes` has each sensor's. Plans may skip rounds."""
    radio, network, factors = build_radio(given), given.network, given.radio.spreading_factor or 7
    if not isinstance(radio, Lora):
        return None
    factor = max(factors.values() if isinstance(factors, dict) else as_list(factors), default=7)
    air_us = radio.uplink_us(max(Counter(nodes).values()), factor)
    busy_us = radio.wake_us + air_us + WINDOW_DELAYS_US[1] + radio.empty_windows_us(factor)[1]
    limit = radio.rules.air_limit(network.duty_cycle, network.airtime_s_per_day)
    share = limit.share if limit and not skips else 1
    return math.ceil(max(busy_us, air_us / share) / 1e6)
