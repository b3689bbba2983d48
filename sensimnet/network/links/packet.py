"""A digital link with a CRC: a frame arrives whole, or not at all."""

from sensimnet.core.draws import Draws
from sensimnet.network.links.base import LinkKind
from sensimnet.network.spec import Node


class PacketLink(LinkKind):
    """Readings are rounded to fit the frame, and nothing else changes them."""

    has_crc = True

    def carrier(self, node: Node, distortion: float, draws: Draws) -> None:
        return None
